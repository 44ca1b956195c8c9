"""Text, .npy and the options that gcctl reads files with."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = [[1.5, -2], [3, 4000.25]]
POINTS = [[10.5, 20.25], [11.5, 21.25], [12.5, 22.25]]
NAN = np.nan


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n3,4000.25",
        "\ufeffx,y\r\n1.5, -2\r\n3, 4000.25\r\n\r\n",
        "1.5\t-2\r3\t4000.25\r",
        "   1.5    -2\n     3  4.00025e3  \n",
        "x;y\n1,5;-2\n3;4.000,25\n;\n",
        '"x, m","y"\n"1.5","-2"\n"3","4,000.25"\n',
        '"1,5",-2\n3,"4000,25"\n',
        "Survey of 2024, north field, final\n\n# metres\nx,y,\n1.5,-2,\n3,4000.25,\n,,\n",
        "x\ty\n1.5\t-2\n3\t4000.25\n".encode("utf-16"),
        "l\xe4nge,h\xf6he\n1.5,-2\n3,4000.25\n".encode("latin-1"),
    ],
)
def test_text_as_people_save_it(read, content):
    assert_array_equal(read(content)[0], np.array(TABLE), strict=True)


def points(*rows, head=""):
    """POINTS as text: each of `rows` is a line, with {} for its two numbers."""
    rows = rows * 3 if len(rows) == 1 else rows
    return head + "".join(row.format(*xy) + "\n" for row, xy in zip(rows, POINTS, strict=True))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (points('"1" {} {}', '"2" {} {}', '"3" {} {}', head='"a" "b"\n'), "a,b"),
        (points("7\t{}\t{}", head="a\tb\n"), "a,b"),
        (points('"r",{},{}', head='"","a","b"\n'), "a,b"),
        (points("{},{},note", head="a,b\n"), "a,b"),
        (points("0,{},{},cat", head=",0,1,label\n"), "1:3"),
        (points("the {} {}", "# {} {}", "## {} {}"), "1:"),
        (points("# {} {}", ", {} {}", "1,000 {} {}"), "1:"),
        (points('" {} {}', '"so {} {}', 'on" {} {}'), "1:"),
        (points("the\t{}\t{}", '"\t{}\t{}', "of\t{}\t{}"), "1:"),
        (points("the {} {} ", "#tag {} {} ", '" {} {} ', head="3 2\n"), "1:"),
        (points("{} {}", head="3\n"), ":"),
        (points("{},{},ok", '{},{},"two\r\n\r\n# 1,2 ""lines"""', '{},{},5" pipe'), "0:2"),
        (points("{},{},p;q", "{},{},p|r", "{},{},1;2", head="a,b,tags\n"), "a,b"),
        (points("true {} {}", "of {} {}", "the {} {}"), "1:"),
        (points("Room 1,{},{}"), "1:"),
        (points("1\t{}\t{}\t1,2,3,4,5"), "1:3"),
        (points("{},\t{}"), ":"),
        (points("{} {}", '"{}"\t {}', "  {}  {}"), ":"),
        (points("1,{},{}", head="#,a,b\n"), "a,b"),
        (points("{},{}", "#1.5,2.5\n{},{}", '# "so\n{},{}'), ":"),
        (points("x {} {}", "# x 1 2\ny {} {}", "z {} {}", head="# run 5\n"), "1:"),
        ("0.105D+02 20.25d0\n0.115D+02 2125D-2\n0.125D+02 22.25\n", ":"),
    ],
)
def test_tables_from_other_programs(read, content, columns):
    assert_array_equal(read(content, "--columns", columns)[0], POINTS)


@pytest.mark.parametrize(
    ("head", "separator"),
    [
        *((f"{lead_in}x y z", " ") for lead_in in ("% ", "# ", "#", "//", "Columns: ", "# Cols: ")),
        *((f"{lead_in}x,y,z", ",") for lead_in in ("% ", "# ", "//", "Columns: ")),
        ("# x\ty\tz", "\t"),
        ("ITEM: ATOMS x y z", " "),
        ("VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 3\nDATA ascii", " "),
        ("A survey of x and y\nx y z", " "),
        ("# sorted by x\nx y z", " "),
        ("Name,Ada,Lovelace\nSite,north,field\nx,y,z", ","),
    ],
)
def test_names_are_found_after_a_lead_in_or_a_title(read, head, separator):
    content = points(separator.join(["{}", "{}", "7"]), head=head + "\n")
    assert read(content, "--columns", "x,y")[0].tolist() == POINTS


