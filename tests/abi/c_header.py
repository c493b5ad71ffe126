"""Reads the declarations of a lossrt.h."""

import re
from pathlib import Path
from typing import NamedTuple


class Field(NamedTuple):
    type: str
    name: str


def _fields(body: str) -> list[Field]:
    fields = []
    for declaration in body.split(";")[:-1]:
        first, *others = (part.strip() for part in declaration.split(","))
        c_type, name = first.rsplit(maxsplit=1)
        fields += [Field(c_type, each) for each in (name, *others)]
    return fields


class Header:
    def __init__(self, path: Path) -> None:
        self.text = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
        structs = re.findall(r"struct (\w+) \{([^}]*)\}", self.text)
        enums = re.findall(r"enum (\w+) \{([^}]*)\}", self.text)
        functions = re.findall(r"^LOSSRT_API ([^(]*?(\w+)\([^)]*\));", self.text, re.MULTILINE)
        self.structs = {name: _fields(body) for name, body in structs}
        self.enums = {name: re.findall(r"LOSSRT_\w+", body) for name, body in enums}
        self.functions = {name: prototype for prototype, name in functions}
        # The macros that are numbers, such as LOSSRT_AS_PLANNED.
        self.constants = re.findall(r"#define (LOSSRT_(?!VERSION)\w+) +\(?-?\d", self.text)

    def release(self) -> str:
        return ".".join(re.findall(r"#define LOSSRT_VERSION_M..OR (\d+)", self.text))
