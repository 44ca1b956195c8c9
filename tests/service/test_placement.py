"""Which of several devices a job goes to. PoCL offers them, and the shim calls one a GPU."""

import re

import numpy as np
import pytest

from support.daemon import SHIM, WARM_DRIVERS, Daemon, wait_until

ONLY_POCL = {"OCL_ICD_FILENAMES": ""} | WARM_DRIVERS
ROWS = np.ones((512, 128), "f4")


@pytest.mark.large
def test_a_weak_gpu_leaves_the_cpu_the_jobs_that_it_is_faster_at(tmp_path):
    env = ONLY_POCL | SHIM | {"POCL_DEVICES": "pthread basic", "SHIM_AS_GPU": "1"}

    def places(gpu_gbps, gpu_gflops):
        daemon.stop()
        for file in tmp_path.glob("ceilings/*.yaml"):
            text = file.read_text()
            is_gpu = re.search("device: (basic|cpu-minimal)", text)
            gbps, gflops = (gpu_gbps, gpu_gflops) if is_gpu else (50, 1000)
            text = re.sub(r"read_gbps: .*", f"read_gbps: {gbps}", text)
            file.write_text(re.sub(r"float32_gflops: .*", f"float32_gflops: {gflops}", text))
        daemon.start()
        with daemon.connect() as client:
            on_gpu = client.put("rows", ROWS, device="gpu")
            jobs = [
                client.reduce(ROWS, ["sum"], dry_run=True),
                client.nearest(ROWS, ROWS, dry_run=True),
                client.nearest(ROWS, on_gpu, dry_run=True),
            ]
        return [job.device for job in jobs]

    with Daemon(env=env, cache_dir=tmp_path, measure_ceilings=True) as daemon:
        wait_until(lambda: len(list(tmp_path.glob("ceilings/*.yaml"))) == 2, 180)
        assert places(45, 900) == ["gpu0", "gpu0", "gpu0"]
        assert places(50, 400) == ["gpu0", "cpu0", "gpu0"]
        assert places(20, 4000) == ["cpu0", "gpu0", "gpu0"]


def test_an_idle_device_takes_a_waiting_job_from_its_twin():
    env = ONLY_POCL | {"POCL_DEVICES": "pthread pthread"}
    with Daemon(env=env, queues=2) as daemon, daemon.connect() as client:

        def endless(device):
            args = {"expression": "x = x + 1", "inputs": {"x": [1.0]}, "steps": 10**9}
            return client.submit("eval", **args, device=device)

        def loads():
            return [(d["jobs_running"], d["jobs_waiting"]) for d in client.stats().devices]

        first = [endless("cpu0") for _ in range(3)]
        second = [endless(device) for device in ("cpu1", "cpu1", None)]
        wait_until(lambda: loads() == [(1, 2), (1, 2)])
        for job in first:
            job.cancel()
        wait_until(lambda: loads() == [(1, 0), (1, 1)])
        second[2].cancel()
        wait_until(lambda: loads() == [(0, 0), (1, 1)])


@pytest.mark.parametrize(("kind", "copies"), [({}, False), ({"SHIM_DISCRETE": "1"}, True)])
def test_an_integrated_gpu_uses_a_region_in_place(kind, copies):
    env = ONLY_POCL | SHIM | {"POCL_DEVICES": "basic", "SHIM_AS_GPU": "1"} | kind
    with Daemon(env=env) as daemon, daemon.connect() as client:
        x = np.arange(2**18, dtype="f4")
        result = client.reduce(x.reshape(-1, 2), ["max"], axis=1, device="gpu")
        np.testing.assert_array_equal(result.max, x[1::2])
        assert (result.timing["upload_us"] > 0) == copies
