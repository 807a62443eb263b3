import csv
import os
import re
import sys
import tempfile
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import crowdbayes as cb
from crowdbayes.data.books import fold
from crowdbayes.io.writers import write_table
from tests.io.reading import CASES

AWKWARD = [*"=+-@'\",;\t|\r\n #\\.1aé\x1b\u2028", "NA", "_x000D_", "=1+1", "\r\n"]
# The readers trim cells, compose accents and take 7.0 for 7.
WORDS = (st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=5).map("".join) | st.text(min_size=1)).filter(
    lambda word: word == unicodedata.normalize("NFC", word).strip() and not re.search(r"\.0+$|\x00", word)
)


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "json", "jsonl"])
@given(words=st.lists(WORDS, min_size=1, max_size=6, unique_by=fold))
@example(words=["=\n,", "a\n\tb", "'=1", "''-x"])
def test_what_is_written_reads_back_equal(ending, words):
    rows = [[task, words[(at + 1) % len(words)], words[-at]] for at, task in enumerate(words)]
    with tempfile.TemporaryDirectory() as folder:
        write_table(pd.DataFrame(rows, columns=["task", "worker", "label"]), path := f"{folder}/f.{ending}", quiet=True)
        assert cb.read_answers(path).to_numpy().tolist() == rows


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_only_what_would_run_gets_an_apostrophe(here, dtype):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@x", "\t=1", " =1", "-inf"], ["-1", "+", "-", "+1.5e3", "a=b", "'a"]
    table = pd.DataFrame({"=head": pd.Series(formulas + harmless, dtype=dtype), "n": -1.5})
    with pytest.warns(cb.CrowdWarning, match="'=head', .*--raw-csv"):
        write_table(table, "f.csv")
    with Path("f.csv").open(newline="") as file:
        words, numbers = zip(*csv.reader(file), strict=True)
    assert words == ("'=head", *("'" + word for word in formulas), *harmless)
    assert set(numbers) == {"n", "-1.5"}
    write_table(table[len(formulas) :].set_axis(["a", "n"], axis=1), "f.csv")  # with no warning


def test_times_and_probabilities_keep_their_digits_in_json(here):
    when = pd.Timestamp("2025-01-02 03:04:05.123456", tz="UTC")
    write_table(pd.DataFrame({"task": [1], "worker": 1, "label": 0.123456789012345, "time": when}), "f.jsonl")
    assert cb.read_answers("f.jsonl").iloc[0].tolist() == ["1", "1", "0.123456789012345", when]


def test_a_cell_that_a_workbook_would_cut_is_refused(here):
    with pytest.raises(cb.InputError, match="'label' has more than a cell's 32,767"):
        write_table(pd.DataFrame({"label": ["x" * 32_768]}), "f.xlsx")


@pytest.mark.parametrize("ending", ["xlsx", "csv", "parquet"])
def test_a_full_disk_is_one_line(here, ending):
    """No file of the process may grow, temporary ones included."""
    code = "import resource as r; from crowdbayes.cli import main; r.setrlimit(r.RLIMIT_FSIZE, (9, 9)); main()"
    command = f'{sys.executable} -B -c "{code}" convert {CASES / "utf16/answers.txt"} -o out.{ending} 2>&1; echo $?'
    with os.popen(command) as said:
        assert said.read().splitlines()[1:] == [f"error: cannot write out.{ending}: File too large", "2"]
    assert not list(here.iterdir())
