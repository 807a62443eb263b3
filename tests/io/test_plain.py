import gzip
import json
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.io.writers import write_table
from tests.io.reading import written

FILES = {
    cb.read_answers: [["task", "worker", "label"], ["007", "Zoë", "NA"], ["007", "b", "café"], ["2", "b", "None"]],
    cb.read_truth: [["task", "label"], ["007", "NA"], ["2", "café"]],
    cb.read_workers: [["worker", "school"], ["Zoë", "NA"], ["007", "café"]],
}
ROWS = FILES[cb.read_answers]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def cells(table):
    return (table if "label" in getattr(table, "columns", ()) else table.reset_index()).to_numpy().tolist()


VARIANTS = {
    "clean": text,
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "bars": lambda rows: text(rows, "|"),
    "spaces": lambda rows: text(rows, " , "),
    "windows": lambda rows: "\ufeff" + text(rows, end="\r\n"),
    "old mac": lambda rows: text(rows, end="\r"),
    "no last newline": lambda rows: text(rows).rstrip(),
    "quoted": lambda rows: text([[f'"{cell}"' for cell in row] for row in rows]),
    "upper header": lambda rows: text([[name.upper() for name in rows[0]], *rows[1:]]),
    "decomposed accents": lambda rows: unicodedata.normalize("NFD", text(rows)),
    "blank rows": lambda rows: "\n" + text([rows[0], [], rows[1], [""] * len(rows[0]), *rows[2:], []]),
    "title": lambda rows: "Pilot study, week 3\n\n" + text(rows, ";"),
    "separator hint": lambda rows: "sep=;\n" + text(rows, ";"),
    "trailing separator": lambda rows: text([[*row, ""] for row in rows]),
    "row numbers": lambda rows: text([[str(number or ""), *row] for number, row in enumerate(rows)]),
    "header twice": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
}


@pytest.mark.parametrize("read", FILES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(here, read, variant):
    found = read(written(VARIANTS[variant](FILES[read])))
    assert cells(found) == FILES[read][1:]
    assert found.attrs["account"].used == len(found)


@pytest.mark.parametrize("read", FILES)
@pytest.mark.parametrize("name", ["f.csv", "f.tsv", "f.csv.gz", "f.parquet", "f.xlsx", "f.jsonl", "f.json"])
def test_every_format_that_is_written_is_read(here, read, name):
    write_table(pd.DataFrame(FILES[read][1:], columns=FILES[read][0]), name)
    assert cells(read(name)) == FILES[read][1:]


@pytest.mark.parametrize("named", ["utf-8", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["f.csv", "f.json", "f.jsonl"])
def test_a_byte_order_mark_settles_the_encoding(here, name, encoding, named):
    write_table(pd.DataFrame(ROWS[1:], columns=ROWS[0]), name)
    written(("\ufeff" + Path(name).read_text("utf-8")).encode(encoding), name)
    assert cells(cb.read_answers(name, encoding=named)) == ROWS[1:]


def test_another_encoding_must_be_named(here):
    name = written(text(ROWS).encode(encoding := "cp1252"))
    with pytest.raises(cb.InputError, match=r"file\.csv.*--encoding"):
        cb.read_answers(name)
    assert cells(cb.read_answers(name, encoding=encoding)) == ROWS[1:]


def test_columns_by_synonym_or_by_option(here):
    assert cells(cb.read_answers(written(text([["Image ID", "Annotator", "Response"], *ROWS[1:]])))) == ROWS[1:]
    name = written(text([["foto", "wer", "was"], *ROWS[1:]]))
    assert cells(cb.read_answers(name, columns={"task": "foto", "worker": "wer", "label": "was"})) == ROWS[1:]


def test_spellings_of_one_label_are_merged_and_reported(here):
    answers = cb.read_answers(
        written("task,worker,label\n1,a,Yes\n1,b, yes \n1,c,Yes\n2,a,1.0\n2,b,1\n2,c,Yep\n"), relabel={"yep": "Yes"}
    )
    assert answers["label"].tolist() == ["Yes", "Yes", "Yes", "1", "1", "Yes"]
    assert "'yes' as 'Yes'" in str(answers.attrs["account"])


def test_a_column_per_worker(here):
    answers = cb.read_answers(written("task,ann,bo\n1,x,y\n2,,y\n3,y,x\n"))
    assert cells(answers)[:3] == [["1", "ann", "x"], ["1", "bo", "y"], ["2", "bo", "y"]]


def test_a_surveys_row_per_worker(here):
    name = written("respondent,school,q1,q2,q3\nann,long,x,y,x\nbo,short,y,y,\n")
    with pytest.raises(cb.InputError, match=r"'school'.*--attribute"):
        cb.read_export(name)
    export = cb.read_export(name, attributes=["school"])
    assert cells(export.answers)[2:] == [["q3", "ann", "x"], ["q1", "bo", "y"], ["q2", "bo", "y"]]
    assert export.workers["school"].to_dict() == {"ann": "long", "bo": "short"}


@pytest.mark.parametrize("row", ["3,a", "3,a,x,y", ",a,x"])
def test_a_malformed_row_stops_the_run_unless_it_is_skipped(here, row):
    name = written(f"task,worker,label\n1,a,x\n\n{row}\n2,a,\n4,a,y\n")
    with pytest.raises(cb.InputError, match=r"row 4 .*--skip-malformed"):
        cb.read_answers(name)
    account = cb.read_export(name, skip_malformed=True).account
    assert (account.rows, account.used, account.set_aside) == (5, 2, {"blank": 1, "malformed": 1, "no label": 1})


def test_row_numbers_stay_right_across_blocks(here, monkeypatch):
    monkeypatch.setattr("crowdbayes.io.tables.delimited.BLOCK", 256)
    rows = [f"{number},a,x" + "," * (number % 7 == 0) for number in range(300)]
    assert cb.read_answers(written("\n".join(["task,worker,label", *rows])))["task"].tolist() == [*map(str, range(300))]
    with pytest.raises(cb.InputError, match="row 302 has no worker"):
        cb.read_answers(written("\n".join(["task,worker,label", *rows, "9,,x"])))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.csv", "", "is empty"),
        ("f.csv", "1,a,x\n2,b,y\n", "add a header row"),
        ("f.csv", "task,worker,colour\n1,a,x\n", "no column for the label"),
        ("f.csv", "image,item,worker,label\n1,2,a,x\n", "could be in the columns 'image', 'item'"),
        ("f.csv", 'task,worker,label\n1,a,"x\n2,a,y\n3,a,y"\n', "row 2 opens a quotation mark"),
        ("f.csv.gz", gzip.compress(text(ROWS * 50).encode(), mtime=0)[:-20], "cannot be read"),
        ("f.xlsx", "task,worker,label", "not a readable workbook"),
        ("f.parquet", "task,worker,label", "cannot be read"),
        ("f.jsonl", '{"task": 1, "worker": 1, "label": 1}\n{"task"\n', "row 2 is not a JSON object"),
        ("f.json", json.dumps([{"task": 1, "worker": 1, "label": [{"a": 1}]}]), "holds lists"),
    ],
)
def test_what_cannot_be_read_names_the_file_and_the_cause(here, name, content, message):
    with pytest.raises(cb.InputError, match=f"^{name}: .*{message}"):
        cb.read_answers(written(content, name))


