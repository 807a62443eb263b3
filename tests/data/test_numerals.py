"""A number is read as its writer meant it, or is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdbayes as cb
from crowdbayes.data.numerals import numerals
from tests.helpers import table
from tests.io.reading import written

NARROW = "\N{NARROW NO-BREAK SPACE}"
SPELLINGS = [("", "."), (",", "."), ("'", "."), (" ", "."), ("", ","), (".", ","), (" ", ","), (NARROW, ",")]


def spelled(value, digits, thousands, decimal):
    return f"{value / 10**digits:,.{digits}f}".translate({ord(","): thousands, ord("."): decimal})


def one_task(*labels, separator=";"):
    rows = [separator.join(["1", f"w{at}", label]) for at, label in enumerate(labels)]
    return written("\n".join([separator.join(["task", "worker", "label"]), *rows]))


@settings(max_examples=150)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6), st.integers(0, 4), st.sampled_from(SPELLINGS))
def test_any_spelling_is_read_rightly_once_its_decimal_mark_is_named(values, digits, spelling):
    cells = pd.Series([spelled(value, digits, *spelling) for value in values], name="label")
    cells.attrs["decimal"] = spelling[1]
    assert numerals(cells, "row")[0] == pytest.approx(np.array(values) / 10**digits, rel=1e-12)


@settings(max_examples=150)
@given(
    st.lists(st.integers(0, 10**7), min_size=1, max_size=6), st.sampled_from([0, 1, 2, 4]), st.sampled_from(SPELLINGS)
)
def test_with_no_hint_a_spreadsheets_column_is_right_or_refused(values, digits, spelling):
    cells = pd.Series([spelled(value, digits, *spelling) for value in values], name="label")
    cells.attrs["decimal"] = "semicolons" if spelling[1] == "," else None
    try:
        found = numerals(cells, "row", whole=not digits)[0]
    except cb.InputError:
        assert not digits
    else:
        assert found == pytest.approx(np.array(values) / 10**digits, rel=1e-12)


@pytest.mark.parametrize(
    ("labels", "separator", "flags", "low", "high"),
    [
        (["1.250", "1.260", "1.240", "980"], ";", "--kind counts", 1200, 1260),
        (["1.250", "1.260", "1.240", "980"], ",", "--kind counts", 1200, 1260),
        (['"1,250"', '"1,260"', '"1,240"'], ",", "--kind counts", 1240, 1260),
        (["1.000", "1.000", "1.000", "980"], ";", "--kind counts", 990, 1000),
        (["1.672,49", "1 672,49", "1672,49"], ";", "--kind numbers", 1672.48, 1672.5),
        (['"1,672.49"', "1'672.49", "1672.49"], ",", "--kind numbers", 1672.48, 1672.5),
        (["1.250", "1.261", "1.24"], ",", "--kind numbers", 1.24, 1.261),
        (["1,250", "1,260", "1,24"], ";", "--kind numbers", 1.24, 1.26),
        (["1.250", "1.260", "1.240"], ";", "--kind numbers --decimal comma", 1240, 1260),
        (["1.250", "1.260", "1.240"], ";", "--kind numbers --decimal point", 1.24, 1.26),
    ],
)
def test_labels(cli, labels, separator, flags, low, high):
    result = cli("aggregate", one_task(*labels, separator=separator), flags)
    assert low <= float(table(result.stdout)["label"][0]) <= high
    assert "set aside" not in result.stderr


@pytest.mark.parametrize("labels", [["980", "1.250", "1.260"], ["980", "1,250", "1,260"]])
def test_what_could_be_either_is_refused_with_its_row_and_a_remedy_that_works(cli, labels):
    said = cli("aggregate --kind numbers", one_task(*labels), code=2).stderr
    assert f"row 3 has '{labels[1]}'" in said
    assert "--decimal point or --decimal comma" in said


def test_gold_and_a_converted_table_are_read_as_the_answers_are(cli):
    written("task;truth\n1;1.300\n", "gold.csv")
    result = cli("aggregate --kind counts --gold gold.csv", path := one_task("1.250", "1.260", "980"))
    assert float(table(result.stdout)["label"][0]) == 1300
    assert table(cli("convert --decimal comma", path).stdout)["label"].tolist() == ["1250", "1260", "980"]


def test_a_spreadsheets_serial_dates(cli):
    days = {"a": "45658,25", "b": "45659,5", "c": "45700"}
    rows = [f"{task};{worker};{label};{day}" for task, day in days.items() for worker, label in ("ux", "vx", "wy")]
    path = written("\n".join(["task;worker;label;taken", *rows]))
    found = table(cli("totals --by taken:month", path).stdout)
    assert found["taken:month"].unique().tolist() == ["2025-01", "2025-02"]
    assert len(cb.read_answers(path, columns={"time": "taken"})) == 9


BOXES = {
    "x,y,width,height": "10,20,30,40",
    "X,Y,W,H": "10,20,30,40",
    "x,y,x2,y2": "10,20,40,60",
    "x1,y1,x2,y2": "10,20,40,60",
    "x0,y0,x1,y1": "10,20,40,60",
    "xmin,ymin,xmax,ymax,width,height": "10,20,40,60,640,480",
    "left,top,right,bottom": "10,20,40,60",
    "x_center,y_center,width,height": "25,40,30,40",
}


@pytest.mark.parametrize("names", BOXES)
def test_a_box_is_a_box_however_its_columns_are_named(cli, names):
    path = written("\n".join([f"image,worker,{names}", *(f"i,{worker},{BOXES[names]}" for worker in "abc")]))
    place = ["x", "y", "width", "height"]
    assert table(cli("marks", path).stdout)[place].to_numpy() == pytest.approx(np.array([[10, 20, 30, 40]]))
    fitted = cb.MarkConsensus().fit(pd.read_csv(path).rename(columns={"image": "task"}))
    assert fitted.objects_[place].to_numpy() == pytest.approx(np.array([[10, 20, 30, 40]]))


@pytest.mark.parametrize(
    ("content", "name", "place"),
    [
        ("Birds\n\nimage,worker,x,y\ni,a,1,2\n\ni,b,one,2\n", "f.csv", "row 6 "),
        ('image,worker,x,y,note\ni,a,1,2,"two\nlines"\ni,b,one,2,\n', "f.csv", "row 3 (line 4) "),
        ('{"image":1,"worker":1,"x":1,"y":1}\n\n{"image":1,"worker":2,"x":"one","y":1}\n', "f.jsonl", "row 3 "),
        (
            '[\n{"image":1,"worker":1,\n"x":1,"y":1},\n{"image":1,"worker":2,"x":"one","y":1}]',
            "f.json",
            "row 2 (line 4) ",
        ),
    ],
)
def test_a_message_gives_the_line_as_an_editor_numbers_it(cli, content, name, place):
    assert place in cli("marks", written(content, name), code=2).stderr
