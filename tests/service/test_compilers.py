"""Clang compiles every kernel, with warnings as errors, as the daemon would have it for an H100,
an AMD GPU and a CPU; and Intel's compiler does for its GPUs. None of them need be there."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gcompute
from support.daemon import BUILD, ROOT, Daemon, wait_until

WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wundef", "-Werror"]
# An option makes many a thing unused or constant, and kernels count in the narrowest type.
WARNINGS += [
    f"-Wno-{name}"
    for name in [
        *("unused-parameter", "unused-function", "unused-variable", "unused-but-set-variable"),
        *("constant-logical-operand", "tautological-compare", "sign-compare", "pass-failed"),
        *("missing-field-initializers", "missing-braces", "bitwise-instead-of-logical"),
    ]
]
DIALECT = ["-cl-std=CL1.2", "-Dasm=__asm__", "-Xclang", "-cl-ext=+cl_khr_fp16"]
TARGETS = {
    # As far as PTX, since only then are the operands of inline assembly checked.
    "h100": ["-target", "nvptx64-nvidia-nvcl", "-march=sm_80", "-O1", "-S", "-o", "/dev/null"],
    # Built-in functions stay calls, so this says nothing of registers.
    "amd": ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-nogpulib", "-S", "-o", "/dev/null"],
    # With no float64, in which even a constant is an error.
    "xe": ["-fsyntax-only", "-target", "spir64", "-Xclang", "-cl-ext=-cl_khr_fp64"],
    "cpu": ["-fsyntax-only", "-Wno-psabi"],
}
OCLOC = Path(os.environ.get("GCOMPUTE_TEST_OCLOC", "/usr"))
# These are for CPUs, or need answers that a device which runs nothing does not give.
BUILT_BY_OTHER_TESTS = {
    f"kernels/{name}"
    for name in [
        *("distance/lanes.cl", "search/lanes.cl", "reduce/lanes.cl", "reduce/lanes_slabs.cl"),
        *(
            "search/quantised_lanes.cl",
            "expression/rows.cl",
            "stencil/rows.cl",
            "stencil/rows_bricks.h",
            "stencil/rows_planes.h",
            "primitives/columns.h",
        ),
        *("stencil/unbounded.cl", "search/combine.cl", "tuning/difference.cl"),
        *(
            "search/judge_pairs.cl",
            "search/radius.cl",
            "kmeans/seed.cl",
            "primitives/scales.cl",
            "kmeans/shortlist.cl",
        ),
    ]
}


def ones(*shape, dtype="f4", order="C"):
    return np.ones(shape, dtype, order)


def requests():
    """Between them they reach nearly every kernel file, and each side of the larger options."""
    for points, centroids, metric in [
        (ones(300, 64), ones(130, 64), "sqeuclidean"),
        (ones(300, 300, order="F"), ones(5, 300, dtype="f2"), "cosine"),
    ]:
        yield "distance", {"points": points, "centroids": centroids, "metric": metric}
        yield "nearest", {"points": points, "centroids": centroids, "metric": metric}
    yield "nearest", {"points": ones(2**14, 384, dtype="f2"), "centroids": ones(130, 384)}
    wide = ones(1, 2**18 + 1)
    yield "distance", {"points": wide, "centroids": wide, "metric": "euclidean"}
    yield "knn", {"queries": ones(9, 64, dtype="f8"), "points": ones(300, 64), "k": 3}
    yield "knn", {"queries": ones(9, 64), "points": ones(300, 64), "k": 40, "mask": ones(300)}
    yield "radius", {"queries": ones(9, 64), "points": ones(300, 64), "radius": 1}
    yield "knn", {"queries": ones(9, 3), "points": ones(300, 3), "k": 20, "period": 2}
    for k in (8, 600):
        yield "knn", {"queries": ones(9, 3), "points": ones(600, 3), "k": k}
    yield "dbscan", {"points": ones(300, 3), "eps": 1}
    yield "cluster_sums", {"points": ones(300, 40), "centroids": ones(5, 40)}
    for d in (4, 8):
        yield "kmeans", {"points": ones(3, 300, d), "init": ones(3, 50, d), "max_iter": 2}
    yield "kmeans", {"points": ones(300, 40), "k": 5, "n_init": 1, "max_iter": 2}
    for array, axis in [(ones(9000, 4), 0), (ones(9000, 3, dtype="i8"), 1)]:
        yield "reduce", {"input": array, "ops": ["sum", "argmin", "var", "rms"], "axis": axis}
    text = "a = curl(u) // 2; b = max(-u) + sum(u * u); c = histogram(u, 9, 0, 1)"
    yield "eval", {"expression": text, "inputs": {"u": ones(3, 5, 6, 7, dtype="f2")}}
    # Fresh pages are zeros, which is the right answer, so this gets past its first step.
    heat = {"expression": "u = laplacian(u)", "inputs": {"u": ones(256, 256, 256)}}
    yield "eval", heat | {"steps": 5, "boundary": "mirror"}
    bricks = gcompute.Bricks(ones(2, 2, 2, 8, 8, 8), (15, 16, 16))
    for field, order in [(ones(16, 32, 128), 8), (ones(12, 12, 12, order="F"), 2), (bricks, 4)]:
        yield "stencil", {"input": field, "op": "laplacian", "order": order}
        yield "reblock", {"input": field, "block": None if field is bricks else 4}


def seeming(folder, device):
    library = str(BUILD / "tests/librecorder.so")
    return {"LD_PRELOAD": library, "RECORDER_FOLDER": str(folder), "RECORDER_DEVICE": device}


def record(folder, device):
    env = seeming(folder, device)
    config = {"cache_dir": folder / "cache", "measure_ceilings": device == "h100", "pool_size": 0}
    with Daemon(env=env, **config) as daemon, daemon.connect() as client:
        variants = {m["name"]: m["variants"] for m in client.call("describe").methods}
        for method, args in requests():
            for variant in variants[method]:
                with contextlib.suppress(gcompute.Error):
                    client.call(
                        method, **args, variant=variant["name"], device=client.devices()[0]["id"]
                    )
        if config["measure_ceilings"]:
            wait_until(lambda: any("ceilings.cl" in p.read_text() for p in folder.glob("*.cl")))
    return sorted(folder.glob("*.cl"))


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
@pytest.mark.parametrize(
    "device",
    ["h100", "cpu", *(pytest.param(gpu, marks=pytest.mark.large) for gpu in ("amd", "xe"))],
)
def test_kernels_compile_without_warnings(tmp_path, device):
    sources = set()
    for program in record(tmp_path, device):
        first_line, text = program.read_text().split("\n", 1)
        options = [
            word for word in first_line.replace("CL3.0", "CL2.0").split()[1:] if word != "-w"
        ]
        command = ["clang", *DIALECT, *TARGETS[device], *WARNINGS, *options, program]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, first_line + "\n" + done.stderr
        sources |= set(re.findall(r'^#line 1 "(.+)"', text, re.MULTILINE))
    if device == "h100":
        files = {str(path.relative_to(ROOT)) for path in (ROOT / "kernels").rglob("*.[ch]*")}
        assert files - sources == BUILT_BY_OTHER_TESTS


@pytest.mark.large
@pytest.mark.skipif(not (OCLOC / "bin/ocloc").exists(), reason="needs Intel's ocloc")
def test_kernels_compile_for_intel_and_few_spill(tmp_path):
    programs, spilling = record(tmp_path, "intel"), set()
    assert len(programs) > 100
    for program in programs:
        options = program.read_text().split("\n", 1)[0].removeprefix("// -w")
        command = [OCLOC / "bin/ocloc", "-device", "kbl", "-file", program, "-options", options]
        env = {"LD_LIBRARY_PATH": OCLOC / "lib/x86_64-linux-gnu"}
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env)
        assert done.returncode == 0, options + "\n" + done.stdout
        spilling |= set(re.findall(r"kernel (\w+) .* spilled", done.stdout + done.stderr))
    assert spilling <= {"walk_tree"}


@pytest.mark.parametrize("vendor_paths", [True, False])
def test_vendor_paths_can_be_turned_off(tmp_path, vendor_paths):
    config = {"vendor_paths": vendor_paths, "pool_size": 0}
    with Daemon(env=seeming(tmp_path, "h100"), **config) as daemon, daemon.connect() as client:
        with pytest.raises(gcompute.Error) as refusal:  # at best, as no kernel runs
            client.nearest(ones(300, 64), ones(130, 64), variant="tensor", device="gpu0")
        with contextlib.suppress(gcompute.Error):
            client.reduce(ones(9000), ["sum"], device="gpu0")
    assert ("needs an NVIDIA GPU" in str(refusal.value)) != vendor_paths
    levels = {re.search(r"-DPTX=(\d+)", p.read_text())[1] for p in tmp_path.glob("*.cl")}
    assert levels == {"90" if vendor_paths else "0"}


@pytest.mark.parametrize(("device", "share"), [("amd", 0.9), ("intel", 0.3)])
def test_an_integrated_gpu_leaves_the_host_its_memory(tmp_path, device, share):
    with Daemon(env=seeming(tmp_path, device)) as daemon, daemon.connect() as client:
        gpu = client.devices()[0]
    assert gpu["budget_bytes"] == pytest.approx(share * gpu["memory_bytes"])


@pytest.mark.parametrize(
    ("device", "knobs"),
    [("h100", "-DGROUP=128 -DACROSS=32 -DROWS=2"), ("intel", "-DGROUP=128 -DACROSS=32 -DROWS=1")],
)
def test_each_knob_comes_from_the_last_line_of_the_defaults_that_sets_it(tmp_path, device, knobs):
    env, refusal = seeming(tmp_path, device), contextlib.suppress(gcompute.Error)
    with Daemon(env=env) as daemon, daemon.connect() as client, refusal:
        client.stencil(ones(128, 128, 128), "laplacian", order=8, device="gpu0")
    assert any(knobs in program.read_text() for program in tmp_path.glob("*.cl"))


@pytest.mark.parametrize(
    ("shape", "variant"), [((256, 128, 128), "temporal"), ((512, 1024, 8), "blocks")]
)
def test_steps_share_a_pass_only_where_its_tiles_are_well_filled(tmp_path, shape, variant):
    with Daemon(env=seeming(tmp_path, "h100"), pool_size=0) as daemon, daemon.connect() as client:
        text, options = "u = laplacian(u)", {"steps": 5, "boundary": "periodic", "device": "gpu0"}
        result = client.eval(text, {"u": ones(*shape)}, **options)
    assert result.variant == variant
