"""Faults, kills and crowds. GCOMPUTE_TEST_LONG=1, as from ./dev soak, gives the full counts."""

import contextlib
import itertools
import os
import random
import re
import resource
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest

import gcompute
from support.daemon import BUILD, SHIM, Daemon, wait_until
from support.peer import Peer

LONG = bool(os.environ.get("GCOMPUTE_TEST_LONG"))
GRID = np.arange(4 * 5 * 6, dtype="f4").reshape(4, 5, 6)


def survive(daemon):
    """Each request gets the right answer, at its second try if not at its first, unless the fault
    ends the daemon with an error. Returns whether every first try did."""
    large = np.ones(1 << 18)
    requests = [
        lambda client: client.put("x", GRID, keep=True).shape == GRID.shape,
        lambda client: client.reblock("x", 4).output.data.sum() == GRID.sum(),
        lambda client: client.reduce(large, ["sum"], timeout_ms=60_000).sum == large.size,
        lambda client: (client.get("x") == GRID).all(),
    ]

    def is_answered(request):
        with contextlib.suppress(gcompute.Error), daemon.connect() as client:
            assert request(client), daemon.log
            return True
        return False

    failures = 0
    for request in requests:
        failures += (failed := not is_answered(request))
        if failed and not is_answered(request):
            assert daemon.process.wait(60) == 1, daemon.log
            assert re.search("is lost|error", daemon.log) and failures == 1, daemon.log
            return False
    daemon.process.terminate()
    assert (daemon.process.wait(60), failures <= 1) == (0, True), daemon.log
    return failures == 0


@pytest.mark.parametrize(
    ("variable", "options"),
    [
        ("SHIM_FAIL_AT", {}),
        ("ALLOCATION_FAIL_AT", {"program": BUILD / "tests/gcomputed_allocations"}),
    ],
    ids=["opencl", "allocation"],
)
def test_each_call_fails_in_turn(variable, options):
    with Daemon(env=SHIM, queues=1, **options) as daemon:
        assert survive(daemon)
        calls = int(
            re.search(rf"{'allocations' if options else 'shim'}: (\d+) calls", daemon.log)[1]
        )
    numbers = range(1, calls + 1) if LONG else random.Random(0).sample(range(1, calls + 1), 10)
    harmless = failed = 0
    for number in numbers:
        with Daemon(
            env=SHIM | {variable: str(number)}, queues=1, may_fail=True, **options
        ) as daemon:
            harmless += survive(daemon)
            failed += ": failing" in daemon.log
            left = re.search(r"shim: \d+ calls, (-?\d+) objects left", daemon.log)
            assert left[1] == "0" if left else "cpu0 is" not in daemon.log, daemon.log
    print(
        f"{len(numbers)} of {calls} calls failed in turn; {harmless} went unnoticed by the client"
    )
    assert failed >= 0.8 * len(numbers)  # the last few calls vary from run to run


def test_kills_lose_no_acknowledged_array():
    dice, versions, acknowledged = random.Random(0), itertools.count(), {}

    def content(version):
        return np.arange(version % 5 * 40_000 + 1) + version

    with Daemon() as daemon:
        for _ in range(200 if LONG else 5):
            killer = threading.Timer(dice.uniform(0, 0.15), daemon.kill)
            with daemon.connect() as client, contextlib.suppress(gcompute.UnreachableError):
                killer.start()
                for version in versions:
                    name = f"x{version % 3}"
                    client.put(name, content(version), keep=True)
                    acknowledged[name] = version
            killer.join()
            daemon.start()
            assert "alone" not in daemon.log
            with daemon.connect() as client:
                for kept, last in acknowledged.items():
                    array = client.get(kept)
                    assert array[0] == last or (kept, array[0]) == (name, version)
                    np.testing.assert_array_equal(array, content(array[0]))
                    acknowledged[kept] = array[0]
        assert acknowledged and not list(daemon.state.rglob(".unfinished*"))


def behave(daemon, number, rounds):
    """Ten jobs a round, whose answers depend on who asks and when."""
    with daemon.connect() as client:
        name = f"c{number}"
        for turn in range(rounds):
            value = float(number * 1000 + turn % 997)
            rows = np.array([[value, 0], [value, 2]], "f4")
            client.submit("put", name=name, array=GRID + value)
            client.submit("reblock", input=name, block=2, into={"output": f"{name}.b"})
            expected = [
                (client.submit("reduce", input=name, ops=["sum"]), "sum", GRID.sum() + 120 * value),
                (client.submit("reduce", input=f"{name}.b", ops=["max"]), "max", 119 + value),
                (
                    client.submit("reduce", input=rows, ops=["sum"], priority="high"),
                    "sum",
                    2 * value + 2,
                ),
                (client.submit("stencil", input=name, op="laplacian"), "output", 0),
                (client.submit("get", name=name), "array", GRID + value),
                (client.submit("reblock", input=f"{name}.b"), "output", GRID + value),
                (
                    client.submit("distance", points=rows, centroids=rows[:1]),
                    "distance",
                    [[0], [4]],
                ),
                (
                    client.submit("nearest", points=rows, centroids=rows, priority="low"),
                    "index",
                    [0, 1],
                ),
            ]
            for job, output, answer in expected:
                assert np.all(job.result()[output] == answer), (output, number, turn)
        client.drop(name)
        client.drop(f"{name}.b")


