import contextlib
import os
import resource
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gcompute
from support.daemon import Daemon
from support.oracle import random_array

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def keeper():
    with Daemon() as running:
        running.files = running.state / "arrays" / str(os.geteuid())
        yield running


def entry_of(client, name="x"):
    return next(entry for entry in client.call("list").arrays if entry["name"] == name)


@pytest.mark.parametrize(
    ("dtype", "trailing"), [("u1", ()), ("f4", (3,)), ("f8", (2, 5)), ("i2", (0,))]
)
def test_rows_follow_the_old_ones(stepping_client, rng, dtype, trailing):
    client = stepping_client
    for first, order in [(0, "C"), (7, "F")]:
        want = random_array(rng, (first, *trailing), dtype, order)
        client.put("x", want, temporary=True)
        for count, order in [(1, "C"), (0, "C"), (5, "F"), (40_000, "C"), (3, "C")]:
            added = random_array(rng, (count, *trailing), dtype, order)
            want = np.concatenate([want, added])
            assert client.append("x", added) == gcompute.Resident("x", want.dtype, want.shape)
        client.append("x", "x")
        np.testing.assert_array_equal(client.get("x"), np.concatenate([want, want]), strict=True)
        assert entry_of(client)["temporary"]


def test_refusals_change_nothing(client):
    client.put("x", np.ones((2, 3), "f4"))
    client.put("one", 1.0)
    for name, added, error, message in [
        (
            "x",
            np.ones((1, 4), "f4"),
            gcompute.InvalidError,
            r"'x' is \[2, 3\], and array is \[1, 4\]",
        ),
        ("x", np.ones(3, "f4"), gcompute.InvalidError, "may differ only in their first axis"),
        ("x", np.ones((1, 3)), gcompute.InvalidError, "'x' is float32, but array is float64"),
        ("one", [1.0], gcompute.InvalidError, "has no rows"),
        ("y", [1], gcompute.NotFoundError, "no resident array is named 'y'"),
        ("root:x", [1], gcompute.DeniedError, "only its owner appends"),
    ]:
        with pytest.raises(error, match=message):
            client.append(name, added)
    assert client.append("x", np.ones((1, 3), "f4"), dry_run=True).shape == (3, 3)
    assert client.get("x").shape == (2, 3)


def test_it_costs_what_it_adds(client):
    client.put("x", np.zeros((100_000, 4), "f4"))
    replies = [
        client.call("append", name="x", array=np.full((10, 4), n, "f4")) for n in range(2000)
    ]
    copies = [sum(event["name"] == "copy" for event in reply.timing["events"]) for reply in replies]
    assert sum(count > 1 for count in copies) <= 2
    assert client.reduce("x", ["sum"]).sum == 40 * sum(range(2000))


def test_a_job_under_way_keeps_the_old_array(stepping_client, shared_daemons):
    with shared_daemons({}, step_us=1).connect() as other:
        stepping_client.put("x", np.ones((600, 64)), temporary=True)
        stepping_client.append("x", np.ones((1, 64)))
        job = stepping_client.submit("distance", points="x", centroids="x", variant="plain")
        stepping_client.devices()
        other.append("x", np.zeros((9, 64)))
        assert job.result().distance.shape == (601, 601) and not job.result().distance.any()
        assert other.get("x").shape == (610, 64)


@pytest.mark.parametrize("keep", [False, True])
def test_appends_from_many_connections_are_all_there(keeper, keep):
    def add(worker):
        with keeper.connect() as client:
            futures = [client.submit("append", name="x", array=[[worker, n]]) for n in range(40)]
            return [future.result()["shape"][0] - 1 for future in futures]

    with keeper.connect() as client, ThreadPoolExecutor(4) as pool:
        client.put("x", np.empty((0, 2), int), keep=keep, shared=True)
        places = list(pool.map(add, range(4)))
        if keep:
            keeper.kill()
            keeper.start()
        rows = client.get("x")
        assert (len(rows), entry_of(client)["keep"], entry_of(client)["shared"]) == (
            160,
            keep,
            True,
        )
        for worker in range(4):
            assert rows[places[worker]].tolist() == [[worker, n] for n in range(40)]


def test_an_append_never_undoes_a_put(daemon, client):
    with daemon.connect() as other:
        for n in range(60):
            client.put("x", np.zeros(300_000))
            append = other.submit("append", name="x", array=[1.0])
            client.put("x", [7.0])
            with contextlib.suppress(gcompute.BusyError):
                append.result()
            assert client.get("x").tolist() in ([7], [7, 1]), n


