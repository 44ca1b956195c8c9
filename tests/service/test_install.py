"""The packages, used from outside the checkout, and the manual's examples."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from support.daemon import GCCTL, ROOT

JOB = "import gcompute; print(gcompute.__file__, gcompute.connect().reduce([1, 2], ['sum']).sum)"


def output(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_packages_run_a_job(daemon, tmp_path):
    if not os.environ.get("GCOMPUTE_TEST_PACKAGES"):
        pytest.skip("GCOMPUTE_TEST_PACKAGES is not set, as ./dev test sets it")
    h5py = pytest.importorskip("h5py")
    output(ROOT / "dev", "package")
    (deb,), (wheel,) = ((ROOT / "build/dist").glob(pattern) for pattern in ("*.deb", "*.whl"))
    output("dpkg", "--extract", deb, tmp_path)
    for installed in (
        "etc/gcomputed.yaml",
        "lib/systemd/system/gcomputed.socket",
        "usr/share/man/man1/gcctl.1.gz",
    ):
        assert (tmp_path / installed).exists()
    (library,) = tmp_path.glob("usr/lib/*/libgcompute.so.0")
    env = {
        "PATH": f"{tmp_path}/usr/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH": str(library.parent),
        "PKG_CONFIG_PATH": f"{library.parent}/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(tmp_path),
        "GCOMPUTE_SOCKET": str(daemon.socket),
    }
    outside = {"env": env, "cwd": tmp_path}
    assert output("gcomputed", "--version", **outside).startswith("gcomputed ")
    assert output("gcctl", "reduce", "-", "--ops", "sum", input="1 2", **outside).split() == [
        "sum",
        "3",
    ]
    np.savez(tmp_path / "a.npz", [1, 2])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1, 2]
    for name in ("a.npz", "a.h5"):
        assert output("gcctl", "reduce", name, "--ops", "sum", **outside).split() == ["sum", "3"]
    flags = output("pkg-config", "--cflags", "--libs", "gcompute", **outside).split()
    output("cc", ROOT / "examples/column_sums.c", *flags, "-o", "example", **outside)
    assert output("./example", **outside)

    output(sys.executable, "-m", "venv", "--system-site-packages", tmp_path / "venv")
    output(tmp_path / "venv/bin/pip", "install", "--no-index", wheel, **outside)
    where, answer = output(tmp_path / "venv/bin/python", "-c", JOB, **outside).split()
    assert (where.startswith(f"{tmp_path}/venv"), answer) == (True, "3")


@pytest.mark.parametrize(
    ("page", "number"), [("README.md", 0), ("docs/clients.md", 0), ("docs/clients.md", 1)]
)
def test_python_examples_print_what_they_say(daemon, client, page, number):
    code = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[number]
    env = os.environ | {
        "GCOMPUTE_SOCKET": str(daemon.socket),
        "PYTHONPATH": f"{ROOT}/client/python",
    }
    assert output(sys.executable, "-c", code, env=env).splitlines() == re.findall(
        r"print\(.*  # (.*)", code
    )


@pytest.mark.parametrize(
    ("words", "completed"),
    [
        ("kme", "kmeans"),
        ("compare redu", "reduce"),
        ("kmeans x --max", "--max-iter"),
        ("study bri", "bricks"),
    ],
)
def test_completion(words, completed):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gcctl; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", script, ROOT / "etc/gcctl.bash", GCCTL, *words.split()).split() == [
        completed
    ]
