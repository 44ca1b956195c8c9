"""Waiting searches of one resident array share a pass."""

import contextlib
import time

import numpy as np
import pytest

import gcompute
from support.daemon import BUILD, Daemon, wait_until
from support.oracle import random_array


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """A daemon with one queue, whose device stands still while a file exists."""
    gate = tmp_path_factory.mktemp("gate") / "closed"
    env = {"LD_PRELOAD": str(BUILD / "tests/libshim.so"), "SHIM_HANG_IF": str(gate)}
    with Daemon(env=env, queues=1) as daemon, daemon.connect() as client:
        daemon.gate, daemon.rows = gate, random_array(np.random.default_rng(1), (9000, 36))
        client.put("x", daemon.rows)
        yield daemon


def jobs(client):
    return sum(device["jobs"] for device in client.devices())


@contextlib.contextmanager
def all_waiting(daemon, client, count):
    """The requests that are sent inside wait behind another."""
    wait_until(lambda: jobs(client) == 0)
    daemon.gate.touch()
    try:
        first = client.submit("knn", queries=daemon.rows[:1], points="x", k=1, metric="manhattan")
        wait_until(lambda: jobs(client) == 1)
        time.sleep(0.05)
        yield
        wait_until(lambda: jobs(client) == 1 + count)
    finally:
        daemon.gate.unlink()
    first.result()


def test_each_gets_the_bits_that_it_would_alone(gated, rng):
    requests = [
        {"queries": random_array(rng, (rng.integers(1, 4), 36), "f8"), "k": rng.choice([1, 7, 50])}
        for _ in range(20)
    ]
    with gated.connect() as one, gated.connect() as other:
        with all_waiting(gated, one, 20):
            futures = [
                (one, other)[n % 2].submit("knn", points="x", **args)
                for n, args in enumerate(requests)
            ]
        for future, args in zip(futures, requests, strict=True):
            shared, alone = future.result(), one.knn(points="x", **args)
            assert (shared.counters["shared"], "shared" in alone.counters) == (20, False)
            assert shared.index.tobytes() == alone.index.tobytes()
            assert shared.distance.tobytes() == alone.distance.tobytes()


def test_only_those_that_ask_alike_share(gated):
    query = gated.rows[:1]
    with gated.connect() as client:
        client.put("y", gated.rows[::-1], temporary=True)
        client.put("gone", [0], temporary=True)
        usual = {"method": "knn", "queries": query, "points": "x", "k": 2}
        requests = [
            usual,
            usual | {"points": "y"},
            usual | {"metric": "dot"},
            usual | {"exclude": "gone"},
            usual | {"queries": query.astype("f8")},
            usual | {"priority": "low"},
            {"method": "nearest", "points": query, "centroids": "x"},
        ]
        lone = [usual | {"exclude_self": True}, usual | {"exclude": [0]}]

        def submit(method, **args):
            return client.submit(method, **args)

        with all_waiting(gated, client, 2 * len(requests + lone)):
            futures = [submit(**request) for request in 2 * (requests + lone)]
        for future, request in zip(futures, 2 * (requests + lone), strict=True):
            result = future.result()
            assert result.counters.get("shared") == (
                2 if any(request is r for r in requests) else None
            )
            assert np.array_equal(result.index, submit(**request).result().index)


def test_bad_data_fails_only_its_own_request(gated):
    queries = gated.rows[:5].copy()
    queries[2, 7] = np.nan
    with gated.connect() as client:
        with all_waiting(gated, client, 5):
            futures = [
                client.submit("knn", queries=query[None], points="x", k=1) for query in queries
            ]
        with pytest.raises(gcompute.InvalidError, match="queries has NaN at row 0, column 7"):
            futures.pop(2).result()
        assert [future.result().index[0, 0] for future in futures] == [0, 1, 3, 4]


def test_each_keeps_its_own_deadline_and_cancellation(gated):
    """The first two leave a pass that is under way, and stands still."""
    with gated.connect() as client:
        for _ in range(20):
            with all_waiting(gated, client, 3):
                futures = [
                    client.submit(
                        "knn", queries=gated.rows[n : n + 80], points="x", k=3000, **options
                    )
                    for n, options in enumerate([{}, {"timeout_ms": 1500}, {}])
                ]
            gated.gate.touch()
            try:
                if jobs(client) < 3:
                    continue
                futures[0].cancel()
                with pytest.raises(gcompute.CancelledError):
                    futures[0].result()
                with pytest.raises(gcompute.TimedOutError):
                    futures[1].result()
            finally:
                gated.gate.unlink()
            last = futures[2].result()
            assert (last.counters["shared"], last.index[0, 0]) == (3, 2)
            return
    pytest.fail("the pass was always over too soon")
