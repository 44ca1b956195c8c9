"""Starting, configuring and stopping."""

import os
import signal
import subprocess
import tempfile

import numpy as np
import pytest

import gcompute
from support.daemon import GCOMPUTED, ROOT, SANITIZERS, Daemon


def refusal(*args, **env):
    with tempfile.TemporaryDirectory() as folder:
        env |= dict.fromkeys(["XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"], folder)
        done = subprocess.run(
            [GCOMPUTED, *args],
            capture_output=True,
            text=True,
            timeout=60,
            env=os.environ | SANITIZERS | env,
        )
    assert done.returncode in (1, 2), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("queues: 2\nqueus: 3\n", "c.yaml:2: unknown key 'queus'"),
        ("\n\nqueues: 010\n", "c.yaml:3: queues: '010' is not a plain whole number"),
        ("queues: -1", "c.yaml:1: queues: '-1'"),
        ("queues: 0", "0 is not between 1 and 64"),
        ("queues:", "queues: the value is missing"),
        ("queues:2", "with a space after the colon"),
        ("queues: [1]", "queues: expected one value"),
        ("queues: 1\nqueues: 2", "c.yaml:2: queues is set twice"),
        ("queues: &a 1\nprograms: *a", "aliases are not supported"),
        ("queues: 1\n---\nprograms: 2", "a second document"),
        ("memory_budget: 1e6", "not a size such as 256MiB"),
        ('socket: "a\\0b"', "NUL"),
        ("queues: 1\n\tprograms: 2", "c.yaml:2: "),
        pytest.param("#" * 300_000, "larger than 256 KiB", id="large"),
    ],
)
def test_config_errors_name_file_line_and_key(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert message in refusal("--config", tmp_path / "c.yaml", "--socket", tmp_path / "s")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_as_editors_save_it(tmp_path, encoding):
    text = f"# mine\r\nmemory_budget: 1.5 GiB\r\nsocket: '{tmp_path}/no/s'  # here\r\n"
    (tmp_path / "c.yaml").write_text(text, encoding)
    assert f"cannot create {tmp_path}/no/s.lock" in refusal("--config", tmp_path / "c.yaml")


def test_the_example_config_and_the_manual_have_every_key(tmp_path):
    (tmp_path / "c.yaml").write_text("x: 1")
    keys = refusal("--config", tmp_path / "c.yaml").split("the keys are ")[1].strip().split(", ")
    example = (ROOT / "etc/gcomputed.yaml").read_text()
    manual = (ROOT / "docs/operations.md").read_text()
    assert [key for key in keys if f"#{key}: " not in example or f"`{key}`" not in manual] == []


def test_no_driver_says_what_to_install(tmp_path):
    if "OCL_ICD_FILENAMES" in os.environ:
        pytest.skip("this loader ignores OCL_ICD_VENDORS")
    assert "pocl-opencl-icd" in refusal("--socket", tmp_path / "s", OCL_ICD_VENDORS=str(tmp_path))


def test_socket_paths_that_are_refused(daemon, client, tmp_path):
    assert "another daemon" in refusal("--socket", daemon.socket)
    assert client.call("hello").protocol == 1
    assert "1 to 107 bytes" in refusal("--socket", "/" + "x" * 200)
    (tmp_path / "f").write_text("precious")
    assert "is not a socket" in refusal("--socket", tmp_path / "f")
    assert (tmp_path / "f").read_text() == "precious"


def test_a_stale_socket_is_reclaimed_and_clients_reconnect():
    with Daemon() as daemon, daemon.connect() as client:
        daemon.kill()
        assert daemon.socket.exists()
        with pytest.raises(gcompute.UnreachableError):
            client.list()
        daemon.start()
        assert client.list() == []


@pytest.mark.parametrize("how", ["shutdown", signal.SIGTERM, signal.SIGINT])
def test_stopping_answers_the_jobs_under_way(how):
    with Daemon() as daemon, daemon.connect() as client:
        client.reduce(np.ones(3, "f4"), ["sum"])  # PoCL takes over signals when it first compiles
        job = client.submit("reduce", input=np.ones(1 << 24, "f4"), ops=["sum"])
        client.call("shutdown" if how == "shutdown" else "hello")
        if how != "shutdown":
            daemon.process.send_signal(how)
        assert job.result().sum == 1 << 24
        assert daemon.process.wait(60) == 0, daemon.log
        assert not daemon.socket.exists()


def test_idle_exit_waits_for_arrays_to_go():
    with Daemon(idle_exit_s=1) as daemon:
        with daemon.connect() as client:
            client.put("x", [1])
        with pytest.raises(subprocess.TimeoutExpired):
            daemon.process.wait(1.6)
        with daemon.connect() as client:
            client.drop("x")
        assert daemon.process.wait(60) == 0
