"""Drivers that lack something, give wrong answers, or fail."""

import re

import numpy as np
import pytest

import gcompute
from support.daemon import SHIM, Daemon
from support.oracle import REDUCE_OPS, random_array

X = np.array([1.5, 1.5, 1.5], "f4")


def shimmed(env=None, **settings):
    return Daemon(env=SHIM | (env or {}) | {f"SHIM_{k}": str(v) for k, v in settings.items()})


def test_a_collective_that_truncates_is_set_aside(collectives_env):
    find = "work_group_reduce_add(in[id]), largest = work_group_reduce_max(in[3 + id])"
    faulty = "(int)work_group_reduce_add(in[id]), largest = (int)work_group_reduce_max(in[3 + id])"
    with shimmed(collectives_env, FIND=find, REPLACE=faulty) as daemon, daemon.connect() as client:
        result = client.reduce(X, REDUCE_OPS, variant="builtin")
        assert (result.sum, result.variant != "builtin") == (4.5, True)
        (failed,) = (c for c in client.devices()[0]["checks"] if c["status"] == "failed")
        assert failed["variant"] == "builtin"
        study = " ".join(daemon.gcctl("study", "collectives").stdout.split())
        assert "The driver is wrong" in study and "sum of 4.5 and a max of 4.6" in study
        for account in (failed["reason"], result.warnings[0], daemon.log, study):
            assert (
                "1.5, 1.5, 1.5 gave 4, and work_group_reduce_max of 1, 1.5, 4.6 gave 4" in account
            )


def test_a_variant_that_a_device_lacks_is_never_emulated(client):
    if not client.devices()[0]["driver"].startswith("3."):
        pytest.skip("needs PoCL 3, which has neither sub-groups nor collectives")
    for variant, reason in [("shuffle", "no sub-groups"), ("builtin", "work_group_reduce")]:
        with pytest.raises(gcompute.UnsupportedError, match=reason):
            client.reduce(X, ["sum"], variant=variant)


def test_a_wrong_tuned_kernel_gives_way_to_the_next():
    wrong = {"FIND": "PUT(y < slab.rows &&", "REPLACE": "PUT(y + 1 < slab.rows &&"}
    with shimmed(**wrong) as daemon, daemon.connect() as client:
        result = client.reblock(np.ones((2, 2, 2), "f4"), 2, device="cpu")
        assert (result.variant, result.output.data.sum()) == ("plain", 8)
        assert "variant rows failed its check" in result.warnings[0]


def test_a_job_that_copies_trusts_no_wrong_copy():
    wrong = {"FIND": "PUT(from[i], to++)", "REPLACE": "PUT((UNIT)0, to++)"}
    bricks = gcompute.Bricks(np.ones((1, 1, 1, 2, 2, 2), "f4"), (2, 2, 2))
    with (
        shimmed(**wrong) as daemon,
        daemon.connect() as client,
        pytest.raises(gcompute.DeviceError, match="cannot be trusted with F order or bricks"),
    ):
        client.reduce(bricks, ["sum"], axis=0, device="cpu")


def test_no_answer_is_better_than_a_wrong_one():
    wrong = {"FIND": "fma((x) - (y), (x) - (y), total)", "REPLACE": "total"}
    with (
        shimmed(**wrong) as daemon,
        daemon.connect() as client,
        pytest.raises(gcompute.DeviceError, match="no variant of distance gives right answers"),
    ):
        client.distance(X[None], X[None])


def test_without_float64():
    with shimmed(NO_FP64=1) as daemon, daemon.connect() as client:
        assert client.distance(X[None], 2 * X[None]).distance == 6.75
        assert client.reblock(np.ones((1, 1, 1)), 1).output.data.sum() == 1
        with pytest.raises(gcompute.UnsupportedError, match="needs float64"):
            client.reduce(X, ["sum"])


def test_every_opencl_object_is_released(rng):
    with shimmed() as daemon:
        with daemon.connect() as client:
            x = client.put("x", random_array(rng, (64, 64, 64)))
            client.reblock(random_array(rng, (64, 64, 64)), 8)
            client.reduce(x, REDUCE_OPS)
            client.call("shutdown")
        assert daemon.process.wait(60) == 0
        assert re.search(r"shim: \d+ calls, 0 objects left", daemon.log)


def test_a_hung_device_fails_its_jobs_and_the_daemon_exits(tmp_path):
    env = SHIM | {"SHIM_HANG_IF": str(tmp_path / "hang")}
    with Daemon(env=env, hang_timeout_s=3) as daemon, daemon.connect() as client:
        client.put("x", X, keep=True)
        (tmp_path / "hang").touch()
        with pytest.raises(gcompute.DeviceError, match="has not answered for 3 s"):
            client.get("x")
        assert daemon.process.wait(60) == 1
        (tmp_path / "hang").unlink()
        daemon.start()
        assert client.get("x").tolist() == X.tolist()


def test_compare_catches_a_variant_that_is_wrong_only_past_its_probes():
    wrong = {"FIND": "PUT(y < slab.rows &&", "REPLACE": "PUT(y < slab.rows && y != 40 &&"}
    with shimmed(**wrong) as daemon, daemon.connect() as client:
        result = client.compare(
            "reblock", input=np.ones((2, 64, 4), "f4"), block=(2, 64, 4), device="cpu", runs=1
        )
    statuses = {variant["name"]: variant["status"] for variant in result.variants}
    assert (statuses["rows"], statuses["plain"], "rows" in result.fastest) == (
        "failed",
        "ok",
        False,
    )
