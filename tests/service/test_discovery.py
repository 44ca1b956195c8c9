"""How clients find the daemon that has their arrays. Every default is in a temporary folder."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.daemon import BUILD, GCCTL, ROOT, SANITIZERS, WARM_DRIVERS, Daemon, wait_until

# Each prints what it finds as JSON. `gcctl stats` leaves the search to the C library.
CLIENTS = {
    "gcctl": [GCCTL, "list", "--json"],
    "library": [GCCTL, "stats", "--json"],
    "python": [
        *(sys.executable, "-c"),
        "import gcompute, json; print(json.dumps(dict(gcompute.connect().call('list'))))",
    ],
}


class Account:
    """A user's folders, on a machine of their own."""

    def __init__(self, root):
        self.root, self.system = root, root / "system.sock"
        self.own, self.state = root / "run/gcompute.sock", root / ".local/state/gcompute"
        self.own.parent.mkdir()
        self.env = (
            os.environ
            | SANITIZERS
            | WARM_DRIVERS
            | dict.fromkeys(["GCOMPUTE_SOCKET", "STATE_DIRECTORY", "CACHE_DIRECTORY"], "")
            | dict.fromkeys(["XDG_STATE_HOME", "XDG_CACHE_HOME"], "")
            | {
                "HOME": str(root),
                "TMPDIR": str(root),
                "XDG_RUNTIME_DIR": str(self.own.parent),
                "GCOMPUTE_SYSTEM_SOCKET": str(self.system),
                "PATH": f"{BUILD}:{os.environ['PATH']}",
                "PYTHONPATH": os.pathsep.join([f"{ROOT}/client/python", *sys.path]),
            }
        )

    def run(self, name, **env):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(CLIENTS[name], env=self.env | env, **pipes)

    def run_all(self, **env):
        return [self.run(name, **env) for name in CLIENTS]

    def daemon(self, listen_on=None, **config):
        """On the user's state folder. A later option takes the place of the usual socket."""
        wrapper = ["sh", "-c", f'exec "$@" --socket {listen_on}', "sh"] if listen_on else []
        return Daemon(env=self.env, wrapper=wrapper, **{"state_dir": self.state} | config)

    def started_by_clients(self):
        return list(self.root.rglob("gcompute.sock.log"))

    def end_started_daemons(self):
        for path in self.root.rglob("gcompute.sock"):
            with socket.socket(socket.AF_UNIX) as peer, contextlib.suppress(ConnectionError):
                peer.connect(str(path))
                pid = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
                os.kill(pid, signal.SIGKILL)
                peer.recv(1)


@pytest.fixture
def new_account():
    with contextlib.ExitStack() as stack:

        def new():
            folder = tempfile.TemporaryDirectory(prefix="gc", ignore_cleanup_errors=True)
            made = Account(Path(stack.enter_context(folder)))
            stack.callback(made.end_started_daemons)
            return made

        yield new


@pytest.fixture
def account(new_account):
    return new_account()


def arrays_found(clients):
    counts = []
    for client in clients:
        printed, said = client.communicate(timeout=60)
        assert client.returncode == 0, said
        arrays = json.loads(printed)["arrays"]
        counts.append(arrays if isinstance(arrays, int) else len(arrays))
    return counts


def keep_one(account):
    with account.daemon() as daemon, daemon.connect() as client:
        client.put("x", [1], keep=True)


def leave_stale_socket(path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))


@pytest.mark.parametrize("name", ["gcctl", "python"])
def test_clients_that_race_from_two_sessions_start_one_daemon(account, name):
    keep_one(account)
    racing = [account.run(name, **env) for env in ({}, {"XDG_RUNTIME_DIR": ""}) * 2]
    assert arrays_found(racing) == [1] * 4
    (listening,) = account.root.rglob("gcompute.sock")
    assert listening.stat().st_mode & 0o777 == 0o600


def test_clients_reach_the_daemon_that_has_the_state_folder(account):
    with account.daemon() as daemon, daemon.connect() as client:
        client.put("x", [1])
        assert arrays_found(account.run_all()) == [1, 1, 1]
        for default in (account.own, account.system):
            with account.daemon(default, may_fail=True) as second:
                assert second.process.wait(60) == 1
                assert f"another daemon's (process {daemon.process.pid}, on " in second.log
    assert account.started_by_clients() == []


def test_the_socket_of_a_daemon_that_has_gone_is_not_followed(account):
    with account.daemon() as daemon:
        with daemon.connect() as client:
            client.put("x", [1], keep=True)
        daemon.kill()
        daemon.configure()  # the same socket, with an empty state folder
        daemon.start()
        assert arrays_found([account.run("gcctl")]) == [1]
        account.end_started_daemons()
        assert arrays_found([account.run("python")]) == [1]


def test_a_daemon_on_the_users_socket_waits_for_one_that_is_stopping(account):
    with account.daemon() as old, old.connect() as client:
        client.put("x", [1], keep=True)
        client.submit("kmeans", points=[[0.0], [1.0], [2.0]], k=2, n_init=2**30)
        client.call("hello")
        old.process.terminate()
        wait_until(lambda: not old.socket.exists())
        command = [BUILD / "gcomputed", "--config", old.settings]
        with subprocess.Popen(command, env=account.env, stderr=subprocess.PIPE, text=True) as new:
            try:
                assert any("waiting for the daemon" in line for line in new.stderr)
                client.close()
                assert any("listening" in line for line in new.stderr)
                assert arrays_found([account.run("gcctl")]) == [1]
            finally:
                new.kill()


def test_clients_wait_for_the_systems_daemon(account):
    def naps(client):
        status = Path(f"/proc/{client.pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    with account.daemon(state_dir=account.root / "var") as daemon, daemon.connect() as client:
        client.put("x", [1])
        leave_stale_socket(account.system)
        clients = [account.run("python")]
        wait_until(lambda: clients[0].poll() is not None or naps(clients[0]) > 30)
        clients += [account.run("gcctl"), account.run("library")]
        wait_until(lambda: all(c.poll() is not None or naps(c) > 10 for c in clients))
        daemon.socket.rename(account.system)
        assert arrays_found(clients) == [1, 1, 1]
    assert account.started_by_clients() == []


def test_a_daemon_that_does_not_answer_is_reported_and_not_replaced(new_account):
    """The cases run side by side, since each client waits some seconds."""
    refusing, restarting, logged_out = accounts = [new_account() for _ in range(3)]
    leave_stale_socket(refusing.system)
    with restarting.daemon(restarting.system):
        pass
    with logged_out.daemon() as daemon:
        daemon.socket.unlink()
        expected = [
            f"the system's daemon does not answer on {refusing.system}",
            f"the system's daemon does not answer on {restarting.system}",
            f"on {daemon.socket}; wait for it to stop, or end its process, {daemon.process.pid}",
        ]
        for clients, message in zip([a.run_all() for a in accounts], expected, strict=True):
            for client in clients:
                assert message in client.communicate(timeout=60)[1]
            assert [client.returncode for client in clients] == [3, 3, 1]
    assert [a.started_by_clients() for a in accounts] == [[], [], []]
