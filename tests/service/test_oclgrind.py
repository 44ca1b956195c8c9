"""Every kernel under Oclgrind, which sees overruns, races and reads of unset memory."""

import shutil

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon
from support.expressions import evaluate
from support.oracle import (
    REDUCE_OPS,
    check_distances,
    check_neighbours,
    check_reduction,
    check_stencil,
    check_within,
    dbscan,
    distances,
    random_array,
    to_bricks,
)

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs oclgrind")


@pytest.fixture
def simulated(tmp_path, request):
    log = tmp_path / "findings"
    strictness = getattr(request, "param", ["--uniform-writes"])
    # It cannot run what Clang makes of `restrict` in an inlined function.
    wrapper = [
        "oclgrind",
        *([] if strictness is None else ["--data-races", *strictness]),
        "--build-options",
        "-Drestrict=",
        "--log",
        log,
    ]
    # With no pool, a buffer ends where its array does.
    with Daemon(wrapper=wrapper, pool_size=0, queues=1) as daemon, daemon.connect() as client:
        assert "Oclgrind" in client.devices()[0]["name"]
        yield client
    assert log.read_text() == ""


def run(client, method, variant, **args):
    result = client.call(method, variant=variant, **args)
    assert result.variant == variant, result.warnings
    return result


@pytest.mark.parametrize(
    "variant", ["stream", "band", "tiled", "lanes", "plain", "local", "constant"]
)
def test_distance(simulated, rng, variant):
    short = [("C", 3, 2, "sqeuclidean"), ("C", 3, 7, "sqeuclidean")] * (variant == "lanes")
    for order, k, d, metric in [("C", 3, 36, "sqeuclidean"), ("F", 13, 36, "cosine"), *short]:
        points, centroids = (
            random_array(rng, (20 if d == 36 else 32, d), order=order),
            random_array(rng, (k, d)),
        )
        result = run(
            simulated, "distance", variant, points=points, centroids=centroids, metric=metric
        )
        check_distances(result.distance, points, centroids, metric)


@pytest.mark.parametrize("variant", ["wide", "lanes", "plain", "interleaved", "tree"])
def test_reduce(simulated, rng, variant):
    x = random_array(rng, (3, 35, 12 if variant in ("wide", "lanes") else 3))
    bricks = gcompute.Bricks(to_bricks(x, (2, 4, 8)), x.shape)
    for stored, axis, ops in [
        (x, 1, REDUCE_OPS),
        *[(x, 2, REDUCE_OPS)] * (variant == "lanes"),
        (bricks, None, REDUCE_OPS),
        (bricks, None, ["max", "sum"]),  # no count: Oclgrind widens a true lane to 255
    ]:
        result = run(simulated, "reduce", variant, input=stored, ops=ops, axis=axis)
        check_reduction(result, ops, x, axis=axis)


def test_reblock_and_get(simulated, rng):
    grid = random_array(rng, (2, 3, 5, 7), "uint8")
    for variant in ("slabs", "rows", "plain"):
        bricks = run(simulated, "reblock", variant, input=grid, block=(2, 4, 3)).output
        assert np.array_equal(run(simulated, "reblock", variant, input=bricks).output, grid)
    turned = run(simulated, "reblock", "turned", input=np.asfortranarray(grid), block=(2, 4, 3))
    assert np.array_equal(turned.output.data, bricks.data)
    assert np.array_equal(simulated.get(simulated.put("x", grid.T)), grid.T)


@pytest.mark.parametrize(
    "variant", ["quantised", "quantised_lanes", "tiled", "product", "direct", "plain"]
)
def test_search(simulated, rng, variant):
    queries, base = random_array(rng, (7, 11)), random_array(rng, (70, 11))
    result = run(simulated, "knn", variant, queries=queries, points=base, k=3)
    check_neighbours(result, queries, base)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_a_product_in_lanes(simulated, rng, metric):
    queries, base = random_array(rng, (19, 3)), random_array(rng, (5, 3))
    result = run(simulated, "nearest", "lanes", points=queries, centroids=base, metric=metric)
    check_neighbours(result, queries, base, metric)


@pytest.mark.parametrize("simulated", [[]], indirect=True)
@pytest.mark.parametrize("variant", ["quantised", "product"])
def test_a_corpus_that_grows_and_is_filtered(simulated, rng, variant):
    """A row may be excluded twice."""
    rows = random_array(rng, (70, 11))
    filters = {"mask": rng.random(70) < 0.8, "exclude": [3, 3, 9]}
    run(simulated, "knn", variant, queries=rows[:2], points=simulated.put("x", rows[:60]), k=3)
    simulated.append("x", rows[60:])
    result = run(simulated, "knn", variant, queries=rows[:2], points="x", k=40, **filters)
    check_neighbours(result, rows[:2], rows, **filters)
    check_within(
        run(simulated, "radius", variant, queries="x", points="x", radius=9), rows, rows, 9
    )


@pytest.mark.parametrize("simulated", [[]], indirect=True)
@pytest.mark.parametrize("knobs", [{"width": 16, "group": 1}, {"width": 8, "group": 32}])
def test_a_tree(simulated, rng, knobs):
    """The far point makes it sort twice, and two runs of that may write one offset."""
    rows, mask = random_array(rng, (90, 2)), rng.random(90) < 0.8
    rows[7] = 1e30
    run(simulated, "nearest", "tree", points=rows[:2], centroids=simulated.put("x", rows[:85]))
    simulated.append("x", rows[85:])
    result = run(
        simulated, "knn", "tree", queries=rows[:5], points="x", k=35, mask=mask, knobs=knobs
    )
    check_neighbours(result, rows[:5], rows, mask=mask)
    result = run(
        simulated, "radius", "tree", queries="x", points="x", radius=1, period=9, knobs=knobs
    )
    check_within(result, rows, rows, 1, period=9)


