"""Drivers that lack something, give wrong answers, or fail."""

import contextlib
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
    wrong = {"FIND": "in + slab.in_bricks + y * run", "REPLACE": "in + slab.in_bricks"}
    bricks = gcompute.Bricks(np.ones((1, 1, 1, 2, 2, 2), "f4"), (2, 2, 2))
    with (
        shimmed(**wrong) as daemon,
        daemon.connect() as client,
    ):
        with pytest.raises(gcompute.DeviceError, match="no variant of reduce gives right answers"):
            client.reduce(bricks, ["sum"], axis=0, device="cpu")
        assert client.reduce(X, ["sum"], device="cpu").sum == 4.5


def test_a_self_test_runs_the_program_that_the_job_does():
    """Here only a second derivative is wrong, and the job's own field would not show it."""
    find = "typedef WIDE(REAL, VECTOR) vector;"
    wrong = {"FIND": find, "REPLACE": f"{find}\n#if DEGREE == 2\n#define fma(a, b, c) (c)\n#endif"}
    with shimmed(**wrong) as daemon, daemon.connect() as client:
        field = np.zeros((5, 5, 5), "f4")
        assert not client.stencil(field, "gradient").warnings
        with pytest.raises(gcompute.DeviceError, match="no variant of stencil gives right answers"):
            client.stencil(field, "laplacian")
        assert not client.stencil(field, "gradient").output.any()


def test_a_large_job_is_tested_by_a_small_one_with_the_same_programs(rng):
    def ones(*shape, order="C"):
        return np.ones(shape, "f4", order)

    rows = random_array(rng, (40_000, 36))
    with Daemon(log_level="debug") as daemon, daemon.connect() as client:
        client.stencil(ones(160, 130, 144), "laplacian", order=4)
        client.reblock(ones(2, 128, 128, 128), 8)
        client.reduce(ones(300_000, 3), ["sum"], axis=0)
        client.distance(rows, rows[:50])
        client.knn(rows[:700], rows, 5)
        client.kmeans(rows, k=40, n_init=1, max_iter=2)
        assert "compiling" in daemon.log and "no self-test ran" not in daemon.log, daemon.log


def test_a_passing_failure_sets_no_variant_aside():
    with shimmed() as daemon:
        with daemon.connect() as client:
            usual = client.reduce(X, ["sum"]).variant
        daemon.stop()
        calls = int(re.search(r"shim: (\d+) calls", daemon.log)[1])
    for number in range(calls - 17, calls - 4, 2):  # among which are the self-test's
        with shimmed(FAIL_AT=number) as daemon, daemon.connect() as client:
            while "shim: failing" not in daemon.log:
                with contextlib.suppress(gcompute.DeviceError):
                    client.reduce(X, ["sum"])
            if "failing clFinish" in daemon.log:  # which loses the device
                assert daemon.process.wait(60) == 1
                continue
            result = client.reduce(X, ["sum"])
            assert (result.sum, result.variant, result.warnings) == (4.5, usual, [])


def test_no_answer_is_better_than_a_wrong_one():
    wrong = {"FIND": "fma((x) - (y), (x) - (y), total)", "REPLACE": "total"}
    with (
        shimmed(**wrong) as daemon,
        daemon.connect() as client,
        pytest.raises(gcompute.DeviceError, match="no variant of distance gives right answers"),
    ):
        client.distance(X[None], X[None])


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


def test_compare_catches_a_variant_that_is_wrong_only_past_its_self_test():
    wrong = {"FIND": "PUT(y < slab.rows &&", "REPLACE": "PUT(y < slab.rows && index != 40 &&"}
    with shimmed(**wrong) as daemon, daemon.connect() as client:
        result = client.compare(
            "reblock", input=np.ones((64, 64, 68), "f4"), block=(2, 64, 4), device="cpu", runs=1
        )
    statuses = {variant["name"]: variant["status"] for variant in result.variants}
    assert (statuses["rows"], statuses["plain"], "rows" in result.fastest) == (
        "failed",
        "ok",
        False,
    )


@pytest.mark.parametrize("resident", [False, True])
def test_one_array_given_twice_passes_its_self_test(rng, resident):
    x = random_array(rng, (40, 5))
    with Daemon() as daemon, daemon.connect() as client:
        both = client.put("x", x) if resident else x
        for method, names, args in [
            ("distance", ["points", "centroids"], {}),
            ("nearest", ["points", "centroids"], {}),
            ("knn", ["queries", "points"], {"k": 2}),
            ("radius", ["queries", "points"], {"radius": 0.5}),
            ("kmeans", ["points", "init"], {}),
            ("cluster_sums", ["points", "centroids"], {}),
        ]:
            result = client.call(method, **dict.fromkeys(names, both), **args)
            assert [text for text in result.warnings if "check" in text] == []
        assert client.eval("a * a - b", {"a": both, "b": both}).warnings == []
        assert [c for c in client.devices()[0]["checks"] if c["status"] == "failed"] == []


def test_a_device_that_others_have_filled_gets_the_pool_back(tmp_path):
    env = SHIM | {"SHIM_FULL_IF": str(tmp_path / "full")}
    with Daemon(env=env) as daemon, daemon.connect() as client:
        client.reduce(X, ["sum"])
        client.drop(client.put("x", np.ones(2**22, "f4")))
        assert client.stats().devices[0]["pooled_bytes"] >= 2**24
        (tmp_path / "full").touch()
        result = client.reduce(X, ["sum"])
        assert result.sum == 4.5 and "the device is out of memory" in result.warnings[0]
        assert client.stats().devices[0]["pooled_bytes"] < 2**24
