from pathlib import Path

import numpy as np
import pytest

import gcompute
from support.daemon import SCREENS, Daemon, choose
from support.hard_rows import hard_data, near_ties
from support.oracle import METRICS, check_neighbours, random_array

ON_TENSOR_CORES = ["warpgroups", "tensor"]
QUANTISED = ["quantised", "quantised_lanes", "quantised_warpgroups"]
FOR_A_FEW = ["lanes", "band"]


def agree(client, queries, base, variant="auto", ks=(1, 5), **options):
    """Checks nearest for a k of 1, and knn for the others."""
    for k in ks:
        try:
            if k == 1 and "exclude_self" not in options:
                result = client.nearest(queries, base, **choose(variant), **options)
            else:
                result = client.knn(queries, base, k, **choose(variant), **options)
        except gcompute.UnsupportedError as error:
            assert variant in [*ON_TENSOR_CORES, "quantised_warpgroups"] and "NVIDIA" in str(error)
            pytest.skip(str(error))
        assert variant in ("auto", result.variant) and not result.warnings, result.warnings
        check_neighbours(result, queries, base, **options)
    return result


@pytest.mark.parametrize("variant", [*SCREENS, *FOR_A_FEW, "plain"])
def test_hard_data(client, rng, variant):
    for queries, base in hard_data(rng).values():
        agree(client, queries, base, variant, ks=[1] if variant in FOR_A_FEW else [1, 5])