@pytest.mark.parametrize("simulated", [None], indirect=True)
@pytest.mark.parametrize("variant", ["tree", "direct"])
def test_dbscan(simulated, rng, variant):
    """Races are not looked for, since sets are read while others unite them."""
    rows = random_array(rng, (90, 2))
    rows[:40] /= 100
    result = run(simulated, "dbscan", variant, points=rows, eps=1.5, min_samples=4)
    assert np.array_equal(result.labels, dbscan(rows, 1.5, 4)[0])


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_few_clusters_of_many_points(simulated, rng, order):
    points = random_array(rng, (528, 7), order=order)
    result = run(simulated, "cluster_sums", "lanes", points=points, centroids=points[:2])
    members = distances(points, points[:2]).argmin(1) == np.arange(2)[:, None]
    np.testing.assert_allclose(result.sums, members @ points.astype("f8"), 0, 1e-11)


def test_kmeans(simulated, rng):
    points = random_array(rng, (70, 3))
    seeded = {"k": 3, "n_init": 1}
    for start in (seeded, seeded | {"variant": "band"}, {"init": points[:3] * [[1], [1], [99]]}):
        result = simulated.kmeans(points, weights=np.arange(70), max_iter=2, **start)
        assert np.array_equal(result.labels, distances(points, result.centroids).argmin(1))


@pytest.mark.parametrize("options", [{"variant": "band"}, {}, {"metric": "cosine"}])
def test_a_batch_of_kmeans(simulated, rng, options):
    points = random_array(rng, (2, 21, 3))
    result = simulated.kmeans(points, 3, n_init=1, max_iter=3, seeding="random", **options)
    for rows, labels, centroids in zip(points, result.labels, result.centroids, strict=True):
        table = distances(rows, centroids, options.get("metric", "sqeuclidean"))
        assert np.array_equal(labels, table.argmin(1))


@pytest.mark.parametrize(
    "simulated", [["--max-wgsize", "128", "--local-mem-size", "20480"]], indirect=True
)
def test_kmeans_on_a_small_device(simulated, rng):
    points = random_array(rng, (30, 3))
    result = simulated.kmeans(points, 17, n_init=1, max_iter=1, variant="band")
    assert np.array_equal(result.labels, distances(points, result.centroids).argmin(1))


@pytest.mark.parametrize(
    ("variant", "block"),
    [
        ("pencil", None),
        ("pencil", (2, 3, 4)),
        ("brick", (2, 3, 4)),
        ("rows", None),
        ("rows", (2, 3, 4)),
        ("plain", None),
    ],
)
def test_stencil(simulated, rng, variant, block):
    field, options = (
        random_array(rng, (3, 3, 7, 20)),
        {"op": "curl", "order": 4, "boundary": ("zero", "periodic", "one_sided")},
    )
    stored = gcompute.Bricks(to_bricks(field, block), field.shape[1:]) if block else field
    check_stencil(
        run(simulated, "stencil", variant, input=stored, **options).output,
        field,
        block=block,
        **options,
    )


@pytest.mark.parametrize("simulated", [[]], indirect=True)
def test_stencil_in_f_order(simulated, rng):
    """Its tiles overlap, so two groups may write the same value to a cell."""
    field = random_array(rng, (3, 19, 3, 17), order="F")
    output = run(simulated, "stencil", "turned", input=field, op="divergence").output
    check_stencil(output, field, "divergence")


@pytest.mark.parametrize("simulated", [[]], indirect=True)
def test_values_that_overflow_on_the_way(simulated, rng):
    """Several work-items may raise one flag."""
    x = (rng.uniform(0.5, 1, (3, 4, 5)) * rng.choice([-3e38, 3e38], (3, 4, 5))).astype("f4")
    check_stencil(simulated.stencil(x, "gradient", spacing=9).output, x, "gradient", spacing=9)
    for metric in ("euclidean", "cosine"):
        table = simulated.distance(x[0], x[1], metric=metric).distance
        check_distances(table, x[0], x[1], metric)
    wide = x.astype("f8")
    result = simulated.reduce(wide * 1e200, ["std"], axis=1)
    np.testing.assert_allclose(result.std, wide.std(1) * 1e200)


@pytest.mark.parametrize("variant", ["blocks", "rows", "plain"])
def test_expressions(simulated, rng, variant):
    u, counts = random_array(rng, (3, 4, 3, 8)), rng.integers(-3, 4, 8)
    text = "a = curl(u)[:, ::-1] + k // k[::-1]; b = max(dz(u)) + sum(-k)"
    text += "; c = histogram(k, 4, -2.0, 2.0)"
    options = {"boundary": ("mirror", "zero", "one_sided")}
    inputs = {"u": gcompute.Bricks(to_bricks(u, (2, 2, 4)), u.shape[1:]), "k": counts}
    result = run(simulated, "eval", variant, expression=text, inputs=inputs, **options)
    want = evaluate(text, {"u": u, "k": counts}, **options)
    np.testing.assert_allclose(result.a.data, to_bricks(want["a"], (2, 2, 4)), 0, 1e-4)
    assert result.b == pytest.approx(want["b"], 1e-5) and np.array_equal(result.c, want["c"])


def test_several_steps_in_a_pass(simulated, rng):
    inputs = {"u": random_array(rng, (8, 9, 12)), "k": random_array(rng, (9, 12)) / 64}
    text, options = (
        "u = u + k * laplacian(u)",
        {"boundary": ("mirror", "zero", "periodic"), "steps": 5},
    )
    result = run(simulated, "eval", "temporal", expression=text, inputs=inputs, **options)
    np.testing.assert_allclose(result.u, evaluate(text, inputs, **options)["u"], 0, 1e-4)
