import os
import re
import subprocess

from support.daemon import BUILD, ROOT


def run(program, daemon):
    env = os.environ | {"GCOMPUTE_SOCKET": str(daemon.socket)}
    done = subprocess.run([BUILD / "tests" / program], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_c_library(daemon):
    assert run("library_test", daemon).count("OK ]") == 4


def test_c_example(daemon):
    assert run("column_sums", daemon).startswith("6.5 60 on ")


def test_library_exports_only_its_header():
    library = BUILD / "client/lib/libgcompute.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in listing.splitlines() if " T " in line}
    header = (ROOT / "client/lib/gcompute.h").read_text()
    assert exported - {"_init", "_fini"} == set(re.findall(r"\b(gc_\w+)\(", header))
