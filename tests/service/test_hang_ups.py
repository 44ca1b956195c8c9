"""The clients, when the daemon refuses a message and then closes the connection."""

import os
import resource
import select
import socket
import socketserver
import threading

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, run_c_program, wait_until

TOO_MANY_OPS = ["sum"] * 5000


@pytest.fixture
def late_socket(daemon):
    """Leads to the daemon, but hangs up after a refusal only once the client has sent more."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(str(daemon.socket))
                other = {upstream: self.request, self.request: upstream}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 20):
                    other[ready].sendall(data)
                    if b"at most 4096 values" in data:
                        self.request.recv(1 << 20)
                        return

    path = daemon.folder / "late"
    with socketserver.ThreadingUnixStreamServer(str(path), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield path
        server.shutdown()
    path.unlink()


def test_python_reports_the_refusal_and_goes_on(late_socket):
    with gcompute.connect(late_socket) as client:
        with pytest.raises(gcompute.TooLargeError, match="at most 4096 values"):
            client.reduce([1], TOO_MANY_OPS)
        with pytest.raises(gcompute.TooLargeError, match="at most 4096 values"):
            client.call("absent", values=TOO_MANY_OPS)
        assert client.reduce([1, 2], ["sum"]).sum == 3


def test_c_reports_the_refusal_and_goes_on(late_socket):
    printed = run_c_program(late_socket, "library_test", "a_message_is_refused_whole")
    assert printed.count("OK ]") == 1


def test_a_reason_that_answers_no_request_is_passed_on(tmp_path):
    np.save(tmp_path / "large.npy", large := np.ones(1 << 16))
    with Daemon() as daemon:
        used = {int(name) for name in os.listdir(f"/proc/{daemon.process.pid}/fd")}
        room_for_one = min(set(range(len(used) + 1)) - used) + 1
        usual = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (room_for_one, usual[1]))
        reason = "the daemon hung up: a descriptor was dropped"
        with daemon.connect() as client, pytest.raises(gcompute.UnreachableError, match=reason):
            client.put("x", large)
        wait_until(lambda: daemon.open_files() == len(used))
        assert reason in daemon.gcctl("put", "x", tmp_path / "large.npy", status=3).stderr
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, usual)


def test_earlier_requests_are_still_answered(client):
    rows = np.ones((1000, 1))
    unread = [client.submit("distance", points=rows, centroids=rows[:k] + 2) for k in (300, 400)]
    refused = client.submit("reduce", input=[1], ops=TOO_MANY_OPS)
    with pytest.raises(gcompute.TooLargeError, match="at most 4096 values"):
        refused.result()
    assert client.reduce([1, 2], ["sum"]).sum == 3
    assert [future.result().distance.sum() for future in unread] == [4 * 300_000, 4 * 400_000]
