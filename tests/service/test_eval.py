"""The values that eval gives, and the programs that it takes."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcompute
from support import expressions
from support.daemon import Daemon, choose
from support.expressions import agree, stored
from support.oracle import DTYPES, REDUCE_OPS, random_array

VARIANTS = ["rows", "blocks", "plain"]


@pytest.mark.parametrize(
    ("seed", "variant"), list(enumerate(["rows", "blocks"] * 5 + ["plain"] * 2))
)
def test_random_expressions_give_numpys_values_and_types(client, rng, seed, variant):
    shape = tuple(rng.integers(2, [5, 7, 10]) * [1, 1, 3 if seed % 5 == 0 else 4])
    shapes = {"a": shape, "b": shape, "c": shape[1:], "d": (shape[0], 1, 1)}
    inputs = {name: random_array(rng, size, rng.choice(DTYPES)) for name, size in shapes.items()}
    for array in inputs.values():
        array.flat[:: rng.integers(2, 6)] = (
            rng.choice([0, 1, np.nan, np.inf]) if array.dtype.kind == "f" else 0
        )
    layouts = {"a": ["C", "F", (2, 4, 8)][seed % 3], "c": "CF"[seed % 2]}
    statements = []
    while len(statements) < 8:
        statement = (
            f"r{len(statements)} = {expressions.draw(rng, list(inputs), rng.integers(1, 4))}"
        )
        with contextlib.suppress(TypeError, OverflowError, ValueError):  # NumPy refuses it too
            expressions.evaluate(statement, inputs)
            statements.append(statement)
    agree(client, "\n".join(statements), inputs, 0, layouts, variant)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-6), ("f8", 1e-14), ("u1", 2e-3)])
def test_functions(client, rng, dtype, tolerance):
    inputs = {name: rng.uniform(1, 9, 300).astype(dtype) for name in "xy"}
    text = "a = sqrt(x); b = exp(x); c = log(x); d = sin(x) + cos(y); e = tan(x / 9); f = tanh(x)"
    text += (
        "; g = arctan2(x, y); h = x ** y; i = x ** 3 - x ** 0.5; j = x / y * pi; k = 2 ** -1 * x"
    )
    agree(client, text, inputs, tolerance)


def test_integers_never_fault(client):
    ends = np.array([0, 1, -1, 7, -7, -(2**63), 2**63 - 1])
    inputs = {"x": ends[:, None], "y": ends, "u": ends.astype("u8")}
    agree(client, "a = x // y; b = x % y; c = abs(x) * -y; d = u // u[:, None]; e = u % 0", inputs)
    result = client.eval("a = x < u; b = u == x; c = uint8(x) < 300; d = y ** y", inputs)
    exact = {name: array.astype(object) for name, array in inputs.items()}
    assert_array_equal(result.a, exact["x"] < exact["u"])
    assert_array_equal(result.b, exact["x"] == exact["u"])
    assert result.c.all() and result.d[:5].tolist() == [1, 1, -1, 7**7, 0]


def test_an_integer_that_the_job_works_out_never_wraps_to_fit_an_array(client):
    inputs = {"image": np.array([10, 100, 200], "u1"), "mask": np.ones(300, bool)}
    text = "a = minimum(image, sum(mask)); b = image * (sum(mask) + 1); c = image - min(image)"
    result = client.eval(text, inputs)
    assert result.a.tolist() == [10, 100, 200] and result.b.tolist() == [3010, 30100, 60200]
    assert result.c.tolist() == [0, 90, 190] and result.c.dtype == "u1"
    stepped = client.eval("a = minimum(image, i); i = i + 100", inputs | {"i": 0}, steps=4)
    assert stepped.a.tolist() == [10, 100, 200]


def test_an_option_that_is_given_as_an_input_is_refused(client):
    inputs = {"T": np.ones((4, 4, 4)), "spacing": 0.5}
    with pytest.raises(gcompute.Error, match="nothing reads the input 'spacing'"):
        client.eval("mean(dx(T))", inputs)
    assert client.eval("mean(T) * spacing", inputs).output == 0.5


def test_components_last_leaves_a_scalar_field_alone(gcctl):
    np.save("u.npy", np.tile([3.0, 4, 0], (2, 4, 5, 1)))
    np.save("T.npy", np.full((2, 4, 5), 2.0))
    gcctl("eval", "mag(u) * T", "u=u.npy", "T=T.npy", "--components-last", "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), np.full((2, 4, 5), 10.0))


def test_indexing(client, rng):
    x = random_array(rng, (4, 5, 6))
    indices = [
        "1",
        "-1, ::2",
        "..., 2",
        "None, 1:3, None",
        ":, 9:1:-2",
        "3:1",
        "1, 2, 3",
        "n, -n:",
        "..., 99:-99:-99",
    ]
    agree(
        client, "; ".join(f"r{i} = x[{index}]" for i, index in enumerate(indices)), {"x": x, "n": 2}
    )


def test_vectors(client, rng):
    inputs = {
        "u": random_array(rng, (3, 4, 50)),
        "v": random_array(rng, (3, 4, 50)),
        "w": random_array(rng, (40, 9)),
    }
    text = "a = mag(u); b = dot(u, v); c = cross(u, v); d = stack(u[2], 0, u[0] * 2); e = mag(w)"
    agree(client, text + "; f = stack(u[0, 0, 0], 5)", inputs, 1e-6)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("order", "boundary", "layout"),
    [
        (2, "one_sided", "C"),
        (8, ("periodic", "mirror", "one_sided"), "F"),
        (4, ("one_sided", "zero", "periodic"), (4, 4, 8)),
        (6, ("zero", "periodic", "mirror"), "C"),
    ],
)
def test_derivatives(stepping_client, rng, variant, order, boundary, layout):
    inputs = {
        "u": random_array(rng, (3, 7, 3 if order == 6 else 9, 37)),
        "T": random_array(rng, (7, 1, 37), "f8"),
    }
    text = "a = curl(u); b = laplacian(u[0] * u[1]); c = dz(T) + dy(T)"
    text += "; d = dz(u)[1, :, 0, ::-3]; e = dz(u[0])[..., -2]"
    options = {"order": order, "boundary": boundary, "spacing": (0.5, -2, 3)}
    result = agree(stepping_client, text, inputs, 1e-5, {"u": layout}, variant, **options)
    assert (
        isinstance(result.a, gcompute.Bricks)
        == isinstance(result.b, gcompute.Bricks)
        == (layout == (4, 4, 8))
    )


@pytest.mark.parametrize(
    ("order", "boundary", "layout", "dtype"),
    [
        (2, "one_sided", "C", "f2"),
        (8, "periodic", "C", "f4"),
        (4, ("periodic", "one_sided", "zero"), (4, 2, 8), "f4"),
        (6, ("zero", "periodic", "mirror"), "C", "f8"),
    ],
)
@pytest.mark.parametrize("variant", ["blocks"])
def test_blocks_share_their_loads(stepping_client, rng, variant, order, boundary, layout, dtype):
    inputs = {"u": random_array(rng, (2, 12, 11, 136), dtype), "c": random_array(rng, (136,))}
    text = "a = laplacian(u * c); b = max(dx(u[0]) + dz(u[1])); d = dz(u[0, ..., 4:])[..., 8:-4]"
    text += "; e = sum(abs(dz(u)[0, 3])); f = dx(u[1, 2:])[::-1, :, 1:-3]"
    options = {"order": order, "boundary": boundary, "spacing": (0.5, -2, 3)}
    agree(stepping_client, text, inputs, 1e-5, {"u": layout}, variant, **options)


def test_the_gradient_of_a_vector_and_a_derivative_of_that(client, rng):
    u = random_array(rng, (3, 6, 7, 20), "f8")
    result = agree(client, "g = gradient(u); l = divergence(gradient(u[0]))", {"u": u}, 1e-13)
    assert_allclose(result.g[0, 1], np.gradient(u[0], axis=1, edge_order=2), 0, 1e-13)
    assert "stores a derivative" in result.passes[0]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_reduction_of_an_expression_reads_once_and_writes_nothing(client, rng, variant):
    u = random_array(rng, (3, 30, 40, 50))
    result = agree(
        client, "mean(mag(curl(u))**2)", {"u": u}, 1e-6, variant=variant, boundary="periodic"
    )
    assert len(result.passes) == 1 and result.workspace_bytes < u.nbytes / 100
    assert u.nbytes <= result.roofline["bytes"] < 1.01 * u.nbytes


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_reductions(client, rng, dtype):
    x = random_array(rng, (5, 60, 70), dtype)
    agree(client, "; ".join(f"r{op} = {op}(-x)" for op in REDUCE_OPS), {"x": x}, 1e-9)
    text = "a = x - mean(x); b = (x - mean(x, axis=0)) / std(x, axis=0, ddof=1)"
    text += "; c = mean(abs(x), axis=(0, 2))"
    agree(client, text + "; d = max(x, axis=(0, 1, 2))", {"x": x}, 1e-6, {"x": (2, 8, 8)})


def test_reductions_of_nan_and_of_the_ends_of_the_range(client):
    inputs = {"x": np.array([1, np.nan, -2] * 9000, "f4"), "y": np.full(40_000, 1e308)}
    result = client.eval(
        "a = min(-x); b = max(-x); c = sum(-x, skip_nan=True); d = mean(-y); e = sum(y[:0])", inputs
    )
    assert np.isnan([result.a, result.b]).all() and (result.c, result.e) == (9000, 0)
    assert result.d == pytest.approx(-1e308, 1e-10)


@pytest.mark.parametrize("variant", VARIANTS)
def test_histograms(client, rng, variant):
    inputs = {"x": rng.integers(-5, 110, 70_000) / 10, "i": rng.integers(0, 50, (3, 999)), "n": 30}
    text = "a = histogram(x, 100, 0, 10); b = histogram(i * 2, n, min(i), max(i))"
    text += "; c = histogram(x, 5000, 0.1, 7)"
    agree(client, text + "; d = histogram(i, 3, 7, 7)", inputs, variant=variant)
    for low, high, bins in [(0, 1, 256), (-0.3, 0.7, 100), (1000, 1001.1, 77), (0, 1e-30, 9)]:
        edges = np.linspace(low, high, bins + 1).astype("f4")
        near = [edges + step * np.spacing(edges) for step in np.arange(-20, 20, dtype="f4")]
        numbers = {"x": np.array(near), "n": bins, "low": float(low), "high": float(high)}
        agree(client, "histogram(x, n, low, high)", numbers, variant=variant)


def programs_compiled(client):
    return sum(device["programs_compiled"] for device in client.stats().devices)


def test_numbers_names_and_sizes_compile_nothing(client):
    client.eval("y = 3 * x[2:] + dt", {"x": np.ones((9, 20)), "dt": 0.1})
    before = programs_compiled(client)
    result = client.eval(
        "kernel = 5 * __global[3:] + void", {"__global": np.ones((50, 28)), "void": 0.25}
    )
    assert (result.kernel == 5.25).all() and programs_compiled(client) == before


def test_a_flood_of_expressions_leaves_other_programs_warm():
    with Daemon(programs=8) as daemon, daemon.connect() as client:
        client.reduce([1.0], ["sum"])
        for count in range(1, 10):
            assert client.eval("abs(" * count + "x" + ")" * count, {"x": [-2.0]}).output == 2
        before = programs_compiled(client)
        client.reduce([1.0], ["sum"])
        assert programs_compiled(client) == before


def test_a_resident_array_can_be_indexed(client, rng):
    x = random_array(rng, (5, 6, 7))
    bricks = client.reblock(x, 4, into={"output": "b"}).output
    for index in [
        2,
        (slice(None), -1),
        (..., None, slice(5, None, -2)),
        (1, 2, np.int64(3)),
        slice(None),
    ]:
        assert_array_equal(client.put("x", x)[index], x[index], strict=True)
        assert_array_equal(bricks[index], x[index], strict=True)
    with pytest.raises(IndexError, match="out of range"):
        bricks[5]
    with pytest.raises(IndexError, match="integers, slices"):
        bricks[[1, 2]]


def test_a_cpu_works_on_row_major_copies(client, rng):
    u = random_array(rng, (30, 41, 50))
    inputs = {"u": stored(u, (4, 8, 8)), "c": np.asfortranarray(u / 100)}
    job = {"expression": "u = u + c * laplacian(u); top = max(u)", "inputs": inputs, "steps": 3}
    turned, rows = client.eval(**job, device="cpu"), client.eval(**job, **choose("rows"))
    assert (turned.variant, turned.top) == ("turned", rows.top)
    assert_array_equal(turned.u.data, rows.u.data, strict=True)


def test_elementary_functions_over_all_of_float32(client, rng):
    ends = np.array(
        [0, 1e-45, 0.5, 1, 2, 3, np.pi / 2, np.pi, 88.7, 104, 3e38, np.inf, np.nan], "f4"
    )
    ends = np.concatenate([ends, -ends])
    any_bits = rng.integers(0, 2**32, 200_000, "u4").view("f4")
    usual = rng.normal(0, 9, 200_000).astype("f4")
    x = np.concatenate([ends.repeat(len(ends)), any_bits, usual])
    y = np.concatenate([np.tile(ends, len(ends)), usual / 9, np.round(usual[::-1])])
    texts = ["exp(x)", "log(x)", "sin(x)", "cos(x)", "tan(x)", "tanh(x)", "x**y", "arctan2(y, x)"]
    expression = ";".join(f"r{i} = {text}" for i, text in enumerate(texts))
    result = client.eval(expression, {"x": x, "y": y}, device="cpu")
    with np.errstate(all="ignore"):
        for i, text in enumerate(texts):
            wanted = eval(text, vars(np) | {"x": x.astype("f8"), "y": y.astype("f8")}).astype("f4")
            got = result[f"r{i}"]
            np.testing.assert_allclose(got, wanted, 2**-23, 2**-149, err_msg=text)
            assert np.all((np.signbit(got) == np.signbit(wanted)) | np.isnan(wanted)), text


def test_every_float16_and_every_tie_between_two_converts_as_in_numpy(client):
    halves = np.arange(2**16, dtype="u2").view("f2")
    ordered = np.append(halves[:0x7C00].astype("f4"), np.float32(2**16))
    ties = (ordered[:-1] + ordered[1:]) / 2
    near = [ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, np.float32(np.inf))]
    floats = np.concatenate([*near, np.array([1e-45, 1e-30, 1e30, np.inf, np.nan], "f4")])
    floats = np.concatenate([floats, -floats])
    result = client.eval("wide = float32(h); narrow = float16(f)", {"h": halves, "f": floats})
    with np.errstate(over="ignore", invalid="ignore"):
        for got, want in [(result.wide, halves.astype("f4")), (result.narrow, floats.astype("f2"))]:
            np.testing.assert_array_equal(got, want)
            assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()
