"""The list of functions that the C loader looks up."""

from collections.abc import Iterator

from .header import Header


def functions(header: Header) -> Iterator[str]:
    yield "/* Applies X to the name of each function, without its prefix. */"
    yield "#ifndef LOSSRT_FUNCTIONS"
    entries = [f"X({name.removeprefix('lossrt_')})" for name in header.functions]
    yield " \\\n".join(["#define LOSSRT_FUNCTIONS(X)", *entries])
    yield "#endif"
