import numpy as np
import pytest

import gcompute
from support.oracle import to_bricks

VARIANTS = ["slabs", "rows", "plain"]


def round_trip(client, grid, block, variant="auto"):
    there = client.reblock(grid, block, variant=variant)
    assert variant in ("auto", there.variant), there.warnings
    expected = to_bricks(grid, block)
    assert (there.output.grid, there.output.data.shape) == (grid.shape[-3:], expected.shape)
    assert there.output.data.tobytes() == expected.tobytes()
    dirty = gcompute.Bricks(to_bricks(grid, block, padding=1), grid.shape[-3:])
    back = client.reblock(dirty, variant=variant).output
    assert (back.dtype, back.shape, back.tobytes()) == (grid.dtype, grid.shape, grid.tobytes())


def random_bits(rng, shape, dtype):
    return np.frombuffer(rng.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_round_trip_is_bit_exact(stepping_client, rng, variant, dtype):
    round_trip(stepping_client, random_bits(rng, (3, 16, 24, 32), dtype), (8, 8, 8), variant)
    for _ in range(12):
        shape = (*rng.integers(1, 4, rng.integers(0, 3)), *rng.integers(1, 30, 2), 23)
        round_trip(stepping_client, random_bits(rng, shape, dtype), rng.integers(2, 12, 3), variant)


@pytest.mark.parametrize("variant", VARIANTS)
def test_grids_of_fewer_dimensions(client, rng, variant):
    for shape, block in [((9, 23, 1), (4, 5, 1)), ((23, 1, 1), (5, 1, 1)), ((9, 23, 1), (4, 5, 2))]:
        round_trip(client, random_bits(rng, (2, *shape), "float32"), block, variant)


def test_large_enough_for_streaming_stores(client, rng):
    round_trip(client, random_bits(rng, (130, 131, 136), "float32"), (8, 8, 8))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_column_major_grid(stepping_client, rng, dtype):
    for shape, block in [
        ((101, 19, 37), (8, 8, 8)),
        ((9, 7, 5), (4, 1, 8)),
        ((70, 3, 2), (99, 5, 3)),
    ]:
        grid = np.asfortranarray(random_bits(rng, (2, 3, *shape), dtype))
        round_trip(stepping_client, grid, block)
    if dtype == "float32":
        round_trip(stepping_client, np.asfortranarray(grid[0, 0]), (8, 8, 8))
        round_trip(stepping_client, grid, (8, 8, 8), "plain")


def test_empty_grid(client):
    round_trip(client, np.empty((4, 0, 5), "f4"), (2, 2, 2))


@pytest.mark.parametrize(
    ("grid", "block", "message"),
    [
        (np.ones((4, 4)), 2, r"nx, ny, nz\].* its shape is \[4, 4\]"),
        (np.ones((4, 4, 4)), None, "give block"),
        (np.ones((4, 4, 4)), (2, 2), "one value or three, not 2"),
        (np.ones((4, 4, 4)), (2, 0, 2), "block: axis 1: must be at least 1"),
        (gcompute.Bricks(np.ones((2,) * 6), (4, 4, 4)), 2, "in bricks already"),
        (gcompute.Bricks(np.ones((2,) * 6), (4, 5, 4)), None, "grid of 5 along y"),
        (gcompute.Bricks(np.ones((2,) * 6, order="F"), (4, 4, 4)), None, "C order"),
    ],
)
def test_refusals(client, grid, block, message):
    with pytest.raises(gcompute.InvalidError, match=message):
        client.reblock(grid, block)


def test_padding_counts_toward_the_size_limit(client):
    with pytest.raises(gcompute.TooLargeError, match=r"2\^48"):
        client.reblock(np.ones((1, 1, 1)), 2**30)
