#!/usr/bin/env bash
# Configures a CMake tree. Unless it has its own, it gets Ninja, an nvcc and this machine's GPUs.
# Usage: configure.sh BUILD [CMAKE_OPTION...]
set -euo pipefail
scripts=$(dirname "$0")
build=$1
shift

# The architectures of the GPUs here that lossrt serves and nvcc knows, such as "86;90".
local_architectures() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2> /dev/null | tr -d . |
    grep -Fx -f <("$nvcc" --list-gpu-code | sed 's/^sm_//') | grep -vx '[0-7].' |
    sort -nu | paste -sd ';'
}

options=(--log-level=WARNING)
cache=$build/CMakeCache.txt
nvcc=$(sed -n 's/^LOSSRT_NVCC:[A-Z]*=//p' "$cache" 2> /dev/null) || options+=(-G Ninja)
if [[ ! -x $nvcc ]]; then
  nvcc=$("$scripts/provide-nvcc.sh" "$build/cuda")
  options+=("-DLOSSRT_NVCC:FILEPATH=$nvcc")
fi
if [[ ! -f $cache ]]; then
  architectures=$(local_architectures) || architectures=90
  options+=("-DLOSSRT_CUDA_ARCHITECTURES=$architectures")
fi
cmake -S "$scripts/.." -B "$build" "${options[@]}" "$@"
sed -n 's/^LOSSRT_CUDA_ARCHITECTURES:[A-Z]*=/GPU architectures: /p' "$cache"
