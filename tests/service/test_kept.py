"""Arrays that outlast the daemon."""

import contextlib
import os
import resource
import shutil
import threading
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
        jobs += [client.submit("put", name="b", array=[9], keep=False)]
        jobs += [client.submit("drop", name="c")]
        for job in jobs:
            job.result()
        keeper.restart()
        assert [(array.name, client.get(array)[0]) for array in client.list()] == [("a", 8)]


def test_put_over_a_kept_name_keeps_it_and_shares_nothing_unasked(keeper):
    with keeper.connect() as client:
        client.put("x", [1], keep=True, shared=True)
        client.call("put", name="x", array=[2])
        keeper.kill()
        keeper.start()
        (entry,) = client.call("list").arrays
        assert (entry["keep"], entry["shared"], client.get("x").tolist()) == (True, False, [2])


def test_a_temporary_array_never_costs_a_kept_one(keeper):
    with keeper.connect() as client:
        client.put("x", [1], keep=True)
        with keeper.connect() as passing:
            with pytest.raises(gcompute.InvalidError, match="both temporary and kept"):
                passing.call("put", name="y", array=[2], keep=True, temporary=True)
            for keep in (None, False):
                with pytest.raises(gcompute.DeniedError, match="no temporary array replaces it"):
                    passing.call("put", name="x", array=[2], keep=keep, temporary=True)
            for name in "yz":
                passing.call("put", name=name, array=[2], temporary=True)
            client.put("y", [3], keep=True)
        wait_until(lambda: [array.name for array in client.list()] == ["x", "y"])
        keeper.restart()
        assert [client.get(name).tolist() for name in "xy"] == [[1], [3]]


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
        (lambda whole: whole[:514] + b"\xff" + whole[515:], "checksum is wrong"),
        (lambda whole: whole.replace(b"666f726d617402", b"666f726d617403"), "from a later release"),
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


def test_no_damaged_file_replaces_another(keeper):
    keeper.files.mkdir()
    with keeper.connect() as client:
        for text in "abc":
            (keeper.files / "x.npy").write_text(text)
            client.put("x", [1], keep=True)
            client.drop("x")
    assert {file.name: file.read_text() for file in keeper.files.iterdir()} == {
        "x.npy.damaged": "a",
        "x.npy.damaged.2": "b",
        "x.npy.damaged.3": "c",
    }


def flip_a_bit(path, offset):
    offset += np.load(path, mmap_mode="r").offset
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 1]), offset)


LONG = np.arange(600_001.0)  # more than the daemon reads at once, and no whole number of blocks
DAMAGE = {
    "saved_shorter": lambda path: np.save(path, [1.0]),
    "saved_alike": lambda path: np.save(path, -LONG),
    "emptied": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, LONG.nbytes // 2),
    "first_bit": lambda path: flip_a_bit(path, 0),
    "last_bit": lambda path: flip_a_bit(path, LONG.nbytes - 1),
}


@pytest.mark.parametrize("how", ["restarted", "evicted"])
def test_a_file_that_changes_under_the_daemon_fails_its_jobs_alone(how):
    with Daemon(memory_budget="8MiB") as daemon, daemon.connect() as client:
        files, device = daemon.state / "arrays" / str(os.geteuid()), client.devices()[0]["id"]
        for name in (*DAMAGE, "removed", "whole"):
            client.put(name, LONG, keep=True, device=device)
        if how == "restarted":
            daemon.restart()
        for name, damage in DAMAGE.items():
            damage(files / f"{name}.npy")
            for method, args in [
                ("reduce", {"input": name, "ops": ["sum"]}),
                ("get", {"name": name}),
                ("put", {"name": "copy", "array": name, "keep": True}),
            ]:
                with pytest.raises(gcompute.Error, match=f"cannot use the kept file {name}.npy"):
                    client.call(method, **args, device=device)
        (files / "removed.npy").unlink()
        client.put("emptied", LONG, keep=True)
        for name in ("removed", "emptied", "whole"):
            np.testing.assert_array_equal(client.get(name), LONG)
            assert client.reduce(name, ["sum"], device=device).sum == LONG.sum()


def test_a_file_that_shrinks_while_it_is_read(keeper):
    path = keeper.files / "x.npy"
    with keeper.connect() as client, ThreadPoolExecutor() as pool:
        client.put("x", LONG, keep=True)
        keeper.restart()
        whole, done = path.read_bytes(), threading.Event()

        def rewrite():
            while not done.is_set():
                path.write_bytes(whole)

        rewriting = pool.submit(rewrite)
        try:
            for _ in range(20):
                with contextlib.suppress(gcompute.InternalError):
                    np.testing.assert_array_equal(client.get("x"), LONG)
            for _ in range(3):
                keeper.restart()
        finally:
            done.set()
        rewriting.result()


def test_a_kept_name_depends_on_no_file_but_its_own(keeper):
    with keeper.connect() as client:
        client.put("x", LONG, keep=True)
        client.put("y", "x", keep=True)
        os.truncate(keeper.files / "x.npy", 0)
        client.put("x", "x", keep=True)  # from the copy that is still on the device
        for name in "xy":
            np.testing.assert_array_equal(client.get(name), LONG)
            np.testing.assert_array_equal(np.load(keeper.files / f"{name}.npy"), LONG)
        os.truncate(keeper.files / "x.npy", 0)
        np.testing.assert_array_equal(client.get("y"), LONG)


def test_the_daemon_follows_a_state_folder_that_is_moved(keeper):
    moved = keeper.folder / "moved"
    with keeper.connect() as client:
        client.put("x", [1], keep=True)
        keeper.state.rename(moved)
        client.drop("x")
        client.put("y", [2], keep=True)
        assert [file.name for file in moved.rglob("*.npy")] == ["y.npy"]
        shutil.rmtree(moved)
        with pytest.raises(gcompute.UnsupportedError, match="has been deleted"):
            client.put("z", [3], keep=True)
        assert client.get("y").tolist() == [2]
        client.drop("y")
        assert not keeper.state.exists()


def test_a_second_daemon_takes_the_folder_only_once_the_first_has_gone(keeper):
    with keeper.connect() as client:
        client.put("old", [1], keep=True)
    with Daemon(state_dir=keeper.state) as second, second.connect() as client:
        with pytest.raises(gcompute.UnsupportedError, match="another daemon's"):
            client.put("new", [2], keep=True)
        client.put("old", [9])
        keeper.stop()
        with pytest.raises(gcompute.UnsupportedError, match="an array named 'old' in both"):
            client.put("new", [2], keep=True)
        client.drop("old")
        client.put("new", [2], keep=True)
        assert [client.get(name).tolist() for name in ("old", "new")] == [[1], [2]]
        assert (keeper.state / "arrays/owner").read_text().split()[1] == str(second.socket)
        second.restart()
        assert client.stats().kept_arrays == 2


@pytest.mark.parametrize("format", [1, 2])
def test_every_format_still_opens(keeper, format):
    keeper.stop()
    shutil.copytree(FIXTURES / f"kept-{format}", keeper.files)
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


def test_gcctl_stops_keeping_only_when_told_to(keeper):
    for options, files in [(["--keep"], ["x.npy"]), ([], ["x.npy"]), (["--keep=false"], [])]:
        keeper.gcctl("put", "x", "-", *options, stdin="1")
        assert os.listdir(keeper.files) == files
    assert "true or false" in keeper.gcctl("put", "x", "-", "--keep=no", status=2).stderr
