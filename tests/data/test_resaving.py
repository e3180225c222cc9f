"""A model trained on one saving of a table, and applied to another."""

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nldacli.data.loading import load_dataset
from nldacli.data.new_rows import load_labelled, load_new_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError


@pytest.fixture
def saved(tmp_path):
    """A column `c` beside a class. A form is a format of Python's for a text file, or of Excel's for a workbook."""

    def save(name, values, form="{}", delimiter=","):
        rows = [("c", "y"), *((value, "ab"[row % 2]) for row, value in enumerate(values))]
        if "{" in form:
            lines = [f"c{delimiter}y", *(f"{form.format(value)}{delimiter}{label}" for value, label in rows[1:])]
            (path := tmp_path / f"{name}.csv").write_text("\n".join(lines))
            return path
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in book.active["A"][1:]:
            cell.number_format = form
        book.save(path := tmp_path / f"{name}.xlsx")
        return path

    return save


def trained_on(path, **keys):
    return load_dataset(DataSource(path=path, **keys))


# Each form, and what it makes of the number that is saved in it.
PERCENTAGES = {"{:.1%}": 0.01, "0%": 0.01, "0.0%": 0.01, "{}": 1, '0.0"%"': 1}


@pytest.mark.parametrize("largest", [30, 270])
@pytest.mark.parametrize("new_form", PERCENTAGES)
@pytest.mark.parametrize("training_form", PERCENTAGES)
def test_percentages_mean_the_same_in_every_saving(saved, training_form, new_form, largest):
    training, new = np.linspace(2, largest, 15), np.r_[np.linspace(3, largest, 19), 2 * largest].round(1)
    model = trained_on(saved("old", training * PERCENTAGES[training_form], training_form))
    inputs = load_new_rows(saved("new", new * PERCENTAGES[new_form], new_form), model).inputs[:, 0]
    assert_allclose(inputs / model.columns[0].range[1] * largest, new)


def test_bare_fractions_are_found_though_one_is_high_and_the_reading_is_told(saved):
    model, new = trained_on(saved("old", [0.02, 0.1, 0.3], "{:.0%}")), [*np.linspace(0.03, 0.3, 19), 0.65]
    rows = load_new_rows(saved("new", new), model)
    assert_allclose(rows.inputs[:, 0], np.multiply(new, 100))
    assert "read as fractions" in rows.notices[0]


@pytest.mark.parametrize("new", ["c\n99.9\n1.5\n", "c;y\n99,9;a\n1,5;b\n", "c;y\n99,90;a\n1,5;b\n"])
@pytest.mark.parametrize("mark", ["99.9", "99,9"])
@pytest.mark.parametrize("training", ["c,y\n1.5,a\n99.9,b\n2.5,b\n", "c;y\n1,5;a\n99,9;b\n2,5;b\n"])
def test_a_mark_for_a_gap_holds_with_either_decimal_mark(load, write, training, mark, new):
    model = load(training, missing=[mark])
    assert_array_equal(model.inputs[:, 0], [1.5, np.nan, 2.5])
    assert_array_equal(load_new_rows(write(new, "new.csv"), model).inputs[:, 0], [np.nan, 1.5])


def test_a_mark_with_three_decimals_keeps_the_meaning_that_it_had(load, write):
    model = load("c;y\n1,5;a\n9,999;b\n2,5;b\n", missing=["9,999"])
    assert_array_equal(load_new_rows(write("c\n9.999\n1.5\n", "new.csv"), model).inputs[:, 0], [np.nan, 1.5])


def test_a_mark_among_codes_also_holds_with_a_zero_fraction(saved):
    data = trained_on(saved("old", [1.0, 2.0, 9.0, 1.0]), missing=["9"], categorical=["c"])
    assert_array_equal(data.inputs[:, 0], [0, 1, np.nan, 0])


