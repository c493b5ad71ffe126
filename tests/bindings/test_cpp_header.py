"""lossrt.hpp repeats the enums and structs of lossrt.h; a generated program compares them."""

from collections.abc import Iterator
from pathlib import Path

from c_header import Header
from clients import BINDINGS, CXX, INCLUDES, LINK, ROOT, run

HEADER = Header(ROOT / "include/lossrt.h")


def camel(name: str) -> str:
    return "".join(word.capitalize() for word in name.removeprefix("lossrt_").split("_"))


def enum_checks() -> Iterator[str]:
    for enum, values in HEADER.enums.items():
        prefix = enum.removesuffix("_code").removesuffix("_kind")
        for value in values:
            typed = f"lossrt::{camel(enum.removesuffix('_code'))}::k{camel(value[len(prefix) :])}"
            yield f"static_assert(static_cast<int>({typed}) == {value});"


def struct_checks() -> Iterator[str]:
    for struct, fields in HEADER.structs.items():
        yield f"{{ const lossrt::{camel(struct)} typed; {struct} abi;"
        yield f"{struct}_init(&abi, sizeof abi); static_assert(sizeof typed == sizeof abi);"
        for c_type, name in fields:
            yield f"static_assert(offsetof(decltype(typed), {name}) == offsetof({struct}, {name}));"
            if c_type != "int32_t":
                yield f"static_assert(std::is_same_v<decltype(typed.{name}), {c_type}>);"
            yield f"if (memcmp(&typed.{name}, &abi.{name}, sizeof abi.{name}) != 0)"
            yield f'{{ puts("another default: {struct}.{name}"); }}'
        yield "}"


def test_enums_layouts_and_defaults_are_the_c_headers_in_cpp17(tmp_path: Path) -> None:
    includes = ["#include <lossrt.hpp>", "#include <cstdio>"]
    lines = [*includes, "int main() {", *enum_checks(), *struct_checks(), "}"]
    (tmp_path / "same.cpp").write_text("\n".join(lines))
    run(*CXX, "-std=c++17", *INCLUDES, tmp_path / "same.cpp", *LINK, "-o", tmp_path / "same")
    assert run(tmp_path / "same") == ""


def test_every_descriptor_type_has_its_calls() -> None:
    text = (BINDINGS / "cpp/include/lossrt.hpp").read_text()
    for function in HEADER.functions:
        if function.endswith("_select"):
            name = function.removeprefix("lossrt_").removesuffix("_select")
            assert function in text or f"LOSSRT_LOSS_CALLS({camel(name)}, {name})" in text
