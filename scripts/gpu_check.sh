#!/usr/bin/env bash
# Builds, tests, sanitizes and times the CUDA back end, also on a GPU machine that has no network.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/dependencies.sh
source "$root/scripts/dependencies.sh"

usage() {
  cat <<'END'
scripts/gpu_check.sh [STAGE...]           On a machine with a GPU and PyTorch.
scripts/gpu_check.sh bundle FILE.tar.xz   On one without: builds, and packs the programs, their libraries
                                          and the oracle. Unpack it there, and run candor/scripts/gpu_check.sh.
                                          NVIDIA's libraries are not packed; those of PyTorch will do.
The stages are build, tests, sanitizer, steps, epochs and cpu. Each but the first is stopped within
eight minutes. Their logs go to $OUT, or build-gpu/logs.
END
}

build=$root/build-gpu
programs=(tests/candor_tests tests/candor_replica_tests bench/candor_bench examples/cifar10)
export CANDOR_SHARED=${CANDOR_SHARED:-$root/../shared}

folder_of_wheel() { python3 -c "import nvidia.$1 as wheel; print(wheel.__path__[0])" 2>/dev/null || true; }

# Tests read the lines that errors name, so those paths are relative, and hold in a bundle too.
stage_build() {
  cmake -S "$root" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCANDOR_CUDA=ON \
    -DCMAKE_CXX_FLAGS="\"-fmacro-prefix-map=$root/=\"" \
    -DCuDNN_ROOT="$(folder_of_wheel cudnn)" -DNCCL_ROOT="$(folder_of_wheel nccl)" \
    -DCANDOR_MPI=OFF -DCANDOR_CURL=OFF -DCANDOR_HDF5=OFF -DCANDOR_LEPTONICA=OFF -DCANDOR_ONNX=OFF &&
    cmake --build "$build" --parallel "$(job_count)" --target "${programs[@]##*/}"
}

# Each program becomes a script that starts it with the packed libraries, which Python must not see.
pack_program() {
  local packed=$2/build-gpu/$1
  mkdir -p "${packed%/*}" "$2/lib"
  strip -o "$packed.bin" "$build/$1"
  ldd "$build/$1" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread|cu.*|nccl)\.so/ { print $3 }' |
    xargs cp --dereference --target-directory "$2/lib"
  cat >"$packed" <<'END'
#!/bin/sh
LD_LIBRARY_PATH=${0%/*}/../../lib:$NVIDIA_LIBRARIES:$LD_LIBRARY_PATH exec "$0.bin" "$@"
END
  chmod +x "$packed"
}

bundle() (
  local archive staging program
  archive=$(realpath "$1")
  apt_install "${build_packages[@]}" xz-utils
  stage_build
  staging=$(mktemp -d)
  trap 'rm -rf "$staging" "$archive.partial"' EXIT
  mkdir -p "$staging/candor" "$staging/shared"
  cp -r "$root"/{scripts,bench,tests} "$staging/candor"
  cp -r "$CANDOR_SHARED"/{oracle,oracle-wider,peers} "$staging/shared"
  for program in "${programs[@]}"; do pack_program "$program" "$staging/candor"; done
  XZ_OPT='-T0 -1' tar --create --xz --file "$archive.partial" --directory "$staging" .
  mv "$archive.partial" "$archive"
  say "wrote $archive, of $(du --summarize --human-readable "$archive" | cut -f1)"
)

# Prints how a program's tests ended, or for one that was stopped, which test it was in.
run_tests() {
  local log status=0
  log=$(mktemp)
  timeout 400 "$build/tests/$1" >"$log" 2>&1 || status=$?
  grep -vE '^$|^\[ *(RUN|OK|-+) *\]' "$log"
  ((status <= 1)) || echo "it ended with status $status, in: $(grep -F '[ RUN' "$log" | tail -1)"
  rm "$log"
  return $status
}

stage_tests() {
  local shard shards=6 jobs=() failures=0
  export CANDOR_TEST_DEVICE=gpu:0 OMP_WAIT_POLICY=passive
  cd "$root"
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard run_tests candor_tests &
    jobs+=($!)
  done
  run_tests candor_replica_tests || failures=1
  for shard in "${jobs[@]}"; do wait "$shard" || failures=1; done
  return $failures
}

stage_sanitizer() {
  local sanitize=(timeout 150 compute-sanitizer --error-exitcode 1 --report-api-errors no --target-processes all)
  local kernels=("$build/tests/candor_replica_tests" --gtest_brief=1 --gtest_filter='Gpu.*-Gpu.Exhausted*')
  local ops=("$build/tests/candor_tests" --gtest_brief=1
    --gtest_filter='Fusion.*:Pooling.*:Array.*:Recurrent.*:Sorting.*:SparseUpdates.*-Fusion.ADoubled*:Fusion.AMean*')
  local races=(--tool racecheck "${kernels[0]}" --gtest_brief=1 --gtest_filter='Gpu.Attends*:Gpu.WorksOn*')
  local failures=0
  export CANDOR_TEST_DEVICE=gpu:0
  cd "$root"
  "${sanitize[@]}" "${kernels[@]}" || failures=1
  "${sanitize[@]}" "${ops[@]}" || failures=1
  "${sanitize[@]}" "${races[@]}" || failures=1
  return $failures
}

compare() { timeout 400 python3 -B "$root/bench/compare_at_once.py" --bench "$build/bench/candor_bench" "$@"; }
stage_steps() { compare --device gpu:0 --seconds 0.2; }
stage_cpu() { compare --device cpu:0 --seconds 0.5; }

# Without CANDOR_DATA it trains on noise of the same size, which tells the time but not the accuracy.
stage_epochs() {
  local data=${CANDOR_DATA:-$build/noise} name
  if [[ -z ${CANDOR_DATA:-} ]]; then
    mkdir -p "$data"
    for name in data_batch_{1..5} test_batch; do
      python3 -c 'import os, sys; sys.stdout.buffer.writelines(bytes([i % 10]) + os.urandom(3072) for i in range(10_000))' >"$data/$name.bin"
    done
  fi
  timeout 120 "$build/examples/cifar10" --data "$data" --device gpu:0 --epochs 11 --save "$build/cifar10.safetensors"
}

if [[ ${1:-} == bundle && $# == 2 ]]; then
  bundle "$2"
  exit
fi
stages=("$@")
(($# > 0)) || stages=(build tests sanitizer steps epochs cpu)
for stage in "${stages[@]}"; do
  if ! declare -F "stage_$stage" >/dev/null; then
    usage
    exit 2
  fi
done

export NVIDIA_LIBRARIES=/usr/local/cuda/lib64
for wheel in cu13 cudnn nccl; do NVIDIA_LIBRARIES=$(folder_of_wheel $wheel)/lib:$NVIDIA_LIBRARIES; done
logs=${OUT:-$build/logs}
mkdir -p "$logs"
failed=()
for stage in "${stages[@]}"; do
  [[ $stage != build || -f $root/CMakeLists.txt ]] || continue # A bundle is built.
  say "$stage (at ${SECONDS}s)"
  "stage_$stage" 2>&1 | tee "$logs/$stage.log" || failed+=("$stage")
  [[ ${failed[*]} != build ]] || break
done
say "done in ${SECONDS}s; failed: ${failed[*]:-none}"
((${#failed[@]} == 0))
