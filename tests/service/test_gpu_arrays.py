"""Arrays in GPU memory. All but the first need an NVIDIA GPU, and torch."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcompute
from gcompute import cuda
from gcompute.wire import Call
from support.daemon import ROOT, Daemon, wait_until
from support.relay import forwarded


def attach(client, fd, **args):
    return client._wire.ask(Call(fd), "attach", args)["region"]


def test_a_device_that_cannot_import_says_so(client):
    with open(os.devnull) as file:
        for error, args in [
            (gcompute.UnsupportedError, {"device": "cpu0", "size": 1 << 21}),
            (gcompute.NotFoundError, {"device": "gpu9", "size": 1 << 21}),
            (gcompute.InvalidError, {"device": "cpu0"}),
        ]:
            with pytest.raises(error):
                attach(client, file.fileno(), **args)
    with pytest.raises(gcompute.UnsupportedError, match="NVIDIA GPU that both see"):
        client.empty(4, "f4", device="cpu0")


@pytest.fixture
def torch(client):
    if not client.devices()[0]["uuid"]:
        pytest.skip("needs a GPU that imports memory")
    return pytest.importorskip("torch")


def moves(result):
    return {event["name"] for event in result.timing["events"]} & {"upload", "copy"}


def test_tensors_stay_on_the_gpu(client, torch):
    x = torch.rand(3000, 70, device="cuda", requires_grad=True)
    want = x.detach().cpu().numpy()
    for given, values in [(x, want), (x.T, want.T), (x[5:], want[5:]), (x > 0.5, want > 0.5)]:
        result = client.reduce(given, ["max"], axis=0)
        assert_array_equal(result.max, values.max(0))
        assert not moves(result)
    assert_array_equal(client.knn(x[:9], x, 1).index[:, 0], np.arange(9))
    client.append(client.put("x", x[:2000]), x[2000:])
    assert_array_equal(client.get("x"), want)


def test_outputs_of_any_size_come_back_from_tensors(client, torch):
    for count in (9, 2**25, 2**25, 2**17, 9):
        x = torch.rand(count, device="cuda")
        assert_array_equal(client.eval("-x", {"x": x}).output, -x.cpu().numpy())
        assert not client.list()


def test_what_cannot_stay_goes_by_way_of_the_host(daemon, client, torch):
    x = torch.rand(3000, 70, device="cuda")
    for given in (x[::2, 3:9], x.bfloat16(), x[:0], x.cpu().bfloat16(), x[0].expand(4, 70)):
        assert_array_equal(client.get(client.put("x", given)), given.float().cpu().numpy())
    assert client.reduce(x, ["max"], device="cpu").max == x.max().item()
    with forwarded(daemon.socket) as path, gcompute.connect(path) as remote:
        assert remote.reduce(x, ["max"]).max == x.max().item()
    with pytest.raises(gcompute.InvalidError, match="complex64"):
        client.reduce(x.cfloat(), ["sum"])


def test_jobs_wait_for_the_callers_stream(client, torch):
    own = torch.from_dlpack(client.empty(2**20, "f4", device="gpu"))
    with torch.cuda.stream(torch.cuda.Stream()):
        for value, x in enumerate([torch.empty_like(own), own] * 3):
            torch.cuda._sleep(50_000_000)
            x.fill_(value)
            result = client.reduce(x, ["min", "max"])
            assert result.min == result.max == value


def test_outputs_are_read_where_they_lie(client, torch):
    out = client.empty((2, 1001), "f4", device="gpu")
    tensor, x = torch.from_dlpack(out), torch.rand(1001, device="cuda")
    result = client.eval("stack(x, -x)", {"x": x}, into={"output": out})
    assert result.output is out and torch.equal(tensor, torch.stack([x, -x]))
    client.eval("x[::-1]", {"x": tensor[1]}, into={"output": tensor[1]})  # unaligned, and in place
    assert torch.equal(tensor[1], -x.flip(0))
    client.get(client.put("x", np.ones(1001, "f4")), into={"array": tensor[0]})
    assert_array_equal(np.asarray(out)[0], 1)
    with pytest.raises(gcompute.InvalidError, match="from empty"):
        client.eval("-x", {"x": x}, into={"output": x})
    with pytest.raises(gcompute.InvalidError, match="memory of gpu0"):
        client.eval("stack(x, x)", {"x": x}, into={"output": out}, device="cpu")


def test_cupy_and_jax(client, torch, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cupy, jax = pytest.importorskip("cupy"), pytest.importorskip("jax")
    values = cupy.arange(99_000, dtype="f4")
    bare = type("Bare", (), {"__cuda_array_interface__": values.__cuda_array_interface__})()
    out = client.empty(99_000, "f4", device="gpu")
    for n, x in enumerate([values, bare, jax.numpy.arange(99_000, dtype="f4")]):
        client.eval("x + n", {"x": x, "n": n}, into={"output": out})
        for seen in (
            cupy.from_dlpack(out).get(),
            cupy.asarray(out).get(),
            jax.numpy.from_dlpack(out),
        ):
            assert_allclose(seen, np.arange(99_000) + n)


def test_false_regions_are_refused_and_the_quota_holds(torch):
    with Daemon(region_quota="64MiB") as daemon, daemon.connect() as client:
        region = cuda.GpuRegion(2 << 20, 0, "gpu0")
        client.empty(4, "f4", device="gpu")
        files = daemon.open_files()
        with open(os.devnull) as file:
            for fd, size in [(file.fileno(), 2 << 20), (region.fd, 32 << 20)]:
                with pytest.raises(gcompute.InvalidError, match="not .* of the memory of gpu0"):
                    attach(client, fd, device="gpu0", size=size)
        with pytest.raises(gcompute.TooLargeError, match="region_quota"):
            client.empty(65 << 20, "u1", device="gpu")
        for _ in range(50):
            assert (
                client.reduce(client.empty(16 << 20, "u1", device="gpu"), ["count"]).count == 2**24
            )
        wait_until(lambda: client.stats().region_bytes == 0 and daemon.open_files() <= files)


def test_a_client_may_die_during_its_job(daemon, client, torch):
    code = """if True:
        import os, sys, gcompute
        client = gcompute.connect(sys.argv[1])
        x = client.empty(2**26, "f4", device="gpu")
        args = {"expression": "y = y + max(x * y)", "inputs": {"x": x, "y": [1.0]}, "steps": 10**9}
        client.call("eval", **args, progress=lambda *_: os._exit(0))
    """
    env = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    subprocess.run([sys.executable, "-c", code, daemon.socket], env=env, check=True)
    wait_until(lambda: client.stats().devices[0]["jobs_running"] == 0)
    assert client.reduce(torch.ones(9, device="cuda"), ["sum"]).sum == 9
