"""The CSV writer, against Python's own reader."""

import csv
import io
import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nldacli.results.columns import Coded, Texts, csv_parts, unguarded, write_table


def written(header, *blocks):
    return b"".join(csv_parts(header, blocks)).decode()


@given(st.lists(st.tuples(st.text("a'=-1,\"\r\n é"), st.floats(allow_nan=False)), min_size=1))
def test_texts_and_numbers_come_back_exactly_and_no_text_is_a_formula(rows):
    texts, numbers = zip(*rows, strict=True)
    text = written(["=a", "b,c"], [np.array(texts, object), np.array(numbers)])
    header, *lines = csv.reader(io.StringIO(text, newline=""))
    assert header == ["'=a", "b,c"]
    assert [(unguarded(first), float(second)) for first, second in lines] == rows
    assert not any(first.startswith(("=", "-a")) for first, _ in lines)


def test_only_the_cells_that_need_quotes_get_them_and_a_gap_is_empty():
    block = [Coded(Texts(["x", "y,z"]), np.array([1, 0])), 7, None, np.array([np.nan, 0.1])]
    assert written("abcd", block) == 'a,b,c,d\n"y,z",7,,\nx,7,,0.1\n'


def test_a_lone_empty_cell_keeps_its_line():
    assert written("a", [np.array([np.nan, 2.5])]) == 'a\n""\n2.5\n'


def test_a_block_is_written_in_parts(monkeypatch):
    monkeypatch.setattr("nldacli.results.columns._CELLS_AT_ONCE", 1)
    assert written("a", [np.arange(600)]).split() == ["a", *map(str, range(600))]


def test_rows_of_mixed_cells(tmp_path):
    write_table(tmp_path / "t.csv", [{"b": True, "c": -np.inf}, {"b": "-x", "c": np.nan}], ["a"])
    assert (tmp_path / "t.csv").read_text() == "a,b,c\n,true,-inf\n,'-x,\n"


def test_writing_does_not_import_pandas():
    code = (
        "import sys, numpy; from nldacli.results.columns import *; "
        "list(csv_parts('a', [[numpy.ones(1)], [Coded(Texts('a'), numpy.zeros(1, int))]])); "
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
