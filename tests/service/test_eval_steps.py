"""Time steps in eval."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcompute
from support import expressions
from support.daemon import SHIM, Daemon
from support.expressions import agree, stored
from support.oracle import random_array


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


RAGGED = [((17, 11, 9), 5), ((17, 25, 65), 8), ((17, 9, 62), 5), ((17, 9, 131), 6)]
STEPPED = {
    "heat": "u = u + 0.1 * laplacian(u)",
    "drift": "size = abs(dy(u)); _d = gradient(u)[1] / 8"
    "; u = _d + where(wall, 1, u + k * laplacian(u) - 0.1 * dx(k * u) + 0.2 * dz(u) + k[0])",
    "fed": "u = u + 0.1 * laplacian(u + v) + p; v = v * 0.9 + 0.1 * w",
    "pair": "u, v = u + 0.1 * laplacian(u) - u * v * v / 8, v + 0.05 * laplacian(v) + dy(u) / 8",
}


@pytest.mark.parametrize(
    ("name", "boundary", "layout"),
    [
        ("heat", "periodic", "C"),
        ("heat", ("zero", "mirror", "periodic"), (4, 4, 8)),
        ("drift", ("mirror", "periodic", "zero"), "F"),
        ("fed", ("zero", "periodic", "periodic"), "C"),
        ("pair", ("periodic", "zero", "mirror"), "C"),
    ],
)
def test_several_steps_in_a_pass_give_the_same_bits(client, rng, name, boundary, layout):
    text = STEPPED[name]
    for shape, steps in [((17, 8, 8), 5), ((37, 59, 72), 9), ((17, 101, 12), 7), *RAGGED]:
        u, v = rng.random((2, *shape), "f4")
        inputs = {"u": stored(u, layout), "v": v, "k": v[0] / 8, "wall": v < 0.1}
        inputs |= {"p": v[:1, :, :1] / 9, "w": u / 2}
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
        client.eval(STEPPED["heat"], {"u": 0 * inputs["u"]}, variant="temporal", **options)
        result = client.eval(STEPPED["heat"], inputs, variant="temporal", **options)
        (warning,) = result.warnings
        assert result.variant != "temporal" and "a step at a time" in warning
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
