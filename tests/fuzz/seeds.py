"""Writes a few well-formed inputs for each fuzzer, under the folder that is named."""

import struct
import sys
from pathlib import Path

import msgpack

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
KEPT = [file.read_bytes() for file in (FIXTURES / "kept-1").iterdir()]
RECORDED = msgpack.unpackb((FIXTURES / "protocol-1.msgpack").read_bytes())

SEEDS = {
    "request": [msgpack.packb(request) for request, _ in RECORDED],
    "config": [
        (ROOT / "etc/gcomputed.yaml").read_bytes().replace(b"\n#", b"\n").partition(b"\n\n")[2]
    ],
    "kept": KEPT,
    "npy": KEPT,
    "vecs": [struct.pack("<i2f", 2, 1, 2) * 3],
    "text": [
        b'Title\r\nx;y;z\r\n1,5;2.000,25;\r\n;;\r\n-3;"4";5e3\r\n',
        b"\xef\xbb\xbf# note\n1 2\t3\n4 nan inf\n",
        "x,y\n1,2\n".encode("utf-16"),
    ],
}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
