#!/usr/bin/env bash
# Provides clang-format-22 and clang-tidy-22: the distribution's, or else PyPI's in the virtual
# environment. Other versions format differently, and old ones cannot parse the device code.
# Usage: install-clang-tools.sh VENV
set -euo pipefail
venv=$1
PATH=$venv/bin:$PATH

for tool in clang-format clang-tidy; do
  command -v "$tool-22" > /dev/null && continue
  "$(dirname "$0")/install-packages.sh" "$tool-22" || true
  command -v "$tool-22" > /dev/null && continue
  echo "Installing $tool 22 from PyPI instead" >&2
  "$venv/bin/python" -m pip install --quiet "$tool==22.1.8"
  ln -sf "$tool" "$venv/bin/$tool-22"
done
