import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_sift_neighbours(gcctl, data):
    gcctl(
        "distance",
        data / "sift-query-3.tsv",
        data / "sift-dataset-5k.tsv",
        "--dtype",
        "float32",
        "--columns",
        "0:128",
        "-o",
        "table.npy",
    )
    table = np.load("table.npy")
    assert table.argsort(1, kind="stable")[:, :5].tolist() == [
        [3030, 4078, 3163, 3717, 156],
        [2725, 923, 3637, 857, 1452],
        [761, 1045, 4905, 2904, 4141],
    ]
    assert np.sqrt(table.min(1)) == pytest.approx([239.332, 291.983, 194.286], abs=1e-3)


def test_radar_bounding_box(gcctl, data):
    box = gcctl.json("reduce", data / "multisensor_radar.xyz", "--ops", "min,max,mean", "--axis=0")
    assert (box["min"], box["max"]) == ([-0.18, -2.76, 0], [18.66, 16.65, 0])
    assert box["mean"] == pytest.approx([3.792943037975, 2.675063291139, 0], abs=1e-12)


def test_plain_output_is_a_labelled_table_and_one_line_of_timing(gcctl):
    done = gcctl("reduce", "-", "--ops", "max,min", "--axis", 0, stdin="x,\x1b[2Jy\n1,20\n3.5,4\n")
    assert done.stdout.splitlines() == ["       min  max", "x        1  3.5", "?[2Jy    4   20"]
    (line,) = done.stderr.splitlines()
    assert "variant" in line and "kernels" in line


def test_json_is_exact(gcctl):
    x = np.array([[0.1, np.nan], [np.inf, -np.inf], [1e-310, 3]])
    np.save("x.npy", x)
    gcctl("put", "x", "x.npy")
    assert repr(gcctl.json("get", "x")["array"]) == "[[0.1, 'nan'], ['inf', '-inf'], [1e-310, 3.0]]"
    gcctl("put", "x", "-", "--dtype", "uint64", stdin="18446744073709551615")
    assert gcctl.json("get", "@x")["array"] == [[2**64 - 1]]
    assert "uint64" in gcctl("list").stdout
    gcctl("drop", "x")
    assert gcctl.json("list") == {"arrays": []}


def test_bricks_through_files_and_names(gcctl, rng):
    grid = rng.random((5, 6, 7)).astype("f4")
    np.save("grid.npy", grid)
    assert "--grid 5,6,7" in gcctl("reblock", "grid.npy", "--block", "4,4,4", "-o", "b.npy").stdout
    gcctl("reblock", "b.npy", "--grid", "5,6,7", "-o", "@back")
    assert gcctl.json("get", "back", "-o", "back.npy")["array"]["file"] == "back.npy"
    assert_array_equal(np.load("back.npy"), grid, strict=True)


def test_outputs_go_where_they_are_sent(gcctl):
    gcctl(
        "reduce",
        "-",
        "--ops",
        "max,min",
        "--axis",
        0,
        "-o",
        "a.csv",
        "-o",
        "min=b.npy",
        stdin="1 0.1\n2 -3\n",
    )
    assert (np.loadtxt("a.csv").tolist(), np.load("b.npy").tolist()) == ([2, 0.1], [1, -3])
    gcctl("reduce", "-", "--ops", "max", "--axis", 5, "-o", "a.csv", stdin="1", status=1)
    assert np.loadtxt("a.csv").tolist() == [2, 0.1]
    assert sorted(os.listdir()) == ["a.csv", "b.npy"]


def test_beside_a_file_other_long_outputs_are_only_named(gcctl):
    np.save("x.npy", np.arange(60.0).reshape(30, 2))
    dbscan = "dbscan", "x.npy", "--eps", 3, "--min-samples", 2
    done = gcctl(*dbscan)
    assert "true" in done.stdout and "add -o labels=FILE -o core=FILE or --json" in done.stderr
    done = gcctl(*dbscan, "-o", "labels.npy")
    assert done.stdout.splitlines() == [
        "labels: int64 [30] in labels.npy",
        "core: bool [30]",
        "clusters  1",
    ]
    assert "add -o core=FILE or --json" in done.stderr
    assert "shown" not in gcctl(*dbscan, "-o", "labels.npy", "-o", "core=core.npy").stderr


def test_the_first_output_is_the_first_listed_even_after_a_space(gcctl):
    gcctl("reduce", "-", "--ops", " max, sum", "-o", "a.csv", stdin="1\n2\n")
    assert np.loadtxt("a.csv") == 2


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ([], 2, "name a method"),
        (["frobnicate"], 2, "no method 'frobnicate'"),
        (["reduce", "@x"], 2, "needs --ops"),
        (["reduce", "@x", "--ops", "sum", "--axes", "0"], 2, "no option --axes"),
        (["reduce", "@x", "--ops", "sum", "--axis", "one"], 2, "'one' is not a whole number"),
        (["reduce", "@x", "--ops", "sum", "--axis"], 2, "needs a value"),
        (["reduce", "@x", "--ops", "sum", "min"], 2, "commas and no spaces"),
        (["reduce", "@x", "--ops", "min,max", "-o", "f", "-o", "max=f"], 2, "two things would"),
        (["reduce", "@x", "--ops", "sum", "-o", "f", "--trace", "f"], 2, "two things would"),
        (["reduce", "@x", "--ops", "sum"], 1, "no resident array is named 'x'"),
        (["reduce", "x.csv", "--ops", "sum"], 1, "x.csv: No such file"),
        (["reduce", ".", "--ops", "sum"], 1, "Is a directory"),
        (["hello", "--socket", "absent"], 3, "no daemon is listening on absent"),
    ],
)
def test_exit_statuses(gcctl, args, status, message):
    done = gcctl(*args, status=status)
    assert (done.stdout, message in done.stderr) == ("", True), done.stderr


def test_a_dry_run_claims_no_file(gcctl):
    np.save("a.npy", np.ones((3, 2)))
    done = gcctl("distance", "a.npy", "a.npy", "--dry-run", "-o", "f.npy")
    assert (done.stdout, os.listdir()) == ("distance: float64 [3, 3]\n", ["a.npy"])


def test_a_result_past_the_device_names_that_limit(gcctl):
    np.save("a.npy", np.ones((2**20, 1), "f4"))
    message = gcctl("distance", "a.npy", "a.npy", "-o", "f.npy", status=1).stderr
    assert "4 TiB" in message and "use into" not in message


def test_help_comes_from_the_field_tables(gcctl, client):
    for method in client.call("describe").methods:
        if method["name"] in ("attach", "detach", "write", "read", "cancel"):
            continue
        assert method["help"] in gcctl("--help").stdout
        text = gcctl(method["name"], "--help").stdout
        assert all(
            field["help"] in text
            for field in method["arguments"]
            if field["name"] not in ("into", "method", "args", "inputs")
        )
