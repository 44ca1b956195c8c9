"""The packages, used from outside the checkout, and the manual's examples."""

import os
import re
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import gcompute
from support.daemon import GCCTL, ROOT, WARM_DRIVERS


def output(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def example(page, number):
    """Its code, and the lines that its comments say it prints."""
    code = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[number]
    return code, re.findall(r"print\(.*  # (.*)", code)


def installed(folder, wheel):
    """A new environment, which is never activated. NumPy and msgpack are the system's."""
    output(sys.executable, "-m", "venv", "--system-site-packages", folder)
    output(folder / "bin/pip", "install", "--no-index", wheel, env={})
    return folder / "bin"


def test_the_packages(daemon, tmp_path):
    if not os.environ.get("GCOMPUTE_TEST_PACKAGES"):
        pytest.skip("GCOMPUTE_TEST_PACKAGES is not set, as ./dev test sets it")
    output(ROOT / "dev", "package")
    for check, pattern in [
        (check_the_deb, "*.deb"),
        (check_the_wheel, "*-py3-none-manylinux*.whl"),
        (check_the_client_alone, "*-py3-none-any.whl"),
    ]:
        (package,) = (ROOT / "build/dist").glob(pattern)
        (folder := tmp_path / check.__name__).mkdir()
        check(package, daemon, folder)


def check_the_deb(deb, daemon, tmp_path):
    h5py = pytest.importorskip("h5py")
    output("dpkg", "--extract", deb, tmp_path)
    for path in (
        "etc/gcomputed.yaml",
        "lib/systemd/system/gcomputed.socket",
        "usr/share/man/man1/gcctl.1.gz",
    ):
        assert (tmp_path / path).exists()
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


def check_the_wheel(wheel, daemon, folder):
    programs = installed(folder / "venv", wheel)
    for program in folder.glob("venv/lib/*/site-packages/gcompute/bin/*"):
        from_system = set(re.findall(r"(\w+)[\w.+]* => /(?:usr/)?lib", output("ldd", program)))
        assert from_system <= {"libc", "libm", "libz", "libresolv", "libgcc_s", "libstdc"}
    with tempfile.TemporaryDirectory() as runtime:  # short enough for a socket
        env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "XDG_RUNTIME_DIR": runtime}
        env |= WARM_DRIVERS | {"GCOMPUTE_SYSTEM_SOCKET": f"{runtime}/none"}
        outside, (code, lines) = {"env": env, "cwd": folder}, example("README.md", 0)
        no_driver = {
            "env": env | {"OCL_ICD_VENDORS": runtime},
            "text": True,
            "capture_output": True,
        }
        refused = subprocess.run([programs / "python", "-c", code], **no_driver)
        assert "pocl-opencl-icd" in refused.stderr
        try:
            assert output(programs / "python", "-c", code, **outside).splitlines() == lines
            np.savez(folder / "a.npz", [1, 2])
            summed = output(programs / "gcctl", "reduce", "a.npz", "--ops", "sum", **outside)
            assert summed.split() == ["sum", "3"]
        finally:
            output(programs / "gcctl", "shutdown", **outside)
    version = output(programs / "gcomputed", "--version", **outside).split()[1]
    assert version == gcompute.__version__ == wheel.name.split("-")[1]


def check_the_client_alone(wheel, daemon, folder):
    python = installed(folder / "venv", wheel) / "python"
    code, lines = example("README.md", 0)
    laptop = "import os; del os.memfd_create, os.eventfd\n"
    env = {"GCOMPUTE_SOCKET": str(daemon.socket)}
    assert output(python, "-c", laptop + code, env=env, cwd=folder).splitlines() == lines


@pytest.mark.parametrize(
    ("extra", "module"), [("sklearn", "sklearn"), ("dask", "dask"), ("dask", "distributed")]
)
def test_a_missing_extra_is_named(extra, module):
    if module == "distributed":
        pytest.importorskip("dask")  # which would be named first
    code = f"import sys; sys.modules['{module}'] = None; import gcompute.{extra}"
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, text=True, capture_output=True)
    assert f"needs {module}: pip install 'gcompute[{extra}]'" in done.stderr


def test_a_source_build_names_what_is_missing(tmp_path):
    env = {"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": str(tmp_path)}
    command = ["meson", "setup", tmp_path / "build", ROOT]
    done = subprocess.run(command, env=env, text=True, capture_output=True)
    assert done.returncode and "libuv1-dev libmsgpack-dev libyaml-dev" in done.stdout


@pytest.mark.parametrize(
    ("page", "number"), [("README.md", 0), ("docs/clients.md", 0), ("docs/clients.md", 1)]
)
def test_python_examples_print_what_they_say(daemon, client, page, number):
    code, lines = example(page, number)
    env = os.environ | {
        "GCOMPUTE_SOCKET": str(daemon.socket),
        "PYTHONPATH": f"{ROOT}/client/python",
    }
    assert output(sys.executable, "-c", code, env=env).splitlines() == lines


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
