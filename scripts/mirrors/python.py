"""The Python package's words for enums, and the fields of its dataclasses."""

import keyword
from collections.abc import Iterator

from .header import Header
from .model import Field, Struct, Value, camel

TYPES = {"flag": "bool", "double": "float", "text": "str"}


def _literal(struct: Struct, field: Field) -> tuple[str, list[Value]]:
    """The name and values of an enum field's type. A family's losses share a hundred."""
    assert field.enum
    if field.enum.name != "Loss" or not isinstance(field.default, Value):
        return field.enum.name, field.enum.values
    hundred = field.default.number // 100
    own = [value for value in field.enum.values if value.number // 100 == hundred]
    return struct.name.removesuffix("Desc") + "Loss", own


def enums(header: Header) -> Iterator[str]:
    yield '"""The enums, as words."""\n\nfrom typing import Literal\n'
    fields = [(s, field) for s in header.structs.values() for field in s.members if field.enum]
    for name, values in sorted(dict(_literal(*each) for each in fields).items()):
        yield f"{name} = Literal{[value.word for value in values]}"


def _attribute(struct: Struct, field: Field) -> str:
    annotation = _literal(struct, field)[0] if field.enum else TYPES.get(field.kind, "int")
    return f"{field.name}{'_' * keyword.iskeyword(field.name)}: {annotation}"


def _default(field: Field) -> str:
    if isinstance(field.default, Value):
        return f" = {field.default.word!r}"
    if field.kind == "text" or field.default == "UINT64_MAX":
        return " | None = None"
    if field.kind == "flag":
        return f" = {field.default == '1'}"
    if field.kind == "double":
        return f" = {float(field.default or 0)}"
    is_required = field.default is None and not field.name.endswith("_stride")
    return "" if is_required else f" = {field.default or 0}"


def _options(name: str, summary: str, struct: Struct, fields: list[Field]) -> Iterator[str]:
    yield f'@dataclasses.dataclass(frozen=True, kw_only=True)\nclass {name}:\n    """{summary}"""'
    yield from (f"    {_attribute(struct, field)}{_default(field)}" for field in fields)


def structs(header: Header) -> Iterator[str]:
    preference, guarantee = (header.structs[f"lossrt_{x}"] for x in ("preference", "guarantee"))
    mirrored = [preference, guarantee, *(family.desc for family in header.families)]
    literals = {_literal(s, field)[0] for s in mirrored for field in s.members if field.enum}
    yield '"""The structs, as dataclasses."""\n\nimport dataclasses\n'
    yield f"from lossrt._enums import {', '.join(sorted(literals))}"

    summary = "What `select` must honour, or else refuse: lossrt_preference."
    yield from _options("Preference", summary, preference, preference.members)
    yield "@dataclasses.dataclass(frozen=True)\nclass Guarantee:"
    yield '    """The precision that a plan promises. lossrt_guarantee defines the bounds."""'
    yield from (f"    {_attribute(guarantee, field)}" for field in guarantee.members)

    for family in header.families:
        of_a_run = {field.name for field in family.args.members if field.name.endswith("_stride")}
        fields = [field for field in family.desc.members if field.name not in of_a_run]
        summary = f"{family.desc.c_name}, but for any strides that a run's arrays bring."
        yield from _options(f"{camel(family.name)}Fields", summary, family.desc, fields)
