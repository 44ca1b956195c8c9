"""Writes a few well-formed inputs for each fuzzer, under the folder that is named."""

import struct
import sys
from pathlib import Path

import msgpack

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
KEPT = [file.read_bytes() for file in FIXTURES.glob("kept-*/*")]
RECORDED = msgpack.unpackb((FIXTURES / "protocol-1.msgpack").read_bytes())

PLY = (
    b"ply\nformat %s 1.0\nelement vertex 1\nproperty float x\nproperty uchar y\n"
    b"element face 1\nproperty list uchar short i\nend_header\n"
)
TENSORS = (
    b'{"a":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]},'
    b'"b":{"dtype":"U8","shape":[],"data_offsets":[4,5]}}'
)

SEEDS = {
    "request": [msgpack.packb(request) for request, _ in RECORDED],
    "config": [
        (ROOT / "etc/gcomputed.yaml").read_bytes().replace(b"\n#", b"\n").partition(b"\n\n")[2]
    ],
    "expression": [
        b"\0mean(mag(curl(u))**2) / 2",
        b"\7u, t = u + t * laplacian(u), t + 0.5; n = n // 2",
        b"\70a = where(x > y, x[..., ::-n, None, 1], -e[:, 0]) # note\n_b = stack(1, pi)[1]",
        b"\1h = histogram(dz(dx(x)), 9, min(y), 1e3); s = std(cross(u, u), axis=(0, -1), ddof=1)",
    ],
    "kept": KEPT,
    "npy": KEPT,
    "vecs": [struct.pack("<i2f", 2, 1, 2) * 3, struct.pack("<2i2f", 1, 2, 3, 4), bytes(20)],
    "ply": [PLY % b"ascii" + b"1.5 2\n1 0\n", PLY % b"binary_big_endian" + b"12345\1ab"],
    "safetensors": [struct.pack("<Q", len(TENSORS)) + TENSORS + b"12345"],
    "text": [
        b'Title\r\nx;y;z\r\n1,5;2.000,25;\r\n;;\r\n-3;"4";5e3\r\n',
        b"\xef\xbb\xbf# note\n1 2\t3\n4 nan inf\n",
        "x,y\n1,2\n".encode("utf-16"),
        b',0,1,2\n0,NA,"a\nb",1D+2\n#1,2,3,4\n',
        b'2 2\n" 1.5 2\n# 3 4\n',
    ],
}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
