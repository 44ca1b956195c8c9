"""The build refuses a launch or an option that does not match its kernel."""

import subprocess
import sys

import pytest

from support.daemon import BUILD, ROOT

FLAGS = ["-Werror=override-init", "-Werror=int-conversion", "-Werror=incompatible-pointer-types"]
LAUNCH = "RUN_LAUNCH(run, program, &kernel_halve, 1, 1, {});"


def compile_c(statement):
    source = f"""#include "daemon/runtime/run.h"
    void f(struct run *run, struct program *program, struct buffer *out) {{ {statement} }}"""
    command = ["cc", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{BUILD}/kernels", *FLAGS, "-fsyntax-only"]
    return subprocess.run([*command, "-xc", "-"], input=source, capture_output=True, text=True)


def test_a_right_launch_builds():
    done = compile_c(
        "program_define(program, OPTION_EACH, 1);" + LAUNCH.format(".out = out, .x = 1")
    )
    assert done.returncode == 0, done.stderr
    assert all(f"'{flag}'" in (ROOT / "meson.build").read_text() for flag in FLAGS)


@pytest.mark.parametrize(
    "statement",
    [
        LAUNCH.format(".x = 1"),
        LAUNCH.format(".x = 1, .output = out"),
        LAUNCH.format(".x = 1, .x = 2"),
        LAUNCH.format(".x = 1, .out = 2"),
        LAUNCH.format(".x = 1, .out = program"),
        "program_define(program, OPTION_EECH, 1);",
        'program_define(program, "EACH", 1);',
    ],
)
def test_a_wrong_one_does_not(statement):
    assert "error" in compile_c(statement).stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("#pragma options DEPTH\n#if DEPHT\n#endif", "neither a macro nor an option: DEPHT"),
        ("kernel void f(uint n) {}\nkernel void f(ulong n) {}", "has other parameters"),
    ],
)
def test_a_kernel_file_is_checked(tmp_path, text, complaint):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/a.cl").write_text(text)
    command = [
        sys.executable,
        "-B",
        ROOT / "tools/embed_kernels.py",
        ".",
        "a.c",
        "a.h",
        "kernels/a.cl",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert complaint in done.stderr
