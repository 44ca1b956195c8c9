"""What the daemon and a service manager tell each other, and the units."""

import configparser
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gcompute
from support.daemon import BUILD, GCOMPUTED, ROOT, Daemon, wait_until

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="needs systemd's tools"
)


@needs_systemd
def test_activation_readiness_and_watchdog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sd")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(60)
        env = {"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "100000"}
        passed = [f"-E{name}" for name in (*os.environ, *env, "ASAN_OPTIONS", "LSAN_OPTIONS")]
        wrapper = ["systemd-socket-activate", "--listen", folder / "s", *passed]
        with Daemon(env=env, wrapper=wrapper) as daemon:
            with gcompute.connect(folder / "s") as client:
                assert client.reduce([1, 2], ["sum"]).sum == 3
            assert [manager.recv(99) for _ in range(3)] == [
                b"READY=1",
                b"WATCHDOG=1",
                b"WATCHDOG=1",
            ]
            assert not daemon.socket.exists()
            assert (daemon.state / "arrays/owner").read_text().split()[1] == str(folder / "s")
            daemon.process.terminate()
            wait_until(lambda: manager.recv(99) == b"STOPPING=1")
    assert (folder / "s").exists()


def test_signals_on_the_way_out_leave_the_status_alone():
    def has_a_handler():
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGHUP - 1) & 1

    with Daemon() as daemon:
        daemon.process.terminate()
        wait_until(lambda: not has_a_handler())
        daemon.process.send_signal(signal.SIGHUP)
        daemon.process.terminate()
        assert daemon.process.wait() == 0


def test_reload_keeps_the_old_config_when_the_new_is_bad():
    with Daemon() as daemon, daemon.connect() as client:
        client.reduce([1], ["sum"])  # after a build, since a driver's compiler takes over signals
        for config, logged in [
            ({"user_quota": "1kB", "queues": 2}, "reloaded"),
            ({"user_quota": "lots"}, "keeping the old config"),
        ]:
            daemon.configure(**config)
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda logged=logged: logged in daemon.log)
            with pytest.raises(gcompute.TooLargeError, match="user_quota"):
                client.put("x", np.zeros(1000))
        assert "queues takes effect at the next start" in daemon.log


def test_the_journal_gets_priorities(tmp_path):
    with (tmp_path / "journal").open("w") as journal:
        file = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{file.st_dev}:{file.st_ino}"}
        subprocess.run([GCOMPUTED, "--config", tmp_path / "none"], stderr=journal, env=env)
    assert (tmp_path / "journal").read_text().startswith(f"<3>{tmp_path}/none")


@needs_systemd
def test_the_units_are_valid_and_hardened(tmp_path):
    shutil.copy(ROOT / "etc/gcomputed.socket", tmp_path)
    unit = (ROOT / "etc/gcomputed.service.in").read_text()
    (tmp_path / "gcomputed.service").write_text(
        unit.replace("@bindir@", str(BUILD)).replace("@sysconfdir@", "/etc")
    )
    units = [tmp_path / "gcomputed.service", tmp_path / "gcomputed.socket"]
    for arguments in (
        ["verify", "--recursive-errors=no", "--man=no", *units],
        ["security", "--offline=true", "--threshold=25", units[0]],
    ):
        done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_failed_starts_never_fail_the_socket():
    """systemd-analyze has checked the keys, but only a running manager could count starts."""
    units = configparser.ConfigParser(interpolation=None, strict=False)
    units.read([ROOT / "etc/gcomputed.service.in", ROOT / "etc/gcomputed.socket"])
    assert (
        units["Unit"]["StartLimitIntervalSec"] == units["Socket"]["TriggerLimitIntervalSec"] == "0"
    )
    assert units["Socket"].getboolean("FlushPending") and units["Service"].getint("RestartSec") > 0


def test_stats(client, gcctl):
    def requests():
        return {m["method"]: m for m in client.stats().methods}["hello"]

    client.call("hello")
    before = requests()
    with pytest.raises(gcompute.InvalidError):
        client.call("hello", loudly=True)
    client.put("x", np.zeros(1 << 16))
    after = requests()
    assert (after["requests"] - before["requests"], after["errors"] - before["errors"]) == (1, 1)
    assert 0 < after["p50_us"] <= after["p90_us"] <= after["p99_us"] <= after["max_us"]
    assert "p99" in gcctl("stats").stdout
    lines = gcctl("stats", "--prometheus").stdout.splitlines()
    samples = {
        name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")
    }
    assert samples["gcompute_arrays"] == 1
    assert samples[f'gcompute_memory_used_bytes{{device="{client.devices()[0]["id"]}"}}'] == 1 << 19
    assert samples['gcompute_request_seconds_count{method="hello"}'] == after["requests"]
