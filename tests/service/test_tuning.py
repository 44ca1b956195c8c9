"""compare, tune, and what the daemon keeps of its compiling."""

import numpy as np
import pytest

import gcompute
from support.daemon import WARM_DRIVERS, Daemon
from support.oracle import random_array

GRID = np.arange(9 * 10 * 11, dtype="f4").reshape(9, 10, 11)


def jobs(rng):
    rows = random_array(rng, (301, 36))
    return {
        "distance": {"points": rows, "centroids": rows[:3]},
        "knn": {"queries": rows[:9], "points": rows, "k": 3},
        "kmeans": {"points": rows, "init": rows[:3], "max_iter": 2},
        "reduce": {"input": rows, "ops": ["sum"]},
        "reblock": {"input": GRID, "block": 4},
        "stencil": {"input": GRID, "op": "gradient"},
    }


def share_of(variant, passes):
    roofline, took_us = variant["roofline"], variant["median_us"]
    least_us = {
        "memory": roofline["bytes"] / roofline["peak_gbps"] / 1e3,
        "compute": roofline["flops"] / roofline["peak_gflops"] / 1e3,
        "launch": roofline["launch_us"] * passes,
    }
    bound = max(least_us, key=least_us.get)
    assert roofline["bound"] == bound
    return min(least_us[bound] / (took_us + least_us[bound] * (bound == "launch")), 1)


@pytest.mark.parametrize("method", ["distance", "knn", "kmeans", "reduce", "reblock", "stencil"])
def test_compare_runs_every_variant(measured_client, rng, method):
    result = measured_client.compare(method, jobs(rng)[method], runs=3)
    described = {m["name"]: m for m in measured_client.call("describe").methods}[method]
    assert [v["name"] for v in result.variants] == [v["name"] for v in described["variants"]]
    timed = [v for v in result.variants if v["status"] != "unsupported"]
    passes = 3 if method == "kmeans" else 1
    for variant in timed:
        assert (variant["status"], variant["runs"]) == ("ok", 3)
        assert 0 < variant["min_us"] <= variant["median_us"] <= variant["max_us"]
        assert variant["max_error"] <= (0 if variant["name"] == "plain" else 1e-5)
        assert variant["roofline"]["share"] == pytest.approx(share_of(variant, passes))
    assert all(v["reason"] and v["median_us"] is None for v in result.variants if v not in timed)
    # Three runs can never show a gap to be more than noise.
    assert (result.winner, result.fastest) == (None, [v["name"] for v in timed])


def test_a_verdict_follows_from_the_times(measured_client):
    result = measured_client.compare("reduce", input=np.ones(1 << 18, "f4"), ops=["sum"])
    timed = {v["name"]: v for v in result.variants if v["runs"]}
    for a in timed.values():
        for b in timed.values():
            if a["max_us"] * 1.02 < b["min_us"] or a["median_us"] >= b["median_us"]:
                assert (b["name"] in a["beats"]) == (a["median_us"] < b["median_us"])
    assert result.winner == (result.fastest[0] if len(result.fastest) == 1 else None)


def test_a_comparison_plots_itself(measured_client, tmp_path):
    pytest.importorskip("matplotlib").use("Agg")
    result = measured_client.compare("reblock", input=GRID, block=4, runs=3)
    axes = result.plot()
    axes.figure.savefig(tmp_path / "roofline.png")
    drawn = {line.get_label().split(":")[0] for line in axes.containers}
    assert drawn == {v["name"] for v in result.variants if v["status"] == "ok"}


