"""Files as programs export them give the clean table."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_new_rows
from nldacli.data.readers.calendars import as_shown
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError

CASES = Path(__file__).parents[1] / "cases"
CLEAN = (CASES / "clean.csv").read_bytes()
FRAME = pd.read_csv(CASES / "clean.csv")


def read(path, **keys):
    return load_dataset(DataSource(path=path, **keys))


def cells(path, **keys):
    with open_table(path, DataSource(path=path, **keys)) as table:
        return {name: list(as_text(table.column(name))) for name in table.names}


def assert_clean(path):
    data, clean = read(path), read(CASES / "clean.csv")
    assert_array_equal(data.inputs, clean.inputs)
    assert_array_equal(data.target, clean.target)
    return data


@pytest.fixture
def pack(tmp_path):
    def pack(members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "export.zip", "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "export.zip"

    return pack


@pytest.mark.parametrize("name", ["export.zip", "unicode.txt", "repeated-names.csv"])
def test_an_export_is_the_clean_table(name):
    assert_array_equal(load_new_rows(CASES / name, data := assert_clean(CASES / name)).inputs, data.inputs)


def test_what_accompanies_a_table_in_a_zip_is_passed_over(pack):
    beside = ["__MACOSX/study/._t.csv", "study/.DS_Store", "README.txt", "LICENSE", "codebook.pdf", "study/"]
    assert_clean(pack({**dict.fromkeys(beside, ""), "study/t.csv": CLEAN}))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav"])
def test_a_zip_may_hold_any_format(pack, tmp_path, suffix):
    save = {"xlsx": lambda path: FRAME.to_excel(path, index=False), "parquet": FRAME.to_parquet}
    save.get(suffix, lambda path: pyreadstat.write_sav(FRAME, path))(path := tmp_path / f"t.{suffix}")
    assert_clean(pack({path.name: path.read_bytes()}))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "b.txt"], "several tables: 'a.csv', 'b.txt'"),
        (["inner.zip", "README"], "no table"),
        ([], "no files"),
        *(([name], "no plain file") for name in ("../t.csv", "/t.csv", "C:\\t.csv", "a\\..\\..\\t.csv", "\x1b[2J.csv")),
    ],
)
def test_an_odd_archive_is_refused_and_nothing_is_written(pack, tmp_path, names, message):
    path = pack(dict.fromkeys(names, CLEAN))
    with pytest.raises(InputError, match=message):
        read(path)
    assert list(tmp_path.iterdir()) == [path]


def test_an_archive_is_refused_for_its_size_its_method_or_damage(pack, write, monkeypatch):
    with pytest.raises(InputError, match="another method"):
        read(pack({"t.csv": CLEAN}, zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match="is whole"):
        read(write(pack({"t.csv": CLEAN}, zipfile.ZIP_STORED).read_bytes().replace(b"46.0", b"64.0"), "bad.zip"))
    for limit, name in (("MAX_MEMBER_BYTES", "t.xlsx"), ("MAX_UNPACKED_BYTES", "t.csv")):
        monkeypatch.setattr(f"nldacli.data.readers.archives.{limit}", 999)
        with pytest.raises(InputError, match="limit of 999 bytes"):
            read(pack({name: CLEAN}))


def test_repeated_names_are_numbered_unless_that_leaves_doubt(write):
    path = CASES / "repeated-names.csv"
    data = read(path, drop="Checked_2")
    assert [column.name for column in data.columns] == ["age", "Checked_1", "region"]
    assert "'Checked_1', 'Checked_2'" in " ".join(data.notices)
    with pytest.raises(InputError, match="more than one column is called 'Checked'"):
        read(path, drop="Checked")
    with pytest.raises(InputError, match="has 3 columns called 'Checked'"):
        load_new_rows(write("age,Checked,Checked,Checked,region\n40,1,0,1,León\n"), data)


def test_spaces_part_the_levels_of_arff():
    assert read(CASES / "spaced-levels.arff").classes == ("n", "p")


def test_the_content_tells_the_kind_of_workbook(reference_data, write):
    old, new = (reference_data / "formats" / f"geometry.{suffix}" for suffix in ("xls", "xlsx"))
    assert cells(old) == cells(new) == cells(write(new.read_bytes(), "misnamed.xls"))


def test_sas_labels_come_from_the_folders_catalogue(reference_data, pack):
    files = [reference_data / "formats" / name for name in ("hadley.sas7bdat", "formats.sas7bcat")]
    for path in (files[0], pack({file.name: file.read_bytes() for file in files})):
        data = read(path, target="workshop")
        assert (data.classes, data.columns[0].categories) == (("R", "SAS"), ("Female", "Male"))


def test_spss_dates_beyond_the_calendar_of_python(reference_data):
    found = cells(reference_data / "formats" / "datetime.sav")
    assert (found["date"], found["time"][0]) == (["2014-09-22", "2014-09-23"], "12:11:10.090")


@pytest.mark.parametrize(
    ("program", "display", "number", "text"),
    [
        ("SAS", "YYMMDD10.", 366, "1961-01-01"),
        ("SAS", "DATETIME20.", 86461, "1960-01-02 00:01:01"),
        ("SPSS", "MOYR8", 86400, "1582-10-15"),
        ("SPSS", "TIME8", 90000, "25:00:00"),
    ],
)
def test_formats_of_dates(program, display, number, text):
    assert as_shown([number, np.nan], program, display) == [text, ""]


def test_stata_dates_agree_with_pandas_and_short_floats_match_their_marks(tmp_path):
    units = {unit: unit for unit in ("tc", "td", "tw", "tm", "tq", "th")}
    dates = pd.to_datetime(["1959-08-17", "2020-12-31", "2021-02-01"])
    frame = pd.DataFrame({**dict.fromkeys(units, dates), "x": np.float32([0.1, 99.9, 2.7]), "y": ["a", "b", "a"]})
    frame.to_stata(path := tmp_path / "t.dta", convert_dates=units, write_index=False)
    found, expected = cells(path), pd.read_stata(path)
    for unit in units:
        assert found[unit] == expected[unit].dt.strftime("%Y-%m-%d").tolist()
    assert_array_equal(read(path, missing="99.9", features="x").inputs.ravel(), [0.1, np.nan, 2.7])


def test_pythons_name_for_an_encoding_serves_for_stata(tmp_path):
    FRAME.to_stata(tmp_path / "t.dta", write_index=False, version=114)
    assert cells(tmp_path / "t.dta", encoding="latin-1")["region"] == FRAME["region"].tolist()


def test_spss_gives_its_codes_for_gaps(tmp_path):
    frame = pd.DataFrame({"a": [1, 98, 3.0], "b": [-7.5, 2, 9], "c": ["x", "no", "y"]})
    ranges = {"a": [{"lo": 97, "hi": 99}], "b": [{"lo": -1e9, "hi": -1}, 9], "c": ["no"]}
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav", missing_ranges=ranges)
    assert cells(path) == {"a": ["1", "", "3"], "b": ["", "2", ""], "c": ["x", "", "y"]}
    with open_table(path, DataSource(path=path)) as table:
        assert table.gap_codes == {"a": ("97", "98", "99"), "b": ("-7.5", "9"), "c": ("no",)}


# Each file is read in a fork of a process that has imported no reader's library.
READ_AFRESH = """
import os, sys
from nldacli.data.loading import DataSource, load_dataset
assert not {"pandas", "pyarrow", "pyreadstat", "python_calamine"} & set(sys.modules)
for path in sys.argv[1:]:
    if not os.fork():
        print(load_dataset(DataSource(path=path)).inputs.shape, flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_each_reader_imports_what_it_needs(tmp_path, write):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False)
    FRAME.to_parquet(tmp_path / "t.parquet")
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["region"])
    pyreadstat.write_sav(FRAME, tmp_path / "t.sav")
    write("x,y\n" + "".join(f"{row % 97}.{'5' * 14},{'ab'[row % 2]}\n" for row in range(110_000)), "long.csv")
    paths = [*(tmp_path / name for name in ("t.xlsx", "t.parquet", "parts", "t.sav")), CASES / "export.zip"]
    paths += [CASES / "spaced-levels.arff", tmp_path / "long.csv"]
    shapes = subprocess.check_output([sys.executable, "-c", READ_AFRESH, *paths], text=True, timeout=120)
    assert shapes.splitlines() == [f"({len(FRAME)}, 4)"] * 5 + ["(60, 1)", "(110000, 1)"]
