#!/usr/bin/env bash
# Runs the Python tests on one release of PyTorch, by default the newest, in an environment that is
# kept outside the checkout. Usage: test-pytorch.sh LIBLOSSRT.SO [VERSION]
set -euo pipefail
library=$(realpath "$1")
version=${2:-}
cd "$(dirname "$0")/.."

venv=${XDG_CACHE_HOME:-$HOME/.cache}/lossrt/torch-${version:-newest}
python3 -m venv "$venv"
install=("$venv/bin/python" -m pip install --quiet --no-compile)
"${install[@]}" --upgrade "torch${version:+==$version}" \
  --requirement <(grep -Ev '^(torch|mypy|ruff)==' scripts/requirements.txt)
"${install[@]}" --no-build-isolation . \
  --config-settings=cmake.define.LOSSRT_PREBUILT_LIBRARY="$library"

# Without bytecode, each of the tests' processes takes ten seconds to import PyTorch.
PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$venv/bytecode OMP_NUM_THREADS=1 \
  "$venv/bin/python" -m pytest -q -p no:cacheprovider bindings/python/tests
