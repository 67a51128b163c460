#!/usr/bin/env bash
# Usage: exports.sh ROOT LIBCANDOR [LIBCANDOR_C]. Each has to export what its headers declare, and no more.
set -euo pipefail

exports() { nm --dynamic --defined-only --demangle "$1" | cut -d' ' -f3-; }

symbols=$(exports "$2")
if grep -vE 'candor::' <<<"$symbols"; then exit 1; fi
# Of the name after each namespace, the public headers have to know.
names=$(grep -oP '^([a-zA-Z -]+ )?candor::(detail::)?\K\w+' <<<"$symbols" | sort -u)
[[ $names == *load_model* ]]
if grep -vxFf <(grep -rhoE '\w+' "$1"/*/include | sort -u) <<<"$names"; then exit 1; fi
if grep -E '^candor::detail::(Node|Team|FitLoop)::' <<<"$symbols"; then exit 1; fi

if (($# > 2)); then
  diff <(exports "$3" | sort) <(grep -oP 'candor_\w+(?=\()' "$1/c_api/include/candor/c_api.h" | sort -u)
fi
