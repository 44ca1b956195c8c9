"""mask, exclude and self_offset."""

import numpy as np
import pytest

import gcompute
from support.daemon import SCREENS, choose
from support.oracle import check_neighbours, random_array


def search(client, queries, base, k, variant="auto", given=None, **options):
    try:
        result = client.knn(
            queries, base if given is None else given, k, **choose(variant), **options
        )
    except gcompute.UnsupportedError as error:
        assert "NVIDIA" in str(error)
        pytest.skip(str(error))
    assert variant in ("auto", result.variant) and not result.warnings, result.warnings
    check_neighbours(result, queries, base, **options)
    return result


@pytest.mark.parametrize("variant", [*SCREENS, "plain"])
def test_hidden_rows_are_not_found(stepping_client, rng, variant):
    client = stepping_client
    base = random_array(rng, (3000, 36))
    queries, resident = base[100:160], client.put("base", base, temporary=True)
    for share, k in [(0.5, 1), (0.5, 5), (0.002, 40), (0, 3)]:
        mask, exclude = rng.random(3000) < share, rng.integers(0, 3000, 500)
        search(client, queries, base, k, variant, mask=mask)
        search(client, queries, base, k, variant, resident, exclude=exclude)
        search(
            client,
            queries,
            base,
            k,
            variant,
            resident,
            mask=mask,
            exclude=exclude,
            exclude_self=True,
            self_offset=100,
        )
    search(client, queries, base, 5, variant, resident, exclude_self=True, self_offset=100)
    search(client, queries, base, 5, variant, resident)


def test_a_hidden_row_does_not_set_the_threshold_or_get_judged(client, rng):
    queries, far = random_array(rng, (20, 36)), random_array(rng, (10_000, 36))
    base = np.vstack([np.repeat(queries, 500, axis=0), far])
    result = search(client, queries, base, 5, exclude=np.arange(10_000))
    assert result.counters["judged"] < 20 * 50


@pytest.mark.parametrize("metric", ["sqeuclidean", "dot"])
def test_k_may_pass_the_rows_left(client, rng, metric):
    queries, base = random_array(rng, (5, 4), "f8"), random_array(rng, (3, 4), "f8")
    result = search(client, queries, base, 7, exclude=[1], metric=metric)
    assert (result.index[:, 2:] == -1).all()
    assert (result.distance[:, 2:] == (-np.inf if metric == "dot" else np.inf)).all()
    search(client, queries, base, 7, exclude=[], metric=metric)
    search(client, queries, base[:0], 2, mask=[], metric=metric)


def test_lists_as_people_have_them(client, rng):
    queries, base = random_array(rng, (5, 4)), random_array(rng, (300, 4))
    mask = rng.random(300) < 0.3
    search(client, queries, base, 3, mask=mask[:, None].astype("f8"))
    search(client, queries, base, 3, exclude=np.array([7, 7, 255], "u1"))
    search(client, queries, base, 3, exclude=np.arange(299.0))
    assert client.knn(base[:1], base, 1, exclude=set(range(299))).index == [[299]]


def test_a_row_that_is_not_finite_can_be_mended_where_it_lies(client, rng):
    base = client.put("base", random_array(rng, (300, 4)), keep=True)
    client.append(base, np.full((1, 4), np.nan, "f4"))
    client.eval("where(isfinite(x), x, 0)", {"x": "base"}, into={"output": "mended"})
    client.put("base", "mended", keep=True)
    assert client.knn(np.zeros((1, 4)), "base", 1).index == [[300]]


def test_refusals(client):
    rows = np.ones((5, 2), "f4")
    for options, message in [
        ({"mask": [True] * 4}, r"mask must be \[5\], one for each point, but its shape is \[4\]"),
        ({"mask": [0, 1, 2, 3, 4]}, "mask has 2 at row 2; each must be true or false"),
        ({"mask": [0, 1, 1, np.nan, 1]}, "mask has nan at row 3"),
        ({"exclude": [0, 5]}, "exclude has 5 at place 1, which is not a row of points, with n = 5"),
        ({"exclude": [-1]}, "exclude has -1 at place 0"),
        ({"exclude": [1.5]}, "exclude has 1.5 at place 0"),
        ({"exclude": [np.nan]}, "exclude has nan at place 0"),
        ({"exclude": [True, False]}, "give an array of bool as mask"),
        ({"exclude": [[0, 1], [1, 2]]}, "one list of row numbers, for all the queries"),
        ({"self_offset": 1}, "self_offset means nothing without exclude_self"),
        ({"self_offset": 4, "exclude_self": True}, "self_offset is 4 and there are 2 queries"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            client.knn(rows[:2], rows, 1, **options)


def test_from_gcctl(gcctl, tmp_path):
    (tmp_path / "points.txt").write_text("0 0\n1 0\n2 0\n3 0\n")
    (tmp_path / "mask.txt").write_text("1\n0\n1\n1\n")
    (tmp_path / "gone.txt").write_text("3\n")
    gcctl("put", "points", "points.txt")
    options = "--mask", "mask.txt", "--exclude", "gone.txt"
    assert gcctl.json("knn", "points.txt", "@points", "--k", 3, *options)["index"][3] == [2, 0, -1]
