"""What lossrt.h declares, in terms that every language's generator shares."""

from dataclasses import dataclass
from typing import Literal

# An input is a buffer that a run reads, and an output one that it writes.
Kind = Literal["flag", "enum", "int32", "int64", "uint64", "double", "text", "input", "output"]


def camel(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


@dataclass(frozen=True)
class Type:
    name: str
    const: bool = False
    pointers: int = 0

    def __str__(self) -> str:
        return "const " * self.const + self.name + "*" * self.pointers


@dataclass(frozen=True)
class Value:
    c_name: str
    name: str  # in lower case, without the enum's prefix
    number: int

    @property
    def word(self) -> str:
        """Its name in Python, on the command line and in the header's comments."""
        return self.name.removeprefix("index_")


@dataclass(frozen=True)
class Enum:
    c_name: str
    comment: str
    values: list[Value]

    @property
    def name(self) -> str:
        return camel(self.c_name.removeprefix("lossrt_").removesuffix("_code"))


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    comment: str
    kind: Kind
    enum: Enum | None
    default: Value | str | None  # an enum's value, or as the comment spells it

    @property
    def is_buffer(self) -> bool:
        return self.kind in ("input", "output")


@dataclass(frozen=True)
class Struct:
    c_name: str
    fields: list[Field]

    @property
    def name(self) -> str:
        return camel(self.c_name.removeprefix("lossrt_"))

    @property
    def members(self) -> list[Field]:
        """The fields that a caller sets or reads."""
        return [field for field in self.fields if field.name not in ("size", "reserved")]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: dict[str, Type]
    result: Type


@dataclass(frozen=True)
class Family:
    """A descriptor type, with the arguments and calls that share its name."""

    name: str
    desc: Struct
    args: Struct
    calls: list[str]

    @property
    def is_loss(self) -> bool:
        """Whether it has a choice of kernels, and so takes a preference and a workspace."""
        return "candidates" in self.calls
