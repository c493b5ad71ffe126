"""Rewrites the files that are generated from lossrt.h, or checks that they are current."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import c, cpp, python, rust, rust_sys, tables
from .header import Header

ROOT = Path(__file__).resolve().parents[2]
MIRRORS = {
    "c/include/lossrt_functions.h": c.functions,
    "cpp/include/lossrt/enums.hpp": cpp.enums,
    "cpp/include/lossrt/structs.hpp": cpp.structs,
    "python/lossrt/_enums.py": python.enums,
    "python/lossrt/_structs.py": python.structs,
    "rust/lossrt-sys/src/lib.rs": rust_sys.declarations,
    "rust/lossrt/src/enums.rs": rust.enums,
    "rust/lossrt/src/structs.rs": rust.structs,
    "tables/include/lossrt_tables.h": tables.tables,
}
NOTICE = "Generated from lossrt.h by `make mirrors`. Do not edit."


def formatted(path: Path, code: str) -> str:
    """The file's text, with the notice and in the project's format."""
    match path.suffix:
        case ".py":
            notice, formatter = f"# {NOTICE}", ["ruff", "format", f"--stdin-filename={path}"]
        case ".rs":
            notice, formatter = f"// {NOTICE}", ["rustfmt", "--edition=2021"]
        case _:
            notice, formatter = f"/* {NOTICE} */", ["clang-format-22", f"--assume-filename={path}"]
    return subprocess.check_output(formatter, input=f"{notice}\n{code}\n", text=True, cwd=ROOT)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if one is stale")
    check = parser.parse_args().check

    header = Header((ROOT / "include/lossrt.h").read_text())
    stale = {}
    for name, generate in MIRRORS.items():
        path = ROOT / "bindings" / name
        text = formatted(path, "\n".join(generate(header)))
        if not path.exists() or path.read_text() != text:
            stale[path] = text
    for path, text in stale.items():
        if check:
            print(f"{path.relative_to(ROOT)} is stale: run `make mirrors`", file=sys.stderr)
        else:
            path.write_text(text)
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