def test_a_name_may_include_its_mark(read):
    assert read(points("{} {}", head="#x y\n"), "--columns", "#x,y")[0].tolist() == POINTS


@pytest.mark.parametrize("names", [[0, 2], [2, 0], [0.1, 0.2], [False, True]])
def test_numbers_as_names_above_the_index_of_pandas(read, names):
    content = pytest.importorskip("pandas").DataFrame(POINTS, columns=names).to_csv()
    assert read(content, "--columns", "1:")[0].tolist() == POINTS


@pytest.mark.parametrize(
    ("head", "rows", "options", "marker"),
    [
        ("id,v\nA,?\n", "B,4\nC,5\n", ["--columns", "v"], "?"),
        ("id v\nA lost\n", "B 4\nC 5\n", ["--columns", 1], "lost"),
        ("v\n<0.5\n", "4\n5\n", [], "<0.5"),
        ("v\n-\n", "4\n5\n", [], "-"),
        ("v\n#DIV/0!\n", "4\n5\n", [], "#DIV/0!"),
        ("a,b,c\nNone,None,None\n", "4,4,4\n5,5,5\n", [], "None"),
        ("a,b\nm,s\nlost,lost\n", "4,4\n5,5\n", [], "lost"),
        ("?,?\n", "4,4\n5,5\n", [], "?"),
        ("A,lost\n", "B,4\nC,5\n", ["--columns", 1, "--header", "no"], "lost"),
    ],
)
def test_a_first_row_of_unknown_markers_is_no_title(read, head, rows, options, marker):
    refusal, line = read(head + rows, *options, status=1), head.count("\n")
    assert f"'{marker}' is not a number; name it in --missing" in refusal
    assert f"--skip-rows {line}" in refusal
    assert_array_equal(read(head + rows, *options, "--missing", marker)[0][:, -1], [NAN, 4, 5])
    column = int(rows[0].isalpha())
    assert read(head + rows, "--skip-rows", line, "--columns", column)[0].tolist() == [[4], [5]]


@pytest.mark.parametrize("options", [[], ["--header", "yes"]])
@pytest.mark.parametrize("name", ['"x"', "x", "Depth (m)"])
def test_one_column_with_decimal_commas(read, name, options):
    content = f"{name}\n1,5\n-2,25\n3\n"
    assert "give --decimal , for one column" in read(content, *options, status=1)
    assert read(content, *options, "--decimal", ",")[0].tolist() == [[1.5], [-2.25], [3]]


def test_two_columns_below_one_word(read):
    assert read("Survey\n1,5\n2,25\n", "--delimiter", ",")[0].tolist() == [[1, 5], [2, 25]]
    assert read("Survey\n1,5\n2,2.5\n")[0].tolist() == [[1, 5], [2, 2.5]]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a,b\nTrue,1.5\nFalse,2\n", [[1, 1.5], [0, 2]]),
        ("ok\nTRUE\nFALSE\n", [[1], [0]]),
        ("true,false\nfalse,false\n", [[1, 0], [0, 0]]),
        ("False,True\n3,4\n", [[3, 4]]),
    ],
)
def test_true_and_false(read, content, values):
    assert read(content)[0].tolist() == values


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("values", [POINTS, [[3, 4], [5, 6]], [[1.5], [2.5]]])
def test_the_default_header_of_pandas(read, values, separator):
    pd = pytest.importorskip("pandas")
    table, messages = read(pd.DataFrame(values).to_csv(sep=separator), "--columns", "1:")
    assert (table.tolist(), "warning" in messages) == (values, False)


