"""What `submit` gives, with concurrent.futures and with asyncio."""

import asyncio
import concurrent.futures
import signal
import threading

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, wait_until

ENDLESS = {"expression": "x = x + 1", "inputs": {"x": [1.0]}, "steps": 10**9}


def running(client):
    return sum(device["jobs_running"] for device in client.stats().devices)


def test_futures_end_with_nobody_waiting(client):
    endless, called = client.submit("eval", **ENDLESS), []
    jobs = [client.submit("reduce", input=np.full(70_000, n), ops=["max"]) for n in range(20)]
    refused = client.submit("reduce", input="nothing", ops=["max"])
    jobs[0].add_done_callback(lambda job: called.append(job.result().max))
    ended = concurrent.futures.as_completed(jobs, 60)
    assert sorted(job.result().max for job in ended) == list(range(20))
    assert isinstance(refused.exception(60), gcompute.NotFoundError)
    assert wait_until(lambda: called) == [0] and not jobs[0].cancel() and not endless.done()

    assert endless.cancel()
    assert concurrent.futures.wait([endless], 60).done and endless.cancelled()
    for kind in (gcompute.CancelledError, concurrent.futures.CancelledError):
        with pytest.raises(kind):
            endless.result()
    wait_until(lambda: "gcompute" not in [thread.name for thread in threading.enumerate()])


def test_a_wait_ends_on_time_though_the_daemon_has_stopped():
    with Daemon() as daemon, daemon.connect() as client:
        daemon.process.send_signal(signal.SIGSTOP)
        job = client.submit("reduce", input=[1, 2], ops=["sum"])
        try:
            for timeout in (0, 0.05):
                with pytest.raises(concurrent.futures.TimeoutError):
                    job.result(timeout)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert job.result(60).sum == 3


def test_closing_fails_the_futures(daemon):
    with daemon.connect() as client:
        job = client.submit("eval", **ENDLESS)
    assert isinstance(job.exception(60), gcompute.UnreachableError)


def test_asyncio(client):
    async def main():
        jobs = [client.submit("reduce", input=[n, 1], ops=["sum"]) for n in range(5)]
        assert [result.sum for result in await asyncio.gather(*jobs)] == [1, 2, 3, 4, 5]
        with pytest.raises(gcompute.InvalidError):
            await client.submit("reduce", input=[1], ops=["median"])

        threads, reported = set(), asyncio.Event()

        def on_progress(done, total):
            threads.add(threading.get_ident())
            reported.set()

        task = asyncio.ensure_future(client.submit("eval", **ENDLESS, progress=on_progress))
        await asyncio.wait_for(reported.wait(), 60)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(task, 0.01)
        assert threads == {threading.get_ident()}

    asyncio.run(main())
    wait_until(lambda: running(client) == 0)


def test_asyncio_can_wait_on_a_set(client):
    async def main():
        endless = client.submit("eval", **ENDLESS)
        assert await asyncio.wait([endless], timeout=0.01) == (set(), {endless})
        asyncio.get_running_loop().call_later(0.01, endless.cancel)
        assert await asyncio.wait([endless]) == ({endless}, set())

    asyncio.run(main(), debug=True)


def test_a_failing_progress_function_ends_its_own_job_alone(client):
    job = client.submit("eval", **ENDLESS, progress=lambda done, total: {}["missing"])
    wait_until(lambda: client.reduce([1, 2], ["sum"]).sum == 3 and job.done())
    with pytest.raises(KeyError, match="missing"):
        job.result()
