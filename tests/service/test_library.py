import os
import re
import subprocess
import sys

from support.daemon import BUILD, ROOT, run_c_program


def test_c_library(daemon, client):
    assert run_c_program(daemon.socket, "library_test").count("OK ]") == 7


def test_c_example(daemon):
    assert run_c_program(daemon.socket, "column_sums").startswith("6.5 60 on ")


def test_library_exports_only_its_header():
    library = BUILD / "client/lib/libgcompute.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in listing.splitlines() if " T " in line}
    header = (ROOT / "client/lib/gcompute.h").read_text()
    assert exported - {"_init", "_fini"} == set(re.findall(r"\b(gc_\w+)\(", header))


def test_corpus_example(daemon):
    env = os.environ | {"GCOMPUTE_SOCKET": str(daemon.socket)}
    text = subprocess.check_output(
        [sys.executable, ROOT / "examples/corpus.py"], env=env, text=True
    )
    plain, even, grown, unique, deleted = (
        [int(row) for row in rows.split()] for rows in re.findall(r"rows \[(.*?)\]", text)
    )
    assert plain[:2] == [0, 1] and grown[0] == 19_999 and "200 rows are duplicates" in text
    assert not any(row % 2 for row in even) and unique[1:] == deleted[:2] and 1 not in unique
