import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nldacli.data.dataset import Column
from nldacli.data.loading import load_dataset
from nldacli.data.notation import Notation
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import as_text, with_empty_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError

HEADER = "dose,count,city,result\n"
ROWS = "0.5,1200,Rome,well\n-1.25,30,Oslo,sick\n2.5,,Rome,sick\n4,7,Oslo,well\n0.75,9,Oslo,well\n"
CLEAN = HEADER + ROWS
INPUTS = [[0.5, 1200, 1], [-1.25, 30, 0], [2.5, np.nan, 1], [4, 7, 0], [0.75, 9, 0]]
ARFF = """% a comment
@RELATION trial
@attribute 'dose' real [-2, 4]
@attribute count integer
@attribute city {Rome, Oslo}
@attribute result {well, sick}
@data
"""


def assert_clean(data):
    assert_array_equal(data.inputs, INPUTS)
    assert [column.categories for column in data.columns] == [None, None, ("Oslo", "Rome")]
    assert (data.classes, data.target.tolist()) == (("sick", "well"), [1, 0, 0, 1, 1])


SAVINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "minus sign": CLEAN.replace("-", "−"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("sick\n", "sick\n\n,,,\n  \n"),
    "title": "Trial results, 2020\n\n" + CLEAN,
    "padded title": "Trial results,,,\nSite,North,,\n,,,\n" + CLEAN,
    "Excel's delimiter line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by a script\n" + CLEAN + "# end\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "totals": CLEAN + "Total,1246,,\n",
    "pandas' index": "," + HEADER + "".join(f"{3 * i},{line}\n" for i, line in enumerate(ROWS.split())),
    "R's row names": HEADER + "".join(f'"{i}",{line}\n' for i, line in enumerate(ROWS.split(), 1)),
    "ARFF": ARFF + ROWS.replace(",,", ",?,").replace("Rome", "'Rome'") + "% end\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_of_a_table_reads_the_same(load, saving):
    data = load(SAVINGS[saving])
    assert_clean(data)
    assert [column.name for column in data.columns] == ["dose", "count", "city"]


@pytest.mark.parametrize("text", [ROWS, ROWS.replace(",,", ",?,").replace(",", " ").replace(".", ",")])
def test_columns_are_numbered_without_a_header(load, text):
    data = load(text)
    assert_clean(data)
    assert data.file_columns == ("1", "2", "3", "4")


def test_spaces_and_commas_within_cells_are_no_delimiters(load):
    for text in ("1,New York,a\n2,Los Angeles,b\n3,New York,a\n", '1 "York, UK" a\n2 "Bath, UK" b\n3 "York, UK" a\n'):
        assert load(text).inputs.tolist() == [[1, 1], [2, 0], [3, 1]]


def test_gzip(load):
    data = load(gzip.compress(CLEAN.encode()), "trial.csv.gz")
    assert_clean(data)
    assert data.name == "trial"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_names_the_encoding_whatever_the_key_says(load, encoding):
    content = ("\ufeff" + CLEAN.replace("dose", "dosé").replace("\n", "\r\n")).encode(encoding)
    for data in (load(content), load(content, encoding="cp1252"), load(gzip.compress(content), "t.csv.gz")):
        assert_clean(data)
        assert data.columns[0].name == "dosé"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_other_encodings_are_named_not_guessed(load, encoding):
    content = CLEAN.replace("dose", "dosé").encode(encoding)
    with pytest.raises(InputError, match=r"data\.encoding"):
        load(content)
    assert_clean(load(content, encoding=encoding))


def test_parquet_with_a_stored_index(write, tmp_path):
    pd.read_csv(write(CLEAN)).set_axis([5, 1, 9, 2, 7]).to_parquet(tmp_path / "trial.parquet")
    assert_clean(load_dataset(DataSource(path=tmp_path / "trial.parquet")))


def test_excel_takes_the_largest_sheet_unless_told(write, tmp_path):
    path = tmp_path / "trial.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"x": [1.5, 2.5], "label": ["NA", "01"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.read_csv(write(CLEAN)).to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    data = load_dataset(DataSource(path=path))
    assert_clean(data)
    assert "data.sheet chooses 'Notes'" in " ".join(data.notices)
    assert load_dataset(DataSource(path=path, sheet="Notes")).classes == ("01", "NA")
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        load_dataset(DataSource(path=path, sheet="data"))


def test_keel_names_its_target_and_declares_categories(load):
    data = load("@relation r\n@attribute c{a, b}\n@attribute level {1, 2}\n@outputs c\n@data\na, 2\nb, 1\nb, 2\n")
    assert (data.target_names, data.columns) == (("c",), (Column("level", ("1", "2")),))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", HEADER, "no rows of data"),
        ("t.csv", CLEAN + "1,2\n", "line 7 has 2 cells where the table has 4"),
        ("t.csv", CLEAN + "1,5,2,Rome,well\n", "line 7 has 5 cells"),
        ("t.csv", CLEAN.replace("Oslo,sick", 'Oslo,"sick'), "line 3.*quote"),
        ("t.csv", CLEAN.replace(",result", ""), "header has 3 names for 4 columns"),
        ("t.csv", "a;b\n1,234;x\n2,500;y\n7;x\n", r"line 2, column 'a': '1,234'.*data\.decimal"),
        ("t.csv", "a;b\n1.234;x\n2.500;y\n7;x\n", r"line 2, column 'a': '1.234'.*data\.decimal"),
        ("t.csv", "2019,2020,kind\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n", r"line 1.*data\.header"),
        ("t.txt", "+1 1:4.5 2:70\n-1 2:3\n", "LIBSVM"),
        ("t.rds", "", "does not read"),
        ("t.xlsx", CLEAN, "as a workbook"),
        ("t.parquet", CLEAN, "as Parquet"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "is whole"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_explained(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_keys_settle_what_is_ambiguous(load):
    text = "a;b\n1,234;x\n2,500;y\n7;x\n"
    assert load(text, decimal="comma").inputs.ravel().tolist() == [1.234, 2.5, 7]
    assert load(text, decimal="point").inputs.ravel().tolist() == [1234, 2500, 7]
    years = "2019,2020,kind\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n"
    assert load(years, header=True).file_columns == load(years, target="kind").file_columns == ("2019", "2020", "kind")
    assert_clean(load("w,x,y,z\n" + CLEAN.replace(",", ":"), skip_rows=1, delimiter=":"))


class TestLaterBlocks:
    @pytest.fixture(autouse=True)
    def small_blocks(self, monkeypatch):
        monkeypatch.setattr("nldacli.data.readers.text.BLOCK_BYTES", 300)
        monkeypatch.setattr("nldacli.data.readers.text.FEWEST_LINES", 1)

    @pytest.mark.parametrize(
        "rows",
        [
            ROWS,
            ROWS.replace(",", ";").replace(".", ","),
            ROWS.replace(",,", ",NA,").replace(",", "  "),
            ROWS.replace("1200", '"1,200"') + "\n",
            ROWS + ",,,\n",
            ROWS.replace("Rome", '"Rome,\nItaly"'),
        ],
    )
    def test_they_read_like_the_first(self, load, rows):
        data = load(rows * 40)
        assert_array_equal(data.inputs, INPUTS * 40)
        assert data.target.tolist() == [1, 0, 0, 1, 1] * 40
        assert not any("Left out" in notice for notice in data.notices)

    @pytest.mark.parametrize(
        ("cell", "label"),
        [(' "Rome ""old"" town"', 'Rome "old" town'), ('"Rome"', "Rome"), ('Rome 5" wide', 'Rome 5" wide')],
    )
    def test_quotes_mean_the_same_in_every_block(self, load, cell, label):
        data = load(HEADER + ROWS.replace("Rome", cell) * 40)
        assert data.columns[2].categories == ("Oslo", label)
        assert_array_equal(data.inputs, INPUTS * 40)

    def test_rows_of_empty_cells_can_be_kept(self, write):
        path = write(HEADER + (",,,\n" + ROWS * 4 + "\n") * 3 + ",,,\n")
        with open_table(path, DataSource(path=path)) as table:
            table = with_empty_rows(table)
            blocks = [table.first, *table.rest(Notation(), {0})]
        doses = [cell for block in blocks for cell in as_text(block.columns[0])]
        assert doses == ["", *["0.5", "-1.25", "2.5", "4", "0.75"] * 4] * 3

    @pytest.mark.parametrize("cell", ["high", "inf"])
    def test_errors_name_their_line(self, load, cell):
        with pytest.raises(InputError, match=f"line 203, column 'dose': '{cell}'"):
            load(HEADER + ROWS * 20 + "\n" + ROWS * 20 + f"{cell},1,Rome,well\n" + ROWS * 20)

    def test_a_column_that_starts_empty_is_judged_by_the_rest(self, load):
        data = load("a,b,c,y\n" + "1,,,p\n2,,,q\n" * 50 + "1,0.5,red,p\n2,7,blue,q\n", keep="a")
        assert data.columns[1:] == (Column("b"), Column("c", ("blue", "red")))
        assert data.inputs[-2:].tolist() == [[1, 0.5, 1], [2, 7, 0]]


@pytest.mark.parametrize(
    ("file", "rows", "inputs", "categorical", "classes"),
    [
        ("mammography.csv", 11183, 6, 0, 2),
        ("winequality-red.csv", 1599, 11, 0, 6),
        ("yeast.data", 1484, 8, 0, 10),
        ("abalone9-18.dat", 731, 8, 1, 2),
        ("credit-g.arff", 1000, 20, 13, 2),
        ("letter.csv", 20000, 16, 0, 26),
    ],
)
def test_real_files_load_from_their_path(reference_data, file, rows, inputs, categorical, classes):
    data = load_dataset(DataSource(path=reference_data / "panel" / file))
    assert (data.inputs.shape, len(data.classes)) == ((rows, inputs), classes)
    assert sum(column.categories is not None for column in data.columns) == categorical
    assert np.isfinite(data.inputs).all()


def test_both_wine_files_are_one_table(reference_data):
    point, comma = (load_dataset(DataSource(path=path)) for path in reference_data.glob("panel/winequality*"))
    assert_array_equal(point.inputs, comma.inputs)
    assert_array_equal(point.target, comma.target)
    assert (point.columns, point.classes) == (comma.columns, comma.classes)
