"""Independent answers, from NumPy in float64."""

import functools
import warnings
from fractions import Fraction

import numpy as np

DTYPES = ["bool", "float16", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
METRICS = ["sqeuclidean", "euclidean", "cosine", "dot", "manhattan", "chebyshev"]
REDUCE_OPS = "sum min max argmin argmax mean var std count maxabs rms".split()  # noqa: SIM905


def random_array(rng, shape, dtype="float32", order="C"):
    kind = np.dtype(dtype).kind
    if kind == "f":
        values = rng.normal(1, 3, shape)
    elif kind == "b":
        values = rng.random(shape) < 0.4
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(
            max(limits.min, -(2**40)), min(limits.max, 2**40), shape, endpoint=True
        )
    return np.asarray(values).astype(dtype, order=order)


def to_bricks(grid, block, padding=0):
    lead, size = grid.shape[:-3], grid.shape[-3:]
    pads = [(0, 0)] * len(lead) + [(0, -n % b) for n, b in zip(size, block, strict=True)]
    padded = np.pad(grid, pads, constant_values=padding)
    cut = [part for n, b in zip(padded.shape[-3:], block, strict=True) for part in (n // b, b)]
    axes = [*range(len(lead)), *(len(lead) + axis for axis in (0, 2, 4, 1, 3, 5))]
    return np.ascontiguousarray(padded.reshape(*lead, *cut).transpose(axes))


def distances(a, b, metric="sqeuclidean", real=np.float64, period=None):
    a, b = np.asarray(a, real), np.asarray(b, real)
    if period is not None:
        sides = np.where(np.asarray(period) > 0, period, np.inf)
        a, b = (np.where(sides < np.inf, rows % sides, rows) for rows in (a, b))
    table = np.empty((len(a), len(b)), real)
    lengths = np.linalg.norm(b, axis=1)
    for i, row in enumerate(a):
        if metric in ("dot", "cosine"):
            table[i] = (b * row).sum(1)
            if metric == "cosine":
                both = lengths * np.linalg.norm(row)
                table[i] = np.clip(1 - table[i] / np.where(both == 0, 1, both), 0, 2)
            continue
        apart = abs(b - row) if period is None else np.minimum(abs(b - row), sides - abs(b - row))
        if metric in ("manhattan", "chebyshev"):
            table[i] = (np.sum if metric == "manhattan" else np.max)(apart, axis=1)
        else:
            table[i] = (apart**2).sum(1)
    return np.sqrt(table) if metric == "euclidean" else table


def check_distances(got, a, b, metric="sqeuclidean"):
    """Each of d terms, and the two roundings of a difference's square, may cost one epsilon. A
    subnormal has the epsilon of the least normal number, and past the largest comes infinity."""
    real, limits = np.longdouble if got.dtype == "f8" else np.float64, np.finfo(got.dtype)
    want = distances(a, b, metric, real)
    lengths = [np.linalg.norm(np.asarray(rows, real), axis=1) for rows in (a, b)]
    scale = {"cosine": 2, "dot": np.outer(*lengths)}.get(metric, want)
    bound = (
        (a.shape[1] + 2) * real(limits.eps) * np.where(scale > 0, np.fmax(scale, limits.tiny), 0)
    )
    assert got.shape == want.shape
    overflows = np.isinf(got) & (np.sign(got) * want + bound > limits.max)
    assert np.all(overflows | (abs(got - want) <= bound))


def _index_of(pick, x, axis, skip_nan):
    if not skip_nan:
        return pick(x, axis)
    best = (np.nanmin if pick is np.argmin else np.nanmax)(x, axis, keepdims=True)
    return np.where(np.isnan(x).all(axis), -1, np.argmax(x == best, axis))


def reduction(op, x, axis=None, ddof=0, skip_nan=False):
    skip_nan = skip_nan and x.dtype.kind == "f"
    wide = np.ascontiguousarray(x, np.float64).reshape(x.shape)

    def numpy(name):
        return getattr(np, "nan" + name if skip_nan else name)

    exact = x.astype(object) + 0 if x.dtype.kind != "f" else wide
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return {
            "sum": lambda: numpy("sum")(exact, axis),
            "min": lambda: numpy("min")(x, axis),
            "max": lambda: numpy("max")(x, axis),
            "argmin": lambda: _index_of(np.argmin, x, axis, skip_nan),
            "argmax": lambda: _index_of(np.argmax, x, axis, skip_nan),
            "mean": lambda: numpy("mean")(wide, axis),
            "var": lambda: numpy("var")(wide, axis, ddof=ddof),
            "std": lambda: numpy("std")(wide, axis, ddof=ddof),
            "count": lambda: (~(np.isnan(wide) & skip_nan)).sum(axis),
            "maxabs": lambda: numpy("max")(np.abs(exact), axis),
            "rms": lambda: np.sqrt(numpy("mean")(wide**2, axis)),
        }[op]()


def check_reduction(result, ops, x, **options):
    """Holds each op to what the manual promises of it."""
    size = np.where(np.isfinite(x), abs(x.astype(np.float64)), 0)
    for op in ops:
        got, want = np.asarray(result[op]), np.asarray(reduction(op, x, **options))
        assert got.shape == want.shape, op
        if op in ("var", "std", "rms"):
            np.testing.assert_allclose(got, want, rtol=1e-9, atol=0, err_msg=op)
        elif op == "mean" or (op == "sum" and x.dtype.kind == "f"):
            count = np.maximum(reduction("count", x, **options), 1) if op == "mean" else 1
            bound = 1e-10 * size.sum(options.get("axis")) / count
            finite = np.isfinite(want)
            np.testing.assert_array_equal(got[~finite], want[~finite], err_msg=op)
            assert np.all(abs(got[finite] - want[finite]) <= np.asarray(bound)[finite]), op
        elif want.dtype == object:
            assert got.tolist() == want.tolist(), op
        else:
            np.testing.assert_array_equal(got, want, err_msg=op)


def ranking_keys(table, metric, exclude_self=False, self_offset=0, mask=None, exclude=()):
    """Lowest is nearest, and infinity is hidden."""
    keys = -table if metric == "dot" else table.copy()
    if exclude_self:
        np.fill_diagonal(keys[:, self_offset:], np.inf)
    if mask is not None:
        keys[:, np.ravel(mask) == 0] = np.inf
    keys[:, np.asarray(exclude, int)] = np.inf
    return keys


def check_within(result, queries, base, radius, metric="euclidean", period=None, **filters):
    """The radius must not be within rounding of a distance, unless that is exact."""
    table = distances(queries, base, metric, period=period)
    keys = ranking_keys(table, metric, **filters)
    query, row = np.nonzero(keys <= (-radius if metric == "dot" else radius))
    offsets = np.searchsorted(query, np.arange(len(queries) + 1))
    np.testing.assert_array_equal(result["offsets"], offsets, strict=True)
    if "index" in result:
        row = row[np.lexsort((row, keys[query, row], query))]
        np.testing.assert_array_equal(result["index"], row, strict=True)
        got = result["distance"]
        slack = {"cosine": 1e-13, "dot": 1e-13 * abs(table).max(initial=0)}.get(metric, 0)
        np.testing.assert_allclose(
            got, table[query, row], max(np.finfo(got.dtype).eps, 1e-13), slack
        )


def check_neighbours(result, queries, base, metric="sqeuclidean", period=None, **filters):
    table = distances(queries, base, metric, period=period)
    index, distance = (result[name].reshape(len(queries), -1) for name in ("index", "distance"))
    missing = max(index.shape[1] - len(base), 0)
    keys = np.pad(
        ranking_keys(table, metric, **filters), ((0, 0), (0, missing)), constant_values=np.inf
    )
    best = keys.argsort(1, kind="stable")[:, : index.shape[1]]
    want = np.take_along_axis(keys, best, 1)
    np.testing.assert_array_equal(index, np.where(want == np.inf, -1, best), strict=True)
    # Judged in float64, and rounded once; a cosine or a dot product may have cancelled.
    want = -want if metric == "dot" else want
    slack = {"cosine": 1e-13, "dot": 1e-13 * abs(table).max(initial=0)}.get(metric, 0)
    with np.errstate(over="ignore"):
        rounded = want.astype(distance.dtype)
    # Two screens give one neighbour's float32 distance themselves, from this many running sums.
    sums = {"band": 1, "warpgroups": 4 * metric.endswith("euclidean")}.get(result["variant"])
    epsilons = 1
    if sums and best.shape[1] == 1 and distance.dtype == "f4":
        epsilons = queries.shape[1] / (2 * sums) + 4
    tolerance = max(epsilons * np.finfo(distance.dtype).eps, 1e-13)
    np.testing.assert_allclose(distance, rounded, tolerance, slack)


def dbscan(points, eps, min_samples=5, metric="euclidean", period=None):
    """The labels and the core. Each cluster is grown from the lowest core point that is left."""
    near = distances(points, points, metric, period=period) <= eps
    np.fill_diagonal(near, True)
    core, labels, clusters = near.sum(1) >= min_samples, np.full(len(points), -1), 0
    for seed in np.flatnonzero(core):
        if labels[seed] >= 0:
            continue
        front = np.arange(len(points)) == seed
        while front.any():
            labels[front] = clusters
            front = near[front & core].any(0) & (labels < 0)
        clusters += 1
    return labels, core


@functools.cache
def _weights(offsets, degree):
    """Exact: Lagrange's polynomials, differentiated at 0 in rational arithmetic."""
    weights = []
    for node in offsets:
        polynomial = np.array([Fraction(1)])
        for other in offsets:
            if other != node:
                polynomial = np.convolve(polynomial, [-other, 1]) / Fraction(node - other)
        weights.append(float(polynomial[degree] * degree))
    return weights


def _terms(n, degree, order, boundary):
    """Each cell, a cell that its derivative weighs (None for a 0 outside), and the weight."""
    radius = order // 2
    for i in range(n if n > 1 else 0):
        cells = range(i - radius, i + radius + 1)
        if boundary == "one_sided" and not radius <= i < n - radius:
            cells = range(order + degree) if i < radius else range(n - order - degree, n)
        for j, weight in zip(cells, _weights(tuple(j - i for j in cells), degree), strict=True):
            if boundary == "mirror":
                j = min(j % (2 * n - 2), -j % (2 * n - 2))
            yield i, j % n if boundary == "periodic" or 0 <= j < n else None, weight


def stencil(field, op, order=2, spacing=1, boundary="one_sided", sizes=False):
    """With `sizes`, the sum of the sizes of the weighted differences, which bounds the error."""
    field, degree = np.asarray(field, np.float64), 2 if op == "laplacian" else 1
    spacing, boundary = np.broadcast_to(spacing, 3), np.broadcast_to(boundary, 3)
    size = abs if sizes else np.asarray

    def d(f, axis, sign=1):
        f = np.moveaxis(f, axis - 3, -1)
        total = np.zeros_like(f)
        for i, j, weight in _terms(f.shape[-1], degree, order, boundary[axis]):
            gap = (0 if j is None else f[..., j]) - f[..., i]
            total[..., i] += size(sign * weight * gap / spacing[axis] ** degree)
        return np.moveaxis(total, -1, axis - 3)

    return np.asarray(
        {
            "gradient": lambda: np.stack([d(field, a) for a in range(3)], -4),
            "partials": lambda: [d(field[a], a) for a in range(3)],
            "divergence": lambda: sum(d(field[a], a) for a in range(3)),
            "laplacian": lambda: sum(d(field, a) for a in range(3)),
            "curl": lambda: [
                d(field[b], a) + d(field[a], b, -1) for a, b in [(1, 2), (2, 0), (0, 1)]
            ],
        }[op]()
    )


def check_stencil(got, field, op, block=None, **options):
    """Holds it to the manual's bound, which no offset in the field changes."""
    want, sizes = (stencil(field, op, sizes=sizes, **options) for sizes in (False, True))
    if block:
        assert got.grid == want.shape[-3:]
        padding = to_bricks(np.zeros_like(want, bool), block, True)
        got, want, sizes = got.data, to_bricks(want, block), to_bricks(sizes, block)
        assert not got[padding].any()
    limits = np.finfo(got.dtype)
    assert got.shape == want.shape
    assert np.all(abs(got - want) <= 10 * float(limits.eps) * (sizes + float(limits.tiny)))