def misbehave(daemon, number, done):
    dice = random.Random(number)
    array = {"dtype": "float32", "shape": [9999], "data": bytes(4 * 9999)}
    request = msgpack.packb([0, 1, "reduce", [{"input": array, "ops": ["sum"]}]])
    ways = [
        lambda: request * 4,  # vanishes before the replies
        lambda: request[: dice.randrange(len(request))],  # stalls in the middle of a message
        lambda: dice.randbytes(999),
        lambda: msgpack.packb([0, 1, "describe", []]) * 99,  # never reads
    ]
    while not done.is_set():
        with Peer(daemon).socket as connection, contextlib.suppress(ConnectionError):
            connection.sendall(ways[number % 4]())
            done.wait(dice.random() * (number % 4 > 0))
        done.wait(0.2)


def crowd(daemon, rounds):
    done = threading.Event()
    with ThreadPoolExecutor(64) as pool:
        bad = [pool.submit(misbehave, daemon, number, done) for number in range(14)]
        try:
            for client in [pool.submit(behave, daemon, number, rounds) for number in range(50)]:
                client.result()
        finally:
            done.set()
    for client in bad:
        client.result()
    with daemon.connect() as client:
        wait_until(lambda: client.stats().connections == 1)
        stats = client.stats()
        assert (stats.arrays, stats.region_bytes, stats.devices[0]["used_bytes"]) == (0, 0, 0)
        assert stats.message_bytes < 100
        return daemon.open_files(), daemon.resident_bytes()


def test_a_million_jobs_from_a_crowd():
    with Daemon() as daemon:
        behave(daemon, 0, 1)
        started = time.monotonic()
        before, after = crowd(daemon, 200 if LONG else 1), crowd(daemon, 1800 if LONG else 3)
    print(f"{time.monotonic() - started:.0f} s; descriptors and memory: {before}, then {after}")
    assert after[0] == before[0]
    assert not LONG or after[1] - before[1] < 32 << 20  # a sanitizer's own memory grows


def test_the_threads_do_not_race():
    if not (program := os.environ.get("GCOMPUTE_TEST_TSAN")):
        pytest.skip("needs a daemon built with TSan, as ./dev test --all has")
    # Without address randomisation, of which newer kernels have more than TSan allows for.
    options = {
        "program": program,
        "wrapper": ["setarch", "-R"],
        "memory_budget": "2MiB",
        "spin_us": 50,
    }
    with Daemon(**options) as daemon:
        crowd(daemon, 20 if LONG else 1)
        with daemon.connect() as client:
            jobs = [
                client.submit("put", name=f"x{i}", array=np.ones(99_999), keep=i % 2 > 0)
                for i in range(6)
            ]
            jobs += [
                client.submit("reduce", input=f"x{i}", ops=["sum"], progress=True) for i in range(6)
            ]
            assert [job.result().get("sum") for job in jobs[6:]] == [99_999] * 6
            corpus = client.put("corpus", np.arange(9000, dtype="f4")[:, None])
            jobs = [client.submit("knn", queries=[[i]], points=corpus, k=1) for i in range(200)]
            assert [job.result().index[0, 0] for job in jobs] == list(range(200))
        assert "ThreadSanitizer" not in daemon.log, daemon.log


def test_idle_connections_and_running_out_of_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Daemon() as daemon, daemon.connect() as client:
        client.reduce([1], ["sum"])
        files = daemon.open_files()
        with contextlib.ExitStack() as idle:
            for count in range(1020):
                if count == 1000:
                    wait_until(lambda: client.stats().connections == 1001)
                    resource.prlimit(
                        daemon.process.pid, resource.RLIMIT_NOFILE, (files + 1005,) * 2
                    )
                idle.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.socket))
            wait_until(lambda: "cannot accept" in daemon.log)
            assert client.reduce([2, 3], ["sum"]).sum == 5
        with daemon.connect() as newcomer:
            assert newcomer.reduce([4], ["sum"]).sum == 4
        wait_until(lambda: daemon.open_files() == files)
