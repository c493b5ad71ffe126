"""The C++ binding's enums and structs."""

from collections.abc import Iterator

from .header import Header
from .model import Field, Value, camel

OPEN = """
// The inline namespace keeps these names apart from the static library's own.
namespace lossrt {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20
inline namespace v1 {
"""
CLOSE = "\n}\n}"
DEFAULTS = {"NaN": "kNotGiven", "LOSSRT_AS_PLANNED": "kAsPlanned"}


def enums(header: Header) -> Iterator[str]:
    yield "// The enums, as scoped ones.\n#pragma once\n\n#include <cstdint>"
    yield OPEN
    for enum in header.enums.values():
        values = ", ".join(f"k{camel(value.name)} = {value.number}" for value in enum.values)
        yield f"enum class {enum.name} : int32_t {{ {values} }};"
    yield CLOSE


def _member(field: Field) -> str:
    name, default = field.name, field.default
    if field.enum:
        value = (
            f" = {field.enum.name}::k{camel(default.name)}" if isinstance(default, Value) else "{}"
        )
        return f"{field.enum.name} {name}{value};"
    if field.kind == "flag":
        return f"Flag {name} = {'true' if default == '1' else 'false'};"
    if field.type.pointers:
        return f"{field.type} {name} = nullptr;"
    number = "sizeof(Abi)" if name == "size" else str(default or 0)
    return f"{field.type} {name} = {DEFAULTS.get(number, number)};"


def structs(header: Header) -> Iterator[str]:
    yield "// The structs. Each has the layout of its `Abi`, with typed fields and their defaults."
    yield '#pragma once\n\n#include "lossrt.h"'
    yield '#include "lossrt/enums.hpp"\n#include "lossrt/values.hpp"'
    yield OPEN
    for struct in header.structs.values():
        yield f"struct {struct.name} {{\nusing Abi = {struct.c_name};"
        yield from map(_member, struct.fields)
        yield "};\n"
    yield "namespace detail {\n\n// The C calls of one descriptor type."
    yield "template <class Desc> struct Calls;\n"
    for family in header.families:
        yield f"template <> struct Calls<{family.desc.name}> {{\nusing Args = {family.args.name};"
        for call in family.calls:
            yield f"static constexpr auto {call} = lossrt_{family.name}_{call};"
        yield "};\n"
    yield "}" + CLOSE
