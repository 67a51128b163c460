#!/usr/bin/env bash
# Usage: cifar10_example.sh PROGRAM DEFAULT_SHARED [MPIRUN]. Runs the example as a user would.
set -euo pipefail
example=$1
data=${CANDOR_SHARED:-$2}/data/cifar-10-batches-bin

fail() {
  echo "FAILED: $*"
  exit 1
}

expect_refusal() {
  local fact=$1 output
  shift
  if output=$("$example" "$@" 2>&1); then fail "$* was accepted"; fi
  [[ $output == *"$fact"* ]] || fail "$* did not mention $fact: $output"
}

[[ $("$example" --help) == *--batch-size* ]] || fail "--help does not list the flags"
expect_refusal /no/such/folder/data_batch_1.bin --data /no/such/folder
expect_refusal resnet20 --data . --model resnet21
expect_refusal --epochs --data . --epochs 0
expect_refusal "no device 'gpu:101'" --data . --device gpu:101

if [[ ! -d $data ]]; then
  echo "skipped: there is no $data; set CANDOR_SHARED"
  exit 77
fi

expect_learning() {
  local output
  output=$("$@" --data "$data" --epochs 1 --limit 2000 --batch-size 32)
  echo "$*: ${output##*$'\n'}"
  [[ $(grep -c -e '^test_accuracy' -e '^training on' <<<"$output") == 2 ]] || fail "$* printed: $output"
  [[ $output =~ test_accuracy=0\.[2-9][0-9]{3}$ ]] || fail "$* did not reach twice the accuracy of guessing"
}

expect_learning "$example"
expect_learning "$example" --model convnet --replicas 2
if [[ -n ${3:-} ]]; then expect_learning "$3" -np 2 "$example" --model resnet20; fi
