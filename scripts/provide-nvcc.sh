#!/usr/bin/env bash
# Prints the path of an nvcc that can build lossrt. If the machine has none, or LOSSRT_CUDA_WHEELS
# is 1, unpacks NVIDIA's toolkit wheels into FOLDER.
# Usage: provide-nvcc.sh FOLDER
set -euo pipefail
scripts=$(dirname "$0")
toolkit=$(realpath -m "$1")

# Beside the toolkit, so that a finished download is put in place by one rename.
mkdir -p "$(dirname "$toolkit")"
scratch=$(mktemp -d "$toolkit.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# Compiling for sm_120 shows that nvcc is 12.8 or later and accepts the host's compiler. Its log
# gives the real folder, also when the command is a wrapper script.
print_if_usable() {
  echo '#include <cuda.h>' > "$scratch/probe.cu"
  "$1" -v -fatbin -std=c++20 -arch=sm_120 -o "$scratch/probe.fatbin" "$scratch/probe.cu" \
    &> "$scratch/probe.log" || return 1
  sed -n 's|^#\$ _HERE_=\(.*\)|\1/nvcc|p' "$scratch/probe.log" | tail -n 1
}

if [[ ${LOSSRT_CUDA_WHEELS:-} != 1 ]]; then
  for nvcc in ${CUDAToolkit_ROOT:+"$CUDAToolkit_ROOT/bin/nvcc"} ${CUDA_HOME:+"$CUDA_HOME/bin/nvcc"} \
    ${CUDA_PATH:+"$CUDA_PATH/bin/nvcc"} nvcc /usr/local/cuda/bin/nvcc; do
    print_if_usable "$nvcc" && exit 0
  done
  echo "Found no working nvcc of CUDA 12.8 or later." >&2
fi

if [[ ! -e $toolkit ]]; then
  echo "Fetching NVIDIA's toolkit wheels into $toolkit" >&2
  "$scripts/install-packages.sh" python
  python3 -m venv "$scratch/venv"
  "$scratch/venv/bin/python" -m pip install --quiet --no-deps --only-binary :all: \
    --target "$scratch/wheels" --requirement "$scripts/cuda-requirements.txt" >&2
  mv "$scratch/wheels/nvidia/cu13" "$toolkit"
fi
print_if_usable "$toolkit/bin/nvcc" && exit 0
grep -v '^#\$' "$scratch/probe.log" >&2
echo "$toolkit/bin/nvcc cannot compile on this machine." >&2
exit 1
