#!/usr/bin/env bash
# Usage: needs.sh PROGRAM [NAME...]. Fails if it needs a shared library other than the runtimes and those named.
set -euo pipefail

allowed='c|m|gcc_s|stdc\+\+|gomp|omp|pthread|mvec'
for name in "${@:2}"; do allowed+="|$name"; done
needed=$(readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
[[ $needed == *libc.so* ]]
if grep -vE "^(ld-linux|lib($allowed)\.so)" <<<"$needed"; then
  echo "$1 needs those, but calls nothing of theirs"
  exit 1
fi