@pytest.mark.parametrize(
    ("content", "columns", "option", "first_row"),
    [
        (points("{},{}", head="0,1\n"), ":", "--header", [0, 1]),
        (points("{},{}", head="Run of May\n0,1\n"), ":", "--header", [0, 1]),
        (points("7,{},{}", head="0,1,2\n"), "1:", "--header", [1, 2]),
        (points("A,{},{}", head="country,2020,2019\n"), "1:", "--header", [2020, 2019]),
        (points("A,5,{},{}", head="id,2019,2020,2021\n"), "2:", "--header", [2020, 2021]),
        (points("7,{},{}", head="id,a,b\n#101,1,2\n"), "a,b", "--comments", [1, 2]),
        (points("5,{},{}", head=",7,3\n"), "1:", "--header", [7, 3]),
        (points("A,{},{}", head=",0.5,0.25\n"), "1:", "--header", [0.5, 0.25]),
        (points("0,{},{}", "1,{},{}", "2,{},{}", head="id,7,3\n"), "1:", "--header", [7, 3]),
        (points("of {} {}", head="#tag 1 5\n"), "1:", "--comments", [1, 5]),
    ],
)
def test_an_ambiguous_line_is_refused_and_either_answer_works(
    read, content, columns, option, first_row
):
    refusal = read(content, "--columns", columns, status=1)
    assert f"give {option} yes or {option} no" in refusal
    assert read(content, "--columns", columns, option, "yes")[0].tolist() == POINTS
    assert read(content, "--columns", columns, option, "no")[0].tolist() == [first_row, *POINTS]


@pytest.mark.parametrize(
    ("content", "warns"),
    [
        ("0,1,2\n3,4,5\n", False),
        ("0,0,0\n1.5,2.5,3.5\n", False),
        ("1,2,3\n", False),
        ("1,2\n3,4.5\n", False),
        ("1\n2.5\n", False),
        ("0,1\n0.5,1.5\n1,2\n", False),
        ("0,1,2\n7,3,9\n", True),
        ("0\n2.5\n", True),
        ("2000,2005,2010\n1.5,2.5,3.5\n", True),
    ],
)
def test_a_first_row_that_only_resembles_a_header_is_data(read, content, warns):
    table, messages = read(content)
    assert_array_equal(table, np.loadtxt(content.splitlines(), delimiter=",", ndmin=2))
    assert ("give --header yes" in messages) == warns


@pytest.mark.parametrize(
    ("content", "advice", "options", "values"),
    [
        ("x,2020\n1,2\n", "--header yes", [], [[1, 2]]),
        ("1,?\n", "--missing", ["?"], [[1, NAN]]),
        ("1,5 2,5\n", "--delimiter", ["space"], [[1.5, 2.5]]),
        ("2024\nx,y\n1,2\n", "--skip-rows 1", [], [[1, 2]]),
        ("#a,1,2\n", "--comments no", ["--columns", "1:"], [[1, 2]]),
    ],
)
def test_advice_works(read, content, advice, options, values):
    assert advice in read(content, status=1)
    assert_array_equal(read(content, *advice.split(), *options)[0], values)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("a,b\nNA,NA\n1.5,2\n", [], [[NAN, NAN], [1.5, 2]]),
        ("#N/A;n/a\n1,5;NA\n", [], [[NAN, NAN], [1.5, NAN]]),
        ("ada,NA\nbob,2\n", ["--columns", 1], [[NAN], [2]]),
        ("id,x\nada,\nbob,2\n", ["--columns", "x"], [[NAN], [2]]),
        ('x\n1\n""\n""\n2\n""\n', [], [[1], [NAN], [NAN], [2]]),
        ('""\n1\n""\n2\n', [], [[NAN], [1], [NAN], [2]]),
        ("x,y\n,\n1,2\n\n,\n3,4\n,\n# end\n,\n", [], [[NAN, NAN], [1, 2], [NAN, NAN], [3, 4]]),
        ("1,5\t2\n\t\n3\t4\n", [], [[1.5, 2], [NAN, NAN], [3, 4]]),
        ("NA,EU\n1,\n2,3\n", [], [[1, NAN], [2, 3]]),
        ("?,?\n-9999.0,2\n", ["--missing", "?,-9999"], [[NAN, NAN], [NAN, 2]]),
    ],
)
def test_missing_values(read, content, options, values):
    table, messages = read(content, *options)
    assert_array_equal(table, values)
    assert f"read as NaN: {np.isnan(values).sum()}," in messages


