#!/usr/bin/env bash
# Usage: lost_worker.sh MPIRUN TESTS CASE MESSAGE [MPIRUN_FLAG...]
# Worker 1 of 3 is lost in mid-training. The job has to fail, soon, with a message that names it.
set -uo pipefail
mpirun=$1 tests=$2 case=$3 message=$4
shift 4

output=$(timeout 60 "$mpirun" "$@" -np 3 "$tests" --gtest_filter="LostWorker.$case" 2>&1 | tr -d '\0')
status=$?
echo "$output"
if ((status == 124)); then
  echo "FAILED: the job hung"
  exit 1
fi
if ((status == 0)) && [[ $* != *--enable-recovery* ]]; then
  echo "FAILED: the job succeeded"
  exit 1
fi
# Open MPI 5 wraps its lines.
if ! grep -qE "$message" <<<"${output//$'\n'/ }"; then
  echo "FAILED: nothing says: $message"
  exit 1
fi
