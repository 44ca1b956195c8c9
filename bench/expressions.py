"""Whole computations as one job of eval."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from support import expressions

from .case import Action, Case, Job, on_gpu, uniform
from .search import Peers

Q_CRITERION = """_g = gradient(u)
_s = _g[0,0]**2 + _g[1,1]**2 + _g[2,2]**2
q = -_s / 2 - _g[0,1]*_g[1,0] - _g[0,2]*_g[2,0] - _g[1,2]*_g[2,1]"""
HEAT = "t = t + 0.1 * laplacian(t)"
MIXED = "sqrt(a*a + b*b) * c + where(a > b, a, c)"
ORDER_8 = (8 / 5, -1 / 5, 8 / 315, -1 / 560)
LEAST_TILE = 16  # a field repeats a cube, so a periodic answer can be checked on that


def slope(xp: Any, f: Any, axis: int) -> Any:
    return (xp.roll(f, -1, axis) - xp.roll(f, 1, axis)) / 2


def laplacian(xp: Any, f: Any, weights: tuple[float, ...] = (1,)) -> Any:
    terms = (
        w * (xp.roll(f, k, axis) + xp.roll(f, -k, axis))
        for k, w in enumerate(weights, 1)
        for axis in range(3)
    )
    return sum(terms) - 6 * sum(weights) * f


def enstrophy(xp: Any, u: Any) -> Any:
    pairs = ((1, 2), (2, 0), (0, 1))
    return sum((slope(xp, u[b], a) - slope(xp, u[a], b)) ** 2 for a, b in pairs).mean()


def q_criterion(xp: Any, u: Any) -> Any:
    g = [[slope(xp, u[i], j) for j in range(3)] for i in range(3)]
    return -sum(g[i][j] * g[j][i] for i in range(3) for j in range(3)) / 2


def heat(xp: Any, field: Any) -> Any:
    return field + 0.1 * laplacian(xp, field)


def wave(xp: Any, u: Any, v: Any, c: Any) -> Any:
    return 2 * u - v + c * laplacian(xp, u, ORDER_8)


def repeat(step: Callable[..., Any], steps: int, xp: Any, field: Any, *rest: Any) -> Any:
    """The second field, if there is one, is what the first was a step ago."""
    for _ in range(steps):
        field, rest = step(xp, field, *rest), (field, *rest[1:]) if rest else ()
    return field


def fields(
    kind: str,
    side: int,
    text: str,
    names: str,
    peer: Callable[..., Any],
    per: int = 1,
    **options: Any,
) -> Job:
    """A name that is in capitals stands for a vector field."""
    tile = next(n for n in range(LEAST_TILE, side + 1) if side % n == 0)
    cubes = {
        name.lower(): uniform(*[3] * name.isupper(), tile, tile, tile, seed=seed).copy()
        for seed, name in enumerate(names.split())
    }
    inputs = {name: np.tile(cube, [side // tile] * 3) for name, cube in cubes.items()}
    options |= {"boundary": "periodic"}
    name = "output" if "=" not in text else text.split("\n")[-1][0]
    want = expressions.evaluate(text, cubes, **options)[name]

    def check(output: Callable[[str], Any]) -> None:
        got = np.asarray(output(name))
        whole = np.tile(want, [side // tile] * 3) if got.ndim else want
        assert abs(got - whole).max() <= 1e-5 * np.abs(want).max()

    def in_torch() -> Action:
        import torch

        step = torch.compile(peer, dynamic=False)
        return on_gpu(partial(repeat, step, options.get("steps", 1)), *inputs.values())

    in_numpy = partial(repeat, peer, options.get("steps", 1), np, *inputs.values())
    peers: Peers = {"NumPy": lambda: in_numpy} if kind == "cpu" else {"torch.compile": in_torch}
    keep = tuple({"u, v": "uv"}.get(text[:4], name)) if np.ndim(want) else ()
    return Job(
        "eval", {"expression": text, "inputs": inputs} | options, check, peers, keep, "bare", per
    )


def cells(kind: str, count: int, text: str, in_torch: Callable[..., Any]) -> Job:
    inputs = {name: uniform(count, seed=seed) for seed, name in enumerate("abc")}
    inputs = {name: inputs[name] for name in "abc"[: in_torch.__code__.co_argcount - 1]}

    def check(output: Callable[[str], Any]) -> None:
        np.testing.assert_allclose(
            output("output"), expressions.evaluate(text, inputs)["output"], 1e-6
        )

    def in_numexpr() -> Action:
        import numexpr

        out = np.empty(count, np.float32)
        return lambda: numexpr.evaluate(text, inputs, out=out, casting="same_kind")

    peers: Peers = {"torch": partial(on_gpu, in_torch, *inputs.values())}
    if kind == "cpu":
        peers = {"NumPy": lambda: partial(expressions.evaluate, text, inputs)}
        peers |= {} if "histogram" in text else {"numexpr": in_numexpr}
    return Job("eval", {"expression": text, "inputs": inputs}, check, peers, ("output",), "bare")


def cases_of(kind: str, side: int, steps: int, count: int) -> list[Case]:
    field, each = partial(fields, kind, side), partial(cells, kind, count)
    waves = "u, v = 2*u - v + c * laplacian(u), u"
    jobs = {
        "heat": (
            f"{steps} heat steps, {side}^3",
            partial(field, HEAT, "t", heat, steps=steps),
        ),
        "heat-odd": (
            f"the same, {side - 5}^3",
            partial(fields, kind, side - 5, HEAT, "t", heat, steps=steps),
        ),
        "enstrophy": (
            "mean(mag(curl(u))**2)",
            partial(field, "mean(mag(curl(u))**2)", "U", enstrophy),
        ),
        "q-criterion": ("the Q criterion", partial(field, Q_CRITERION, "U", q_criterion)),
        "wave": (
            "a wave step of order 8, in a job of 10",
            partial(field, waves, "u v c", wave, 10, order=8, steps=10),
        ),
        "cells": (
            MIXED,
            partial(
                each, MIXED, lambda t, a, b, c: (a * a + b * b).sqrt() * c + t.where(a > b, a, c)
            ),
        ),
        "axpy": (
            "2.5 * a + b",
            partial(each, "2.5 * a + b", lambda t, a, b: t.add(b, a, alpha=2.5)),
        ),
        "sines": (
            "sin(a) * exp(b)",
            partial(each, "sin(a) * exp(b)", lambda t, a, b: a.sin() * b.exp()),
        ),
        "histogram": (
            "256 bins",
            partial(each, "histogram(a, 256, 0, 1)", lambda t, a: a.histc(256, 0, 1)),
        ),
    }
    return [
        Case(name, kind, title, make, name in ("heat", "cells"))
        for name, (title, make) in jobs.items()
    ]


CASES = [*cases_of("gpu", 512, 100, 2**27), *cases_of("cpu", 128, 50, 2**25)]
