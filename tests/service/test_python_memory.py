"""Who owns the memory that the Python client returns, and what it leaves with the daemon."""

import contextlib
import multiprocessing
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcompute
from support.daemon import Daemon, wait_until

MIB = 1 << 20
ORIGIN = np.zeros((1, 1), "f4")
FORK = multiprocessing.get_context("fork")


def column(value, size_bytes=MIB // 4):
    """Large enough for shared memory, as is its distance from ORIGIN."""
    return np.full((size_bytes // 4, 1), value, "f4")


def open_files():
    """Of shared memory. Other tests leave threads that open files of their own."""
    return sum("memfd:" in os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir())


def peak_resident_bytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


@contextlib.contextmanager
def forked(action):
    """Forks at once, and runs `action` in the child after the block."""
    go = FORK.Event()
    child = FORK.Process(target=lambda: go.wait() and action())
    child.start()
    try:
        yield
        go.set()
        child.join(60)
        assert child.exitcode == 0
    finally:
        child.kill()


@pytest.fixture(scope="module")
def tight_daemon():
    with Daemon(region_limit="8MiB") as daemon:
        yield daemon


@pytest.fixture
def tight_client(tight_daemon):
    with tight_daemon.connect() as connected:
        wait_until(lambda: connected.stats().region_bytes == 0)
        yield connected


@pytest.mark.parametrize("size_bytes", [MIB // 4, 32 * MIB])
def test_a_forked_child_has_its_own_copy_of_a_result(client, size_bytes):
    results = [client.distance(column(value, size_bytes), ORIGIN).distance for value in (2, 3)]

    def in_child():
        assert (results[1] == 9).all()
        results[0][:] = -1

    with forked(in_child):
        del results[1]
        assert (client.distance(column(5, size_bytes), ORIGIN).distance == 25).all()
    assert (results[0] == 4).all()


def test_a_large_results_memory_is_reused_only_after_its_last_view(client):
    def result(value):
        return client.distance(column(value, 32 * MIB), ORIGIN).distance

    view, dropped = result(2)[5:].T, result(3)
    address = dropped.ctypes.data
    del dropped
    assert (later := result(4)).ctypes.data == address
    assert [(each.min(), each.max()) for each in (result(5), later, view)] == [
        (25, 25),
        (16, 16),
        (4, 4),
    ]


def test_shared_memory_that_a_child_has_is_not_reused(client):
    held = [client.empty(MIB // 16, "f4")]
    held[0][:] = 7
    with forked(lambda: assert_array_equal(held[0], 7)):
        held.clear()
        client.empty(MIB // 16, "f4")[:] = 8
        client.reduce(column(9), ["sum"])


def test_a_child_leaves_its_parents_connection_alone(client):
    client.put("mine", [1, 2], temporary=True)
    shared = client.empty(3)
    shared[:] = 2
    endless = client.submit("kmeans", points=np.eye(9), k=2, n_init=2**30)
    unread = client.submit("distance", points=column(3), centroids=ORIGIN)

    def in_child():
        endless.cancel()
        with pytest.raises(gcompute.UnreachableError, match="forked"):
            endless.result()
        with contextlib.suppress(gcompute.UnreachableError):  # unless it was done before the fork
            assert (unread.result().distance == 9).all()
        assert (client.distance(column(4), ORIGIN).distance == 16).all()
        assert client.reduce(shared, ["sum"]).sum == 6
        client.close()

    with forked(in_child):
        pass
    assert (unread.result().distance == 9).all()
    assert client.get("mine").tolist() == [1, 2]
    assert sum(device["jobs"] for device in client.devices()) == 1
    endless.cancel()
    with pytest.raises(gcompute.CancelledError):
        endless.result()


def test_a_child_does_not_keep_its_parents_temporary_arrays_alive(daemon, client):
    with daemon.connect() as parent:
        parent.put("brief", [1], temporary=True)
        with forked(lambda: None):
            parent.close()
            wait_until(lambda: not client.list(), 10)


def test_results_and_futures_hold_no_descriptors(client):
    before = open_files()
    results = [client.distance(column(i), ORIGIN).distance for i in range(20)]
    futures = [client.submit("distance", points=column(i), centroids=ORIGIN) for i in range(300)]
    assert open_files() <= before
    results += [future.result().distance for future in futures]
    squares = [i * i for i in (*range(20), *range(300))]
    assert [(each.min(), each.max()) for each in results] == [(n, n) for n in squares]


def test_a_job_that_close_cut_off_writes_into_nothing_later():
    rows = np.ones((2048, 512), "f4")
    with Daemon(step_us=10_000_000) as daemon, daemon.connect() as client:
        client.distance(rows, rows)
        job = client.submit("distance", points=rows, centroids=rows)
        client.call("hello")
        time.sleep(0.01)  # no event says that its one launch has begun
        client.close()
        del job
        fresh = client.empty((len(rows), len(rows)), "f4")
        fresh[:] = -1
        wait_until(lambda: not any(device["jobs"] for device in client.devices()))
        assert (fresh == -1).all()


def test_memory_past_the_region_limit_is_refused_before_it_is_filled(tight_client):
    line = tight_client.put("line", np.zeros((1 << 13, 1), "f4"), temporary=True)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_resident_bytes()
    with pytest.raises(gcompute.TooLargeError, match="256 MiB does not fit.*region_limit"):
        tight_client.distance(line, line)
    with pytest.raises(gcompute.TooLargeError, match="region_limit"):
        tight_client.empty(256 * MIB, "u1")
    with pytest.raises(gcompute.TooLargeError, match="region_limit"):
        tight_client.reduce(np.broadcast_to(np.uint8(1), 256 * MIB), ["sum"])
    assert peak_resident_bytes() - before < 64 * MIB


def test_idle_regions_make_way_for_one_that_is_needed(tight_client):
    unused = tight_client.empty(3 * MIB, "u1")
    for size in (2, 5, 7, 1):
        assert tight_client.reduce(np.ones(size * MIB, "u1"), ["sum"]).sum == size * MIB
    unused[:] = 2
    assert tight_client.reduce(unused, ["sum"]).sum == 6 * MIB


def test_the_daemon_lets_go_of_a_shared_array_when_the_caller_does(tight_daemon, tight_client):
    view = tight_client.empty(MIB, "u1")[5:]
    assert tight_client.reduce(view, ["count"]).count == MIB - 5
    with tight_daemon.connect() as observer:
        assert observer.stats().region_bytes == MIB
        del view
        wait_until(lambda: observer.stats().region_bytes == 0, 10)


def test_a_timeout_covers_the_copy_into_shared_memory(client):
    values = np.broadcast_to(np.float32(1), 5 * 10**8)
    started = time.monotonic()
    with pytest.raises(gcompute.TimedOutError, match=r"not finished within timeout_ms, 100$"):
        client.put("b", values, timeout_ms=100)
    assert time.monotonic() - started < 1.1
    assert client.reduce(column(1), ["sum"]).sum == MIB // 16
    assert client.list() == []


@pytest.mark.parametrize("shape", [(9_000_001,), (2, 4_500_001), (3001, 3001)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_input_that_is_copied_in_pieces_arrives_whole(client, shape, order):
    values = np.arange(np.prod(shape), dtype="i4").reshape(shape, order=order)
    client.put("x", values, timeout_ms=60_000)
    assert_array_equal(client.get("x"), values)


def test_an_interrupted_call_leaves_no_spilled_output(client, rng, monkeypatch):
    points = client.put("points", rng.random((20_000, 3), np.float32))

    def interrupt(name):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(client, "_take", interrupt)
        client.knn(points, points, 16)
    assert [array.name for array in client.list()] == ["points"]


def test_an_output_past_the_quota_still_comes_back(rng):
    with Daemon(user_quota="2MiB") as daemon, daemon.connect() as client:
        points = client.put("points", rng.random((20_000, 3), np.float32))
        assert client.knn(points, points, 16).index[:, 0].tolist() == list(range(20_000))
        with pytest.raises(gcompute.TooLargeError, match="the answer is held as arrays"):
            client.radius(points, points, 0.08)


def test_large_outputs_follow_an_array_that_grows_between_calls(daemon, client, monkeypatch):
    """It grows just after the client has asked how large the output will be."""
    client.put("x", np.ones(2**18))
    assert client.eval("x + 1", {"x": "x"}).output.sum() == 2**19
    ask = client._shapes

    def ask_then_grow(method, args):
        shapes = ask(method, args)
        monkeypatch.undo()
        with daemon.connect() as other:
            other.append("x", np.ones(2**22))
        return shapes

    monkeypatch.setattr(client, "_shapes", ask_then_grow)
    for _ in range(2):
        assert client.eval("x + 1", {"x": "x"}).output.sum() == 2**19 + 2**23
