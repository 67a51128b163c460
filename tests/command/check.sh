#!/usr/bin/env bash
# Usage: check.sh CANDOR FILES CMAKE [CHECK_KERAS]. Runs the command, as a user would, on what the
# program FILES writes.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$2"

fail() {
  echo "FAILED: $*"
  exit 1
}

# Usage: expect STATUS TEXT ARGUMENT...
expect() {
  local status=0
  "${program[@]}" "${@:3}" >output 2>errors || status=$?
  [[ $status == "$1" ]] || fail "${*:3} exits with $status, and not $1: $(cat output errors)"
  grep -qF -- "$2" output errors || fail "${*:3} does not say $2: $(cat output errors)"
}

[[ $("$1" --version) =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "it does not tell its version"

program=("$1" check)
expect 0 'no mistakes found' right.safetensors x.npy y.npy --html page.html
grep -q 'one batch: ' output || fail "it trained nothing: $(cat output)"
grep -q '<svg' page.html || fail "its page has no chart"
expect 1 'error[label-encoding]' wrong.safetensors x.npy y.npy
grep -qF 'at wrong.safetensors, in' output || fail "it does not name the file: $(cat output)"
expect 0 'no mistakes found' wrong.safetensors x.npy y.npy --quick --loss sparse_categorical_crossentropy
expect 3 '"code":"rate-too-low"' right.safetensors x.npy y.npy --learning-rate 1e-8 --json
cat >parse.cmake <<'END'
file(READ output text)
string(JSON loss GET "${text}" sweep best loss)
END
"$3" -P parse.cmake || fail "it printed no JSON"

expect 0 'sparse_categorical_crossentropy as the --loss' uncompiled.safetensors table.csv \
  --targets largest --categorical largest --quick
expect 2 'name it with --targets' right.safetensors table.csv
expect 2 'leaves no targets' right.safetensors x.npy
expect 2 'error[file-missing]' absent.safetensors x.npy y.npy
expect 2 'error[unknown-name]' right.safetensors x.npy y.npy --loss msee
expect 2 'data is required' right.safetensors

if [[ -e logits.onnx ]]; then
  expect 0 'sparse_categorical_crossentropy from logits' logits.onnx x.npy y.npy
  expect 1 'error[loss-activation]' logits.onnx x.npy y.npy --loss sparse_categorical_crossentropy
  expect 0 'no mistakes found' logits.onnx x.npy y.npy --loss sparse_categorical_crossentropy \
    --from-logits --quick
fi
if [[ -e wrong.keras ]]; then
  cp y.npy labels.npy
  "$3" -E tar cf usual.npz --format=zip x.npy y.npy
  "$3" -E tar cf other.npz --format=zip x.npy labels.npy
  expect 1 'error[label-encoding]' wrong.keras usual.npz
  expect 2 'name some of those with --targets' right.safetensors other.npz
  expect 0 'no mistakes found' right.safetensors other.npz --targets labels --quick
  if [[ -n ${4:-} ]]; then
    program=("$4")
    expect 1 '[{"code":"label-encoding"' wrong.keras x.npy y.npy --epochs 2 --json
  fi
fi
