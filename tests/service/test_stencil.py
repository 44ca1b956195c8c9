import numpy as np
import pytest

import gcompute
from support.daemon import choose
from support.oracle import check_stencil, random_array, to_bricks

# Each variant with each layout that it takes.
WAYS = [
    ("pencil", None),
    ("pencil", (4, 3, 8)),
    ("brick", (4, 3, 8)),
    ("rows", None),
    ("rows", (4, 3, 8)),
    ("plain", (2, 5, 3)),
]
LAYOUTS = [None, (8, 8, 8)]
OPS = ["gradient", "divergence", "curl", "laplacian", "partials"]
BOUNDARIES = ["one_sided", "periodic", "zero", "mirror"]


def run(client, field, op, variant="auto", block=None, **options):
    stored = field
    if block:
        stored = gcompute.Bricks(
            to_bricks(field, block, np.nan if field.dtype.kind == "f" else 99), field.shape[-3:]
        )
    result = client.stencil(stored, op, **choose(variant), **options)
    assert variant in ("auto", result.variant) and not result.warnings, result.warnings
    return result.output


def agree(client, field, op, variant="auto", block=None, **options):
    output = run(client, field, op, variant, block, **options)
    check_stencil(output, field, op, block, **options)
    return output


def as_grid(client, output):
    return client.reblock(output).output if isinstance(output, gcompute.Bricks) else output


@pytest.mark.parametrize(("variant", "block"), WAYS)
def test_every_operator_order_and_boundary(stepping_client, rng, variant, block):
    for turn, (op, order) in enumerate(zip(OPS, [4, 2, 8, 8, 6], strict=True)):
        for offset in (0, 2**17):
            field = random_array(rng, (3, 21, 11, 36)) + np.float32(offset)
            agree(
                stepping_client,
                field[0] if op == "gradient" else field,
                op,
                variant,
                block,
                order=order,
                spacing=(0.5, -2, 0.1),
                boundary=np.roll(BOUNDARIES, turn)[:3].tolist(),
            )


@pytest.mark.parametrize(
    ("op", "order", "boundary"),
    [
        ("laplacian", 8, "periodic"),
        ("curl", 4, ("one_sided", "one_sided", "mirror")),
        ("gradient", 6, ("mirror", "one_sided", "zero")),
        ("divergence", 4, ("periodic", "zero", "one_sided")),
    ],
)
def test_rows_of_odd_length_under_a_wide_stencil(client, rng, op, order, boundary):
    for length in (order + 1, 37, *[3] * (boundary[2] != "one_sided")):
        field = random_array(rng, (3, 11, 10, length))
        agree(client, field, op, "pencil", order=order, boundary=boundary)


@pytest.mark.parametrize("variant", ["pencil", "brick", "rows"])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_row_of_bricks_that_ends_inside_a_vector(client, rng, variant, boundary):
    for length in (17, 23):
        field = random_array(rng, (7, 6, length))
        agree(client, field, "laplacian", variant, (4, 3, 8), order=4, boundary=boundary)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(("op", "order", "dtype"), [("laplacian", 8, "f4"), ("curl", 2, "f8")])
def test_a_vector_that_spans_rows(client, rng, op, order, dtype, boundary):
    """Sides go down to less than the stencil's reach, and the last plane takes two tiles."""
    least = order + 2 if boundary == "one_sided" else 2
    for plane in [(19, least), (21, least + 1), (least, 20), (16, 16), (11, 37), (631, 13)]:
        field = random_array(rng, (3, least + 1, *plane), dtype)
        agree(client, field, op, "rows", order=order, boundary=boundary)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_nan_stays_in_its_row_of_a_vector(client, boundary):
    field = np.ones((5, 12, 6), "f4")
    field[2, 5, 0] = field[2, 6, 5] = np.nan
    got, want = (
        run(client, field, "gradient", variant, order=4, boundary=boundary)
        for variant in ("rows", "plain")
    )
    assert np.array_equal(got, want, equal_nan=True)


@pytest.mark.parametrize("turn", [0, 2])
def test_turned_tiles_that_follow_one_another(client, rng, turn):
    """So many that a CPU's groups take several each, of which the last steps back."""
    field = random_array(rng, (3, 67, 150, 93), order="F")
    options = {"order": 6, "boundary": np.roll(BOUNDARIES, turn)[:3].tolist()}
    knobs = {"down": 8, "across": 32, "tile_kib": 8}
    result = client.stencil(field, "curl", variant="turned", knobs=knobs, **options)
    assert not result.warnings, result.warnings
    check_stencil(result.output, field, "curl", **options)


