"""Clients whose descriptors do not reach the daemon."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcompute
from support.daemon import Daemon, run_c_program
from support.relay import forwarded


@pytest.fixture
def far(daemon, client):
    with forwarded(daemon.socket) as path:
        yield path


@pytest.mark.parametrize("has_memfd", [True, False])
def test_arrays_of_any_size_go_both_ways(far, client, rng, monkeypatch, has_memfd):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create")
    with gcompute.connect(far) as remote:
        for count in (9, 2**16, 2**20, 2**20 + 1, 18_000_001):
            x = rng.integers(0, 2**31, count, "i4")
            assert_array_equal(remote.get(remote.put("x", x)), x)
            assert_array_equal(client.get("x"), x)
        field = np.asfortranarray(rng.random((50, 60, 70), "f4"))
        jobs = [
            remote.submit("eval", expression="f + n", inputs={"f": field, "n": n}) for n in (1, 2)
        ]
        assert_array_equal([job.result().output for job in jobs], [field + 1, field + 2])
        points = rng.random((900, 2))
        assert_array_equal(
            remote.radius(points, points, 1).index, client.radius(points, points, 1).index
        )


def test_shared_arrays_are_sent_and_fetched_with_each_job(far):
    with gcompute.connect(far) as remote:
        given, taken = remote.empty((3, 500_000), "f4"), remote.empty((2, 500_000), "f4")
        taken[0] = 7
        for value in (1, 2):
            given[...] = np.arange(3)[:, None] * value
            remote.eval("2 * x", {"x": given[2]}, into={"output": taken[1]})
            assert (taken == [[7], [4 * value]]).all()


def test_futures_that_share_arrays_take_effect_in_order(far):
    with gcompute.connect(far) as remote:
        a, b = remote.empty(10, "f4"), remote.empty(10, "f4")

        def submit(text, x, to=None):
            into = {} if to is None else {"output": to}
            return remote.submit("eval", expression=text, inputs={"x": x}, into=into)

        for _ in range(10):
            a[:], b[:] = 1, 0
            futures = [submit("2 * x", a, b), submit("3 * x", b[:5], a[5:]), submit("x + 0", a)]
            futures.append(submit("x - 9", np.ones(10, "f4"), b))
            outputs = [future.result().output for future in reversed(futures)]
            assert (outputs[1].tolist(), b.tolist()) == ([1] * 5 + [6] * 5, [-8] * 10)


def test_c_and_gcctl(far, client, gcctl, rng):
    assert run_c_program(far, "library_test").count("OK ]") == 7
    np.save("x.npy", x := rng.integers(0, 2**31, 17_000_001, "i4"))
    gcctl("--socket", far, "eval", "x + 1", "x=x.npy", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), x + 1)


def test_pieces_stay_in_their_region_and_quota():
    with Daemon(region_quota="6MiB") as daemon, daemon.connect() as client:
        region = client.call("attach", size=5 << 20).region
        client.call("write", region=region, offset=2, data=b"ab")
        assert client.call("read", region=region, size=5).data == b"\0\0ab\0"
        for method, args, message in [
            ("write", {"offset": (5 << 20) - 1, "data": b"ab"}, "past the end"),
            ("read", {"offset": 2**63 - 1, "size": 2}, "past the end"),
            ("write", {"data": bytes((4 << 20) + 1)}, "at most 4 MiB"),
            ("write", {"data": "text"}, "must be bytes"),
            ("read", {"size": (4 << 20) + 1}, "size"),
        ]:
            with pytest.raises(gcompute.InvalidError, match=message):
                client.call(method, region=region, **args)
        with pytest.raises(gcompute.TooLargeError, match="region_quota"):
            client.call("attach", size=2 << 20)
        with daemon.connect() as other, pytest.raises(gcompute.NotFoundError):
            other.call("read", region=region, size=1)


def test_timeouts_cover_a_download_that_stalls(daemon, client):
    job = {"expression": "x + 1", "inputs": {"x": np.ones(2**21, "f4")}}
    client.eval(**job)
    with forwarded(daemon.socket, reply_bytes=2**20) as path:
        with gcompute.connect(path) as remote, pytest.raises(TimeoutError):
            remote.submit("eval", **job).result(0.5)
        with gcompute.connect(path) as remote, pytest.raises(gcompute.TimedOutError):
            remote.eval(**job, timeout_ms=500)
