#!/usr/bin/env bash
# Cross-compiles the minimal build on Debian for x86-64, and tests it in an emulator, also on files that
# this machine has saved. It installs what is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/dependencies.sh
source scripts/dependencies.sh

target=${1:-}
if [[ ! $target =~ ^(arm64|windows)$ || ! ${2:-} =~ ^(--quick)?$ ]]; then
  say "usage: scripts/cross_check.sh arm64|windows [--quick]"
  say "--quick builds and runs only the tests of whole programs, and for Windows only the core's"
  exit 2
fi

build=build-$target
settings=(-DCANDOR_BUILD_TESTS=ON -DCANDOR_WARNINGS_AS_ERRORS=ON -DCANDOR_NATIVE_FILES="$PWD/build/native-files")
program=all tests=.
if [[ -n ${2:-} ]]; then
  build+=-quick
  settings+=(-DCANDOR_UNIT_TESTS=OFF)
  # Unoptimized code compiles sooner, but MinGW's archiver takes minutes over its many sections.
  if [[ $target == arm64 ]]; then
    settings+=(-DCMAKE_BUILD_TYPE=None)
  else
    program=candor_core_alone tests=core_alone
  fi
fi

apt_install "${build_packages[@]}"
if [[ $target == arm64 ]]; then
  apt_install g++-aarch64-linux-gnu qemu-user zlib1g-dev:arm64 libstdc++6:arm64 libgomp1:arm64
else
  apt_install g++-mingw-w64-x86-64-posix libz-mingw-w64-dev wine wine64
  runtimes=$(dirname "$(x86_64-w64-mingw32-g++-posix -print-file-name=libgomp-1.dll)")
  export WINEPREFIX=$cache/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEPATH="$runtimes;/usr/x86_64-w64-mingw32/lib;$PWD/$build/c_api"
  mkdir -p "$WINEPREFIX"
  # Started here, Wine's services do not hold the first test's output open.
  wineserver --persistent || true
  trap 'wineserver --kill' EXIT
  wine wineboot >/dev/null 2>&1
fi

[[ -e build/build.ninja ]] || cmake --preset default --log-level=WARNING
cmake --build build --parallel "$(job_count)" --target candor_portable
build/tests/candor_portable write build/native-files

cmake --preset "$target" -B "$build" --log-level=WARNING "${settings[@]}"
cmake --build "$build" --parallel "$(job_count)" --target "$program"
ctest --test-dir "$build" --parallel "$(job_count)" --output-on-failure --no-tests=error --tests-regex "$tests"
