"""eval from the command line, with its pictures."""

import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from support import expressions
from support.daemon import GCCTL, ROOT
from support.oracle import random_array


def test_gcctl(gcctl, client, rng):
    field = random_array(rng, (8, 9, 10))
    np.save("f.npy", field)
    client.put("T", field)
    assert gcctl.json("eval", "max(f) * n", "f=f.npy", "n=2")["output"] == 2 * float(field.max())
    text = "T = T + dt * laplacian(T); Plane2 = T[3]"
    done = gcctl(
        "eval",
        "-o",
        "T=@T",
        text,
        "T=@T",
        "dt=0.1",
        "--steps",
        "3",
        "-o",
        "Plane2=p.npy",
        "--explain",
    )
    assert "2 passes" in done.stderr and "writes outputs" in done.stderr
    want = expressions.evaluate(text, {"T": field, "dt": 0.1}, 3)
    assert_allclose(client.get("T"), want["T"], 0, 1e-4)
    assert_allclose(np.load("p.npy"), want["Plane2"], 0, 1e-4)
    assert "NAME=" in gcctl("eval", "f", "f.npy", status=2).stderr
    assert "column 4" in gcctl("eval", "f +* 2", "f=1", status=2).stderr


def pixels_of(path):
    """Of a PNG with a palette and no filters."""
    content, chunks, at = Path(path).read_bytes(), {}, 8
    while at < len(content):
        size, kind = struct.unpack_from(">I4s", content, at)
        chunks[kind] = chunks.get(kind, b"") + content[at + 8 : at + 8 + size]
        at += size + 12
    height = struct.unpack_from(">II", chunks[b"IHDR"])[1]
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, -1)
    assert not rows[:, 0].any()
    return np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3)[rows[:, 1:]]


def test_a_picture(gcctl):
    np.save("f.npy", [[-1, 0, 2], [np.nan, 1, 0]])
    assert "blue is -2, and red is 2; black" in gcctl("eval", "f", "f=f.npy", "-o", "f.png").stderr
    pixels = pixels_of("f.png")
    assert pixels.shape == (2, 3, 3) and pixels[0, 0].argmax() == 2 and pixels[0, 2].argmax() == 0
    assert pixels[0, 1].min() > 240 and not pixels[1, 0].any()
    assert "purple is 0, and yellow is 4" in gcctl("eval", "f * f", "f=f.npy", "-o", "f.png").stderr
    assert "take a plane" in gcctl("eval", "f[0]", "f=f.npy", "-o", "g.png", status=1).stderr
    assert not Path("g.png").exists()


def test_the_example(daemon, tmp_path):
    env = os.environ | {
        "GCOMPUTE_SOCKET": str(daemon.socket),
        "PATH": f"{GCCTL.parent}:{os.environ['PATH']}",
    }
    text = subprocess.check_output(
        [sys.executable, ROOT / "examples/vortex.py"], env=env, text=True, cwd=tmp_path
    )
    pairs = re.findall(r"([-\d.]+) +\(exactly ([-\d.]+)\)", text)
    assert len(pairs) == 4 and all(abs(float(got) - float(want)) < 2e-4 for got, want in pairs)
    assert pixels_of(tmp_path / "vortex.png").shape == (64, 64, 3)
