#!/usr/bin/env bash
# Usage: size.sh STRIP PROGRAM MOST_BYTES
set -euo pipefail

"$1" -o "$2.stripped" "$2"
bytes=$(stat --format=%s "$2.stripped")
echo "$2 takes $bytes bytes"
((bytes < $3))
