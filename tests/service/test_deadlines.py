"""Whatever a search's shape or data, its launches are short: it ends on time, and others get by."""

import contextlib
import time

import numpy as np
import pytest

import gcompute
from support.daemon import SHIM, Daemon, choose
from support.oracle import check_neighbours, random_array


def equal_rows(queries, rows, columns, k):
    """Every row ties, so the screen leaves them all to be settled."""
    shapes = {"queries": (queries, columns), "points": (rows, columns)}
    return {name: np.ones(shape, "u1") for name, shape in shapes.items()} | {"k": k}


def pixels(rng):
    rows = rng.integers(0, 256, (60_000, 784), "u1")
    return {"queries": np.tile(rows, (8, 1)), "points": rows, "k": 10, "metric": "manhattan"}


def every_row(rng):
    rows = rng.integers(0, 256, (20_000_000, 1), "u1")
    return {"queries": rows[:2], "points": rows, "k": len(rows)}


ENDLESS = {
    "pixels": pixels,
    "equal rows": lambda rng: equal_rows(20_000, 20_000, 8192, 5),
    "k = n": every_row,
    "wide rows": lambda rng: equal_rows(3000, 3000, 300_000, 5),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_a_long_search_ends_on_time_and_lets_a_small_job_by(daemon, client, rng, name):
    args = ENDLESS[name](rng)
    args |= {key: client.put(key, args[key]) for key in ("queries", "points")}
    into = {"index": "index", "distance": "distance"}
    client.reduce([1], ["sum"])

    def delays():
        started = time.monotonic()
        job = client.submit("knn", **args, into=into, timeout_ms=700)
        with daemon.connect() as other:
            time.sleep(0.4)
            waited_s = other.reduce([1], ["sum"]).timing["total_us"] / 1e6
        with contextlib.suppress(gcompute.TimedOutError):
            result = job.result()  # only a large GPU can finish that sort in time
            assert name == "k = n" and result.device.startswith("gpu")
            assert result.timing["total_us"] < 700_000
        return waited_s, time.monotonic() - started - 0.7

    assert any(max(delays()) < 1 for _ in range(8))  # the first few may wait for the compiler


@pytest.mark.parametrize("variant", ["auto", "plain"])
def test_settling_that_stops_and_goes_on_gives_the_same_answers(client, rng, variant):
    """A query here has more candidates than one launch may judge."""
    base = np.ones((8000, 2048), "f4")
    base[:, :3] = rng.integers(0, 3, (8000, 3))
    base[-1] = 1e6  # which makes the screen too coarse for the rest
    queries = base[rng.integers(0, 8000, 5)] + np.float32(0.25)
    for k in (1, 5):
        result = client.knn(queries, base, k, variant=variant)
        assert [event["name"] for event in result.timing["events"]].count("settle") > 1
        check_neighbours(result, queries, base)


def test_sorting_that_stops_and_goes_on(client, rng):
    base = rng.integers(0, 999, (200_000, 2)).astype("f4")
    check_neighbours(
        client.knn(base[:2], base, 199_999, exclude_self=True), base[:2], base, exclude_self=True
    )


@pytest.mark.parametrize(("metric", "order"), [("euclidean", "F"), ("cosine", "C")])
def test_rows_that_are_judged_a_slab_at_a_time(client, rng, metric, order):
    base = rng.integers(1, 5, (23, 600_001)).astype("f4", order)
    base[7] = base[2]
    result = client.knn(base[:3], base, 4, metric=metric, exclude_self=True)
    check_neighbours(result, base[:3], base, metric, exclude_self=True)


def test_long_rows_are_inspected_in_slices(client):
    rows = np.ones((3, 40_000), "f4")
    rows[1, :20_000] = 0
    assert client.knn(rows[1:2], rows, 2, metric="cosine").index.tolist() == [[1, 0]]
    rows[1, 20_000:] = 0
    assert client.knn(rows[1:2], rows, 2, metric="cosine").distance.tolist() == [[1, 1]]
    rows[1, 20_000:] = np.nan
    with pytest.raises(gcompute.InvalidError, match="NaN at row 1, column 20000"):
        client.knn(rows[:1], rows, 2, metric="cosine")


def test_steps_follow_the_times_that_they_took(rng):
    """The same loop is cut finer on a device that is slower, though its shape is the same."""
    queries, base = random_array(rng, (10_000, 16)), random_array(rng, (500, 16))
    launches = []
    for slow in ("", "for (volatile int n = 0; n < 300000; n++) continue;"):
        line = "const numbers ambiguous = !(r.second > limits);"
        env = SHIM | {"SHIM_FIND": line, "SHIM_REPLACE": line + slow}
        with Daemon(env=env, step_us=4000) as daemon, daemon.connect() as client:
            for _ in range(2):
                events = client.nearest(queries, base, **choose("lanes")).timing["events"]
        launches.append([event["name"] for event in events].count("assign_lanes"))
    assert launches[1] > launches[0]
