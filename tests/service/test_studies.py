"""gcctl study and gcctl doctor."""

import json
import os
import subprocess

import pytest

from support.daemon import GCCTL, SANITIZERS, wait_until


def longest_list(value):
    if isinstance(value, dict):
        return max(map(longest_list, value.values()), default=0)
    return max([len(value), *map(longest_list, value)]) if isinstance(value, list) else 0


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "centroid",
            [
                "At 0.75 FLOP a byte the job is bound by memory",
                "centroids a pass",
                "With 1024 centroids and row-major points, nearest",
                "local",
                "constant",
            ],
        ),
        (
            "box",
            ["interleaved", "vectorised loop", "the upload is", "The device agrees with the loop"],
        ),
        (
            "bricks",
            [
                "4 sectors in the interior; in the halo, 4 along x, 4 along y and 32 along z",
                "reblock of",
                "pencil",
            ],
        ),
        ("q4", ["The sum is 134209536", "bound by launch", "spread"]),
        ("Q5", ["a sum of 4.5 and a max of 4.6"]),
    ],
)
def test_study(measured_daemon, measured_client, name, phrases):
    before = measured_client.list()
    printed = measured_daemon.gcctl("study", name, "--runs", 1, "--json").stdout
    assert longest_list(json.loads(printed)) <= 256, "a report holds no job's large output"
    report = json.loads(printed)
    assert [phrase for phrase in phrases if phrase not in " ".join(report["findings"])] == []
    assert [
        v for r in report["results"] for v in r.get("variants", []) if v["status"] == "failed"
    ] == []
    assert measured_client.list() == before


def test_an_interrupted_study_leaves_no_array(measured_daemon, measured_client):
    def is_resident():
        return f"study.{study.pid}" in [array.name for array in measured_client.list()]

    command = [GCCTL, "--socket", measured_daemon.socket, "study", "bricks", "--runs", "1"]
    with subprocess.Popen(command, env=os.environ | SANITIZERS, stdout=subprocess.DEVNULL) as study:
        try:
            wait_until(is_resident, timeout_s=300)
        finally:
            study.kill()
    wait_until(lambda: not is_resident())


def test_a_study_must_be_named(gcctl):
    assert "centroid, box, bricks, shuffle, collectives" in gcctl("study", "q6", status=2).stderr


def test_doctor_checks_every_variant_and_spots_an_unregistered_gpu(daemon, client, tmp_path):
    env, device = {"GCOMPUTE_SYSROOT": str(tmp_path)}, client.devices()[0]["id"]
    report = json.loads(daemon.gcctl("doctor", "--device", device, "--json", env=env).stdout)
    jobs = [m for m in client.call("describe").methods if m["outputs"] and m["name"] != "eval"]
    checked = {(c["method"], c["variant"]) for c in report["results"][1]["checks"]}
    assert checked == {
        (job["name"], variant["name"]) for job in jobs for variant in job["variants"]
    }
    assert "0 gave wrong ones" in report["findings"][-1]

    slot = tmp_path / "sys/bus/pci/devices/0000:01:00.0"
    slot.mkdir(parents=True)
    (slot / "class").write_text("0x030200\n")
    (slot / "vendor").write_text("0x1002\n")
    said = daemon.gcctl("doctor", "--device", device, env=env, status=4).stdout
    assert "AMD GPU that the daemon does not see" in said
