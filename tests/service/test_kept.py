"""Arrays that outlast the daemon."""

import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon, wait_until
from support.oracle import DTYPES, random_array, to_bricks

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def keeper():
    with Daemon() as running:
        running.files = running.state / "arrays" / str(os.geteuid())
        yield running


def test_they_are_there_after_a_kill_and_numpy_opens_them(keeper, rng):
    arrays = {dtype: random_array(rng, (3, 5), dtype) for dtype in DTYPES}
    arrays |= {
        "f": random_array(rng, (4, 6), order="F"),
        "empty": np.empty((0, 2)),
        "one": np.array(2.5),
    }
    with keeper.connect() as client:
        for name, array in arrays.items():
            client.put(name, array, keep=True)
        client.put("passing", [1])
        keeper.kill()
        keeper.start()
        assert {array.name for array in client.list()} == set(arrays)
        for name, array in arrays.items():
            np.testing.assert_array_equal(client.get(name), array, strict=True)
            np.testing.assert_array_equal(np.load(keeper.files / f"{name}.npy"), array, strict=True)
    assert keeper.gcctl("reduce", keeper.files / "one.npy", "--ops", "sum").stdout.split() == [
        "sum",
        "2.5",
    ]


def test_only_put_and_drop_change_one(keeper):
    with keeper.connect() as client:
        for name in "abc":
            client.put(name, [1], keep=True)
        with pytest.raises(gcompute.DeniedError, match="'a' is kept, so only put replaces it"):
            client.reduce([2], ["sum"], into={"sum": "a"})
        jobs = [client.submit("put", name="a", array=[n], keep=True) for n in range(2, 9)]
        jobs += [client.submit("put", name="b", array=[9]), client.submit("drop", name="c")]
        for job in jobs:
            job.result()
        keeper.restart()
        assert [(array.name, client.get(array)[0]) for array in client.list()] == [("a", 8)]


def test_a_full_disk_leaves_the_old_array(keeper):
    with keeper.connect() as client:
        client.put("x", [1, 2], keep=True)
        resource.prlimit(keeper.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
        with pytest.raises(gcompute.TooLargeError, match="cannot write"):
            client.put("x", np.zeros(10_000), keep=True)
        assert (client.get("x").tolist(), os.listdir(keeper.files)) == ([1, 2], ["x.npy"])
        keeper.restart()
        assert client.get("x").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda whole: whole[:-9], "cut short"),
        (lambda whole: whole[:130] + b"\xff" + whole[131:], "checksum is wrong"),
        (lambda whole: whole.replace(b"format\x01", b"format\x02"), "from a later release"),
        (lambda whole: b"", "it is empty"),
    ],
)
def test_a_damaged_file_is_reported_and_left_alone(keeper, damage, reason):
    with keeper.connect() as client:
        client.put("bad", np.arange(9), keep=True)
        client.put("good", [1], keep=True)
        keeper.stop()
        damaged = damage((keeper.files / "bad.npy").read_bytes())
        (keeper.files / "bad.npy").write_bytes(damaged)
        keeper.start()
        assert "bad.npy alone" in keeper.log and reason in keeper.log
        assert [array.name for array in client.list()] == ["good"]
        client.put("bad", [2], keep=True)
        assert (keeper.files / "bad.npy.damaged").read_bytes() == damaged


def test_a_second_daemon_does_not_touch_the_folder(keeper):
    with (
        Daemon(state_dir=keeper.state) as second,
        second.connect() as client,
        pytest.raises(gcompute.UnsupportedError, match="another daemon's"),
    ):
        client.put("x", [1], keep=True)


def test_format_1_still_opens(keeper):
    keeper.stop()
    shutil.copytree(FIXTURES / "kept-1", keeper.files)
    keeper.start()
    with keeper.connect() as client:
        assert client.get("columns").tolist() == [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
        bricks = client.get("bricks")
        assert bricks.grid == (1, 2, 3)
        np.testing.assert_array_equal(
            bricks.data, to_bricks(np.arange(6).reshape(1, 2, 3), (2, 2, 2))
        )
        assert [(entry["keep"], entry["shared"]) for entry in client.call("list").arrays] == [
            (True, True),
            (True, False),
        ]


def test_a_successor_waits_for_a_daemon_that_is_draining(keeper):
    with keeper.connect() as client, ThreadPoolExecutor() as pool:
        client.put("x", [7], keep=True)
        client.submit("kmeans", points=np.eye(9), k=2, n_init=2**30)
        client.call("hello")
        old = keeper.process
        old.terminate()
        wait_until(lambda: not keeper.socket.exists())
        started = pool.submit(keeper.start)
        wait_until(lambda: "waiting for the daemon that is stopping" in keeper.log)
        client.close()
        started.result()
        assert (old.wait(60), client.get("x").tolist()) == (0, [7])
