import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, wait_until


def long_job(client, name="table", **options):
    """Some hundred thousand steps, on the stepping daemon."""
    rows = np.ones((4096, 512))
    return client.submit(
        "distance",
        points=rows,
        centroids=rows,
        variant="plain",
        into={"distance": name},
        **options,
    )


def test_progress_then_cancel(stepping_client):
    reports = []

    def on_progress(done, total):
        reports.append(done / total)
        if len(reports) == 3:
            job.cancel()

    job = long_job(stepping_client, progress=on_progress)
    with pytest.raises(gcompute.CancelledError):
        job.result()
    assert 0 <= reports[0] < reports[1] < reports[2] < 1
    assert stepping_client.list() == []


def test_timeouts_reach_running_and_waiting_requests(stepping_client):
    running = long_job(stepping_client, timeout_ms=300)
    waiting = stepping_client.submit("get", name="table", timeout_ms=20)
    for job, limit in [(waiting, 20), (running, 300)]:
        with pytest.raises(gcompute.TimedOutError, match=f"timeout_ms, {limit}"):
            job.result()


def test_a_full_queue_is_busy_and_a_waiting_job_can_be_cancelled():
    with Daemon(step_us=1, queues=1, max_jobs=2) as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        running = long_job(client, device=device)
        waiting = long_job(client, "other", device=device)
        with pytest.raises(gcompute.BusyError):
            client.put("y", [1], device=device)
        for job in (waiting, running):
            job.cancel()
            with pytest.raises(gcompute.CancelledError):
                job.result()


def test_a_short_job_passes_long_ones():
    with Daemon(step_us=1, queues=2) as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        with daemon.connect() as a, daemon.connect() as b:
            long_job(a, device=device), long_job(b, device=device)
            wait_until(lambda: client.devices()[0]["jobs"] == 2)
            client.put("x", [1], device=device)
            assert client.devices()[0]["jobs"] == 2


def test_a_long_job_of_tiny_launches_can_be_stopped():
    with Daemon(step_us=10_000_000) as daemon, daemon.connect() as client:
        client.kmeans(np.eye(9), k=2)
        with pytest.raises(gcompute.TimedOutError):
            client.kmeans(np.eye(9), k=2, n_init=2**30, timeout_ms=50)


def endless_kmeans(client, rng, **options):
    return client.submit("kmeans", points=rng.random((20_000, 8)), k=50, n_init=2**30, **options)


@pytest.mark.parametrize("priority", ["low", "normal"])
def test_a_small_kmeans_passes_long_ones(client, rng, priority):
    points = np.array([[0.0, 0], [0, 1], [9, 8], [9, 9]])
    client.kmeans(points, k=2)
    jobs = [endless_kmeans(client, rng, priority=priority) for _ in range(5)]
    assert client.kmeans(points, k=2, timeout_ms=60_000).inertia == 1
    cancel_all(jobs)


def cancel_all(jobs):
    for job in jobs:
        job.cancel()
    for job in jobs:
        with pytest.raises(gcompute.CancelledError):
            job.result()


def test_long_jobs_stand_still_for_a_more_urgent_one_and_can_still_be_stopped(client, rng):
    reports = {"low": 0, "high": 0}

    def start(priority):
        def count(done, total):
            reports[priority] += 1

        return endless_kmeans(client, rng, priority=priority, progress=count)

    def await_reports(priority, more):
        wanted = reports[priority] + more
        wait_until(lambda: client.list() == [] and reports[priority] >= wanted)

    low = [start("low") for _ in range(4)]
    await_reports("low", 6)
    high = start("high")
    await_reports("high", 8)
    before = reports["low"]
    await_reports("high", 8)
    assert reports["low"] == before
    cancel_all(low[:1])
    cancel_all([high])
    await_reports("low", 6)
    cancel_all(low[1:])


def test_a_stream_of_short_jobs_does_not_starve_a_long_one(client, rng):
    x = client.put("x", rng.random((60_000, 8)))
    long = client.submit("kmeans", points=x, k=200, n_init=1, max_iter=40, into={"labels": "done"})
    short = [client.submit("reduce", input=x, ops=["sum"]) for _ in range(16)]

    def keep_up():
        short.pop(0).result()
        short.append(client.submit("reduce", input=x, ops=["sum"]))
        return len(client.list()) == 2

    wait_until(keep_up)
    assert long.result().iterations > 1
