# shellcheck shell=bash
# What ./run and .ci/run need on a Debian or Ubuntu machine, and how they get it.

# Exported, so that CMake and the benchmark script find the same cache.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-${HOME:-$PWD}/.cache}
# shellcheck disable=SC2034
cache=$XDG_CACHE_HOME/candor

# The tests run in another folder.
if [[ -n ${CANDOR_SHARED:-} ]]; then CANDOR_SHARED=$(realpath --canonicalize-missing "$CANDOR_SHARED"); fi

# shellcheck disable=SC2034
build_packages=(g++ cmake ninja-build libdnnl-dev libeigen3-dev libfmt-dev zlib1g-dev libcli11-dev
  libgtest-dev libgmock-dev nlohmann-json3-dev libbenchmark-dev libcurl4-openssl-dev
  libcsv-dev libfast-float-dev libjpeg-dev libpng-dev libutf8proc-dev libprotozero-dev
  libpcre2-dev libexif-dev)
# shellcheck disable=SC2034
test_packages=(libopenmpi-dev openmpi-bin iproute2 pkg-config
  libleptonica-dev libhdf5-dev libzip-dev libonnx-dev libonnx-testdata libprotobuf-dev python3)

say() { echo "candor: $*" >&2; }

# Prints how many compilers to run at once: one for each core of the container, with a GiB each.
job_count() {
  local jobs quota period memory
  jobs=$(nproc)
  if read -r quota period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
    jobs=$((quota / period < jobs ? quota / period : jobs))
  fi
  memory=$(awk '/^MemAvailable/ { print int($2 / 1048576) }' /proc/meminfo)
  jobs=$((memory < jobs ? memory : jobs))
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs > 0 ? jobs : 1))}"
}

# Usage: apt_install PACKAGE... Installs those that are missing, after saying so.
apt_install() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so these are taken to be installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    # One may be there for several architectures.
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "there is no sudo here; run this as root, and try again: apt-get install ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  say "installing with ${as_root[*]/%/ }apt-get: ${missing[*]}"
  if [[ ${missing[*]} == *:arm64* ]]; then "${as_root[@]}" dpkg --add-architecture arm64; fi
  "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying with the lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}