@pytest.mark.parametrize(
    ("dtype", "order", "metric"),
    [("f4", "C", "sqeuclidean"), ("f8", "F", "manhattan"), ("u1", "C", "chebyshev")],
)
@pytest.mark.parametrize("variant", FOR_A_FEW)
def test_a_few_centroids(stepping_client, rng, dtype, order, metric, variant):
    more = [(1, 1), (2, 5), (4, 2), (16, 3), (129, 9)]  # each another program, for `band`
    for d, k in [(3, 1024), (5, 8), (301, 70), *more * (variant == "lanes" or dtype == "f4")]:
        queries = random_array(rng, (rng.integers(1, 600), d), dtype, order)
        base = random_array(rng, (k, d), dtype)
        base[-1] = base[0]
        agree(stepping_client, queries, base, variant, ks=[1], metric=metric)


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F")])
@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_a_few_centroids_by_a_product(stepping_client, rng, dtype, order, metric):
    for d, k in [(3, 1024), (5, 8), (301, 70), (1, 1), (2, 5), (16, 3)]:
        queries = random_array(rng, (rng.integers(9, 600), d), dtype, order)
        base = random_array(rng, (k, d), dtype)
        base[-1] = base[0]
        base[k // 2] = queries[7] = 0
        result = agree(stepping_client, queries, base, "lanes", ks=[1], metric=metric)
        assert k == 1 or result.counters["settled"] < 9 + len(queries) * 3 / min(k, 30)
    for value, name in [(np.nan, "NaN"), (-np.inf, "infinity")]:
        queries[8, 2] = value
        for sets in [(queries, base), (queries, base[:1]), (base, queries)]:
            with pytest.raises(gcompute.InvalidError, match=f"{name} at row 8, column 2"):
                stepping_client.nearest(*sets, metric=metric, **choose("lanes"))
    with pytest.raises(gcompute.UnsupportedError, match="cosine or dot"):
        stepping_client.nearest(base, base, metric=metric, variant="band")


@pytest.mark.parametrize(("variant", "most"), [("lanes", 1024), ("band", 8192)])
def test_refusals_among_a_few_centroids(client, variant, most):
    ones = np.ones((most + 1, 3), "f4")
    with pytest.raises(gcompute.UnsupportedError, match=f"over {most} centroids"):
        client.nearest(ones, ones, **choose(variant))
    for value, name in [(np.nan, "NaN"), (-np.inf, "infinity")]:
        bad = ones[:99].copy()
        bad[70, 2] = value
        for points, centroids in [(bad, ones[:1]), (bad, ones[:9]), (ones, bad)]:
            with pytest.raises(gcompute.InvalidError, match=f"{name} at row 70, column 2"):
                client.nearest(points, centroids, **choose(variant))


@pytest.mark.parametrize("variant", SCREENS)
def test_any_number_of_columns(stepping_client, rng, variant):
    for d in (1, 3, 100, 200, 769, 4096):
        queries, base = near_ties(rng, d)
        agree(stepping_client, queries[:101], base, variant)


@pytest.mark.parametrize("variant", SCREENS)
def test_many_segments_and_any_k(client, rng, variant):
    queries, base = random_array(rng, (67, 16)), random_array(rng, (70001, 16))
    settled = agree(client, queries, base, variant, ks=(5000, 128, 10, 1)).counters["settled"]
    assert settled < 20 or variant in QUANTISED
    agree(client, queries[:1], base, variant, ks=(70001, 10))
    agree(client, queries, base[:300], variant, ks=(299, 300))


@pytest.mark.parametrize("variant", ON_TENSOR_CORES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_one_neighbour_on_tensor_cores(client, rng, variant, metric):
    for queries, base in [(700, 1), (1, 129), (333, 8192), (333, 8193)]:
        sets = random_array(rng, (queries, 64)), random_array(rng, (base, 64))
        agree(client, *sets, variant, ks=[1], metric=metric)
    for name in ("outlier", "far queries", "scale 1e-30", "scale 1e+15"):
        agree(client, *hard_data(rng)[name], variant, ks=[1], metric=metric)


@pytest.mark.parametrize("variant", ON_TENSOR_CORES)
def test_more_queries_than_the_device_takes_at_once(client, rng, variant):
    for d, dtype, order in [(33, "f4", "F"), (256, "f2", "C"), (300, "f4", "C"), (64, "f8", "C")]:
        queries, base = (
            random_array(rng, (301, d), dtype),
            random_array(rng, (700, d), dtype, order),
        )
        few = agree(client, queries, base, variant, ks=[1])
        many = client.nearest(np.tile(queries, (400, 1)).copy(order), base, variant=variant)
        assert (many.index.reshape(400, -1) == few.index).all()


@pytest.mark.parametrize("variant", ON_TENSOR_CORES)
def test_many_queries_are_assigned_among_long_rows_and_many_rows(
    client, stepping_client, rng, variant
):
    cases = [near_ties(rng, d) for d in (384, 1000)]
    cases += [(random_array(rng, (90, 700), "u1"), random_array(rng, (300, 700), "u1"))]
    cases += [(random_array(rng, (90, 300)), np.tile(random_array(rng, (9000, 300)), (2, 1)))]
    for queries, base in cases:
        few = agree(client, queries[:90], base, variant, ks=[1])
        for each in (client, stepping_client):
            many = each.nearest(np.tile(queries[:90], (1500, 1)), base, variant=variant)
            assert not many.warnings and (many.index.reshape(1500, -1) == few.index).all()
            np.testing.assert_allclose(many.distance[-90:], few.distance, 1e-6)


@pytest.mark.parametrize("variant", ["auto", "quantised", "quantised_lanes"])
def test_a_large_k_judges_few_more_rows_than_it_finds(client, rng, variant):
    queries, base = random_array(rng, (9, 16)), random_array(rng, (100_000, 16))
    result = agree(client, queries, base, variant, ks=[1500])
    assert result.counters["judged"] < 3 * result.index.size


@pytest.mark.parametrize("variant", QUANTISED)
@pytest.mark.parametrize("metric", METRICS[1:4])
def test_metrics_from_bytes(client, rng, variant, metric):
    queries, base = random_array(rng, (150, 36)), random_array(rng, (3000, 36))
    assert agree(client, queries, base, variant, [5], metric=metric).counters["judged"] < 150 * 40
    for name in ("outlier", "far queries", "scale 1e-15", "offset"):
        if (name, metric) != ("offset", "cosine"):
            agree(client, *hard_data(rng)[name], variant, ks=[5], metric=metric)


@pytest.mark.parametrize("variant", ["tiled", "product", "direct", *ON_TENSOR_CORES])
def test_hard_data_by_way_of_lists(client, rng, variant):
    for queries, base in hard_data(rng).values():
        base = np.tile(base, (-(-3000 // len(base)), 1))
        agree(client, queries[:20], base, variant, ks=[3], mask=rng.random(len(base)) < 0.9)


@pytest.mark.parametrize("columns", [64, 200, 384, 512, 513, 768, 2100])
def test_bytes_on_tensor_cores_at_every_width(client, stepping_client, rng, columns):
    """Queries are held in registers, then in local memory, and then read again."""
    queries, base = random_array(rng, (450, columns)), random_array(rng, (9001, columns))
    few = agree(client, queries[-70:], base, "quantised_warpgroups", ks=[10])
    for each in (client, stepping_client):
        many = each.knn(np.tile(queries, (9, 1)), base, 10, variant="quantised_warpgroups")
        assert (many.index.reshape(9, 450, 10)[:, -70:] == few.index).all()
        assert many.counters["judged"] < len(base) / 15 * len(many.index)


@pytest.mark.parametrize("variant", QUANTISED)
def test_the_limit_comes_from_exact_distances(client, rng, variant):
    """One from scores would allow for their error twice, and let several times as many through."""
    queries, base = (rng.standard_normal((n, 768), "f4") for n in (4, 20_000))
    result = agree(client, queries, base, variant, ks=[10], metric="cosine")
    has_7_bits = (
        result.device.startswith("cpu") and "avx512_vnni" not in Path("/proc/cpuinfo").read_text()
    )
    assert result.counters["judged"] < (350 if has_7_bits else 110) * len(queries)


def test_crowded_groups_are_thinned_out(client, rng):
    """A query's whole cluster is within the bound, and the first groups have many of its rows."""
    centres = random_array(rng, (100, 32)) * 1e4
    queries, base = (
        centres[rng.integers(0, 100, n)] + random_array(rng, (n, 32)) for n in (100, 60_000)
    )
    result = agree(client, queries, base, "quantised_lanes", ks=[5])
    assert result.counters["judged"] < 2 * 100 * 600


@pytest.mark.parametrize("metric", METRICS[1:])
def test_metrics(client, rng, metric):
    agree(
        client, random_array(rng, (150, 36)), random_array(rng, (3000, 36)), ks=[5], metric=metric
    )
    # Between the cosines of a tight cluster, float64 itself cannot tell.
    for name in ("outlier", "scale 1e-15", *["tight"] * (metric != "cosine")):
        agree(client, *hard_data(rng)[name], ks=[5], metric=metric)


@pytest.mark.parametrize(
    ("dtypes", "order"), [(("uint8", "float16"), "C"), (("float64", "int32"), "F")]
)
def test_types_and_orders(client, rng, dtypes, order):
    queries, base = (
        rng.uniform(0, 200, (n, 24)).astype(t, order)
        for n, t in zip((90, 500), dtypes, strict=True)
    )
    assert agree(client, queries, base, ks=[5]).distance.dtype == ("f4" if order == "C" else "f8")


def test_float64_differences_that_float32_cannot_see(client, rng):
    queries = rng.random((50, 36))
    base = np.repeat(queries + 0.1, 4, axis=0) + rng.normal(0, 1e-12, (200, 36))
    agree(client, queries, base, ks=[5])
    for variant in FOR_A_FEW:
        agree(client, queries, base, variant, ks=[1])


def test_exclude_self_goes_by_index(client, rng):
    x = np.array([[2, 2], [9, 2], [2, 2], [2, 2], [9, 5]], "f4")
    result = client.knn(x, x, 2, exclude_self=True)
    assert result.index.tolist() == [[2, 3], [4, 0], [0, 3], [0, 2], [1, 0]]
    x = hard_data(rng)["duplicates"][1]
    agree(client, x, x, exclude_self=True)


def test_each_row_is_its_own_nearest_in_any_batch(client):
    rows = (np.array([7000, -9000]) + np.arange(24)[:, None] / 4).astype("f4")
    for batch in (1, 5, 24):
        result = client.nearest(rows[-batch:], rows)
        assert (result.index.tolist(), result.distance.max()) == (list(range(24 - batch, 24)), 0)
    for variant in FOR_A_FEW:
        assert agree(client, rows, rows, variant, ks=[1]).counters["settled"] == 0


def test_many_queries_in_f_order(client, rng):
    """Enough that a CPU copies them to row-major first."""
    queries = random_array(rng, (1100, 300), order="F")
    agree(client, queries, random_array(rng, (9, 300)))
    name = client.put("x", queries)
    check_neighbours(
        client.knn(name, name, 3, exclude_self=True), queries, queries, exclude_self=True
    )
    queries[[1050, 1070], [7, 0]] = np.nan
    with pytest.raises(gcompute.InvalidError, match="NaN at row 1050, column 7"):
        client.nearest(queries, queries[:9])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_large_base_in_f_order(client, rng, metric):
    """A CPU searches a row-major copy, and so gives the same bits as for that order."""
    queries, base = random_array(rng, (9, 520), "f8"), random_array(rng, (4100, 520), "f8", "F")
    for some in (queries[:1], queries):
        result = client.knn(some, base, 3, metric=metric, device="cpu")
        check_neighbours(result, some, base, metric)
        want = client.knn(some, base.copy("C"), 3, metric=metric, device="cpu")
        assert (result.distance == want.distance).all()
    base[[4050, 4070], [7, 0]] = np.nan
    with pytest.raises(gcompute.InvalidError, match="NaN at row 4050, column 7"):
        client.knn(queries, base, 3, metric=metric, device="cpu")


@pytest.mark.parametrize(("columns", "order"), [(3, "C"), (8, "F")])
def test_the_first_bad_row_is_named_however_rows_are_inspected(client, rng, columns, order):
    queries = random_array(rng, (1500, columns), order=order)
    queries[[700, 701, 1400], [2, 0, 1]] = np.inf, np.nan, np.nan
    with pytest.raises(gcompute.InvalidError, match="infinity at row 700, column 2"):
        client.nearest(queries, queries[:9], metric="cosine")


@pytest.mark.parametrize("variant", ["auto", "plain"])
def test_refusals(client, variant):
    ones, bad = np.ones((33, 36), "f4"), np.ones((40, 36), "f4")
    bad[[2, 30], [1, 0]] = np.nan, np.inf
    for queries, base, k, message in [
        (ones, ones[:0], 1, "k is 1, but points has n = 0"),
        (ones, ones[:3], 5, "k is 5, but points has n = 3"),
        (ones, ones[:, :2], 2, "queries has 36 columns but points has 2"),
        (bad, ones, 2, "queries has NaN at row 2, column 1"),
        (ones, bad[3:], 2, "points has infinity at row 27, column 0"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            client.knn(queries, base, k, variant=variant)
    assert client.knn(ones[:0], ones, 2).index.shape == (0, 2)


@pytest.mark.parametrize("variant", ["quantised_lanes", "warpgroups", "product", "plain"])
def test_a_row_of_zeros_is_at_a_cosine_distance_of_1(client, rng, variant):
    """So it comes after the few rows on the queries' side, and before those that point away."""
    for dtype, scale in [("f4", 1), ("f8", 1e-200)][: 1 + (variant in ("product", "plain"))]:
        queries, base = (
            abs(random_array(rng, (70, 36), dtype)) + 9,
            -abs(random_array(rng, (700, 36), dtype)) - 9,
        )
        base[[5, 600]] *= -1
        base[[300, 20]] = queries[3] = 0
        want = agree(client, queries, base, variant, ks=[1, 5], metric="cosine")
        assert (want.index[0, 2:4].tolist(), want.index[3].tolist()) == ([20, 300], [0, 1, 2, 3, 4])
        scaled = client.knn(queries * scale, base * scale, 5, metric="cosine", **choose(variant))
        assert (scaled.index == want.index).all() and (scaled.distance[3] == 1).all()


def test_sift_neighbours(gcctl, data):
    files = data / "sift-query-3.tsv", data / "sift-dataset-5k.tsv"
    result = gcctl.json(
        "knn", *files, "--k", 5, "--columns", "0:128", "--dtype", "float32", "--metric", "euclidean"
    )
    assert result["index"] == [
        [3030, 4078, 3163, 3717, 156],
        [2725, 923, 3637, 857, 1452],
        [761, 1045, 4905, 2904, 4141],
    ]
    assert [row[0] for row in result["distance"]] == pytest.approx(
        [239.332, 291.983, 194.286], abs=1e-3
    )


@pytest.mark.large
@pytest.mark.parametrize(("queries", "base"), [(600, 4_000_000), (4_000_000, 600)])
def test_scratch_stays_within_the_rule(rng, queries, base):
    """Bytes are the worst case: packed, they take several times their own size."""
    x, y = (rng.integers(0, 256, (n, 16), "u1") for n in (queries, base))
    with Daemon() as daemon, daemon.connect() as client:
        result = client.nearest(client.put("x", x), client.put("y", y))
        arrays = x.nbytes + y.nbytes
        scratch = max(d["peak_bytes"] for d in client.devices()) - arrays - 12 * queries
    assert scratch <= arrays + 64 * (queries + base) + 2**28
    some = slice(None, None, queries // (3 if base > queries else 300))
    sample = {name: result[name][some] for name in ("index", "distance")}
    check_neighbours(sample | {"variant": result.variant}, x[some], y)


def test_few_wide_rows_are_packed_without_spare_ones(rng):
    x, y = (rng.integers(0, 256, (n, 1 << 16), "u1") for n in (16, 4))
    with Daemon() as daemon, daemon.connect() as client:
        result = client.nearest(x, y, **choose("lanes"))
        assert max(d["peak_bytes"] for d in client.devices()) < 8 << 20
    check_neighbours(result, x, y)
