#!/usr/bin/env bash
# Usage: pkg_config.sh COMPILER LIBDIR SOURCE PROGRAM. Builds and runs a program with no CMake.
set -euo pipefail

flags=$(PKG_CONFIG_PATH=$2/pkgconfig pkg-config --cflags --libs candor)
# shellcheck disable=SC2086
"$1" -std=c++20 "$3" $flags -o "$4"
LD_LIBRARY_PATH=$2 "$4"
