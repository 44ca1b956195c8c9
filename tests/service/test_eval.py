import contextlib
import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcompute
from support import expressions
from support.daemon import GCCTL, ROOT, SHIM, Daemon, choose
from support.oracle import DTYPES, REDUCE_OPS, random_array, to_bricks

VARIANTS = ["rows", "blocks", "plain"]


def stored(array, layout):
    """`layout` is an order, or a block."""
    if isinstance(layout, str):
        return np.asarray(array, order=layout)
    return gcompute.Bricks(to_bricks(array, layout, 99), array.shape[-3:])


def agree(client, text, inputs, tolerance=0, layouts=None, variant=None, **options):
    given = inputs | {name: stored(inputs[name], how) for name, how in (layouts or {}).items()}
    result = client.eval(text, given, **choose(variant), **options)
    assert not result.warnings, result.warnings
    wanted = expressions.evaluate(text, inputs, **options)
    outputs = [name for name in wanted if name in result]
    assert outputs
    for name in outputs:
        got, want = result[name], np.asarray(wanted[name])
        if isinstance(got, gcompute.Bricks):
            assert got.grid == want.shape[-3:]
            got, want = got.data, to_bricks(want, got.data.shape[-3:])
        assert np.shape(got) == want.shape, (name, text)
        assert want.ndim == 0 or got.dtype == want.dtype or want.dtype == object, (name, text)
        if tolerance and want.dtype.kind == "f":
            size = np.abs(want[np.isfinite(want)].astype("f8")).max(initial=0)
            assert_allclose(got, want, 0, tolerance * size, err_msg=f"{name} of {text}")
        else:
            assert_array_equal(got, want, f"{name} of {text}")
    return result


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


@pytest.mark.parametrize("layout", ["C", "F", (4, 4, 8)])
def test_steps_carry_over(stepping_client, rng, layout):
    inputs = {
        "u": random_array(rng, (6, 7, 21)),
        "v": random_array(rng, (6, 7, 21)),
        "c": 0.1,
        "t": 0,
        "_n": 0,
    }
    text = "u, v = 2*u - v + c * laplacian(u) + t, u; t = t + 0.01; _n = _n + 1; last = _n * max(v)"
    for steps in (1, 2, 7):
        agree(stepping_client, text, inputs, 1e-5, {"u": layout}, steps=steps, boundary="periodic")


STEPPED = {
    "heat": "u = u + 0.1 * laplacian(u)",
    "drift": "size = abs(dy(u)); _d = gradient(u)[1] / 8"
    "; u = _d + where(wall, 1, u + k * laplacian(u) - 0.1 * dx(k * u) + 0.2 * dz(u) + k[0])",
    "pair": "u, v = u + 0.1 * laplacian(u) - u * v * v / 8, v + 0.05 * laplacian(v) + dy(u) / 8",
}


@pytest.mark.parametrize(
    ("name", "boundary", "layout"),
    [
        ("heat", "periodic", "C"),
        ("heat", ("zero", "mirror", "periodic"), (4, 4, 8)),
        ("drift", ("mirror", "periodic", "zero"), "F"),
        ("pair", ("periodic", "zero", "mirror"), "C"),
    ],
)
def test_several_steps_in_a_pass_give_the_same_bits(client, rng, name, boundary, layout):
    text = STEPPED[name]
    for shape, steps in [((17, 8, 8), 5), ((37, 59, 72), 9), ((17, 101, 12), 7)]:
        u, v = rng.random((2, *shape), "f4")
        inputs = {"u": stored(u, layout), "v": v, "k": v[0] / 8, "wall": v < 0.1}
        inputs = {key: inputs[key] for key in inputs if re.search(rf"\b{key}\b", text)}
        options = {"steps": steps, "boundary": boundary, "spacing": (1, -2, 1.5)}
        fused, single = (
            client.eval(text, inputs, variant=variant, **options)
            for variant in ("temporal", "blocks")
        )
        assert (fused.variant, fused.warnings) == ("temporal", [])
        for key in single.keys() & {"u", "v", "size"}:
            assert np.array_equal(*(getattr(r[key], "data", r[key]) for r in (fused, single)))
        passes = steps - (steps - 2) // 3 * 2
        assert fused.roofline["bytes"] == pytest.approx(
            single.roofline["bytes"] * passes / steps, abs=1
        )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("u = u[::-1] + laplacian(u)", {}, "is indexed"),
        ("u = dx(u[:, ::-1])", {}, "is indexed"),
        ("u = dx(u[::-1])[::-1]", {}, "is indexed"),
        ("u = u[0] + laplacian(u)", {}, "is indexed"),
        ("u = laplacian(u) / mean(u)", {}, "more than one pass"),
        ("u = laplacian(u)", {"boundary": "one_sided"}, "no one_sided"),
        ("u = laplacian(u)", {"order": 4}, "order 2"),
        ("u = laplacian(u)", {"steps": 4}, "under 5 steps"),
    ],
)
def test_steps_that_cannot_share_a_pass(client, text, options, message):
    options = {"steps": 9, "boundary": "periodic"} | options
    with pytest.raises(gcompute.UnsupportedError, match=message):
        client.eval(text, {"u": np.ones((8, 8, 8), "f4")}, variant="temporal", **options)