@pytest.mark.parametrize(
    ("op", "shape", "order", "dtype"),
    [
        ("divergence", (3, 45, 11, 48), 2, "float32"),
        ("curl", (3, 21, 13, 37), 4, "float64"),
        ("laplacian", (3, 19, 35, 1), 8, "float16"),
        ("gradient", (100, 14, 70), 2, "float32"),
        ("laplacian", (1, 5, 9), 2, "int64"),
    ],
)
def test_f_order_is_read_as_it_lies(stepping_client, rng, op, shape, order, dtype):
    field = random_array(rng, shape, dtype, "F")
    boundary = rng.permutation(BOUNDARIES)[:3].tolist()
    agree(stepping_client, field, op, "turned", order=order, boundary=boundary, spacing=(0.5, 2, 3))


@pytest.mark.parametrize("seed", range(10))
def test_random_requests(client, seed):
    rng = np.random.default_rng(seed)
    (variant, bricks), op, order = WAYS[seed % 5], rng.choice(OPS), int(rng.choice([2, 4, 6, 8]))
    boundary = rng.choice(BOUNDARIES, 3).tolist()
    grid = [
        rng.choice([1, rng.integers(order + 2 if b == "one_sided" else 2, 40)], p=[0.2, 0.8])
        for b in boundary
    ]
    shape = grid if op == "gradient" else [3, *grid]
    dtype = rng.choice(["float64", "float32", "float16", "int16", "uint32", "int64"])
    field = random_array(rng, shape, dtype, "C" if bricks else rng.choice(["C", "F"]))
    block = bricks and tuple(rng.integers(1, 10, 3).tolist())
    output = agree(client, field, op, variant, block, order=order, boundary=boundary)
    assert (output.data if block else output).dtype == (
        "f4" if dtype in ("float32", "float16", "int16") else "f8"
    )


@pytest.mark.parametrize(("order", "block"), [(2, None), (4, (8, 8, 8)), (6, None), (8, (8, 8, 8))])
def test_convergence(client, order, block):
    """The error is the largest anywhere, which is at a one-sided edge."""
    errors = []
    for grid in [(17, 19, 21), (33, 37, 41)]:
        x, y, z = np.meshgrid(
            np.linspace(0, 1, grid[0]),
            np.arange(grid[1]) / grid[1],
            np.linspace(0, 1, grid[2]),
            indexing="ij",
        )
        options = {
            "order": order,
            "spacing": (x[1, 0, 0], y[0, 1, 0], z[0, 0, 1]),
            "boundary": ("one_sided", "periodic", "one_sided"),
        }
        growth, wave = np.exp(3 * x - 4 * z), 2 * np.pi * y
        f = growth * np.sin(wave)
        exact = {
            "gradient": [3 * f, 2 * np.pi * growth * np.cos(wave), -4 * f],
            "laplacian": (25 - 4 * np.pi**2) * f,
        }
        errors.append(
            [
                abs(as_grid(client, run(client, f, op, block=block, **options)) - want).max()
                for op, want in exact.items()
            ]
        )
    assert np.log2(np.divide(*errors)) == pytest.approx([order, order], rel=0.12)


@pytest.mark.parametrize("block", LAYOUTS)
def test_taylor_green_divergence_stays_on_the_device(client, block):
    grid = (37, 29, 21)
    x, y, z = np.meshgrid(*(2 * np.pi * np.arange(n) / n for n in grid), indexing="ij")
    field = np.array([np.sin(x) * np.cos(y) * np.cos(z), -np.cos(x) * np.sin(y) * np.cos(z), 0 * x])
    client.put("v", field)
    if block:
        client.submit("reblock", input="v", block=block, into={"output": "v"})
    answers = []
    for order in (2, 4):
        client.submit(
            "stencil",
            input="v",
            op="divergence",
            order=order,
            boundary="periodic",
            spacing=[2 * np.pi / n for n in grid],
            into={"output": "div"},
        )
        answers.append(client.submit("reduce", input="div", ops=["maxabs"]))
    assert [a.result().maxabs for a in answers] == pytest.approx(
        [0.00300605264135, 4.5418208e-5], rel=1e-7
    )


@pytest.mark.parametrize("block", LAYOUTS)
def test_bytes_do_not_wrap_and_short_axes_give_zero(client, block):
    field = np.array([200, 150, 51, 10, 0], "u1").reshape(5, 1, 1)
    gradient = as_grid(client, run(client, field, "gradient", block=block))
    assert gradient.reshape(3, 5).tolist() == [[-25.5, -74.5, -70, -25.5, 5.5], [0] * 5, [0] * 5]


@pytest.mark.parametrize("order", "CF")
def test_an_offset_changes_no_bit(client, order):
    x, y, z = np.meshgrid(*[np.arange(32) * np.pi / 16] * 3, indexing="ij")
    pressure = (101325 + np.sin(x) * np.cos(y) * np.cos(z)).astype("f4", order)
    got, want = (
        run(client, field, "laplacian", spacing=np.pi / 16)
        for field in (pressure, pressure - np.float32(101325))
    )
    assert np.array_equal(got, want)


def test_an_axis_may_run_backwards(client):
    heights = np.array([60.0, 40, 20, 0]).reshape(4, 1, 1)
    assert (run(client, heights, "gradient", spacing=-10)[0] == 2).all()


