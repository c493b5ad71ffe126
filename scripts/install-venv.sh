#!/usr/bin/env bash
# Makes a Python virtual environment hold requirements.txt; does nothing if it already does.
# Usage: install-venv.sh FOLDER
set -euo pipefail
requirements=$(dirname "$0")/requirements.txt
venv=$1
installed=$venv/lossrt-requirements.txt

# Several checkouts may share the folder.
mkdir -p "$venv"
exec {lock}< "$venv"
flock "$lock"

if ! "$venv/bin/python" -c 'import pip' 2> /dev/null; then
  rm -f "$installed"
  python3 -m venv "$venv"
fi
if ! cmp -s "$requirements" "$installed"; then
  echo "Installing Python packages into $venv (about 5 GB, with PyTorch)" >&2
  "$venv/bin/python" -m pip install --quiet --no-compile --requirement "$requirements"
  cp "$requirements" "$installed"
fi
