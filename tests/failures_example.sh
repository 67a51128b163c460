#!/usr/bin/env bash
# Usage: failures_example.sh PROGRAM ROOT. Each broken program has to exit with 1, and to print just
# what the docs show.
set -euo pipefail
page=$(<"$2/docs/failure-cases.md")
everything=
for name in colorizer transfer subclass branches reduction; do
  status=0
  output=$("$1" "$name" 2>&1) || status=$?
  if ((status != 1)) || [[ $page != *"failures $name"$'\n'"$output"$'\n```'* ]]; then
    printf 'FAILED: %s exited with %s. The docs have to show:\n%s\n' "$name" "$status" "$output"
    exit 1
  fi
  everything+=$output$'\n'
done
shown=$(sed -n '/^error\[/,/^  fix:/p' "$2/README.md")
[[ -n $shown && $everything == *"$shown"* ]] || {
  echo "FAILED: no program prints the README's message"
  exit 1
}
