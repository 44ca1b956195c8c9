"""Where the time went, and how near the ceiling it came."""

import json
import shutil

import numpy as np
import pytest

from support.daemon import CACHE, SHIM, WARM_DRIVERS, Daemon

ROWS, FEW = np.ones((100, 8), "f4"), np.ones((5, 8), "f4")
GRID = np.ones((4, 5, 6), "f4")


@pytest.mark.parametrize(
    ("method", "args", "size", "flops"),
    [
        ("distance", {"points": ROWS, "centroids": FEW}, 3200 + 160 + 2000, 3 * 100 * 5 * 8),
        ("nearest", {"points": ROWS, "centroids": FEW}, 3200 + 160 + 100 * 12, 2 * 100 * 5 * 8),
        ("knn", {"queries": FEW, "points": ROWS, "k": 3}, 3360 + 5 * 3 * 12, 2 * 100 * 5 * 8),
        ("reduce", {"input": ROWS, "ops": ["sum", "max"], "axis": 0}, 3200 + 8 * 12, 2 * 800),
        ("reblock", {"input": GRID, "block": 4}, 480 + 4 * 8 * 8 * 4, 0),
        ("stencil", {"input": GRID, "op": "gradient"}, 4 * 480, 120 * 3 * 5),
    ],
)
def test_bytes_and_flops_match_hand_counts(client, method, args, size, flops):
    roofline = client.call(method, **args).roofline
    assert (roofline["bytes"], roofline["flops"]) == (size, flops)


def test_there_is_no_share_before_the_ceilings_are_known(tmp_path):
    with Daemon(env=WARM_DRIVERS, cache_dir=tmp_path) as daemon, daemon.connect() as client:
        roofline = client.reblock(GRID, 4).roofline
        assert (roofline["bound"], roofline["share"]) == (None, None)


def test_kmeans_counts_every_pass(client):
    result = client.kmeans(np.arange(800.0).reshape(100, 8), init=FEW[:1], max_iter=9, tol=0)
    assert (result.iterations, result.roofline["flops"]) == (2, 3 * 2 * 800)


def test_the_phases_fit_in_the_total_and_match_the_events(client):
    timing = client.reblock(np.ones((30, 30, 30), "f4"), 8).timing
    spent = {"upload": 0, "kernel": 0, "download": 0}
    for event in timing["events"]:
        assert event["queued_ns"] <= event["submit_ns"] <= event["start_ns"] <= event["end_ns"]
        spent[event["name"] if event["name"] in spent else "kernel"] += (
            event["end_ns"] - event["start_ns"]
        )
    assert {phase: timing[f"{phase}_us"] for phase in spent} == {
        p: ns / 1e3 for p, ns in spent.items()
    }
    assert (
        0 < sum(timing[f"{phase}_us"] for phase in ("wait", "build", *spent)) <= timing["total_us"]
    )


def test_each_bound(measured_client):
    client = measured_client
    rows = np.ones((2048, 256), "f4")
    results = {
        "launch": client.reduce([1], ["sum"]),
        "memory": client.reduce(np.ones(1 << 25, "f4"), ["sum"]),
        "compute": client.distance(rows, rows),
    }
    for bound, result in results.items():
        assert (result.roofline["bound"], result.roofline["share"] > 0) == (bound, True)
    roofline, took_us = results["memory"].roofline, results["memory"].timing["kernel_us"]
    assert roofline["share"] == pytest.approx(
        min(roofline["bytes"] / took_us / 1e3 / roofline["peak_gbps"], 1)
    )


def test_data_in_cache_is_held_to_the_caches_rate(measured_client):
    memory_gbps = measured_client.devices()[0]["ceilings"]["read_gbps"]
    rooflines = [
        measured_client.reduce(np.ones(1 << power, "f4"), ["sum"]).roofline
        for power in range(16, 23, 2)
    ]
    for roofline in rooflines:
        assert roofline["in_cache"] == (roofline["peak_gbps"] > 1.2 * memory_gbps)
        assert roofline["peak_gbps"] >= 0.999 * memory_gbps or roofline["in_cache"]


def test_waiting_for_other_programs_does_not_lower_a_ceiling(measured_client, tmp_path):
    """One that is far too low also makes every later job's steps too short."""
    env = SHIM | WARM_DRIVERS | {"SHIM_WAIT_US": "3000"}
    with (
        Daemon(env=env, cache_dir=tmp_path, measure_ceilings=True) as daemon,
        daemon.connect() as client,
    ):
        client.put("x", [1], await_ceilings=True)
        waited, usual = (each.devices()[0]["ceilings"] for each in (client, measured_client))
    assert 0 < waited["launch_us"] < 3000
    assert waited["float32_gflops"] > usual["float32_gflops"] / 10


def test_ceilings_are_remembered_and_a_damaged_record_is_ignored(measured_client, tmp_path):
    ceilings = measured_client.devices()[0]["ceilings"]
    assert (
        min(ceilings[key] for key in ("read_gbps", "copy_gbps", "float32_gflops", "launch_us")) > 0
    )
    with Daemon(env=WARM_DRIVERS, cache_dir=tmp_path) as daemon, daemon.connect() as client:
        assert client.devices()[0]["ceilings"] is None
        shutil.copytree(CACHE / "ceilings", tmp_path / "ceilings")
        daemon.restart()
        assert client.devices()[0]["ceilings"].keys() == ceilings.keys()
        for record in (tmp_path / "ceilings").glob("*.yaml"):
            record.write_text(record.read_text().replace("copy_gbps: ", "copy_gbps: -"))
        daemon.restart()
        assert (client.devices()[0]["ceilings"], "ignoring a damaged file" in daemon.log) == (
            None,
            True,
        )


def test_explain(measured_daemon, tmp_path):
    np.save(tmp_path / "large.npy", np.ones(1 << 25, "f4"))
    said = measured_daemon.gcctl(
        "reduce", tmp_path / "large.npy", "--ops", "sum", "--explain"
    ).stderr
    assert "0.25 FLOP a byte" in said and "its 128 MiB at" in said
    said = measured_daemon.gcctl("reduce", "-", "--ops", "sum", "--explain", stdin="1").stderr
    assert "bound by launch cost" in said and "pipeline" in said


def test_trace(client, gcctl, tmp_path):
    events = gcctl.json("reduce", "-", "--ops", "sum", "--trace", "t.json", stdin="1")["timing"][
        "events"
    ]
    slices = [
        e for e in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if e["ph"] == "X"
    ]
    origin = events[0]["queued_ns"]
    # NVIDIA's kernels write so small an answer straight to host memory, with no download.
    assert len(events) >= (2 if "NVIDIA" in client.devices()[0]["name"] else 3)
    assert [(s["name"], round(s["ts"] * 1e3), round(s["dur"] * 1e3)) for s in slices] == [
        (e["name"], e["start_ns"] - origin, e["end_ns"] - e["start_ns"]) for e in events
    ]


def test_a_time_that_the_driver_lacks_is_not_taken_as_0():
    with Daemon(env=SHIM | {"SHIM_NO_START": "1"}) as daemon, daemon.connect() as client:
        timing = client.reduce(ROWS, ["sum"]).timing
    assert timing["events"] and timing["kernel_us"] <= timing["total_us"]
    assert all(event["start_ns"] == event["end_ns"] > 0 for event in timing["events"])
