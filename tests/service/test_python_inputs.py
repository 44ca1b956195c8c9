"""What the Python client makes of values that are not plain arrays."""

from collections import deque

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcompute

MASKED = np.ma.masked_equal([1.0, -999.0], -999.0)


class Variable:
    """Gives a masked array when it is read, as a netCDF variable does."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize(
    "value",
    [[MASKED, MASKED], ([[1, 2], MASKED],), deque([MASKED]), [1.0, np.ma.masked], Variable()],
)
def test_masked_values_are_refused_at_any_depth(client, value):
    with pytest.raises(gcompute.InvalidError, match="input has masked values"):
        client.reduce(value, ["sum"])


def test_masked_arrays_with_nothing_masked_are_numbers(client):
    assert client.reduce([np.ma.array([1, 2]), np.ma.array([3, 4])], ["sum"]).sum == 10


def test_data_frames_give_their_numbers(client, pandas):
    frame = pandas.DataFrame({"n": [1, 2**60 + 1], "x": [0.5, np.nan], "flag": [True, False]})
    nullable = frame.convert_dtypes()
    for value, numbers in [
        (frame, [[1, 0.5, 1], [2.0**60, np.nan, 0]]),
        (nullable, [[1, 0.5, 1], [2.0**60, np.nan, 0]]),
        (nullable[["n", "flag"]], [[1, 1], [2**60 + 1, 0]]),
        (nullable["flag"], [True, False]),
        (pandas.array([1, None]), [1, np.nan]),
    ]:
        assert_array_equal(client.get(client.put("x", value)), np.array(numbers), strict=True)


def test_a_column_of_words_is_named(client, pandas):
    frame = pandas.DataFrame({"x": [1, 2], "city": ["Oslo", "7"]})
    for value in (frame, frame.convert_dtypes()):
        with pytest.raises(gcompute.InvalidError, match=r"input\['city'\] has dtype"):
            client.reduce(value, ["sum"])


def test_a_column_of_vectors_is_a_matrix(client, pandas):
    rows = np.arange(6, dtype="f4").reshape(3, 2)
    frame = pandas.DataFrame({"vector": list(rows), "lists": rows.tolist()})
    for value, numbers in [
        (frame["vector"], rows),
        (frame[["vector"]], rows),
        (frame["lists"], rows.astype("f8")),
    ]:
        assert_array_equal(client.get(client.put("x", value)), numbers, strict=True)
    for column, message in [
        ([rows[0], None], "no vector in row 1"),
        ([None, rows[0]], "no vector in row 0"),
        ([rows[0], rows[1, :1]], "1 values in row 1, and 2 in row 0"),
        ([rows[0], MASKED], "masked values"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            client.put("x", pandas.Series(column))


def test_arrow_lists_of_a_fixed_size(client):
    arrow = pytest.importorskip("pyarrow")
    rows = np.arange(8, dtype="f4").reshape(4, 2)
    column = arrow.FixedSizeListArray.from_arrays(rows.ravel(), 2)
    for value in (column[1:], arrow.chunked_array([column[1:2], column[2:]])):
        assert_array_equal(client.get(client.put("x", value)), rows[1:], strict=True)


def test_bfloat16_is_widened(client):
    numbers = np.array([1.5, -(2.0**100)], "f4")
    narrow = numbers.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_array_equal(client.get(client.put("x", narrow)), numbers, strict=True)


@pytest.mark.skipif(not hasattr(np, "from_dlpack"), reason="needs NumPy 1.23")
def test_an_object_that_has_only_dlpack(client):
    numbers = np.arange(6, dtype="i2").reshape(2, 3).T

    class Tensor:
        def __dlpack__(self, **options):
            return numbers.__dlpack__(**options)

        def __dlpack_device__(self):
            return numbers.__dlpack_device__()

    assert_array_equal(client.get(client.put("x", Tensor())), numbers, strict=True)


def test_a_sparse_matrix_is_named(client):
    with pytest.raises(gcompute.InvalidError, match=r"sparse matrix.*toarray"):
        client.reduce(pytest.importorskip("scipy.sparse").eye(3), ["sum"])


def test_put_leaves_a_kept_name_kept_unless_told(client):
    kept = []
    for options in ({"keep": True}, {}, {"keep": False}):
        client.put("x", [1], **options)
        kept.append(client.call("list").arrays[0]["keep"])
    assert kept == [True, True, False]


def test_a_null_in_an_arrow_dictionary_is_nan(client):
    arrow = pytest.importorskip("pyarrow")
    column = arrow.chunked_array([arrow.array([5.0, None, 7]).dictionary_encode()])
    for value in (column, column.chunk(0), arrow.table({"a": column})):
        assert_array_equal(client.get(client.put("x", value)).ravel(), [5, np.nan, 7])
    with pytest.raises(gcompute.InvalidError, match="has no columns"):
        client.put("x", arrow.table({}))
    with pytest.raises(gcompute.InvalidError, match="object, with NoneType; fill any gaps"):
        client.put("x", arrow.array([True, None]))


def test_an_arrow_table(client):
    table = pytest.importorskip("pyarrow").table({"v": [[1, 2], [3, 4]], "w": [5, 6]})
    assert client.get(client.put("x", table)).tolist() == [[1, 2, 5], [3, 4, 6]]


def test_a_polars_frame(client):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"v": [[1, 2], [3, 4]], "w": [5, 6]})
    assert client.get(client.put("x", frame)).tolist() == [[1, 2, 5], [3, 4, 6]]
    with pytest.raises(gcompute.InvalidError, match=r"\['w'\] has dtype datetime64"):
        client.put("x", frame.cast({"w": polars.Date}))


@pytest.mark.filterwarnings("ignore:Creating an ndarray from ragged")
def test_ragged_lists_are_named(client):
    with pytest.raises(gcompute.InvalidError, match=r"not a rectangular|1 values in row 1"):
        client.put("x", [[1, 2], [3]])
