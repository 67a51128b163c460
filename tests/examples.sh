#!/usr/bin/env bash
# Usage: examples.sh FOLDER NAME DEFAULT_SHARED. Runs an example briefly, as a user would.
set -euo pipefail
name=$2
example=$1/$name
data=$(realpath --canonicalize-missing "${CANDOR_SHARED:-$3}/data")
if [[ ! -d $data && $name != gpt && $name != forecast && $name != finetune ]]; then
  echo "skipped: there is no $data; set CANDOR_SHARED"
  exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*"
  exit 1
}

# Usage: expect CONDITION FLAG... The condition is awk's, on the last value of each name=value printed.
expect() {
  local condition=$1 values
  shift
  if ! "$example" "$@" >output 2>errors; then
    if [[ $name == finetune || $name == transfer ]] && grep -E 'download-failed|not-in-build' errors; then exit 77; fi
    fail "it failed: $(cat errors)"
  fi
  cat output
  [[ ! -s errors ]] || fail "it gave a warning: $(cat errors)"
  [[ -s $name.safetensors ]] || fail "it saved no model"
  values=$(grep -oE '\b[a-z_]+=[0-9.e+-]+' output | tr '\n' ';')
  awk "BEGIN { $values exit !($condition) }" || fail "it is not true that $condition"
}

cifar=$data/cifar-10-batches-bin
case $name in
colorizer)
  expect 'val_loss > 0 && val_loss < loss_of_grey' --data "$cifar" --epochs 8
  [[ -s colorized.png ]] || fail "it drew no picture"
  ;;
# The commonest quality is that of 43% of the wines.
subclass) expect 'test_accuracy > 0.5' --data "$data/winequality-red.csv" ;;
branches) expect 'test_accuracy > 0.9' --data "$data/penguins.csv" ;;
reduction) expect 'test_accuracy > 0.25 && largest_difference != "" && largest_difference < 1e-4' --data "$cifar" --limit 4033 ;;
forecast)
  # A wave changes by 1.5 a step, on average.
  awk 'BEGIN { print "day,level"; for (i = 0; i < 400; i++) print i "," 50 + 4 * sin(i * 0.6) }' >wave.csv
  expect 'naive_mae > 1.4 && naive_mae < 1.6 && test_mae != "" && test_mae < 0.5' \
    --data wave.csv --column level --length 6 --epochs 12
  grep -q '>naive<' forecast.svg || fail "it drew no chart"
  ;;
finetune)
  printf '%s\n' text,label {dog,cat,horse,cow,goat},animal {one,two,three,four,five},number >words.csv
  expect 'frozen_accuracy == 1 && tuned_accuracy == 1' --data words.csv --epochs 1 --lora 2
  ;;
gpt)
  # Its eight characters are equally common, and each tells the next.
  printf 'abcdefg %.0s' {1..300} >text
  expect 'unigram > 2.99 && unigram < 3.01 && five_gram < 0.1 && gpt != "" && gpt < 1' --data text \
    --steps 40 --blocks 1 --heads 1 --context 8 --batch-size 4 --prompt ab --sample 13 --temperature 0
  grep -qx 'abcdefg abcdefg' output || fail "its sample is wrong"
  ;;
transfer) expect 'loss > 0 && test_accuracy != ""' --data "$cifar" --limit 256 --epochs 1 ;;
esac

if [[ $name == branches ]]; then
  # A signal is lost before fit has begun, so this waits on a file that holds no earlier run's epochs.
  "$example" --data "$data/penguins.csv" --epochs 1000000 --save stopped.safetensors >stopped 2>&1 &
  until grep -qs 'epoch 1/' stopped; do
    kill -0 $! || fail "it ended early: $(cat stopped)"
    sleep 0.1
  done
  kill -INT $!
  if wait $!; then fail "Ctrl-C did not end it"; fi
  [[ -s stopped.safetensors ]] || fail "Ctrl-C saved no model: $(tail -n 3 stopped)"
fi
