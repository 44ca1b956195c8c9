"""Turns kernel files into C strings, and declares their interfaces for the host.

usage: embed_kernels.py ROOT OUT.c OUT.h FILE...

kernels/reduce/wide.cl becomes `source_reduce_wide`, with its #include lines resolved. Its kernel
reduce_short_rows becomes `kernel_reduce_short_rows`, whose type holds a struct of its arguments,
and its option DEPTH becomes `OPTION_DEPTH`. See daemon/device/program.h.
"""

import re
import sys
from pathlib import Path

import kernel_interface
from kernel_interface import BUFFER, Parameter

INCLUDE = re.compile(r'#include "(.+)"')
Signature = tuple[Parameter, ...]


def expand(root: Path, path: Path, seen: set[Path]) -> str:
    """The file's text. Each header is included once, and build logs keep the real line numbers."""
    if path in seen:
        return ""
    seen.add(path)
    name = path.relative_to(root)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if included := INCLUDE.fullmatch(line):
            lines += [expand(root, root / included[1], seen), f'#line {number + 1} "{name}"']
        else:
            lines.append(line)
    return "\n".join(lines)


def embed(name: str, text: str) -> tuple[str, str]:
    for_driver = re.sub(r"^#pragma (once|options .+)$", "", text, flags=re.MULTILINE)
    numbers = ",".join(map(str, for_driver.encode("ascii") + b"\n\0"))
    declared = f"const struct kernel_source source_{name}"
    return f"extern {declared};", f'{declared} = {{"{name}", (const char[]){{{numbers}}}}};'


def declare(signature: Signature, names: list[str]) -> tuple[str, str]:
    """Kernels with the same parameters have the same type, so that a launch can choose one."""
    args = f"struct {names[0]}_arguments"
    members = " ".join(f"{p.host_type} {p.name};" for p in signature)
    sizes = {p: "0" if p.host_type == BUFFER else f"sizeof({p.host_type})" for p in signature}
    table = ", ".join(f"{{offsetof({args}, {p.name}), {sizes[p]}}}" for p in signature)
    typed = f"const struct {names[0]}_kernel"
    declarations = [
        f"{args} {{ {members} }};",
        # The last two members are there for their types, which RUN_LAUNCH reads.
        f"struct {names[0]}_kernel {{ struct kernel kernel;",
        f"    {args} *arguments; char (*arity)[{len(signature)}]; }};",
        *(f"extern {typed} kernel_{name};" for name in names),
    ]
    definitions = [
        f"static const struct kernel_parameter {names[0]}_parameters[] = {{{table}}};",
        *(
            f'{typed} kernel_{name} = {{{{"{name}", {len(signature)}, {names[0]}_parameters}}}};'
            for name in names
        ),
    ]
    return "\n".join(declarations), "\n".join(definitions)


def main() -> None:
    root, source, header, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    shared = [path.relative_to(root) for path in files if path.name == "args.h"]
    parts = [('#pragma once\n#include "daemon/device/program.h"', f'#include "{header.name}"')]
    parts += [(f'#include "{path}"', "") for path in shared]
    signatures: dict[str, Signature] = {}
    options: set[str] = set()
    for path in (path for path in files if path.suffix != ".h"):
        text = expand(root, path, set())
        parts.append(
            embed("_".join(path.relative_to(root / "kernels").with_suffix("").parts), text)
        )
        if path.suffix != ".cl":
            continue
        if unknown := kernel_interface.undeclared(text):
            sys.exit(f"{path}: neither a macro nor an option: {', '.join(sorted(unknown))}")
        options |= kernel_interface.options(text)
        for name, signature in kernel_interface.kernels(text):
            if signatures.setdefault(name, signature) != signature:
                sys.exit(f"{path}: another kernel named {name} has other parameters")
    for signature in dict.fromkeys(signatures.values()):
        parts.append(declare(signature, [n for n in signatures if signatures[n] == signature]))
    parts += [(f'#define OPTION_{n} ((struct build_option){{"{n}"}})', "") for n in sorted(options)]
    header.write_text("\n".join(declared for declared, _ in parts) + "\n")
    source.write_text("\n".join(defined for _, defined in parts) + "\n")


if __name__ == "__main__":
    main()
