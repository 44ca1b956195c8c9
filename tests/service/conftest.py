"""Fixtures. Jobs run on the daemon's default device, which is a GPU where there is one."""

import json
import os
import zlib
from pathlib import Path

import numpy as np
import pytest

from support.daemon import Daemon


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture
def client(daemon):
    with daemon.connect() as connected:
        yield connected
        for array in connected.list():
            connected.drop(array)


@pytest.fixture(scope="session")
def stepping_daemon():
    """Cuts every job into the smallest steps that it allows."""
    with Daemon(step_us=1) as running:
        yield running


@pytest.fixture
def stepping_client(stepping_daemon):
    with stepping_daemon.connect() as connected:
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


@pytest.fixture(scope="session")
def collectives_env(daemon):
    """The environment of a daemon whose first device has sub-groups or warps, and collectives."""
    with daemon.connect() as connected:
        if "NVIDIA" in connected.devices()[0]["platform"]:
            return {}
    if vendors := os.environ.get("GCOMPUTE_TEST_POCL7"):
        return {"OCL_ICD_VENDORS": vendors}
    pytest.skip("needs NVIDIA's driver, or PoCL 7 in GCOMPUTE_TEST_POCL7")


@pytest.fixture(scope="session")
def collectives_daemon(collectives_env):
    with Daemon(env=collectives_env) as running:
        yield running


@pytest.fixture
def able_client(request, variant):
    """A client of a daemon that has the test's variant."""
    name = "collectives_daemon" if variant in ("shuffle", "builtin") else "daemon"
    with request.getfixturevalue(name).connect() as connected:
        yield connected


@pytest.fixture
def gcctl(daemon, client, tmp_path, monkeypatch):
    """Runs gcctl in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*args, **options):
        return daemon.gcctl(*args, **options)

    run.json = lambda *args, **options: json.loads(run(*args, "--json", **options).stdout)
    return run