def test_a_pass_of_several_steps_is_checked_before_it_is_trusted(rng):
    shim = SHIM | {"SHIM_FIND": "side * (LANES - 1)", "SHIM_REPLACE": "0"}
    inputs, options = {"u": rng.random((8, 8, 8), "f4")}, {"steps": 5, "boundary": "zero"}
    with Daemon(env=shim) as daemon, daemon.connect() as client:
        result = client.eval(STEPPED["heat"], inputs, variant="temporal", **options)
        assert result.variant != "temporal" and "a step at a time" in result.warnings[0]
        assert_allclose(
            result.u, expressions.evaluate(STEPPED["heat"], inputs, **options)["u"], 1e-5
        )


def test_what_a_field_was_a_step_ago_is_not_copied(client, rng):
    inputs = {name: random_array(rng, (40, 50)) for name in "uvw"}
    for steps in (2, 3, 4):
        result = agree(
            client, "u, v = 2 * u - v, u", {"u": inputs["u"], "v": inputs["v"]}, steps=steps
        )
        assert result.roofline["bytes"] == steps * 3 * inputs["u"].nbytes
        agree(client, "a = u; b = u; u, v, w = u + v - w, u, v", inputs, steps=steps)


def test_many_steps_report_progress_and_can_be_cancelled(client):
    field, reports = client.put("T", np.ones((32, 32, 32), "f4")), []

    def on_progress(done, total):
        reports.append((done, total))
        job.cancel()

    text = "T = T + 0.1 * laplacian(T)"
    job = client.submit(
        "eval", expression=text, inputs={"T": field}, steps=10**9, progress=on_progress
    )
    with pytest.raises(gcompute.CancelledError):
        job.result()
    assert reports[0][1] == 10**9
    result = client.eval(text, {"T": field}, steps=2000, into={"T": "T"})
    assert result.workspace_bytes < 1.1 * 4 * 32**3 and (client.get("T") == 1).all()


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


def test_text_as_people_type_it(client):
    text = "\ufeff# twice\r\n\r\n\ty = (x +\r\n  x) * 1_0.e-1 ;; # done \u00e9\r\n"
    assert client.eval(text, {"x": [1.0, 2]}).y.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the expression is empty"),
        ("a = x\nb = x +", "line 2, column 8: expected a value, but the expression ends"),
        ("x + y", r"line 1, column 3: the shapes \[2, 3\] and \[4\] do not broadcast"),
        ("2 * z", "column 5: 'z' is not an input"),
        ("foo(x)", "there is no function 'foo'; there are abs, .* curl, .* mean, .*casts"),
        ("x and x", "use &"),
        ("0 < x < 1", "do not chain"),
        ("x > 0 & x", "needs parentheses"),
        ("x \u2212 1", "not plain ASCII"),
        ("x[0] = 1", "use where"),
        ("x[2]", "index 2 is out of range for axis 0"),
        ("x[y]", "constant integer"),
        ("x[x > 0]", "for a mask, use where"),
        ("uint8(x) + 700 % 400", "300 is out of range for uint8"),
        ("z = x + 1", "all the steps would be the same"),
        ("x[::0]", "cannot be 0"),
        ("max(x, x)", "use minimum or maximum"),
        ("sum(x, axis=2)", "axis 2"),
        ("min(x[:0])", "needs at least one value"),
        ("dx(x)", "give a 2D grid a third axis"),
        ("dy(x[..., None][:, :2])", "has 2 points"),
        ("uint8(x) + 300", "300 is out of range for uint8"),
        ("a, b = x", "one value for each name"),
        ("x; y", "only one expression can be without a name"),
        ("_a = x", "there is no output"),
        ("timing = x", "every reply has 'timing'"),
        ("histogram(x, 0, 0, 1)", "bins must be"),
        ("histogram(x, 5, 1, 0)", "low no more than high"),
        ("x = x[0]", r"must stay float64 \[2, 3\], but it becomes float64 \[3\]"),
        ("(" * 99 + "x" + ")" * 99, "nested more than 48 deep"),
        ("+".join("x" * 600), "over 1024 parts"),
        ("x" + " " * 4096, "the limit is 4096"),
        ("a = y[:, None] * y; " + "a = a[..., None] * y; " * 9, "at most 8 axes"),
        (
            "a = w[:, None] * w; " + "a = a[1:] + a[:-1]; a = a[:, 1:] + a[:, :-1]; " * 22,
            "too large once it is written out",
        ),
        ("np.mean(x)", r"by its name alone, as in mean\(x\)"),
        ("x += 1", r"assign as in x = x \+ 1"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(client, text, message):
    with pytest.raises(gcompute.Error, match=message):
        client.eval(text, {"x": np.ones((2, 3)), "y": np.ones(4), "w": np.ones(999)}, steps=2)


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
