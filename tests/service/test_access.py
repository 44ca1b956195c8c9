"""Several users on one daemon."""

import contextlib
import grp
import os
import pwd
import stat

import numpy as np
import pytest

import gcompute
from support.daemon import SHIM, Daemon, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
NOBODY = pwd.getpwnam("nobody")


def connect_as(daemon, user, group=NOBODY.pw_gid):
    with contextlib.ExitStack() as undo:
        for change, number in [(os.setegid, group), (os.seteuid, user)]:
            change(number)
            undo.callback(change, 0)
        return daemon.connect()


@pytest.fixture
def service(tmp_path):
    """Its device stands still while `tmp_path / "gate"` exists."""
    with Daemon(
        env=SHIM | {"SHIM_HANG_IF": str(tmp_path / "gate")},
        socket_group=grp.getgrgid(NOBODY.pw_gid).gr_name,
        user_quota="1MiB",
        queues=1,
    ) as running:
        running.folder.chmod(0o755)
        yield running


def test_the_socket_admits_its_group_alone(service, daemon):
    assert [stat.S_IMODE(d.socket.stat().st_mode) for d in (service, daemon)] == [0o660, 0o600]
    with pytest.raises(gcompute.DeniedError, match="permission denied"):
        connect_as(service, 4321, 4321)


def test_names_are_private_unless_shared_and_then_read_only(service):
    with connect_as(service, NOBODY.pw_uid) as owner, connect_as(service, 4321) as other:
        owner.put("secret", [1])
        owner.put("open", [2, 3], shared=True, keep=True)
        other.put("open", [9])
        assert {array.name for array in other.list()} == {"open", "nobody:open"}
        assert other.reduce("nobody:open", ["sum"]).sum == 5
        for name in ("secret", "nobody:secret", "nobody:missing", "stranger:open"):
            with pytest.raises(gcompute.NotFoundError):
                other.get(name)
        for change in (
            lambda: other.drop("nobody:open"),
            lambda: other.put("nobody:open", [0]),
            lambda: other.reduce([0], ["sum"], into={"sum": "nobody:open"}),
        ):
            with pytest.raises(gcompute.DeniedError, match="read-only"):
                change()
    service.restart()
    with connect_as(service, 4321) as other:
        for name in ("nobody:open", f"{NOBODY.pw_uid}:open"):
            assert other.get(name).tolist() == [2, 3]


def test_each_user_has_a_quota(service):
    with connect_as(service, 4321) as one, connect_as(service, 4322) as another:
        for client in (one, another):
            client.put("x", np.zeros(1 << 20, "u1"))
        with pytest.raises(gcompute.TooLargeError, match="user_quota"):
            one.put("y", [1])


def test_shutdown_and_tune_are_for_operators(service):
    with connect_as(service, 4321) as client:
        with pytest.raises(gcompute.DeniedError, match="for root and the daemon's own user"):
            client.call("shutdown")
        with pytest.raises(gcompute.DeniedError):
            client.tune("reduce", input=[1], ops=["sum"])


@pytest.mark.parametrize("name", ["../x", "a/b", "/x", ".x", "", "x\n"])
def test_a_name_is_never_a_path(service, name):
    with service.connect() as client, pytest.raises(gcompute.InvalidError):
        client.put(name, [1], keep=True)


def test_users_take_turns_and_priority_comes_first(service, tmp_path):
    with connect_as(service, 4321) as busy, connect_as(service, 4322) as other:
        device = busy.devices()[0]["id"]
        (tmp_path / "gate").touch()
        busy.submit("put", name="first", array=[1], device=device)
        wait_until(lambda: other.stats().devices[0]["jobs_running"] == 1)
        order = [(busy, "normal")] * 4 + [(other, "low"), (other, "normal"), (other, "high")]
        jobs = [
            who.submit("put", name=f"x{i}", array=[1], device=device, priority=priority)
            for i, (who, priority) in enumerate(order)
        ]
        wait_until(lambda: other.stats().devices[0]["jobs_waiting"] == len(jobs))
        (tmp_path / "gate").unlink()
        starts = [job.result().timing["events"][0]["queued_ns"] for job in jobs]
    assert np.argsort(starts).tolist() in ([6, 0, 5, 1, 2, 3, 4], [6, 5, 0, 1, 2, 3, 4])