def test_order_2_is_numpys_gradient(client, rng):
    field = random_array(rng, (3, 9, 50), "f8")
    expected = np.gradient(field, 0.5, 2, 3, edge_order=2)
    np.testing.assert_allclose(
        run(client, field, "gradient", spacing=(0.5, 2, 3)), expected, 0, 1e-13
    )


@pytest.mark.parametrize("block", LAYOUTS)
def test_a_nan_spreads_no_further_than_the_stencil(client, block):
    field = np.ones((17, 19, 21))
    field[8, 0, 10] = np.nan
    options = {"order": 4, "boundary": ("one_sided", "periodic", "one_sided")}
    gradient = as_grid(client, run(client, field, "gradient", block=block, **options))
    assert np.argwhere(gradient != 0).tolist() == (
        [[0, x, 0, 10] for x in (6, 7, 9, 10)]
        + [[1, 8, y, 10] for y in (1, 2, 17, 18)]
        + [[2, 8, 0, z] for z in (8, 9, 11, 12)]
    )


def test_refusals(client):
    scalar, vector = np.ones((9, 5, 9), "f4"), np.ones((3, 9, 5, 9), "f4")
    for field, op, options, message in [
        (scalar, "curl", {}, r"curl takes a vector field, .* shape is \[9, 5, 9\]"),
        (vector[:2], "gradient", {}, "gradient takes a scalar field"),
        (vector.T, "curl", {}, "--components-last"),
        (scalar[0], "laplacian", {}, "third axis of length 1"),
        (scalar, "laplacian", {"order": 4}, "axis 1 has 5 points, .* needs 6"),
        (scalar, "gradient", {"order": 3}, "2, 4, 6 or 8"),
        (scalar, "gradient", {"spacing": (1, 1, 0)}, "not be 0, but it is on axis 2"),
        (scalar, "gradient", {"spacing": -1e-40}, "out of range for float32"),
        (scalar, "gradient", {"spacing": np.nan}, "spacing: must be finite"),
        (scalar, "laplacian", {"spacing": 1e-30}, "out of range for float32"),
        (np.full((3, 3, 3, 3), -(2**53) - 1), "curl", {}, r"past 2\^53"),
        (np.full((3, 3, 3, 3), -(2**63)), "curl", {}, r"past 2\^53"),
        (np.full((3, 3, 3, 3), 2**64 - 1, "u8"), "curl", {}, r"past 2\^53"),
    ]:
        with pytest.raises(gcompute.InvalidError, match=message):
            client.stencil(field, op, **options)
    assert client.stencil(vector[:, :0], "divergence").output.shape == (0, 5, 9)
    assert not client.stencil(np.full((3, 3, 3, 3), -(2**53)), "curl").output.any()


@pytest.mark.parametrize("order", "CF")
def test_gcctl_takes_components_last(gcctl, rng, order):
    field = random_array(rng, (3, 5, 6, 7))
    np.save("v.npy", np.moveaxis(field, 0, -1).copy(order))
    gcctl(
        "stencil",
        "v.npy",
        "--components-last",
        "--op",
        "curl",
        "--spacing",
        "1,2,3",
        "-o",
        "curl.npy",
    )
    check_stencil(np.load("curl.npy"), field, "curl", spacing=(1, 2, 3))


@pytest.mark.parametrize(
    ("variant", "order", "block"),
    [
        ("auto", "C", None),
        ("auto", "C", (4, 4, 8)),
        ("turned", "F", None),
        ("pencil", "C", None),
        ("brick", "C", (4, 4, 8)),
    ],
)
def test_the_gradient_of_a_vector_field_in_a_mirror(client, rng, variant, order, block):
    field, options = (
        random_array(rng, (3, 5, 2, 36 + bool(block)), order=order),
        {"order": 6, "boundary": "mirror"},
    )
    given = gcompute.Bricks(to_bricks(field, block), field.shape[1:]) if block else field
    result = client.stencil(given, "gradient", variant=variant, **options)
    assert not result.warnings, result.warnings
    check_stencil(result.output, field, "gradient", block=block, **options)


@pytest.mark.parametrize("boundary", ["periodic", "mirror"])
@pytest.mark.parametrize(("order", "shape"), [(8, (2, 3, 2)), (6, (3, 1, 4)), (4, (2, 9, 3))])
def test_a_pencil_on_axes_shorter_than_its_reach(client, rng, boundary, order, shape):
    agree(client, random_array(rng, shape), "laplacian", "pencil", order=order, boundary=boundary)


@pytest.mark.parametrize("length", [37, 38])
def test_a_pencil_of_narrow_vectors_and_rows_left_over(client, rng, length):
    field = random_array(rng, (12, 21, length))
    options = {"order": 8, "variant": "pencil", "knobs": {"rows": 2}}
    check_stencil(client.stencil(field, "laplacian", **options).output, field, "laplacian", order=8)
