#!/usr/bin/env bash
# Usage: cifar10_example.sh PROGRAM DEFAULT_SHARED. Runs the example as a user would.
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

if [[ ! -d $data ]]; then
  echo "skipped: there is no $data; set CANDOR_SHARED"
  exit 77
fi
for model in convnet resnet20; do
  last=$("$example" --data "$data" --model $model --epochs 1 --limit 3000 --batch-size 32 | tail -n 1)
  echo "$model: $last"
  [[ $last =~ ^test_accuracy=0\.[2-9][0-9]{3}$ ]] || fail "$model did not reach twice the accuracy of guessing"
done
