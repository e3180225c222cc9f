"""Workbooks, Parquet, and the files of SPSS, Stata and SAS."""

import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from nldacli.data.dataset import Column
from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_new_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError

ROWS = [["dose", "age", "result"], [0.5, 30, "well"], [1.5, 41, "ill"], [2.5, 52, "ill"]]
INPUTS = [row[:2] for row in ROWS[1:]]


def read(path, **keys):
    return load_dataset(DataSource(path=path, **keys))


@pytest.fixture
def workbook(tmp_path):
    def save(rows, change=lambda sheet: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_hidden_sheet_is_read_only_by_name(workbook):
    def hide(sheet):
        visible = sheet.parent.create_sheet("Data")
        for row in ROWS:
            visible.append(row)
        sheet.sheet_state, sheet.parent.active = "hidden", 1

    path = workbook([["k", "v"], *([n / 2, "xy"[n % 2]] for n in range(50))], hide)
    assert read(path).inputs.tolist() == INPUTS
    assert read(path, sheet="Sheet").classes == ("x", "y")


def test_a_formula_without_a_value_is_named(workbook):
    with pytest.raises(InputError, match="cell B5 has a formula"):
        read(workbook([*ROWS, [1, "=B2*2", "ill"]]))


def test_merged_cells(workbook):
    def merge(sheet):
        for cells in ("A1:B1", "C1:C2", "C4:C5"):
            sheet.merge_cells(cells)

    path = workbook([["Measured", None, "result"], *ROWS], merge)
    with pytest.raises(InputError, match="row 1: the header has merged cells, at 'Measured'"):
        read(path)
    data = read(path, skip_rows=1)
    assert (data.inputs.tolist(), data.target_names, data.target.tolist()) == (INPUTS, ("result",), [1, 0, 0])
    assert read(workbook([["A title"], *ROWS], lambda sheet: sheet.merge_cells("A1:C1"))).inputs.tolist() == INPUTS


def test_a_format_in_the_far_corner_does_no_harm(workbook):
    path = workbook(ROWS, lambda sheet: setattr(sheet["XFD20000"], "number_format", "0.0"))
    assert read(path).inputs.tolist() == INPUTS


def test_parquet_reads_like_its_csv(tmp_path):
    frame = pd.DataFrame(
        {
            "dose": np.float32([0.1, 2.7, np.nan, 1e-3]),
            "site": pd.Categorical([3, 10, 3, 7]),
            "stay": pd.to_timedelta([90, 86400, None, 1.5], unit="s"),
            "result": ["a", "b", "a", "b"],
        }
    )
    for index in (pd.Index([9, 4, 7, 5], name="who"), pd.RangeIndex(10, 18, 2, name="who")):
        frame.set_axis(index).to_parquet(tmp_path / "t.parquet")
        frame.set_axis(index).to_csv(tmp_path / "t.csv")
        data, text = read(tmp_path / "t.parquet", id="who"), read(tmp_path / "t.csv", id="who", categorical="site")
        assert (data.columns, data.ids.tolist()) == (text.columns, text.ids.tolist())
        assert_array_equal(data.inputs, text.inputs)
        assert data.inputs[0].tolist() == [0.1, 0, 90]


@pytest.mark.parametrize(("writer", "partition"), [("pandas", "age"), ("pandas", "result"), ("arrow", "age")])
def test_a_partitioned_folder(tmp_path, writer, partition):
    table = pa.Table.from_pandas(pd.DataFrame(ROWS[1:], columns=ROWS[0]))
    table = table if writer == "pandas" else table.replace_schema_metadata()
    pa.parquet.write_to_dataset(table, tmp_path / "parts", partition_cols=[partition])
    (tmp_path / "parts" / "_SUCCESS").touch()
    data = read(tmp_path / "parts")
    assert data.target_names == ("result",)
    assert sorted(map(sorted, data.inputs.tolist())) == INPUTS


SURVEY = pd.DataFrame({"age": [30.0, 999, 52, 47], "mood": [1.0, 3, 5, 2], "sex": [1.0, 2, 2, 1], "y": [0.0, 1, 1, 0]})
LABELS = {"mood": {1: "low", 5: "high"}, "sex": {1: "male", 2: "female"}, "y": {0: "well", 1: "ill"}}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_missing_codes(tmp_path, suffix):
    def save(frame, name):
        path = tmp_path / f"{name}.{suffix}"
        if suffix == "sav":
            pyreadstat.write_sav(frame, path, variable_value_labels=LABELS, missing_ranges={"age": [999]})
        else:
            frame = frame.astype({"age": object}).replace({"age": {999: "a"}})
            pyreadstat.write_dta(frame, path, variable_value_labels=LABELS, missing_user_values={"age": ["a"]})
        return path

    data = read(save(SURVEY, "all"))
    assert data.columns == (Column("age"), Column("mood"), Column("sex", ("female", "male")))
    assert (data.classes, data.target.tolist()) == (("ill", "well"), [1, 0, 0, 1])
    assert_array_equal(data.inputs[:2], [[30, 1, 1], [np.nan, 3, 0]])
    assert load_new_rows(save(SURVEY[:1], "one"), data).inputs.tolist() == [[30, 1, 1]]


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(pd.DataFrame(ROWS[1:], columns=ROWS[0]), tmp_path / "t.xpt")
    assert read(tmp_path / "t.xpt").inputs.tolist() == INPUTS


def test_a_damaged_file_or_a_missing_extra_is_named(write, monkeypatch):
    with pytest.raises(InputError, match="cannot be read as a file of SAS"):
        read(write("x,y\n", "t.sas7bdat"))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"SPSS.*pip install pyreadstat"):
        read(write("", "t.sav"))