@pytest.mark.parametrize(
    "content",
    [
        "x,y\nm,m\n1,2\n",
        "x y\n(s) m/s\n1 2\n",
        "Field survey\nx y\n1 2\n",
        "x,y\nA long title, with commas, above\n1,2\n",
    ],
)
def test_labels_are_names_and_not_units_or_titles(gcctl, content):
    lines = gcctl("reduce", "-", "--ops", "sum", "--axis", 0, stdin=content).stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [["x", "1"], ["y", "2"]]


@pytest.mark.parametrize("columns", ["1:3", "1:", "1,2", "x,y", "x, 2"])
def test_columns_and_skipped_rows(read, columns):
    content = "2 3 5\nname,x,y\nada,1.5,-2\nbob,3,4000.25\n"
    assert_array_equal(read(content, "--columns", columns, "--skip-rows", 1)[0], TABLE)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ('1,"a\n5,b"\n2,c\n', "line break between quotes: 1, the first at line 1"),
        ("x,y\n#5,5\n1,1\n2,2\n", "start with '#' are passed over: 1"),
        ("1.O\n1\n2\n", "'1.O' is taken for a column's name"),
        ("x,y\n\n1,1\n\n2,2\n,\n", None),
    ],
)
def test_a_row_that_may_be_data_is_not_passed_over_in_silence(read, content, warning):
    table, messages = read(content, "--columns", 0)
    assert table[:, 0].tolist() == [1, 2]
    assert warning in messages if warning else "warning" not in messages


@pytest.mark.parametrize(
    "option",
    [
        *(("--columns", 0), ("--skip-rows", 1), ("--delimiter", ";"), ("--decimal", ",")),
        *(("--header", "no"), ("--comments", "no"), ("--missing", "?")),
    ],
)
def test_options_for_text_need_text(read, option):
    np.save("a.npy", TABLE)
    assert f"{option[0]} is for text files" in read(Path("a.npy"), *option, status=2)


@pytest.mark.parametrize(
    "option", [("--shape", 4), ("--offset", 8), ("--order", "F"), ("--dtype", ">f8")]
)
def test_options_for_raw_bytes_need_raw_bytes(read, option):
    np.save("a.npy", TABLE)
    refusal = read(Path("a.npy"), *option, status=2)
    assert option[0] in refusal and "is for files of raw bytes" in refusal


@pytest.mark.parametrize(
    "option", [("--dtype", "float32"), ("--grid", "2,2,2"), ("--components-last",)]
)
def test_options_for_files_need_a_file(gcctl, client, option):
    client.put("x", TABLE)
    refusal = gcctl("reduce", "@x", "--ops", "sum", *option, status=2).stderr
    assert f"{option[0]} is for files that are read" in refusal


def test_a_row_of_totals_is_read_with_a_warning(read):
    table, warning = read("a,1\nb,5\nTotal,6\n", "--columns", 1)
    assert table.sum() == 12 and "totals are read as data: 1, the first at line 3" in warning


