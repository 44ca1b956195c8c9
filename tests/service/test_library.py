import re
import subprocess

from support.daemon import BUILD, ROOT, run_c_program


def test_c_library(daemon):
    assert run_c_program(daemon.socket, "library_test").count("OK ]") == 6


def test_c_example(daemon):
    assert run_c_program(daemon.socket, "column_sums").startswith("6.5 60 on ")


def test_library_exports_only_its_header():
    library = BUILD / "client/lib/libgcompute.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in listing.splitlines() if " T " in line}
    header = (ROOT / "client/lib/gcompute.h").read_text()
    assert exported - {"_init", "_fini"} == set(re.findall(r"\b(gc_\w+)\(", header))
