"""HDF5 and NetCDF-4, as h5py and xarray write them."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import support.daemon
from support.daemon import GCCTL

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.skipif(
    not GCCTL.with_name("gcctl-hdf5").exists(), reason="built without libhdf5"
)

X = np.arange(24).reshape(2, 3, 4)


def save(path="a.h5", **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return Path(path)


@pytest.mark.parametrize("dtype", ["?", "i1", ">i2", "u8", "f2", ">f4", "f8"])
def test_types(read, dtype):
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("g/x", data=X.astype(dtype), compression="gzip", shuffle=True)
        file["title"] = "not an array of numbers"
    assert_array_equal(read(Path("a.h5"))[0], X.astype(dtype.strip(">")), strict=True)


def test_names(read):
    file = save(train=X, test=-X, link=h5py.SoftLink("/test"), title="text")
    assert "2 arrays; pick one as FILE:NAME, from test, train\n" in read(file, status=1)
    assert "no array is named 'x'; it holds test, train" in read(Path("a.h5:x"), status=1)
    assert "title: it is not an array of" in read(Path("a.h5:title"), status=1)
    Path("a.gz").write_bytes(gzip.compress(file.read_bytes()))
    for name in ("a.h5:test", "a.h5:/link", "a.gz:test"):
        assert_array_equal(read(Path(name))[0], -X)


F4 = np.float32


@pytest.mark.parametrize(
    ("stored", "attributes", "decoded"),
    [
        ("i2", {}, "i2"),
        ("i2", {"_FillValue": -3}, "f4"),
        ("i4", {"_FillValue": -3}, "f8"),
        ("f4", {"missing_value": F4([-3, 5])}, "f4"),
        ("i2", {"_FillValue": -3, "scale_factor": F4(0.01), "add_offset": F4(273.15)}, "f4"),
        ("i4", {"scale_factor": 0.01, "add_offset": 273.15}, "f8"),
        ("i2", {"_FillValue": -3, "add_offset": 0.1}, "f8"),
        ("i1", {"_FillValue": -3, "_Unsigned": "true", "scale_factor": F4(0.1)}, "f4"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_netcdf_gives_what_xarray_gives(read, stored, attributes, decoded):
    xarray = pytest.importorskip("xarray")
    variable = xarray.Variable(("z", "y", "x"), (X - 9).astype(stored), attributes)
    xarray.Dataset({"t": variable}).to_netcdf("a.nc", engine="netcdf4")
    expected = xarray.load_dataarray("a.nc").values
    values = read(Path("a.nc"))[0]
    assert values.dtype == decoded
    assert_allclose(values, expected, 2e-7)  # older releases of xarray decode more to float32


def test_no_other_file_is_opened(read):
    save("other.h5", x=X)
    X.tofile("other.raw")
    with h5py.File("a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/")
        file["soft"] = h5py.SoftLink("/link/x")
        file.create_dataset("stored", X.shape, X.dtype, external="other.raw")
        layout = h5py.VirtualLayout(X.shape, X.dtype)
        layout[:] = h5py.VirtualSource("other.h5", "x", X.shape)
        file.create_virtual_dataset("virtual", layout)
    for name in ("link/x", "soft"):
        assert "a link to another file" in read(Path(f"a.h5:{name}"), status=1)
    for name in ("stored", "virtual"):
        assert "its values are in other files" in read(Path(f"a.h5:{name}"), status=1)


def test_refusals(read):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("huge", (2**20, 2**20), "f4", chunks=True)
        file.create_dataset("lzf", data=X, compression="lzf")
        file.create_dataset("scaled", data=X).attrs["scale_factor"] = "2"
    assert "unpacks to more than 1 GiB" in read(Path("a.h5:huge"), status=1)
    assert "filter 32000 (lzf)" in read(Path("a.h5:lzf"), status=1)
    assert "scale_factor is not a number" in read(Path("a.h5:scaled"), status=1)
    assert "cut short" in read(save(x=X).read_bytes()[:-1], status=1)


def test_gcctl_itself_needs_no_libhdf5(read, monkeypatch):
    libraries = subprocess.check_output(["ldd", GCCTL], text=True)
    assert "libcsv" in libraries and "hdf5" not in libraries and "archive" not in libraries
    monkeypatch.setattr(support.daemon, "GCCTL", Path(shutil.copy(GCCTL, "gcctl")).resolve())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(GCCTL.parent / "client/lib"), prepend=":")
    assert "only if libhdf5-dev" in read(save(x=X), status=1)
    Path("gcctl-hdf5").write_text("#!/bin/sh\nkill -KILL $$\n")
    Path("gcctl-hdf5").chmod(0o755)
    assert "gcctl-hdf5 crashed on it" in read(save(x=X), status=1)
