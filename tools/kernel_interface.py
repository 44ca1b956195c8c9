"""Reads what a kernel file asks of the host: its kernels' parameters, and its -D options.

The text has its includes resolved. A file declares the options that it reads in a line such as
`#pragma options GROUP DEPTH`.
"""

import re
from typing import NamedTuple

OPTIONS = re.compile(r"^#pragma options (.+)$", re.MULTILINE)
NOT_CODE = re.compile(r'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|\\\n', re.DOTALL)
MACRO = re.compile(r"^#define (\w+)(.*)$", re.MULTILINE)
KERNEL = re.compile(r"^kernel\s[^{]*?void\s+(\w+)\(([^{]*)\)\s*\{", re.MULTILINE)
CONSTANT = re.compile(r"\b[A-Z][A-Z0-9_]*\b")
# The language's own, and the parts of names that macros paste together.
KNOWN = re.compile(
    r"CLK_\w+|M_\w+|\w+_(MIN|MAX)|INFINITY|FP_CONTRACT|OFF|NAN|OPENCL|EXTENSION|\w+_"
)
SCALARS = {"uint": "uint32_t", "ulong": "uint64_t", "float": "float", "float64": "double"}
BUFFER = "const struct buffer *"


class Parameter(NamedTuple):
    host_type: str
    name: str


def options(text: str) -> set[str]:
    return {name for line in OPTIONS.findall(text) for name in line.split()}


def undeclared(text: str) -> set[str]:
    """Names in capitals that are neither macros nor options. In an #if they would count as 0."""
    code = NOT_CODE.sub(" ", text)
    declared = options(text) | dict(MACRO.findall(code)).keys()
    return {
        name
        for name in CONSTANT.findall(code)
        if not KNOWN.fullmatch(name) and not declared & {name, f"DECODE_{name}", f"{name}_0"}
    }


def parameter(declaration: str) -> Parameter:
    *words, name = re.findall(r"\w+", declaration)
    if "*" in declaration:
        return Parameter(BUFFER, name)
    return Parameter(" ".join(words) if words[0] == "struct" else SCALARS[words[0]], name)


def kernels(text: str) -> list[tuple[str, tuple[Parameter, ...]]]:
    """Parameters that several kernels share are in macros whose names end in _PARAMETERS."""
    code = NOT_CODE.sub(" ", text)
    macros = dict(MACRO.findall(code))
    found = []
    for name, listed in KERNEL.findall(code):
        while shared := re.search(r"\w+_PARAMETERS", listed):
            listed = listed.replace(shared[0], macros[shared[0]])
        found.append((name, tuple(parameter(part) for part in listed.split(","))))
    return found
