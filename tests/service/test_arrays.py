"""Resident arrays and shared memory, through the Python client."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcompute
from support.daemon import Daemon, wait_until
from support.oracle import DTYPES, random_array


@pytest.mark.parametrize("dtype", DTYPES)
def test_put_then_get(client, rng, dtype):
    for shape in [(0, 3), (5, 7), (600, 500)]:
        x = random_array(rng, shape, dtype)
        handle = client.put("x", x)
        assert client.list() == [handle] == [gcompute.Resident("x", x.dtype, shape)]
        assert_array_equal(client.get(handle), x, strict=True)


def test_any_numpy_layout(client, rng):
    x = random_array(rng, (300, 40, 30))
    for view in (x.T, x[::2, :, ::-1], x.astype(">f4"), x[:2].T, x[0, 0, 0]):
        assert_array_equal(client.get(client.put("x", view)), view)


def test_numpy_values_serve_as_arguments_at_any_depth(client):
    options = {"variant": "lanes", "device": "cpu", "knobs": {"parts": np.int64(2)}}
    result = client.reduce(np.ones(99), np.array(["sum"]), axis=np.int8(0), dry_run=True, **options)
    assert result.sum["shape"] == []


def test_put_copies(client):
    x = client.empty(1 << 18, "float32")
    x[:] = 1
    client.put("x", x)
    x[:] = 2
    assert client.reduce("x", ["max"]).max == 1
    assert client.reduce(x[3:], ["sum"]).sum == 2 * (len(x) - 3)


def test_outputs_keep_their_memory_while_a_view_lives(client):
    views = [client.get(client.put("x", np.full(1 << 20, i, "f4")))[5:] for i in range(3)]
    views += [client.reblock(np.full((64, 64, 64), i, "f4"), 8).output.data[1] for i in (3, 4, 5)]
    assert [(view.min(), view.max()) for view in views] == [(i, i) for i in range(6)]


def test_shared_memory_is_reused(client, daemon):
    client.reduce(np.ones(1 << 20, "f4"), ["sum"])
    regions = daemon.mapped_regions()
    for _ in range(20):
        client.reduce(np.ones(1 << 20, "f4"), ["sum"])
    assert daemon.mapped_regions() <= regions


def test_into_names_its_outputs(client):
    with pytest.raises(gcompute.InvalidError, match="where each output goes"):
        client.reduce([1], ["sum"], into="s")


def test_into_an_array_of_the_callers(client):
    out = client.empty(3)
    client.reduce(np.ones((4, 3), "f4"), ["sum"], axis=0, into={"sum": out})
    assert_array_equal(out, [4, 4, 4])
    with pytest.raises(gcompute.InvalidError, match=r"sum is float64 \[4\]"):
        client.reduce(np.ones((4, 3), "f4"), ["sum"], axis=1, into={"sum": out})


def test_a_result_past_the_message_limit(client):
    line = client.put("line", np.arange(4200, dtype="f4")[:, None])
    assert client.distance(line, line).distance[-1, -4] == 9


def test_too_large_is_raised_for_an_unknown_method_too(client):
    with pytest.raises(gcompute.TooLargeError):
        client.call("absent", values=list(range(5000)))


def test_a_failed_job_replaces_nothing(client):
    client.put("x", [1, 2])
    with pytest.raises(gcompute.InvalidError):
        client.reduce([2**62] * 3, ["sum", "min", "argmin"], into={"min": "x"})
    assert_array_equal(client.get("x"), [1, 2])
    client.drop("x")
    with pytest.raises(gcompute.NotFoundError):
        client.drop("x")


def test_temporary_arrays_end_with_the_connection_that_last_wrote_them(daemon, client):
    def names():
        return {entry["name"]: entry["temporary"] for entry in client.call("list").arrays}

    with daemon.connect() as second:
        with daemon.connect() as first:
            for name in ("put", "put", "dropped", "replaced", "taken"):
                first.call("put", name=name, array=[1], temporary=True)
            first.call("put", name="shared", array=[1], shared=True, temporary=True)
            first.call("get", name="put", into={"array": "into"}, temporary=True)
            first.put("plain", [1])
            client.drop("dropped")
            client.put("replaced", [2])
            second.call("put", name="taken", array=[3], temporary=True)
            assert [name for name, is_so in names().items() if is_so] == [
                *("into", "put", "shared", "taken")
            ]
        wait_until(lambda: names() == {"plain": False, "replaced": False, "taken": True})
    wait_until(lambda: names() == {"plain": False, "replaced": False})


def test_what_numpy_would_lose_is_refused(client):
    for bad in (np.ones(2, complex), np.ma.masked_equal([1, 2], 2), np.array(["a"])):
        with pytest.raises(gcompute.InvalidError, match="input has"):
            client.reduce(bad, ["sum"])


def test_arrays_move_between_devices():
    env = {"POCL_DEVICES": "pthread pthread"}
    with Daemon(env=env) as daemon, daemon.connect() as client:
        if len(ids := [device["id"] for device in client.devices()]) < 2:
            pytest.skip("needs two devices")
        x = client.put("x", np.arange(9, dtype="f4"), device=ids[1])
        assert client.call("get", name=x).device == ids[1]
        moved = client.call("get", name=x, device=ids[0])
        assert (moved.device, moved.array.tolist()) == (ids[0], list(range(9)))