def test_an_empty_cell_is_nan_with_a_warning(read):
    table, warning = read("a,b\n1,\n,4\n")
    assert_array_equal(table, [[1, np.nan], [np.nan, 4]])
    assert "read as NaN: 2, the first at line 2" in warning


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "id,x\nada,1\nbob,2\n",
            [],
            "f: line 2, column 0: 'ada' is not a number; pick the columns",
        ),
        ("x y z (m)\n1 2 3\n", ["--columns", "y"], "line 1 do not match the 3 columns"),
        ("t (s) x\n1 2\n", ["--columns", "t"], "line 1 do not match the 2 columns"),
        ("# x y\n1.5 2 3\n", ["--columns", "x"], "line 1 do not match the 3 columns"),
        ("a,b,c\n1,2\n", ["--columns", "b"], "line 1 do not match the 2 columns"),
        ("FIELDS x y h\n1 2 3 4\n", ["--columns", "x"], "line 1 do not match the 4 columns"),
        ("# x y z\n# sorted by x\n1 2 3\n", ["--columns", "x"], "lines 1 and 2 could each name"),
        ("1,2o\n3,4\n", [], "line 1, column 1: '2o'"),
        ("1,2\n#DIV/0!,4\n", [], "line 2, column 0: '#DIV/0!'"),
        ('a,b\n1,"x\ny"\n?,z\n', ["--columns", "a"], "line 4, column 0: '?'"),
        ('1,"2\n3,4\n', [], "line 1, column 1: '\"2'"),
        ("1\n1d5\n", [], "'1d5' is not a number"),
        ("1\nNA\n", ["--dtype", "int8"], "'NA' does not fit --dtype int8"),
        ("3 2\nthe 1 2\nof 3 4\n", ["--columns", "1:"], "count of 3 rows, but 2 follow"),
        ("1,2\n3\n5,6\n", [], "line 2 has 1 columns, but line 1 has 2"),
        ("1,2\n3,4,5\n", [], "line 2 has 3 columns"),
        ("1,234\t5\n", [], "'1,234' may be a fraction or thousands; give --decimal"),
        ("1,5;2.5\n", [], "decimal comma"),
        ("1,2\n", ["--columns", "0:3"], "outside the 2 columns"),
        ("a,b\n1,2\n", ["--columns", "c"], "no column is named 'c'; the header has a, b"),
        ("1.5\n", ["--dtype", "int32"], "'1.5' does not fit --dtype int32"),
        ("1e39\n", ["--dtype", "float32"], "does not fit --dtype float32"),
        ("1e400\n2\n", [], "line 1, column 0: '1e400' does not fit --dtype float64"),
        ("1e5000\n", ["--dtype", "int64"], "does not fit --dtype int64"),
        ("-1\n", ["--dtype", "uint64"], "does not fit --dtype uint64"),
        ("", [], "no rows of numbers"),
        ("x,y\n", [], "no rows of numbers"),
        (b"\0\1\2", [], "--shape and --dtype"),
        (b"\0\1\2", ["--shape", "2", "--dtype", "int16"], "3 bytes, but int16 [2] takes 4"),
    ],
)
def test_refusals_name_the_place(read, content, options, message):
    assert message in read(content, *options, status=1)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_big_endian_npy(gcctl, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(6, dtype=">f4").reshape(2, 3), version)
    assert gcctl.json("reduce", "x.npy", "--ops", "sum", "--axis", 0)["sum"] == [3, 5, 7]


def test_damaged_npy(read):
    np.save("x.npy", np.arange(6.5))
    whole = Path("x.npy").read_bytes()
    assert "cut short" in read(whole[:-1], status=1)
    assert "inside its header" in read(whole[:40], status=1)
    assert "--dtype: value 6 is 0.5, which int8" in read(
        whole[:-8] + np.float64(0.5).tobytes(), "--dtype", "int8", status=1
    )


def test_public_files(read, data):
    files = list(data.glob("npy/f64_*"))
    assert len(files) == 4
    for file in files:
        assert_array_equal(read(file)[0], np.arange(24).reshape(2, 3, 4))
    assert read(data / "npy/bool_standard.npy")[0].sum() == 14
    assert "complex" in read(next(data.glob("npy/c64_*")), status=1)
    vectors = read(data / "known_f32.fvecs")[0]
    assert vectors.shape == (5, 6)
    assert [vectors[0, 0], vectors[-1, -1]] == pytest.approx([-0.5297755, 1.760032])
    assert read(data / "nist/Lew.dat", "--skip-rows", 39)[0].mean() == pytest.approx(-177.435)


def test_text_is_rounded_as_python_rounds_it(gcctl, client, rng):
    cells = [
        f"{x:.{n % 19}f}"
        for n, x in enumerate(rng.normal(size=3000) * 10.0 ** rng.integers(-3, 9, 3000))
    ]
    cells += ["-0", "5.", ".5", "-.25", "+1", "999999999999999", "9007199254740993", "1e-3"]
    # Just beside halfway between two doubles, where rounding twice goes wrong.
    halfway = rng.random(3000).astype("g") / 2 + 0.5 + np.longdouble(2) ** -54
    cells += [np.format_float_scientific(x, 18, unique=False) for x in halfway]
    gcctl("put", "x", "-", stdin="\n".join(cells))
    assert client.get("x").tobytes() == np.array([float(cell) for cell in cells]).tobytes()


def test_long_text_shows_progress(gcctl):
    done = gcctl(
        "reduce", "-", "--ops", "count", "--progress", stdin=("1" + " " * 99 + "\n") * 180_000
    )
    assert ("46%" in done.stderr, done.stdout.split()) == (True, ["count", "180000"])
