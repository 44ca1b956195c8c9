"""Fixtures. Jobs run on the daemon's default device, which is a GPU where there is one."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest

import gcompute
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
def require(client):
    """Skips the test if the device lacks a variant of reduce."""

    def check(variant):
        try:
            result = client.reduce(np.ones(3, "f4"), ["sum"], variant=variant)
        except gcompute.UnsupportedError as error:
            pytest.skip(str(error))
        assert result.variant == variant, result.warnings

    return check
