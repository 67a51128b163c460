#!/usr/bin/env bash
# Usage: package_check.sh [deb|conan|fetch|vcpkg]... Builds the README's program and a plug-in outside
# the checkout, by each route, and runs them. It takes Debian 12, and for `fetch` what is committed on
# main. `vcpkg` runs only if it is named, and needs that program on the path and VCPKG_ROOT.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/dependencies.sh
source "$root/scripts/dependencies.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/package" "$work/project"
awk '/^```$/ && inside { exit } inside; /^```cpp$/ { inside = 1 }' "$root/README.md" >"$work/readme.cpp"

# Usage: build_and_run NAME CMAKE_FLAG...
build_and_run() {
  local build=$work/$1
  cmake -S "$work/project" -B "$build" -G Ninja --log-level=WARNING -DSOURCE="$work/readme.cpp" "${@:2}"
  cmake --build "$build" --parallel "$(job_count)"
  "$build/app"
  "$build/host" "$build/libplugin.so"
  say "$1 works"
}

check_deb() {
  apt_install "${test_packages[@]}" dpkg-dev file
  cmake -S "$root" --preset deb --log-level=WARNING
  rm -f "$root"/build-deb/*.deb
  cmake --build "$root/build-deb" --parallel "$(job_count)" --target package
  dpkg-deb --extract "$root"/build-deb/*.deb "$work/unpacked"
  build_and_run deb -DCMAKE_PREFIX_PATH="$work/unpacked/usr"
}

check_conan() {
  apt_install python3-venv
  python3 -m venv "$work/python"
  "$work/python/bin/pip" install --quiet conan
  local conan=(env CONAN_HOME="$work/home" "$work/python/bin/conan")
  local settings=(--profile "$root/packaging/conan/debian-12" --no-remote)
  "${conan[@]}" profile detect
  "${conan[@]}" create "$root/packaging/conan" "${settings[@]}"
  "${conan[@]}" install --requires 'candor/[*]' "${settings[@]}" -g CMakeToolchain --output-folder "$work/generated"
  build_and_run conan --toolchain "$work/generated/conan_toolchain.cmake" -DCMAKE_BUILD_TYPE=Release
}

check_vcpkg() {
  apt_install curl zip unzip pkg-config
  # An empty port makes vcpkg take that library from the system.
  local port type libdir
  for port in eigen3 fmt nlohmann-json zlib; do
    mkdir -p "$work/ports/$port"
    echo "{\"name\": \"$port\", \"version\": \"0\"}" >"$work/ports/$port/vcpkg.json"
    echo 'set(VCPKG_POLICY_EMPTY_PACKAGE enabled)' >"$work/ports/$port/portfile.cmake"
  done
  VCPKG_FORCE_SYSTEM_BINARIES=1 vcpkg install candor:x64-linux --disable-metrics --binarysource=clear \
    --overlay-ports={"$root/packaging/vcpkg","$work/ports"} --x-install-root="$work/installed"
  for type in Release Debug; do
    build_and_run "vcpkg-$type" --toolchain "$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" \
      -DVCPKG_INSTALLED_DIR="$work/installed" -DCMAKE_BUILD_TYPE="$type"
  done
  for libdir in "$work"/installed/x64-linux/{lib,debug/lib}; do
    "$work/project/pkg_config.sh" g++ "$libdir" "$work/readme.cpp" "$work/plain_app"
  done
}

check_fetch() { build_and_run fetch -DREPOSITORY="$root" -DCANDOR_MINIMAL=ON; }

apt_install "${build_packages[@]}" git
(($# > 0)) || set -- deb conan fetch
for route in "$@"; do "check_$route"; done
