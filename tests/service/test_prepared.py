"""What a search derives from a resident array, and leaves with it."""

import numpy as np
import pytest

import gcompute
from support.daemon import SCREENS, Daemon, choose
from support.oracle import check_neighbours, random_array


def prepared_bytes(client, name="x"):
    return next(e["prepared_bytes"] for e in client.call("list").arrays if e["name"] == name)


def rows_packed(client, queries, base, variant="auto", name="x", **options):
    """Searches the resident array, which should hold `base`."""
    try:
        result = client.knn(queries, name, min(3, len(base)), **choose(variant), **options)
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))
    assert variant in ("auto", result.variant) and not result.warnings, result.warnings
    check_neighbours(result, queries, base, **options)
    return result.counters.get("prepared_rows", 0)


@pytest.mark.parametrize("variant", SCREENS)
def test_each_row_is_packed_once(client, rng, variant):
    rows = random_array(rng, (9000, 36))
    device = choose(variant)["device"]
    client.put("x", rows[:5000], device=device)
    assert prepared_bytes(client) == 0
    assert rows_packed(client, rows[:9], rows[:5000], variant) == 5000
    assert rows_packed(client, rows[9:20], rows[:5000], variant) == 0
    assert 0 < prepared_bytes(client) <= 5000 * (4 * 36 + 64)
    for start, end in [(5000, 5001), (5001, 5130), (5130, 5131), (5131, 9000)]:
        client.append("x", rows[start:end], device=device)
        assert rows_packed(client, rows[end - 9 : end], rows[:end], variant) == end - start
    client.put("x", rows[::-1], device=device)
    assert rows_packed(client, rows[:9], rows[::-1], variant) == 9000


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine"])
@pytest.mark.parametrize(
    "variant", ["quantised_lanes", "quantised_warpgroups", "warpgroups", "product"]
)
def test_arrays_that_share_their_first_rows(client, rng, variant, metric):
    """An older array must not see the newer rows, nor two that grew apart each other's."""
    device = choose(variant)["device"]
    arrays = {"a": random_array(rng, (2000, 36))}
    client.put("a", arrays["a"], device=device)
    for _ in range(40):
        name, other = rng.choice(list(arrays)), rng.choice(["a", "b", "c"])
        if rng.random() < 0.3:
            client.put(other, name)
            arrays[other] = arrays[name]
        else:
            added = random_array(rng, (rng.choice([1, 5, 300]), 36))
            client.append(name, added, device=device)
            arrays[name] = np.vstack([arrays[name], added])
        newest = np.vstack([rows[-3:] for rows in arrays.values()])
        name = rng.choice(list(arrays))
        rows_packed(client, newest, arrays[name], variant, name, metric=metric)


@pytest.mark.parametrize(
    "variant", ["quantised_lanes", "quantised_warpgroups", "warpgroups", "product"]
)
def test_a_corpus_that_starts_from_nothing_or_drifts_stays_quick_to_settle(client, rng, variant):
    device = choose(variant)["device"]
    rows = np.empty((0, 36), "f4")
    client.put("x", rows, device=device)
    packed = 0
    for count, scale in [(1, 1), (1, 1), *[(400, 1e-9)] * 2, *[(200, 1)] * 9, (900, 1e20)]:
        added = random_array(rng, (count, 36)) * np.float32(scale)
        client.append("x", added, device=device)
        rows = np.vstack([rows, added])
        packed += rows_packed(
            client, added[:5] * np.float32(1.5), rows, variant, metric="euclidean"
        )
    assert packed < 4 * len(rows)
    assert (
        client.knn(added[:9], "x", 40, metric="euclidean", **choose(variant)).counters["judged"]
        < 9 * 3000
    )


def test_a_cpu_leaves_a_row_major_copy_with_an_array_in_f_order(client, rng):
    rows = random_array(rng, (9100, 36))
    for base in (rows[:9000], rows[100:]):
        client.put("x", base.copy("F"), device="cpu")
        assert rows_packed(client, rows[:9], base, "quantised_lanes") == 9000
        assert base.nbytes < (size := prepared_bytes(client)) < 2 * base.nbytes
        assert rows_packed(client, rows[-9:], base, "quantised_lanes") == 0
        assert prepared_bytes(client) == size
    client.append("x", rows[:100], device="cpu")
    rows_packed(client, rows[:9], np.roll(rows, -100, 0), "quantised_lanes")


def test_a_bad_row_is_refused_every_time(client, rng):
    rows = random_array(rng, (9000, 36))
    client.put("x", rows)
    rows_packed(client, rows[:9], rows)
    client.put("before", "x")
    client.append("x", np.full((1, 36), np.nan, "f4"))
    for _ in range(2):
        with pytest.raises(gcompute.InvalidError, match="points has NaN at row 9000, column 0"):
            client.knn(rows[:9], "x", 3)
    rows_packed(client, rows[:9], rows, name="before")


def test_it_is_evicted_first_and_made_again(rng):
    rows = random_array(rng, (40_000, 64))
    with Daemon(memory_budget="24MiB", pool_size=0) as daemon, daemon.connect() as client:
        client.put("x", rows)
        assert rows_packed(client, rows[:4], rows) == 40_000
        assert prepared_bytes(client) > 2 << 20
        client.put("y", np.zeros(25 << 19, "u1"))
        assert prepared_bytes(client) == 0
        assert all(entry["device"] != "host" for entry in client.call("list").arrays)
        client.drop("y")
        assert rows_packed(client, rows[:4], rows) == 40_000
        client.drop("x")
        assert sum(device["used_bytes"] for device in client.devices()) == 0


@pytest.mark.parametrize("columns", [32, 800])
def test_data_that_bytes_suit_badly_moves_to_a_finer_screen(client, rng, columns):
    """One column is so wide that the rest round to nothing, and has only two values."""
    rows = random_array(rng, (30_000, columns))
    rows[:, 0] = rng.choice([-3000, 3000], 30_000)
    client.put("x", rows, device="cpu")
    results = [client.knn(rows[n : n + 4], "x", 3, device="cpu") for n in range(12)]
    check_neighbours(results[-1], rows[11:15], rows)
    assert (results[-1].variant, results[-1].counters["declined"]) == ("product", 1)
    assert "prepared_rows" not in results[-1].counters
    assert prepared_bytes(client) <= 1.1 * 30_000 * (4 * columns + 64)
    assert client.knn(rows[:4], "x", 3, **choose("quantised_lanes")).variant == "quantised_lanes"
    rows[:, 0] = 0
    client.put("x", rows, device="cpu")
    assert client.knn(rows[:4], "x", 3, device="cpu").variant == "quantised_lanes"