def test_conflicting_truth_and_a_missing_file(here):
    with pytest.raises(cb.InputError, match="task '1' conflicting"):
        cb.read_truth(written("task,truth\n1,x\n1,y\n"))
    with pytest.raises(cb.InputError, match="no such file"):
        cb.read_workers("none.csv")


def test_a_workbook_with_two_tables_needs_a_sheet(here):
    with pd.ExcelWriter("f.xlsx", engine="xlsxwriter") as book:
        for sheet, task in (("May", 1), ("June", 2.0)):
            pd.DataFrame([[task, "a", True]], columns=ROWS[0]).to_excel(book, sheet_name=sheet, index=False, startrow=2)
    with pytest.raises(cb.InputError, match="'May', 'June'; choose with --sheet"):
        cb.read_answers("f.xlsx")
    assert cells(cb.read_answers("f.xlsx", sheet="June")) == [["2", "a", "True"]]


def test_text_in_a_workbook_is_never_a_formula(here):
    openpyxl, words = pytest.importorskip("openpyxl"), ["=1+1", "{=SUM(A1)}", "http://example.org", "007"]
    write_table(pd.DataFrame({"=head": words}), "f.xlsx")
    column = next(openpyxl.load_workbook("f.xlsx").active.columns)
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in column] == [
        (x, "s", None) for x in ["=head", *words]
    ]


def test_a_failed_write_leaves_the_old_file(here):
    def parts():
        yield pd.DataFrame({"a": [1]})
        raise OSError(28, "No space left on device")

    with pytest.raises(cb.InputError, match="No space left"):
        write_table(parts(), written("old"))
    assert {file.name: file.read_text() for file in here.iterdir()} == {"file.csv": "old"}


def test_workers_in_a_wide_table_may_be_called_x_and_y(tmp_path):
    (tmp_path / "wide.csv").write_text("task,worker,x,y\n1,a,a,b\n2,b,b,b\n")
    answers = cb.read_answers(tmp_path / "wide.csv", layout="wide")
    assert answers["worker"].tolist() == ["worker", "x", "y"] * 2
    assert "positions" not in str(answers.attrs["account"])


@pytest.mark.parametrize(("last", "kept"), [("1", False), ("3", True)])
def test_ids_that_two_workers_share_on_a_task_are_not_used(tmp_path, last, kept):
    path = tmp_path / "answers.csv"
    path.write_text(f"answer_id,task,worker,label\n1,t,a,x\n,u,a,x\n2,u,b,y\n{last},t,b,y\n")
    answers = cb.read_answers(path)
    assert (len(answers), "answer_id" in answers) == (4, kept)
