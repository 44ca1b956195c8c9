"""The binary formats and the archives that gcctl reads, and what it writes."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.array([[1, 2, 3], [4, 5, 6]])
COMPRESSORS = {
    "gz": gzip.compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "zst": lambda content: subprocess.check_output(["zstd", "-c"], input=content),
}


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def matrix(dtype):
    return struct.pack("<2I", *X.shape) + X.astype(dtype).tobytes()


def vectors(dtype):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in X.astype(dtype))


@pytest.mark.parametrize(
    ("name", "dtype"), [("a.fbin", "f4"), ("a.U8BIN", "u1"), ("a.i8bin", "i1")]
)
def test_benchmark_matrices(read, name, dtype):
    assert_array_equal(read(matrix(dtype), name=name)[0], X.astype(dtype), strict=True)
    assert "cut short" in read(matrix(dtype)[:-1], name=name, status=1)
    assert "something follows" in read(matrix(dtype) + b"\0", name=name, status=1)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (X.astype("<i2").tobytes(), ["--dtype", "int16"]),
        (X.astype(">i2").tobytes(), ["--dtype", ">i2"]),
        (b"odd" + X.astype(">i2").tobytes("F"), ["--dtype", ">int16", "--offset", 3, "--order=F"]),
        (b"\x0c\0\0\0" + X.astype("i2").tobytes() + b"\x0c\0\0\0", ["--dtype=i2", "--offset=4"]),
        (b"\x1f\x8b" + X.astype("i2").tobytes(), ["--dtype=i2", "--offset=2"]),
        (gzip.compress(X.astype("i2").tobytes(), mtime=0), ["--dtype=i2"]),
    ],
)
def test_raw_bytes(read, content, options):
    assert_array_equal(read(content, "--shape", "2,3", *options)[0], X.astype("i2"), strict=True)


@pytest.mark.parametrize(("offset", "message"), [(2, "something follows"), (9, "--offset is past")])
def test_raw_bytes_must_add_up(read, offset, message):
    assert message in read(b"abcdefgh", "--shape=4", "--dtype=u1", "--offset", offset, status=1)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files(read, rng, suffix):
    if suffix == "zst" and not shutil.which("zstd"):
        pytest.skip("needs zstd")
    compress = COMPRESSORS[suffix]
    assert_array_equal(read(compress(b"a,b,c\n1,2,3\n") + compress(b"4,5,6\n"))[0], X)
    assert_array_equal(read(compress(vectors("f4")), name=f"a.fvecs.{suffix}")[0], X)
    whole = compress(npy(rng.bytes(300_000) + b"x"))
    changed = whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]
    for damaged in (whole[:12], whole[:200_000], whole[:-1], changed):
        assert "damaged or cut short" in read(damaged, status=1)


def test_an_empty_compressed_file_is_empty(read):
    assert "no rows of numbers" in read(gzip.compress(b""), status=1)


def test_what_unpacks_past_the_limit_is_refused(read):
    np.savez_compressed("a.npz", np.zeros(2**18))
    for file in (Path("a.npz"), gzip.compress(npy(np.zeros(2**18)))):
        assert "more than 2 MiB; raise --unpack-limit" in read(
            file, "--unpack-limit=2MiB", status=1
        )
        assert read(file, "--unpack-limit", "3MiB")[0].shape == (2**18,)
    with zipfile.ZipFile("b.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", bytes(2**20))
        archive.filelist[0].file_size = 2**31 - 1
    whole = bytearray(Path("b.npz").read_bytes())
    struct.pack_into("<I", whole, 22, 2**31 - 1)
    assert "unpacks to more than 1 GiB" in read(bytes(whole), status=1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(read, save):
    save("one.npz", X)
    assert_array_equal(read(Path("one.npz"))[0], X, strict=True)
    save("a:b.npz", x=X, **{"größe:0": X.T.astype(">f4")}, words=np.array(["a"]))
    assert_array_equal(read(Path("a:b.npz:größe:0"))[0], X.T.astype("f4"), strict=True)
    assert "FILE:NAME, from x, größe:0, words" in read(Path("a:b.npz"), status=1)
    assert "no array is named 'y'; it holds x, " in read(Path("a:b.npz:y"), status=1)
    assert "words.npy: its dtype" in read(Path("a:b.npz:words"), status=1)
    assert "damaged or cut short" in read(Path("one.npz").read_bytes()[:-30], status=1)


def test_a_changed_byte_in_an_npz_is_found(read):
    np.savez("a.npz", X)
    changed = Path("a.npz").read_bytes().replace(X.tobytes(), (X + 1).tobytes())
    assert "damaged" in read(changed, status=1)


def test_a_name_needs_a_file_with_names(read):
    np.save("a.npy", X)
    assert "leave out ':x'" in read(Path("a.npy:x"), status=1)


def test_a_member_of_an_archive_is_read_like_a_file(read):
    os.mkdir("set")
    Path("set/base.fvecs").write_bytes(vectors("f4"))
    Path("set/._base.fvecs").write_bytes(b"\0")
    Path("outside.csv").write_text("1,2\n")
    os.symlink("../outside.csv", "set/link")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add("set")
    assert_array_equal(read(Path("a.tar.gz"))[0], X)
    assert "it holds set/base.fvecs\n" in read(Path("a.tar.gz:set/link"), status=1)


def test_archives_nest_only_so_deep(read):
    content = b"1,2\n"
    for _ in range(4):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("inner", content)
        content = file.getvalue()
    assert "more than 3 deep" in read(content, status=1)


def safetensors(data, **tensors):
    keys = ("dtype", "shape", "data_offsets")
    header = {name: dict(zip(keys, tensor, strict=True)) for name, tensor in tensors.items()}
    text = json.dumps(header | {"__metadata__": {"format": "pt"}}).encode()
    return struct.pack("<Q", len(text)) + text + data


def test_safetensors(read):
    wide = np.array([1.5, -2e38, np.inf], "f4").view("u4") & 0xFFFF0000
    data = X.astype("i1").tobytes() + (wide >> 16).astype("u2").tobytes()
    content = safetensors(data, a=("I8", [2, 3], [0, 6]), b=("BF16", [3], [6, 12]))
    assert "FILE:NAME, from a, b\n" in read(content, status=1)
    assert_array_equal(read(Path("f:a"))[0], X.astype("i1"), strict=True)
    assert_array_equal(read(Path("f:b"))[0], wide.view("f4"), strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (safetensors(bytes(4), a=("F32", [1], [0, 4]))[:20], "inside its header"),
        (safetensors(bytes(3), a=("F32", [1], [0, 4])), "cut short, inside 'a'"),
        (safetensors(bytes(8), a=("F32", [1], [0, 4])), "accounts for 4"),
        (safetensors(bytes(4), a=("F32", [2], [0, 4])), "float32 [2] takes 8"),
        (safetensors(bytes(4), a=("F32", [-1], [0, 4])), "shape in its header"),
        (safetensors(bytes(4), a=("F32", [1], [4, 0])), "damaged at 'a'"),
        (safetensors(bytes(4), a=("F8_E5M2", [4], [0, 4])), "'F8_E5M2', is not supported"),
    ],
)
def test_safetensors_that_lie(read, content, message):
    assert message in read(content, status=1)


def ply(encoding, vertices=2):
    """A camera, then two vertices with a list among their properties, then a face."""
    header = (
        f"ply\r\nformat {encoding} 1.0\r\ncomment end_header\nelement camera 1\nproperty double f\n"
        f"element vertex {vertices}\nproperty float x\nproperty list uchar short tags\n"
        "property float32 y\nproperty uchar red\nproperty int id\n"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    items = [("d", 9), ("fBfBi", 0.1, 0, 2, 255, -7), ("fBhfBi", 3, 1, 5, 4, 0, 2**24 + 1)]
    items.append(("B4i", 4, 0, 1, 1, 0))
    if encoding == "ascii":
        return header + "".join(" ".join(map(str, item[1:])) + "\n" for item in items).encode()
    order = ">" if "big" in encoding else "<"
    return header + b"".join(struct.pack(order + types, *values) for types, *values in items)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply(read, encoding):
    x = np.array([[np.float32(0.1), 2, 255, -7], [3, 4, 0, 2**24 + 1]])
    assert_array_equal(read(ply(encoding))[0], x, strict=True)
    table = read(ply(encoding), "--columns", "red,0:2")[0]
    assert_array_equal(table, x[:, [2, 0, 1]].astype("f4"), strict=True)
    assert "the header has x, y, red, id" in read(ply(encoding), "--columns", "z", status=1)
    assert "face 0 of 1: the file was cut short" in read(ply(encoding)[:-3], status=1)
    assert "more data than its header" in read(ply(encoding) + b"1", status=1)
    assert "claims 1000000000000 vertices" in read(ply(encoding, 10**12), status=1)
    for wrong_count in (1, 3):
        read(ply(encoding, wrong_count), status=1)


@pytest.mark.parametrize(("mark", "ending"), [(b"", b"\r"), (b"\xef\xbb\xbf", b" \r\n")])
def test_ply_from_an_editor(read, mark, ending):
    content = mark + b"".join(line + ending for line in ply("ascii").splitlines())
    assert read(content, "--columns", "y")[0].tolist() == [[2], [4]]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("f", b"PAR1\x15\x04\0\0PAR1", "pandas.read_parquet"),
        ("f", b"LASF\0\0", "laspy.read"),
        ("f", b"# vtk DataFile Version 3.0\nPOINTS 3 float\n1 2 3 4 5 6 7 8 9\n", "pyvista.read"),
        ("f", b'<?xml version="1.0"?>\n<VTKFile>\n1 2 3\n', "pyvista.read"),
        ("f", b"CDF\1\0\0\0\0", "nccopy"),
        ("f", b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "mmread"),
        ("a.obj", b"v 1 2 3\nf 1 1 1\n", "export it as PLY"),
        ("a.xlsx", b"PK\3\4", "save it as CSV"),
    ],
)
def test_other_formats_are_refused_with_advice(read, name, content, advice):
    assert advice in read(content, name=name, status=1)


@pytest.mark.parametrize("header", ["PAR1", "LASF", "CDF", "ply", "BZh"])
def test_a_header_may_spell_a_magic_string(read, header):
    assert read(f"{header}\n1\n")[0].tolist() == [[1]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.CSV", b"1,2,3\n4,5,6\n"),
        ("a.tsv", b"1\t2\t3\n4\t5\t6\n"),
        ("a.txt", b"1 2 3\n4 5 6\n"),
        ("a.raw", X.tobytes()),
        ("a.fvecs", vectors("f4")),
        ("a.ivecs", vectors("i4")),
        ("a.u8bin", matrix("u1")),
    ],
)
def test_an_output_has_the_format_of_its_name(gcctl, client, name, content):
    client.put("x", np.asfortranarray(X))
    gcctl("get", "x", "-o", name)
    assert Path(name).read_bytes() == content


@pytest.mark.parametrize("name", ["out", "out.v2", "out.", "a.h5.old"])
def test_other_names_hold_npy(gcctl, client, name):
    client.put("x", X)
    gcctl("get", "x", "-o", name)
    assert_array_equal(np.load(name), X, strict=True)


@pytest.mark.parametrize(
    ("name", "values", "status", "message"),
    [
        ("a.h5", X, 2, ".h5 files cannot be written"),
        ("a.csv.gz", X, 2, ".gz files cannot be written"),
        *((f"a.{end}", X, 2, f".{end} files cannot be") for end in ("lz4", "rds", "vec")),
        ("a.bvecs", -X, 1, "value 0 is -1, which uint8 cannot hold"),
        ("a.fbin", X[None], 1, "holds two axes"),
    ],
)
def test_an_output_that_cannot_be_written_leaves_the_old_file(
    gcctl, client, name, values, status, message
):
    client.put("x", values)
    Path(name).write_text("old")
    assert message in gcctl("get", "x", "-o", name, status=status).stderr
    assert (os.listdir(), Path(name).read_text()) == ([name], "old")
