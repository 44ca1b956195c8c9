import re

import numpy as np
import pytest

import gcompute
from support.daemon import SCREENS, Daemon, choose
from support.hard_rows import hard_data
from support.oracle import METRICS, check_within, distances, random_array

VARIANTS = [*SCREENS, "plain"]


def between_distances(queries, base, share, metric="euclidean"):
    """A radius with that share of the pairs within it, and clear of rounding."""
    sign = -1 if metric == "dot" else 1
    keys = np.unique(sign * distances(queries, base, metric))
    gaps = np.flatnonzero(np.diff(keys) > 1e-9 * abs(keys[1:]))
    at = gaps[int(share * len(gaps))] if len(gaps) else None
    return sign * (keys[at : at + 2].mean() if len(gaps) else keys[-1] + abs(keys[-1]))


def agree(client, queries, base, radius, variant="auto", given=(), count_only=False, **options):
    try:
        sets = given or (queries, base)
        result = client.radius(*sets, radius, count_only=count_only, **choose(variant), **options)
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))
    assert variant in ("auto", result.variant) and not result.warnings, result.warnings
    assert ("index" in result) != count_only
    check_within(result, queries, base, radius, **options)
    return result


@pytest.mark.parametrize("variant", VARIANTS)
def test_hard_data(client, rng, variant):
    for queries, base in hard_data(rng).values():
        agree(client, queries, base, between_distances(queries, base, 0.01), variant)


@pytest.mark.parametrize("metric", METRICS)
def test_metrics(stepping_client, rng, metric):
    queries, base = random_array(rng, (70, 36)), random_array(rng, (9000, 36))
    queries[3] = base[5] = 0
    for share in (0.0001, 0.01, 0.9):
        radius = between_distances(queries, base, share, metric)
        result = agree(stepping_client, queries, base, radius, metric=metric)
        assert share > 0.001 or result.counters["judged"] < 70 * 9000 / 30
    agree(stepping_client, queries, base, radius, metric=metric, count_only=True)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_edge_is_within_and_ties_go_to_the_lowest(client, rng, variant):
    lattice = rng.integers(0, 6, (900, 3)).astype("f4") + 1000
    for radius in (0, 3, 100):
        agree(client, lattice[:50], lattice, radius, variant)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_set_in_itself_judges_each_pair_once(client, rng, variant):
    rows = random_array(rng, (2500, 36))
    rows[1000:1100] = rows[2400:]
    radius, name = between_distances(rows[:99], rows, 0.002), client.put("rows", rows)
    once = agree(client, rows, rows, radius, variant, (name, name), exclude_self=True)
    twice = client.radius(rows, name, radius, exclude_self=True, **choose(variant))
    assert once.counters["judged"] < 0.6 * twice.counters["judged"]
    assert once.distance.tobytes() == twice.distance.tobytes()
    assert (
        agree(client, rows, rows, radius, variant).counters["judged"]
        < 0.9 * twice.counters["judged"] + 2500
    )
    agree(client, rows, rows, radius, variant, (name, name), mask=rng.random(2500) < 0.5)


def test_types_orders_and_filters(client, rng):
    base = rng.integers(0, 9, (500, 5)).astype("i4", order="F")
    queries = base[40:90].astype("f8")
    result = agree(client, queries, base, 4, exclude=[3, 77], exclude_self=True, self_offset=40)
    assert result.distance.dtype == "f8"


def test_nothing_found(client):
    rows = np.eye(3, dtype="f4")
    for queries, base in [(rows, rows + 9), (rows[:0], rows), (rows, rows[:0])]:
        result = agree(client, queries, base, 1)
        assert (result.index.shape, result.distance.dtype) == ((0,), "f4")


def test_a_large_answer_comes_whole_and_leaves_nothing(client, gcctl, rng):
    rows = random_array(rng, (700, 2))
    assert len(agree(client, rows, rows, 100).index) == 700 * 700
    check_within(
        client.submit("radius", queries=rows, points=rows, radius=100).result(), rows, rows, 100
    )
    np.save("rows.npy", rows)
    outputs = [
        word for name in ("offsets", "index", "distance") for word in ("-o", f"{name}={name}.npy")
    ]
    gcctl("radius", "rows.npy", "rows.npy", "--radius", 100, *outputs)
    check_within(
        {name: np.load(f"{name}.npy") for name in ("offsets", "index", "distance")}, rows, rows, 100
    )
    assert client.list() == []
    kept = client.radius(rows, rows, 100, into={"index": "found"})
    assert kept.index.shape == client.get("found").shape == (700 * 700,)


def test_an_answer_that_cannot_fit_says_how_large_it_is(rng):
    rows = random_array(rng, (3000, 2))
    with Daemon(memory_budget="16MiB") as daemon, daemon.connect() as client:
        with pytest.raises(
            gcompute.TooLargeError, match="there are 9000000 pairs within the radius"
        ):
            client.radius(rows, rows, 100)
        assert client.radius(rows, rows, 100, count_only=True).offsets[-1] == 9_000_000
        agree(client, rows, rows, 0.05)


def test_refusals(client):
    rows, bad = np.ones((33, 36), "f4"), np.ones((40, 36), "f4")
    bad[2, 1] = np.nan
    for sets, options, message in [
        ((rows, rows, -1), {}, "radius is -1, and no euclidean distance is negative"),
        ((rows, rows, np.nan), {}, "radius"),
        ((rows, bad, 1), {}, "points has NaN at row 2, column 1"),
        ((bad, rows, 1), {}, "queries has NaN at row 2, column 1"),
        ((rows, rows, 1), {"mask": [1]}, "mask must be [33]"),
        (
            ([[0.0], [1e-170]], [[5.0], [0]], 1),
            {"metric": "sqeuclidean"},
            "queries row 1 has a neighbour whose",
        ),
    ]:
        with pytest.raises(gcompute.InvalidError, match=re.escape(message)):
            client.radius(*sets, **options)
    with pytest.raises(gcompute.InvalidError, match="index"):
        client.radius(rows, rows, 1, into={"index": client.empty(0, "i8")})


def test_compare_takes_it(client, rng):
    rows = random_array(rng, (300, 36))
    compared = client.compare("radius", queries=rows[:20], points=rows, radius=7, runs=1)
    assert {v["status"] for v in compared["variants"]} <= {"ok", "unsupported"}
