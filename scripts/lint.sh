#!/usr/bin/env bash
# Formats, or checks, every source file that git does not ignore. `make` provides the tools.
# Usage: lint.sh format | lint.sh check BUILD JOBS
set -euo pipefail
cd "$(dirname "$0")/.."

# Fills the named array with the existing files that match some git pathspecs.
list_files() {
  local -n files=$1
  local file
  while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then files+=("$file"); fi
  done < <(git ls-files -z --cached --others --exclude-standard -- "${@:2}")
  wait $!
}

native=() python=() typed_python=() shell=()
list_files native '*.c' '*.cpp' '*.cu' '*.h' '*.hpp'
list_files python '*.py' '*.pyi'
list_files typed_python '*.py' ':!tests/' ':!*/tests/*'
list_files shell '*.sh' .ci/run
crate=(--manifest-path bindings/rust/Cargo.toml)

if [[ $1 == format ]]; then
  clang-format-22 -i "${native[@]}"
  ruff format --quiet "${python[@]}"
  cargo fmt --all "${crate[@]}"
  exit
fi

build=$(realpath "$2")
failed=()

# Goes on after a failure, so that one run shows every problem.
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

check mirrors python -m scripts.mirrors --check
check clang-format clang-format-22 --dry-run --Werror "${native[@]}"
check 'ruff format' ruff format --quiet --check "${python[@]}"
check ruff ruff check --quiet "${python[@]}"
check mypy mypy --strict "${typed_python[@]}"
check shellcheck shellcheck "${shell[@]}"
check rustfmt cargo fmt --all --check "${crate[@]}"
check clippy env LOSSRT_LIB_DIR="$build" cargo clippy --quiet --offline --workspace --all-targets \
  --target-dir "$build/clippy" "${crate[@]}" -- --deny warnings
check clang-tidy python scripts/tidy.py --build "$build" --jobs "$3" "${native[@]}"

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