@pytest.mark.parametrize(("form", "delimiter"), [("{}", ","), ("{}", "\t"), ("@", "")])
def test_the_training_range_tells_thousands_points_from_decimal_ones(saved, form, delimiter):
    new = saved("new", ["1.454", "817", "1.928"], form, delimiter)
    for training, expected in (([400, 4000, 900], [1454, 817, 1928]), ([0.5, 900, 2], [1.454, 817, 1.928])):
        assert load_new_rows(new, trained_on(saved("old", training))).inputs[:, 0].tolist() == expected


def test_a_workbooks_true_numbers_have_no_decimal_mark(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "c", "y"), (5.52, "1,5", "a"), (None, "2,25", "b"), (3, "3", "a")]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_array_equal(trained_on(tmp_path / "book.xlsx").inputs, [[5.52, 1.5], [np.nan, 2.25], [3, 3]])


def test_a_column_in_far_smaller_units_is_noted(saved):
    model = trained_on(saved("old", [400, 4000, 900]))
    assert "check the units" in load_new_rows(saved("new", [0.5, 1.25, 3.5]), model).notices[0]
    assert load_new_rows(saved("new", [0, 0, 30, *range(300, 310)]), model).notices == ()


def test_yes_and_no_are_one_and_zero_only_where_nothing_else_occurs(load, write):
    model = load("c,y\nTrue,No\nFalse,Yes\nTrue,No\n")
    data = load_labelled(write("c,y\nno,1\nyes,0\n", "new.csv"), model)
    assert (data.inputs.tolist(), data.target.tolist()) == ([[0], [1]], [1, 0])
    model = load("c,y\nNo,a\nYes,b\nNo,a\n")
    with pytest.raises(InputError, match="no value of 'c' is known"):
        load_new_rows(write("c\n1\n2\n", "new.csv"), model)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "doubt"),
    [
        ("visit_date", RNG.integers(45_000, 46_000, 200), "dates"),
        ("merchant", RNG.choice([4111, 5411, 5732, 5812, 7995], 200), "read as codes"),
        ("area_code", RNG.choice([12, 13, 15], 200), "read as codes"),
        ("income", RNG.integers(45_000, 46_000, 200), None),
        ("year", RNG.integers(2015, 2021, 200), None),
        ("dose", RNG.choice([1000, 2500, 5000], 200), None),
        ("level", 1 + RNG.lognormal(2, 2, 200).round(3), None),
    ],
)
def test_numbers_that_are_no_quantity_are_not_read_as_one(load, name, values, doubt):
    data = load(f"{name},x,y\n" + "".join(f"{value},{row}.5,{'ab'[row % 2]}\n" for row, value in enumerate(values)))
    assert (data.columns[0].name == name and data.columns[0].categories is None) == (doubt is None)
    assert [doubt in notice for notice in data.notices] == ([True] if doubt else [])


def test_points_that_may_separate_thousands_are_refused(load):
    amounts = RNG.integers(400, 4000, 200)
    text = "income;y\n" + "".join(f"{value:,};{'ab'[value % 2]}\n".replace(",", ".") for value in amounts)
    with pytest.raises(InputError, match=r"data\.decimal"):
        load(text.replace(";", "\t"))
    assert_array_equal(load(text, decimal="comma").inputs[:, 0], amounts)


def test_a_table_with_its_cases_in_columns_gets_that_hint(load):
    rows = [["gene", *(f"s{n}" for n in range(30))], ["diagnosis", *"ab" * 15], *[["g", *"12" * 15]] * 9]
    with pytest.raises(InputError, match="transpose"):
        load("\n".join(map(",".join, rows)), target="diagnosis")


def test_a_word_that_is_merged_down_into_a_column_of_numbers_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "c", "y"), (None, 1.5, "a"), *((row + 0.5, row, "ab"[row % 2]) for row in range(30))]:
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="row 2, column 'x': 'x' is not a finite number"):
        trained_on(tmp_path / "book.xlsx")
