#!/usr/bin/env bash
# Configures a CMake tree, giving it Ninja and an nvcc unless it already has its own.
# Usage: configure.sh BUILD [CMAKE_OPTION...]
set -euo pipefail
scripts=$(dirname "$0")
build=$1
shift

options=(--log-level=WARNING)
nvcc=
if [[ -f $build/CMakeCache.txt ]]; then
  nvcc=$(sed -n 's/^LOSSRT_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
else
  options+=(-G Ninja)
fi
if [[ ! -x $nvcc ]]; then
  nvcc=$("$scripts/provide-nvcc.sh" "$build/cuda")
  options+=("-DLOSSRT_NVCC:FILEPATH=$nvcc" -ULOSSRT_CUDA_INCLUDE_DIR)
fi
cmake -S "$scripts/.." -B "$build" "${options[@]}" "$@"
