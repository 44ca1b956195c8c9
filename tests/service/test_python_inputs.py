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


def test_put_leaves_a_kept_name_kept_unless_told(client):
    kept = []
    for options in ({"keep": True}, {}, {"keep": False}):
        client.put("x", [1], **options)
        kept.append(client.call("list").arrays[0]["keep"])
    assert kept == [True, True, False]
