"""A device without float64 gives the answers of one that has it."""

import numpy as np
import pytest

import gcompute
from support.daemon import SHIM
from support.oracle import REDUCE_OPS, random_array

UNOPTIMISED = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}


@pytest.fixture
def lacking(shared_daemons):
    with shared_daemons(SHIM | UNOPTIMISED | {"SHIM_NO_FP64": "1"}).connect() as connected:
        yield connected


@pytest.fixture
def same(client, lacking):
    """Asks both devices, and compares those outputs."""

    def ask(method, outputs, rtol=0, **args):
        wanted, got = client.call(method, **args), lacking.call(method, **args)
        assert not got.get("warnings")
        for name in outputs:
            np.testing.assert_allclose(got[name], wanted[name], rtol=rtol, err_msg=name)

    return ask


def test_arithmetic_rounds_as_numpy_does(lacking, rng):
    ends = [0, 5e-324, 2.0**-1022, 2.0**-150, 0.5, 1, 65520, 2.0**52, 2.0**128, np.inf, np.nan]
    ends = np.array(ends + [-end for end in ends])
    any_bits = rng.integers(0, 2**64, 30000, "u8").view("f8")
    usual = rng.normal(size=30000) * 2.0 ** rng.integers(-160, 160, 30000)
    beside = usual * (1 + rng.integers(-9, 9, 30000) * 2.0 ** rng.integers(-52, 9, 30000))
    x = np.concatenate([ends.repeat(len(ends)), any_bits, usual])
    y = np.concatenate([np.tile(ends, len(ends)), any_bits[::-1], beside])
    n = rng.integers(-(2**63), 2**63, len(x)) >> rng.integers(0, 63, len(x))
    texts = ["x + y", "x - y", "x * y", "x / y", "sqrt(x)", "floor(x)", "x < y", "x == y"]
    texts += ["float32(x)", "float16(x)", "float64(float32(y))", "float64(n)", "maximum(x, n)"]
    inputs = {"x": x, "y": y, "n": n}
    with np.errstate(all="ignore"):
        for some in (texts[:7], texts[7:]):
            result = lacking.eval(";".join(f"r{i} = {text}" for i, text in enumerate(some)), inputs)
            for i, text in enumerate(some):
                wanted, got = eval(text, vars(np) | inputs), result[f"r{i}"]
                np.testing.assert_array_equal(got, wanted, err_msg=text)
                assert np.all((np.signbit(got) == np.signbit(wanted)) | np.isnan(wanted)), text


@pytest.mark.parametrize(("dtype", "axis"), [("f4", None), ("i8", 0)])
def test_reduce(same, rng, dtype, axis):
    x = random_array(rng, (9000, 3), dtype) + 1000
    same("reduce", REDUCE_OPS, 1e-10, input=x, ops=REDUCE_OPS, axis=axis)


@pytest.mark.parametrize(
    ("variant", "columns", "metric"),
    [("tiled", 40, "cosine"), ("product", 40, "euclidean"), ("tree", 3, "sqeuclidean")],
)
def test_neighbours_that_float32_cannot_tell_apart(same, rng, variant, columns, metric):
    points = rng.normal(size=(20, columns)).astype("f4").repeat(40, 0)
    points = (points.view("i4") + rng.integers(-2, 3, points.shape, "i4")).view("f4")
    queries = rng.normal(size=(30, columns)).astype("f4")
    how = {"queries": queries, "points": points, "metric": metric, "variant": variant}
    same("knn", ["index"], k=50, exclude=[3.0, 7.0], **how)


def test_dbscan_on_a_lattice(same, rng):
    points = rng.integers(0, 60, (2000, 2)).astype("f4") * np.float32(0.1)
    same("dbscan", ["labels", "core"], points=points, eps=0.1, min_samples=3, period=6)


def test_kmeans(same, rng):
    points = rng.normal(1000, 1, (3000, 20)).astype("f4")
    outputs = ["labels", "centroids", "iterations", "inertia"]
    same("kmeans", outputs, 1e-12, points=points, init=points[:9])


def test_eval(same, rng):
    text = """a = mean(mag(u)**2); b = max(-u); c = histogram(u, 9, 0, 1)
d = (u - mean(u)) / std(u); e = sum(u, axis=(0, 2)); f = laplacian(u[0])"""
    inputs = {"u": (rng.integers(0, 64, (3, 9, 10, 12)) / 64).astype("f4")}
    same("eval", "abcdef", 1e-6, expression=text, inputs=inputs)


def test_what_needs_float64_itself_is_refused(lacking):
    x = np.ones((3, 3))
    for job in [
        lambda: lacking.knn(x, x, 1),
        lambda: lacking.reduce(x, ["var"]),
        lambda: lacking.eval("exp(x)", {"x": x}),
    ]:
        with pytest.raises(gcompute.UnsupportedError, match="needs float64"):
            job()
    assert lacking.reblock(x[None], 1).output.data.sum() == 9
