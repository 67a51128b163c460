#!/usr/bin/env bash
# Usage: expect.sh MISTAKE PATTERN COMPILER FLAG... The compiler has to refuse the mistake in a short
# message that matches the pattern and points into the user's file.
set -euo pipefail
if output=$("${@:3}" -std=c++20 -fsyntax-only "-D$1" "$(dirname "$0")/mistakes.cpp" 2>&1); then
  echo "FAILED: it compiles"
  exit 1
fi
echo "$output"
[[ $output =~ $2 && $output =~ mistakes.cpp:[0-9]+:[0-9]+ ]] && (($(wc -l <<<"$output") <= 30))
