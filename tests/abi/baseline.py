"""Records a release's ABI, and compares ABIs with abidiff. Usage: baseline.py LIBRARY

A baseline is a header and a list of exports. The library has no debug information, so each side
of a comparison is a probe: empty functions with the header's types and the library's symbols. One
compiler builds both, which keeps its details out of the baseline.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from c_header import Header

RELEASES = Path(__file__).resolve().parent / "releases"
CURRENT_HEADER = RELEASES.parents[2] / "include/lossrt.h"


def exports(library: Path) -> list[str]:
    """The soname, then each symbol as name@@version."""
    table = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    rows = [line.split() for line in symbols.splitlines()]
    names = sorted(name for _, kind, name in rows if kind != "A")
    return [*re.findall(r"soname: \[(.*)\]", table), *names]


def _build_probe(header: Header, exported: list[str], baseline: Header, probe: Path) -> Path:
    # Structs may grow at their end, so the probe leaves out the fields added there.
    def shorten(struct: re.Match[str]) -> str:
        fields = header.structs[struct[1]]
        released = baseline.structs.get(struct[1], fields)
        # A released field that was pushed past the old end must not pass for growth.
        names = {field.name for field in released} - {"reserved"}
        kept = [f for i, f in enumerate(fields) if i < len(released) or f.name in names]
        return f"struct {struct[1]} {{{''.join(f'{c_type} {name};' for c_type, name in kept)}}}"

    source = [re.sub(r"struct (\w+) \{[^}]*\}", shorten, header.text)]
    soname, *symbols = exported
    versions = defaultdict(list)
    for symbol in symbols:
        name, _, version = symbol.partition("@@")
        source.append(f"{header.functions[name]} {{}}")
        versions[version].append(name)

    # Enums travel as int32_t, so no function's signature would show them.
    source += [f"enum {name} {name}_probe;" for name in header.enums]
    source += [
        f"enum {name}_ {{ {name}_VALUE = {name} }} {name}_probe;" for name in header.constants
    ]

    script = probe.with_suffix(".map")
    script.write_text(
        "".join(f"{key} {{ {'; '.join(names)}; }};" for key, names in versions.items())
    )
    link = ["-shared", "-fPIC", f"-Wl,-soname,{soname}", f"-Wl,--version-script={script}"]
    command = [os.environ.get("CC", "cc"), "-g", "-w", *link, "-o", str(probe), "-xc", "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
    return probe


def breaks(release: Path, header: Header, exported: list[str], scratch: Path) -> str:
    """abidiff's report of what would break the release's clients; empty if nothing would."""
    baseline = Header(release / "lossrt.h")
    released = (release / "exports.txt").read_text().split()
    old = _build_probe(baseline, released, baseline, scratch / "old.so")
    new = _build_probe(header, exported, baseline, scratch / "new.so")
    command = ["abidiff", "--no-added-syms", "--no-default-suppression", str(old), str(new)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return f"abidiff exited with {result.returncode}\n{result.stdout}{result.stderr}"


def freeze(library: Path) -> None:
    exported = exports(library)
    release = RELEASES / Header(CURRENT_HEADER).release()
    release.mkdir(parents=True, exist_ok=True)
    shutil.copy(CURRENT_HEADER, release)
    (release / "exports.txt").write_text("\n".join(exported) + "\n")
    print(f"Wrote {release}")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