def test_one_that_fills_most_of_the_device_can_grow(rng):
    rows = rng.integers(0, 256, (11_000, 1024), "u1")
    with Daemon(memory_budget="16MiB") as daemon, daemon.connect() as client:
        client.put("x", rows[:10_000])
        client.append("x", rows[10_000:])
        with pytest.raises(gcompute.TooLargeError):
            client.append("x", rows)
        assert np.array_equal(client.get("x"), rows)


def bytes_written(daemon):
    lines = Path(f"/proc/{daemon.process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["wchar"])


def test_a_kept_file_grows_in_place_and_numpy_opens_it(keeper, rng):
    rows = random_array(rng, (200_300, 7))
    with keeper.connect() as client:
        client.put("x", rows[:200_000], keep=True)
        for start, end in [(200_000, 200_001), (200_001, 200_300)]:
            keeper.kill()
            keeper.start()
            client.reduce("x", ["count"])
            before, inode = bytes_written(keeper), (keeper.files / "x.npy").stat().st_ino
            client.append("x", rows[start:end])
            assert bytes_written(keeper) - before < 100_000
            assert (keeper.files / "x.npy").stat().st_ino == inode
            np.testing.assert_array_equal(np.load(keeper.files / "x.npy"), rows[:end], strict=True)
        keeper.restart()
        assert np.array_equal(client.get("x"), rows)


def test_rows_that_were_never_acknowledged_are_ignored(keeper):
    """As after a kill between the rows and the header."""
    with keeper.connect() as client:
        client.put("x", [1, 2], keep=True)
        keeper.kill()
        with (keeper.files / "x.npy").open("ab") as file:
            file.write(b"\7" * 21)
        keeper.start()
        assert client.get("x").tolist() == [1, 2]
        assert (
            keeper.gcctl("reduce", keeper.files / "x.npy", "--ops", "sum").stdout.split()[1] == "3"
        )
        client.append("x", [3])
        keeper.restart()
        assert client.get("x").tolist() == np.load(keeper.files / "x.npy").tolist() == [1, 2, 3]


def test_a_kill_leaves_it_as_before_or_as_after(keeper, rng):
    rows = random_array(rng, (1_000_000, 3))
    with keeper.connect() as client:
        client.put("x", rows[:0], keep=True)
        length = 0
        for _ in range(200 if os.environ.get("GCOMPUTE_TEST_LONG") else 6):
            client.get("x")
            killer = threading.Timer(rng.uniform(0, 0.03), keeper.kill)
            killer.start()
            with contextlib.suppress(gcompute.UnreachableError):
                while True:
                    count = rng.choice([1, 6000]) * (length < 900_000)
                    length = client.append("x", rows[length : length + count]).shape[0]
            killer.join()
            keeper.start()
            found = client.get("x")
            assert len(found) in (length, length + count)
            length = len(found)
            assert np.array_equal(found, rows[:length])


@pytest.mark.parametrize("harm", ["format 1", "deleted", "changed", "linked"])
def test_a_file_that_cannot_grow_is_written_afresh(keeper, harm):
    with keeper.connect() as client:
        client.put("x", np.arange(6.0).reshape(3, 2), keep=True)
        path, link = keeper.files / "x.npy", keeper.folder / "backup"
        if harm == "format 1":
            keeper.stop()
            shutil.copy(FIXTURES / "kept-1/columns.npy", path)
            keeper.start()
        old = client.get("x")
        time.sleep(0.02)  # past the tick of the file's clock
        if harm == "deleted":
            path.unlink()
        elif harm == "changed":
            with path.open("r+b") as file:
                file.seek(-3, os.SEEK_END)
                file.write(b"bad")
        elif harm == "linked":
            os.link(path, link)
        client.append("x", old[:1])
        keeper.restart()
        assert np.array_equal(client.get("x"), np.concatenate([old, old[:1]]))
        assert harm != "linked" or np.array_equal(np.load(link), old)


def test_a_full_disk_leaves_it_as_before(keeper):
    with keeper.connect() as client:
        client.put("x", np.arange(1000), keep=True)
        client.append("x", [1000])
        limits = resource.prlimit(keeper.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(keeper.process.pid, resource.RLIMIT_FSIZE, (20_000, limits[1]))
        with pytest.raises(gcompute.TooLargeError, match="cannot write"):
            client.append("x", np.zeros(5000, int))
        resource.prlimit(keeper.process.pid, resource.RLIMIT_FSIZE, limits)
        assert np.load(keeper.files / "x.npy").tolist() == list(range(1001))
        client.append("x", [1001])
        keeper.restart()
        assert client.get("x").tolist() == list(range(1002))


def test_from_gcctl(gcctl, client):
    Path("rows.txt").write_text("1 2\n3 4\n")
    gcctl("put", "x", "rows.txt")
    assert "[4, 2] in @x" in gcctl("append", "x", "rows.txt").stdout
    assert "[8, 2]" in gcctl("append", "@x", "@x").stdout
