"""Turns kernel files into C strings, with their #include lines resolved.

usage: embed_kernels.py ROOT OUT.c OUT.h FILE...

kernels/reduce/teams.cl becomes `const struct kernel_source kernel_reduce_teams`.
"""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'#include "(.+)"')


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


def main() -> None:
    root, source, header, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    declarations = ['#pragma once\n#include "daemon/device/program.h"']
    definitions = [f'#include "{header.name}"']
    for path in (path for path in files if path.suffix != ".h"):
        name = "_".join(path.relative_to(root / "kernels").with_suffix("").parts)
        text = ",".join(map(str, expand(root, path, set()).encode("ascii") + b"\n\0"))
        declared = f"const struct kernel_source kernel_{name}"
        declarations.append(f"extern {declared};")
        definitions.append(f'{declared} = {{"{name}", (const char[]){{{text}}}}};')
    header.write_text("\n".join(declarations) + "\n")
    source.write_text("\n".join(definitions) + "\n")


if __name__ == "__main__":
    main()
