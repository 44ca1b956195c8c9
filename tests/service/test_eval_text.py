"""What eval accepts as an expression, and what it says of the rest."""

import numpy as np
import pytest

import gcompute


def test_text_as_people_type_it(client):
    text = "\ufeff# twice\r\n\r\n\ty = (x +\r\n  x) * 1_0.e-1 ;; # done \u00e9\r\n"
    assert client.eval(text, {"x": [1.0, 2]}).y.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the expression is empty"),
        ("a = x\nb = x +", "line 2, column 8: expected a value, but the expression ends"),
        ("x + y", r"line 1, column 3: the shapes \[2, 3\] and \[4\] do not broadcast"),
        ("2 * z", "column 5: 'z' is not an input"),
        ("foo(x)", "there is no function 'foo'; there are abs, .* curl, .* mean, .*casts"),
        ("x and x", "use &"),
        ("0 < x < 1", "do not chain"),
        ("x > 0 & x", "needs parentheses"),
        ("x \u2212 1", "not plain ASCII"),
        ("x[0] = 1", "use where"),
        ("x[2]", "index 2 is out of range for axis 0"),
        ("x[y]", "constant integer"),
        ("x[x > 0]", "for a mask, use where"),
        ("uint8(x) + 700 % 400", "300 is out of range for uint8"),
        ("z = x + 1", "all the steps would be the same"),
        ("x[::0]", "cannot be 0"),
        ("max(x, x)", "use minimum or maximum"),
        ("sum(x, axis=2)", "axis 2"),
        ("min(x[:0])", "needs at least one value"),
        ("dx(x)", "give a 2D grid a third axis"),
        ("dy(x[..., None][:, :2])", "has 2 points"),
        ("uint8(x) + 300", "300 is out of range for uint8"),
        ("a, b = x", "one value for each name"),
        ("x; y", "only one expression can be without a name"),
        ("_a = x", "there is no output"),
        ("timing = x", "every reply has 'timing'"),
        ("histogram(x, 0, 0, 1)", "bins must be"),
        ("histogram(x, 5, 1, 0)", "low no more than high"),
        ("x = x[0]", r"must stay float64 \[2, 3\], but it becomes float64 \[3\]"),
        ("(" * 99 + "x" + ")" * 99, "nested more than 48 deep"),
        ("+".join("x" * 600), "over 1024 parts"),
        ("x" + " " * 4096, "the limit is 4096"),
        ("a = y[:, None] * y; " + "a = a[..., None] * y; " * 9, "at most 8 axes"),
        (
            "a = w[:, None] * w; " + "a = a[1:] + a[:-1]; a = a[:, 1:] + a[:, :-1]; " * 22,
            "too large once it is written out",
        ),
        ("np.mean(x)", r"by its name alone, as in mean\(x\)"),
        ("x += 1", r"assign as in x = x \+ 1"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(client, text, message):
    with pytest.raises(gcompute.Error, match=message):
        client.eval(text, {"x": np.ones((2, 3)), "y": np.ones(4), "w": np.ones(999)}, steps=2)
