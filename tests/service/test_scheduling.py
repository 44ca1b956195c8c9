import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, wait_until


def long_job(client, **options):
    """Some hundred thousand steps, on the stepping daemon."""
    rows = np.ones((4096, 512))
    return client.submit(
        "distance",
        points=rows,
        centroids=rows,
        variant="plain",
        into={"distance": "table"},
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
        waiting = client.submit("put", name="x", array=[1], device=device, priority="low")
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
