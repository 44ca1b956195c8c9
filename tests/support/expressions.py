"""What an expression of eval means, by NumPy, a check of that, and expressions drawn at random."""

import contextlib
import re
from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import gcompute

from . import oracle
from .daemon import choose

FUNCTIONS = "where abs sqrt exp log sin cos tan tanh arctan2 minimum maximum isnan isfinite".split()  # noqa: SIM905
EXACT_FUNCTIONS = ["abs", "floor", "isnan", "isfinite", "bool", "float16", "float32"]
INDICES = ["..., ::-1", "..., 1:2", "None", "..., -1, None", "::-1"]


@contextlib.contextmanager
def numpy_2_types():
    is_old = np.__version__.startswith("1.")
    if is_old:
        np._set_promotion_state("weak")
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        if is_old:
            np._set_promotion_state("legacy")


def _reduced(op, x, axis=None, **options):
    x = np.asarray(x)
    if isinstance(axis, tuple):
        x = np.moveaxis(x, axis, range(-len(axis), 0))
        x, axis = x.reshape(*x.shape[: -len(axis)], -1), -1
    answer = np.asarray(oracle.reduction(op, x, axis, **options))
    return answer.item() if answer.ndim == 0 else answer


def _real(x):
    return "f4" if x.dtype in ("f2", "f4") else "f8"


def _derived(op, options, x):
    return oracle.stencil(x, op, **options).astype(_real(x))


def _along(axis, options, x):
    return oracle.stencil(x, "gradient", **options).take(axis, -4).astype(_real(x))


def evaluate(text, inputs, steps=1, **options):
    names = {name: getattr(np, name) for name in (*FUNCTIONS, "pi", "inf", "nan")}
    names |= {dtype: lambda x, t=dtype: np.asarray(x).astype(t) for dtype in oracle.DTYPES}
    names |= {op: partial(_reduced, op) for op in oracle.REDUCE_OPS}
    names |= {
        op: partial(_derived, op, options) for op in ("gradient", "divergence", "curl", "laplacian")
    }
    names |= {f"d{name}": partial(_along, axis, options) for axis, name in enumerate("xyz")}
    names |= {
        "floor": lambda x: np.floor(x) if np.asarray(x).dtype.kind == "f" else np.asarray(x),
        "stack": lambda *parts: np.stack(np.broadcast_arrays(*parts)).astype(
            np.result_type(*parts)
        ),
        "dot": lambda a, b: sum(x * y for x, y in zip(a, b, strict=True)),
        "mag": lambda x: np.sqrt(sum(part.astype(_real(x)) ** 2 for part in x)),
        "cross": partial(np.cross, axis=0),
        "histogram": lambda x, bins, *ends: np.histogram(x, bins, ends)[0],
    }
    values = dict(inputs)
    text = text if re.match(r"[\w, ]+=[^=]", text) else f"output = {text}"
    with numpy_2_types():
        for _ in range(steps):
            exec(text, names, values)
    return values


def draw(rng, names, depth):
    """Of operations that every device does exactly."""

    def part():
        return draw(rng, names, depth - 1)

    if depth == 0:
        return rng.choice(names)
    sign = rng.choice(["+", "-", "*", "//", "%", "&", "|", "^", "<", "<=", ">", ">=", "==", "!="])
    return [
        lambda: f"({part()} {sign} {part()})",
        lambda: f"({part()} {sign} {rng.choice(['3', '0', '2.5', 'True'])})",
        lambda: f"({rng.choice(['7', '0.5'])} {sign} {part()})",
        lambda: f"({rng.choice(['-', '~'])}{part()})",
        lambda: f"{rng.choice(EXACT_FUNCTIONS)}({part()})",
        lambda: f"{rng.choice(['minimum', 'maximum'])}({part()}, {part()})",
        lambda: f"where({part()}, {part()}, {part()})",
        lambda: f"{part()}[{rng.choice(INDICES)}]",
        lambda: f"stack({part()}, {part()})[1]",
    ][rng.choice(9, p=[0.3, 0.15, 0.05, 0.07, 0.1, 0.08, 0.1, 0.1, 0.05])]()


def stored(array, layout):
    """`layout` is an order, or a block."""
    if isinstance(layout, str):
        return np.asarray(array, order=layout)
    return gcompute.Bricks(oracle.to_bricks(array, layout, 99), array.shape[-3:])


def agree(client, text, inputs, tolerance=0, layouts=None, variant=None, **options):
    given = inputs | {name: stored(inputs[name], how) for name, how in (layouts or {}).items()}
    result = client.eval(text, given, **choose(variant), **options)
    assert not result.warnings, result.warnings
    wanted = evaluate(text, inputs, **options)
    outputs = [name for name in wanted if name in result]
    assert outputs
    for name in outputs:
        got, want = result[name], np.asarray(wanted[name])
        if isinstance(got, gcompute.Bricks):
            assert got.grid == want.shape[-3:]
            got, want = got.data, oracle.to_bricks(want, got.data.shape[-3:])
        assert np.shape(got) == want.shape, (name, text)
        assert want.ndim == 0 or got.dtype == want.dtype or want.dtype == object, (name, text)
        if tolerance and want.dtype.kind == "f":
            size = np.abs(want[np.isfinite(want)].astype("f8")).max(initial=0)
            assert_allclose(got, want, 0, tolerance * size, err_msg=f"{name} of {text}")
        else:
            assert_array_equal(got, want, f"{name} of {text}")
    return result
