"""Fixtures. Jobs run on the daemon's default device, which is a GPU where there is one."""

import contextlib
import json
import os
import zlib
from pathlib import Path

import numpy as np
import pytest

from support.daemon import Daemon

GPU_VARIANTS = {
    *("wide", "tree", "interleaved"),
    *("stream", "band", "tiled", "local", "constant"),
    *("pencil", "brick", "slabs", "quantised", "blocks", "temporal"),
}
MANY_PROGRAMS = {
    "test_stencil",
    "test_reduce",
    "test_search",
    "test_radius",
    "test_filters",
    "test_dbscan",
}


@pytest.fixture(scope="session")
def shared_daemons():
    """Starts a daemon when its environment and config are first asked for."""
    started = {}
    with contextlib.ExitStack() as stack:

        def shared(env, **config):
            key = (*env.items(), *config.items())
            if key not in started:
                started[key] = stack.enter_context(Daemon(env=env, **config))
            return started[key]

        yield shared


@pytest.fixture
def compiler_env(request):
    """PoCL builds a GPU's kernels in a third of the time if it does not optimise them. A quick run
    does the same in the files with the most programs. A GPU's driver ignores this."""
    spec = getattr(request.node, "callspec", None)
    for_gpus = spec and spec.params.get("variant") in GPU_VARIANTS
    is_quick = os.environ.get("GCOMPUTE_TEST_QUICK") and request.path.stem in MANY_PROGRAMS
    return {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"} if for_gpus or is_quick else {}


@pytest.fixture
def daemon(shared_daemons, compiler_env):
    return shared_daemons(compiler_env)


@pytest.fixture
def client(daemon):
    with daemon.connect() as connected:
        yield connected
        for array in connected.list():
            connected.drop(array)


@pytest.fixture
def stepping_client(shared_daemons, compiler_env):
    """Its daemon cuts every job into the smallest steps that it allows."""
    with shared_daemons(compiler_env, step_us=1).connect() as connected:
        yield connected


@pytest.fixture(scope="session")
def measured_daemon():
    """Knows its devices' ceilings."""
    with Daemon(measure_ceilings=True) as running:
        with running.connect() as connected:
            for device in connected.devices():
                connected.put("x", [1], device=device["id"], await_ceilings=True)
        yield running


@pytest.fixture
def measured_client(measured_daemon):
    with measured_daemon.connect() as connected:
        yield connected


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def data():
    folder = os.environ.get("GCOMPUTE_TEST_DATA")
    if not folder:
        pytest.skip("GCOMPUTE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def collectives_env(daemon):
    """The environment of a daemon whose first device has sub-groups or warps, and collectives."""
    with daemon.connect() as connected:
        if "NVIDIA" in connected.devices()[0]["platform"]:
            return {}
    if vendors := os.environ.get("GCOMPUTE_TEST_POCL7"):
        return {"OCL_ICD_VENDORS": vendors}
    pytest.skip("needs NVIDIA's driver, or PoCL 7 in GCOMPUTE_TEST_POCL7")


@pytest.fixture
def able_client(request, variant, shared_daemons, compiler_env):
    """A client of a daemon that has the test's variant."""
    collective = variant in ("shuffle", "builtin")
    env = request.getfixturevalue("collectives_env") if collective else compiler_env
    with shared_daemons(env).connect() as connected:
        yield connected


@pytest.fixture
def gcctl(daemon, client, tmp_path, monkeypatch):
    """Runs gcctl in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*args, **options):
        return daemon.gcctl(*args, **options)

    run.json = lambda *args, **options: json.loads(run(*args, "--json", **options).stdout)
    return run


@pytest.fixture
def read(gcctl, client):
    """Has gcctl read a Path or some content. Gives the array and the messages, or the refusal."""

    def read_file(content, *options, status=0, name="f"):
        if isinstance(content, Path):
            name = content
        else:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = gcctl("put", "x", name, *options, status=status)
        return done.stderr if status else (client.get("x"), done.stderr)

    return read_file
