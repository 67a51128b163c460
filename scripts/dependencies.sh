# shellcheck shell=bash
# What ./run and .ci/run need on a Debian or Ubuntu machine, and how they get it.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/candor

# shellcheck disable=SC2034
build_packages=(g++ cmake ninja-build libdnnl-dev libeigen3-dev libfmt-dev zlib1g-dev libcli11-dev
  libgtest-dev libgmock-dev nlohmann-json3-dev libbenchmark-dev)

say() { echo "candor: $*" >&2; }

# Usage: apt_install PACKAGE... Installs those that are missing, after saying so.
apt_install() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so these are taken to be installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "installing with ${as_root[*]/%/ }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# Puts oneDNN 3 where CMakeLists.txt looks for it, if the system's is older and micromamba is here.
provide_onednn3() {
  local prefix=$cache/onednn
  [[ -e $prefix/lib/libdnnl.so || -n ${OneDNN_ROOT:-} ]] && return
  grep -qsE 'define DNNL_VERSION_MAJOR +[3-9]' /usr/include/oneapi/dnnl/dnnl_version.h && return
  command -v micromamba >/dev/null || return 0
  say "installing oneDNN 3 from conda-forge into $prefix"
  if ! micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    'onednn=3.*=omp*' >&2; then
    rm -rf "$prefix"
    say "that failed, so the system's oneDNN is used"
  fi
}