@pytest.mark.parametrize(
    ("method", "args", "message"),
    [
        ("list", {}, "not a job with variants"),
        ("reduce", {"input": [1]}, "args: ops is missing"),
        ("reduce", {"input": [1], "ops": ["sum"], "variant": "tree"}, "runs every variant"),
        ("reduce", {"input": [1], "ops": ["sum"], "into": {"sum": "s"}}, "keeps no outputs"),
        ("reduce", {"input": np.ones((0, 0)), "ops": ["sum"], "axis": 0}, "nothing to time"),
        ("nearest", {"points": [[np.nan]], "centroids": [[0]]}, "NaN at row 0"),
    ],
)
def test_bad_trials(client, method, args, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.compare(method, args)


def test_gcctl_compare_draws_bars(gcctl):
    lines = gcctl(
        "compare", "reduce", "-", "--ops", "sum", "--runs", 3, stdin="1 2"
    ).stdout.splitlines()
    assert lines[0].split()[:4] == ["variant", "min", "median", "max"]
    assert max(line.count("#") for line in lines) == 24
    assert lines[-1].startswith("Too few --runs to choose between")


def test_tuning_is_kept_for_its_class_of_shapes():
    def knobs(grid):
        result = client.compare("reblock", input=grid, block=4, runs=1, device="cpu")
        return {v["name"]: v["knobs"] for v in result.variants}["rows"]

    with Daemon() as daemon, daemon.connect() as client:
        tuned = client.tune("reblock", input=GRID, block=4, device="cpu", budget_ms=60_000).tuned
        assert (tuned["variant"], tuned["finished"], tuned["candidates"] > 1) == (
            "rows",
            True,
            True,
        )
        assert min(tuned["median_us"], tuned["median_us_before"]) > 0
        (record,) = (daemon.state / "tuning").iterdir()
        text, usual = record.read_text(), tuned["knobs_before"]
        assert text.startswith("format: 1\n") and client.devices()[-1]["driver"] in text
        assert f"item_kib={tuned['knobs']['item_kib']}" in text

        record.write_text(text[: text.index("item_kib=")] + "item_kib=512\n")
        daemon.restart()
        assert (knobs(GRID), knobs(GRID.repeat(9, 0))) == ({"item_kib": 512}, usual)
        record.write_text(text + "[")
        daemon.restart()
        assert (knobs(GRID), "ignoring a damaged file" in daemon.log) == (usual, True)


def test_a_restarted_daemon_compiles_nothing_and_survives_a_damaged_cache(tmp_path):
    def compiled_and_loaded():
        assert client.reblock(GRID, 4).output.data.sum() == GRID.sum()
        return [client.stats().devices[0][f"programs_{how}"] for how in ("compiled", "loaded")]

    with (
        Daemon(env=WARM_DRIVERS, cache_dir=tmp_path, cache_programs=True) as daemon,
        daemon.connect() as client,
    ):
        count, loaded = compiled_and_loaded()
        assert count > loaded == 0
        assert len(list((tmp_path / "programs").glob("*.bin"))) == count
        daemon.restart()
        assert compiled_and_loaded() == [0, count]
        daemon.stop()
        file = next((tmp_path / "programs").iterdir())
        file.write_bytes(file.read_bytes()[:-100])
        daemon.start()
        assert compiled_and_loaded() == [1, count - 1]
        assert "ignoring the damaged cache file" in daemon.log


def test_the_cache_is_bounded(tmp_path):
    for folder in ("programs", "drivers"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "old.bin").write_bytes(bytes(9 << 20))
    with (
        Daemon(
            env=WARM_DRIVERS, cache_dir=tmp_path, cache_programs=True, cache_size="16MiB"
        ) as daemon,
        daemon.connect() as client,
    ):
        client.reblock(GRID, 4)
    assert list(tmp_path.glob("*/old.bin")) == [] != list(tmp_path.glob("programs/*.bin"))


def test_compare_keeps_to_the_variants_that_are_named(measured_client):
    job = {"method": "reduce", "args": {"input": np.ones(9000, "f4"), "ops": ["sum"]}, "runs": 1}
    result = measured_client.call("compare", **job, variants="tree, plain")
    assert {v["name"] for v in result.variants} == {"tree", "plain", result.variant}
    with pytest.raises(gcompute.InvalidError, match="no variant 'tre'"):
        measured_client.call("compare", **job, variants="tre")
