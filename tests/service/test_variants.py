"""What holds for every variant. These run under ASan, where the files of numerical tests do not."""

import numpy as np
import pytest

import gcompute
from support import oracle
from support.daemon import ROOT, Daemon, choose
from support.oracle import random_array

FAMILIES = {"nearest": "search", "knn": "search", "kmeans": "search", "cluster_sums": "search"}
VARIANTS = {
    "distance": "band stream split tensor tiled lanes plain local constant",
    "nearest": "tree lanes band quantised quantised_lanes quantised_warpgroups warpgroups"
    " tensor tiled product direct plain",
    "reduce": "wide lanes plain interleaved tree shuffle builtin",
    "reblock": "turned slabs rows plain",
    "stencil": "turned pencil brick rows plain",
}
MIB = 1 << 20


def test_each_has_files_of_its_name(client):
    described = {
        m["name"]: [v["name"] for v in m["variants"]] for m in client.call("describe").methods
    }
    for method, names in VARIANTS.items():
        assert described[method] == names.split()
        family = FAMILIES.get(method, method)
        for name in names.split():
            assert f'.name = "{name}"' in (ROOT / f"daemon/ops/{family}/{name}.c").read_text()
            kernel = (
                "primitives/transpose"
                if (method, name) == ("reblock", "turned")
                else f"{family}/{name}"
            )
            assert (ROOT / f"kernels/{kernel}.cl").exists()


@pytest.mark.parametrize(
    ("method", "variant"), [(m, name) for m, names in VARIANTS.items() for name in names.split()]
)
def test_one_case(able_client, rng, method, variant):
    def run(method=method, **args):
        try:
            result = able_client.call(method, **args, **choose(variant))
        except gcompute.UnsupportedError as error:
            if "NVIDIA" not in str(error):
                raise
            pytest.skip(str(error))
        assert result.variant == variant, result.warnings
        return result

    a, b = random_array(rng, (301, 36)), random_array(rng, (37, 36))
    grid = random_array(rng, (3, 9, 10, 20), order="F" if variant == "turned" else "C")
    if method == "distance":
        oracle.check_distances(run(points=a, centroids=b).distance, a, b)
    elif method == "nearest" and variant == "tree":
        a, b = a[:, :3], b[:, :3]
        oracle.check_neighbours(run(points=b, centroids=a, period=9), b, a, period=9)
        assert np.array_equal(run("dbscan", points=a, eps=1.5).labels, oracle.dbscan(a, 1.5)[0])
    elif method == "nearest":
        oracle.check_neighbours(run(points=a, centroids=b), a, b)
        fitted = run("kmeans", points=a, k=3, n_init=1, max_iter=2)
        assert np.array_equal(fitted.labels, oracle.distances(a, fitted.centroids).argmin(1))
    elif method == "reduce":
        oracle.check_reduction(run(input=a, ops=["sum", "max"], axis=0), ["sum", "max"], a, axis=0)
    elif method == "reblock":
        assert np.array_equal(
            run(input=grid, block=4).output.data, oracle.to_bricks(grid, (4, 4, 4))
        )
    else:
        block = (4, 4, 4) if variant == "brick" else None
        stored = gcompute.Bricks(oracle.to_bricks(grid, block), grid.shape[1:]) if block else grid
        oracle.check_stencil(run(input=stored, op="curl").output, grid, "curl", block=block)


def jobs(rng):
    rows, grid = random_array(rng, (20_000, 36)), random_array(rng, (3, 40, 50, 60), order="F")
    bricks = gcompute.Bricks(oracle.to_bricks(grid, (4, 4, 4)), grid.shape[1:])
    return {
        "knn": ("knn", {"queries": rows[:3000], "points": rows, "k": 10}),
        "kmeans": ("kmeans", {"points": rows, "k": 3, "n_init": 1, "max_iter": 2}),
        "weights": (
            "kmeans",
            {"points": rows, "init": rows[:3], "weights": abs(rows[:, 0]), "max_iter": 2},
        ),
        "joined": ("reduce", {"input": bricks, "ops": ["sum", "max"], "axis": 0}),
        "transposed": ("reblock", {"input": grid, "block": 4, "variant": "plain"}),
    }


@pytest.mark.parametrize("name", ["knn", "kmeans", "weights", "joined", "transposed"])
def test_a_job_takes_the_workspace_that_it_states(rng, name):
    method, args = jobs(rng)[name]
    with Daemon(pool_size=0) as daemon, daemon.connect() as client:
        device = client.devices()[0]["id"]
        for key, value in args.items():
            if isinstance(value, np.ndarray | gcompute.Bricks):
                args[key] = client.put(key, value, device=device)
        stated = client.call(method, **args, dry_run=True)
        outputs = {
            key: key + "_out"
            for key, value in stated.items()
            if isinstance(value, dict) and "dtype" in value
        }
        took = client.call(method, **args, into=outputs).workspace_bytes
        slack = 0.01 * ("k" in args and method == "kmeans")  # the data sizes the seeding's tables
        assert (1 - slack) * stated.workspace_bytes <= took <= stated.workspace_bytes
        usage = client.devices()[0]
        assert stated.workspace_bytes > MIB / 4
        stays = sum(array["prepared_bytes"] for array in client.call("list").arrays)
        assert usage["peak_bytes"] - usage["used_bytes"] + stays == took


def test_compare_gives_the_workspace_that_it_held(client):
    args = {"input": np.ones((8, 8, 8), "f4", order="F"), "block": 4}
    reply = client.call("compare", method="reblock", args=args, runs=1)
    assert reply.workspace_bytes >= args["input"].nbytes  # for the variants that need a copy


def test_a_job_whose_workspace_cannot_fit_is_refused_before_it_runs():
    with Daemon(memory_budget="4MiB") as daemon, daemon.connect() as client:
        points = client.put("x", np.ones((200_000, 1), "f4"), device=client.devices()[0]["id"])
        with pytest.raises(gcompute.TooLargeError, match=r"the job takes .* memory_budget"):
            client.kmeans(points, 2, dry_run=True)
