"""What gcctl reads."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = [[1.5, -2], [3, 4000.25]]


@pytest.fixture
def read(gcctl, client):
    def read_file(content, *options, status=0):
        if not isinstance(content, Path):
            Path("f").write_bytes(content if isinstance(content, bytes) else content.encode())
        done = gcctl(
            "put", "x", content if isinstance(content, Path) else "f", *options, status=status
        )
        return done.stderr if status else (client.get("x"), done.stderr)

    return read_file


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n3,4000.25",
        "\ufeffx,y\r\n1.5, -2\r\n3, 4000.25\r\n\r\n",
        "1.5\t-2\r3\t4000.25\r",
        "   1.5    -2\n     3  4.00025e3  \n",
        "x;y\n1,5;-2\n;\n3;4.000,25\n",
        '"x, m","y"\n"1.5","-2"\n"3","4,000.25"\n',
        '"1,5",-2\n3,"4000,25"\n',
        "Survey of 2024, north field, final\n\n# metres\nx,y,\n1.5,-2,\n3,4000.25,\n,,\n",
        "x\ty\n1.5\t-2\n3\t4000.25\n".encode("utf-16"),
        "l\xe4nge,h\xf6he\n1.5,-2\n3,4000.25\n".encode("latin-1"),
    ],
)
def test_text_as_people_save_it(read, content):
    assert_array_equal(read(content)[0], np.array(TABLE), strict=True)


@pytest.mark.parametrize("columns", ["1:3", "1:", "1,2", "x,y", "x, 2"])
def test_columns_and_skipped_rows(read, columns):
    content = "2 3 5\nname,x,y\nada,1.5,-2\nbob,3,4000.25\n"
    assert_array_equal(read(content, "--columns", columns, "--skip-rows", 1)[0], TABLE)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("1,1\n,\n2,2\n,\n", "every cell empty are passed over: 1"),
        ('x\n1\n""\n""\n2\n', "every cell empty are passed over: 2"),
        ("1.O\n1\n2\n", "'1.O' is taken for a column's name"),
        ("x,y\n,\n1,1\n\n2,2\n,\n", None),
    ],
)
def test_a_row_that_may_be_data_is_not_passed_over_in_silence(read, content, warning):
    table, messages = read(content)
    assert table[:, 0].tolist() == [1, 2]
    assert warning in messages if warning else "warning" not in messages


@pytest.mark.parametrize(
    "option", [("--columns", 0), ("--skip-rows", 1), ("--delimiter", ";"), ("--decimal", ",")]
)
def test_options_for_text_need_text(read, option):
    np.save("a.npy", TABLE)
    assert f"{option[0]} is for text files" in read(Path("a.npy"), *option, status=2)


def test_a_shape_needs_raw_bytes(read):
    np.save("a.npy", TABLE)
    assert "--shape is for files of raw bytes" in read(Path("a.npy"), "--shape", 4, status=2)


@pytest.mark.parametrize(
    "option", [("--dtype", "float32"), ("--grid", "2,2,2"), ("--components-last",)]
)
def test_options_for_files_need_a_file(gcctl, client, option):
    client.put("x", TABLE)
    refusal = gcctl("reduce", "@x", "--ops", "sum", *option, status=2).stderr
    assert f"{option[0]} is for files that are read" in refusal


def test_an_empty_cell_is_nan_with_a_warning(read):
    table, warning = read("a,b\n1,\n,4\n")
    assert_array_equal(table, [[1, np.nan], [np.nan, 4]])
    assert "read as NaN: 2, the first at line 2, column 1" in warning


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "id,x\nada,1\nbob,2\n",
            [],
            "f: line 2, column 0: 'ada' is not a number; pick the columns",
        ),
        ("1,2o\n3,4\n", [], "line 1, column 1: '2o'"),
        ("1,2\n#N/A,4\n", [], "line 2, column 0: '#N/A'"),
        ("1,2\n3\n5,6\n", [], "line 2 has 1 columns, but line 1 has 2"),
        ("1,2\n3,4,5\n", [], "line 2 has 3 columns"),
        ("1,234\t5\n", [], "'1,234' may be a fraction or thousands; give --decimal"),
        ("1,5;2.5\n", [], "decimal comma"),
        ("1,2\n", ["--columns", "0:3"], "outside the 2 columns"),
        ("a,b\n1,2\n", ["--columns", "c"], "no column is named 'c'; the header has a, b"),
        ("1.5\n", ["--dtype", "int32"], "'1.5' does not fit --dtype int32"),
        ("1e39\n", ["--dtype", "float32"], "does not fit --dtype float32"),
        ("1e400\n2\n", [], "line 1, column 0: '1e400' does not fit --dtype float64"),
        ("1e5000\n", ["--dtype", "int64"], "does not fit --dtype int64"),
        ("-1\n", ["--dtype", "uint64"], "does not fit --dtype uint64"),
        ("", [], "no rows of numbers"),
        ("x,y\n", [], "no rows of numbers"),
        (b"\0\1\2", [], "--shape and --dtype"),
        (b"\0\1\2", ["--shape", "2", "--dtype", "int16"], "3 bytes, but int16 [2] takes 4"),
        (b"PK\3\4", [], "zip archive"),
    ],
)
def test_refusals_name_the_place(read, content, options, message):
    assert message in read(content, *options, status=1)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_big_endian_npy(gcctl, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(6, dtype=">f4").reshape(2, 3), version)
    assert gcctl.json("reduce", "x.npy", "--ops", "sum", "--axis", 0)["sum"] == [3, 5, 7]


def test_damaged_npy(read):
    np.save("x.npy", np.arange(6.5))
    whole = Path("x.npy").read_bytes()
    assert "cut short" in read(whole[:-1], status=1)
    assert "inside its header" in read(whole[:40], status=1)
    assert "is 0.5, which --dtype int8" in read(
        whole[:-8] + np.float64(0.5).tobytes(), "--dtype", "int8", status=1
    )


def test_raw_bytes(read):
    x = np.arange(6, dtype="i2").reshape(3, 2)
    assert_array_equal(read(x.tobytes(), "--shape", "3,2", "--dtype", "int16")[0], x, strict=True)


def test_public_files(read, data):
    files = list(data.glob("npy/f64_*"))
    assert len(files) == 4
    for file in files:
        assert_array_equal(read(file)[0], np.arange(24).reshape(2, 3, 4))
    assert read(data / "npy/bool_standard.npy")[0].sum() == 14
    assert "complex" in read(next(data.glob("npy/c64_*")), status=1)
    vectors = read(data / "known_f32.fvecs")[0]
    assert vectors.shape == (5, 6)
    assert [vectors[0, 0], vectors[-1, -1]] == pytest.approx([-0.5297755, 1.760032])
    assert read(data / "nist/Lew.dat", "--skip-rows", 39)[0].mean() == pytest.approx(-177.435)


def test_text_is_rounded_as_python_rounds_it(gcctl, client, rng):
    cells = [
        f"{x:.{n % 19}f}"
        for n, x in enumerate(rng.normal(size=3000) * 10.0 ** rng.integers(-3, 9, 3000))
    ]
    cells += ["-0", "5.", ".5", "-.25", "+1", "999999999999999", "9007199254740993", "1e-3"]
    gcctl("put", "x", "-", stdin="\n".join(cells))
    assert client.get("x").tobytes() == np.array([float(cell) for cell in cells]).tobytes()


def test_long_text_shows_progress(gcctl):
    done = gcctl(
        "reduce", "-", "--ops", "count", "--progress", stdin=("1" + " " * 99 + "\n") * 180_000
    )
    assert ("46%" in done.stderr, done.stdout.split()) == (True, ["count", "180000"])
