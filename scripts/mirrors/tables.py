"""The header's names as C++ data, for the command, the tests and the Python extension."""

from collections.abc import Iterator
from typing import get_args

from .header import Header
from .model import Kind, camel

KINDS = ", ".join(f"k{camel(kind)}" for kind in get_args(Kind))
OPENING = f"""\
// Every enum's words, struct's fields and family's calls, for code that handles them all alike.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>

#include "lossrt.h"

namespace lossrt::tables {{

struct Word {{ const char* name; int32_t value; }};

// An input is a buffer that a run reads, and an output one that it writes.
enum class Kind {{ {KINDS} }};

struct Field {{
  const char* name; size_t offset; Kind kind;
  std::span<const Word> words;  // an enum's
}};

// A struct's kInit, and its kFields but for `size` and `reserved`.
template <class Struct> struct Members;

// A descriptor's arguments and calls.
template <class Desc> struct Family;
"""


def tables(header: Header) -> Iterator[str]:
    yield OPENING
    for enum in header.enums.values():
        yield f"inline constexpr std::array k{enum.name}Words{{"
        yield from (f'Word{{"{value.word}", {value.c_name}}},' for value in enum.values)
        yield "};\n"
    for name, struct in header.structs.items():
        yield f"template <> struct Members<{name}> {{\nusing Struct = {name};"
        yield f"static constexpr auto kInit = {name}_init;\nstatic constexpr std::array kFields{{"
        for field in struct.members:
            words = f"k{field.enum.name}Words" if field.enum else "{}"
            place = f'"{field.name}", offsetof(Struct, {field.name})'
            yield f"Field{{{place}, Kind::k{camel(field.kind)}, {words}}},"
        yield "};\n};\n"
    for family in header.families:
        yield f"template <> struct Family<{family.desc.c_name}> {{"
        yield f'using Args = {family.args.c_name};\nstatic constexpr auto kName = "{family.name}";'
        for call in family.calls:
            yield f"static constexpr auto k{camel(call)} = lossrt_{family.name}_{call};"
        yield "};\n"
    losses = ", ".join(family.desc.c_name for family in header.families if family.is_loss)
    yield f"using LossDescs = std::tuple<{losses}>;\n\n}}"
