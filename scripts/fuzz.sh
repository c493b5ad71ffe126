#!/usr/bin/env bash
# Builds the fuzzers with the toolkit of a configured tree, and runs each from its seeds alone.
# Usage: fuzz.sh BUILD JOBS [LIBFUZZER_OPTION...]
set -euo pipefail
scripts=$(dirname "$0")
sources=$scripts/../tests/fuzz
build=$1
fuzz=$build/fuzz

# The newest Clang that the distribution has a libFuzzer for.
compiler=clang++
for version in 22 21 20 19 18; do
  if "$scripts/install-packages.sh" "clang-$version" "libclang-rt-$version-dev" &&
    command -v "clang++-$version" > /dev/null; then
    compiler=clang++-$version
    break
  fi
done

cmake -S "$sources" -B "$fuzz" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$compiler" \
  "-D$(grep '^LOSSRT_NVCC:' "$build/CMakeCache.txt")"
cmake --build "$fuzz" --parallel "$2"

# Takes the fuzzer's name, then its options and seeds.
run() {
  echo "== $1"
  rm -rf "$fuzz/$1_corpus"
  mkdir "$fuzz/$1_corpus"
  "$fuzz/$1_fuzzer" -artifact_prefix="$fuzz/$1-" -timeout=60 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 "$fuzz/$1_corpus" "${@:2}"
}

run array -dict="$sources/array.dict" -max_len=512 "$sources/array_seeds" "${@:3}"
run abi -max_len=192 -len_control=0 "${@:3}"
