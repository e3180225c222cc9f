"""Cells and layouts that real tables have, and new tables that are saved in another way than the training table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import fit

from nldacli.data.dataset import Column
from nldacli.data.new_rows import load_new_rows
from nldacli.errors import InputError

RNG = np.random.default_rng(0)
X = RNG.normal(size=60).round(2)
Y = RNG.choice(["a", "b"], 60)


@pytest.fixture
def beside(load):
    """Loads a table that has these cells as its first column, `c`."""
    return lambda cells, **keys: load(pd.DataFrame({"c": cells, "x": X, "y": Y}).to_csv(index=False), **keys)


def said(data):
    return " ".join(data.notices)


def test_a_new_file_with_another_decimal_mark(case, cases):
    data = case("decimal-train.csv")
    rows = load_new_rows(cases / "decimal-new.csv", data)
    assert rows.inputs[:, 0].tolist() == [2.125, 4.48, 1.95]
    assert [data.classes[label] for label in fit(data, "fisher").model.predict(rows.inputs).values] == [
        "well",
        "ill",
        "well",
    ]
    without_ranges = replace(data, columns=(Column("level"), Column("age")))
    with pytest.raises(InputError, match=r"'2\.125' may have a decimal mark or a thousands"):
        load_new_rows(cases / "decimal-new.csv", without_ranges)


@pytest.mark.parametrize(
    ("trained", "new", "value"),
    [
        ("1.5 4.5", "c;x\n2,125;1\n", 2.125),
        ("1.5 4.5", "c\tx\n2,125\t1\n", 2.125),
        ("1,5 4,5", "c,x\n2.125,1\n", 2.125),
        ("1500 4500,5", "c;x\n2.125;1\n", 2125),
        ("1500 4500.5", 'c,x\n"2,125",1\n', 2125),
        ("0 4500.5", "c;x\n2.125;1\n", None),
        ("0 4500,5", "c;x\n2.125;0.5\n", 2.125),
        ("0 4500,5", "c;x\n2.125;1\n", None),
        ("0 4500.5", "c\tx\n2,125\t1\n", None),
    ],
)
def test_three_digits_after_a_mark_are_settled_or_a_message(load, write, trained, new, value):
    data = load("c;x;y\n{};1;a\n{};2;b\n".format(*trained.split()))
    if value is None:
        with pytest.raises(InputError, match=r"data\.decimal"):
            load_new_rows(write(new, "new.csv"), data)
    else:
        assert load_new_rows(write(new, "new.csv"), data).inputs[0, 0] == value


def test_several_answers_in_a_cell_are_no_decimal_commas(case, load):
    with pytest.raises(InputError, match=r"column 'level': '1\.695'.*data\.decimal"):
        case("multiselect.csv")
    data = case("multiselect.csv", decimal="point")
    assert (data.inputs[0, 0], data.columns[2].name) == (1.695, "symptoms=1")
    data = load("x;asked;y\n" + "0.5;1,3;a\n2.125;2;b\n3.5;1,2,3;a\n" * 3, several_answers="asked")
    assert data.inputs[:3].tolist() == [[0.5, 1, 0, 1], [2.125, 0, 1, 0], [3.5, 1, 1, 1]]
    with pytest.raises(InputError, match=r"column 'x': '0\.5'.*'0,25' in column 'z'"):
        load("x;z;y\n0.5;0,25;a\n2.5;1,5;b\n")


def test_a_column_with_one_sign_is_numbers(case, load):
    assert case("signs.csv").inputs[0].tolist() == [4.677, 50, 18.1, 7685.22]
    assert load("c;y\n1.204,50 €;a\n-3 €;b\n0;a\n;b\n").inputs[:3, 0].tolist() == [1204.5, -3, 0]
    assert load("c,y\n-$5.00,a\n($7.50),b\n$ 2,a\n").inputs[:, 0].tolist() == [-5, -7.5, 2]
    assert load("x,price\n" + "".join(f'{x},"$1,{100 + n}.50"\n' for n, x in enumerate(X))).target[0, 0] == 1100.5


@pytest.mark.parametrize(("usual", "stray"), [("{}%", "0.18"), ("{}", "18%"), ("${}", "€5")])
def test_a_cell_with_another_sign_is_an_error(beside, usual, stray):
    with pytest.raises(InputError, match=f"line 61, column 'c': '{stray}'"):
        beside([*map(usual.format, X[1:]), stray])


def test_percentages_meet_a_spreadsheets_fractions(load, write):
    def read(trained, new):
        return load_new_rows(write(f"c\n{new}\n", "new.csv"), load("c,y\n{},a\n{},b\n".format(*trained))).inputs[0, 0]

    assert_allclose([read(("5%", "40%"), new) for new in ("18.1%", "18.1", "0.181")], 18.1)
    assert_allclose([read((0.05, 0.4), "18.1%"), read((5, 40), "18.1%")], [0.181, 18.1])
    with pytest.raises(InputError, match="is in €, but was in £"):
        read(("£5", "£40"), "€18")


def test_a_detection_limit_is_named_and_has_a_key(case, write):
    with pytest.raises(InputError, match=r"'<0\.15' is a value beyond a detection limit.*data\.detection_limit"):
        case("detection-limit.csv")
    assert case("detection-limit.csv", detection_limit="limit").inputs[6, 2] == 0.15
    data = case("detection-limit.csv", detection_limit="half")
    assert load_new_rows(write("level,age,lead\n>9,1,< 0.2\n"), data).inputs.tolist() == [[9, 1, 0.1]]


def test_bands_are_categories_and_no_detection_limits(beside):
    assert beside(["<40", "40-60", ">60"] * 20).columns[0].categories == ("40-60", "<40", ">60")


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("{}/80", "two numbers in one cell"),
        ("€{}M", "abbreviated amounts"),
        ("{} {unit}", "several units"),
        ("{prefix}{}", "codes, such as"),
        ("31.01.2{}", "dates"),
        ("{}:30", "times, such as"),
        ("10.0.0.{}", "an identifier"),
    ],
)
def test_the_note_gives_the_true_cause(beside, form, cause):
    prefixes, units = ["", "", "PC ", "A/5 "], ["kg", "g", "lb"]
    data = beside([form.format(100 + n, prefix=prefixes[n % 4], unit=units[n % 3]) for n in range(60)])
    assert data.columns == (Column("x"),)
    assert cause in said(data)


def test_a_few_compound_numbers_are_categories_with_a_note(beside):
    assert "read as categories, but seems to hold two numbers" in said(beside(["120/80", "130/90"] * 30))


@pytest.mark.parametrize("form", ["US${}", "R$ {}", "CHF {}", "{} EUR", "{} %"])
def test_other_signs(beside, form):
    assert_array_equal(beside(list(map(form.format, X))).inputs[:, 0], X)


def test_a_table_like_the_titanics_needs_no_keys(load):
    tickets = [f"{['', '', '', 'PC ', 'STON/O2. '][n % 5]}{17000 + n}" for n in RNG.integers(60, size=60)]
    table = {"PassengerId": range(1, 61), "Name": [f'Doe, Mr. "J{n}"' for n in range(60)], "Ticket": tickets}
    data = load(pd.DataFrame(table | {"Fare": X, "Survived": Y}).to_csv(index=False))
    assert data.columns == (Column("Fare"),)


def test_leading_zeros_mean_codes(beside, case):
    assert len(case("postcodes.csv").columns[0].categories) == 8
    codes = ["02134", "66415", "89805"] * 20
    assert beside(codes).columns[0].categories == ("02134", "66415", "89805")
    assert beside(codes, numeric="c").inputs[0, 0] == 2134
    assert beside(["02.5", "10.5"] * 30).inputs[0, 0] == 2.5


def test_labels_stay_as_typed_beside_a_word(case, load):
    assert case("mixed-labels.csv").classes == ("1", "1.0", "none")
    assert "'1.0' is read as the same class" in said(load("x,y\n1.5,1\n2,1.0\n3,0\n4,0\n"))


def test_a_retyped_code_is_matched_where_one_level_fits(case, cases, load, write):
    rows = load_new_rows(cases / "retyped-new.csv", case("retyped-train.csv", categorical="site"))
    assert (rows.inputs[:, 0].tolist(), rows.notices) == ([1, 0], ())
    rows = load_new_rows(write("c\n2\n", "new.csv"), load("c,y\n02,a\n002,b\n"))
    assert np.isnan(rows.inputs[0, 0])


def test_true_and_false_are_numbers_where_training_had_numbers(load, write):
    assert load_new_rows(write("c\nTRUE\nfalse\n", "new.csv"), load("c,y\n0,a\n1,b\n")).inputs.tolist() == [[1], [0]]


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("kind", ["fisher", "logistic"])
def test_far_rows_are_counted_and_never_nan(case, cases, kind, has_ranges):
    data = case("plain.csv")
    rows = load_new_rows(
        cases / "far-new.csv", data if has_ranges else replace(data, columns=(Column("level"), Column("age")))
    )
    assert f"In {'2 rows' if has_ranges else '1 row'} of far-new.csv, 'level' is far outside" in said(rows)
    assert_allclose(fit(data, kind).model.predict(rows.inputs).probabilities.sum(axis=1), 1)


class TestRowsThatAreNoCases:
    TABLE = pd.DataFrame({"name": [f"n{n}" for n in range(60)], "x": X + 5, "n": np.arange(60) % 7, "y": Y})

    def assert_clean(self, data):
        assert data.classes == ("a", "b")
        assert_allclose(data.inputs, self.TABLE[["x", "n"]])

    def test_the_named_files(self, case):
        totals, headers = case("summary-rows.csv"), case("extra-header-rows.tab")
        assert (totals.classes, len(totals.inputs)) == (("ill", "well"), 120)
        assert "line 122, 123" in said(totals)
        assert (headers.classes, headers.row_numbers[0], len(headers.inputs)) == (("no", "yes"), 1, 120)

    @pytest.mark.parametrize("ending", ["Mean,5,3,\nSD,1,2,\n", ",5,3,Average\n", "Razem,{},{},Razem\nŚrednia,5,3,-\n"])
    def test_summaries_at_the_end(self, load, ending):
        self.assert_clean(load(self.TABLE.to_csv(index=False) + ending.format(*self.TABLE[["x", "n"]].sum())))

    def test_subtotals(self, load):
        parts = self.TABLE[:25], self.TABLE[25:]
        text = "".join(
            part.to_csv(index=False, header=False) + ",{},{},Subtotal\n".format(*part[["x", "n"]].sum())
            for part in parts
        )
        data = load("name,x,n,y\n" + text)
        self.assert_clean(data)
        assert data.row_numbers[25] == 27

    def test_real_rows_with_such_words_stay(self, load):
        data = load(self.TABLE.to_csv(index=False) + "Max,5,3,a\n")
        assert len(data.inputs) == 61
        assert load(self.TABLE.replace({"y": {"a": "Total", "b": "Average"}}).to_csv(index=False)).inputs.shape == (
            60,
            2,
        )

    @pytest.mark.parametrize("extra", [",mg/dl,days,\n", "Your name?,Dose?,How many?,Outcome?\n"])
    def test_units_and_questions_under_the_header(self, load, extra):
        self.assert_clean(load(self.TABLE.to_csv(index=False).replace("\n", "\n" + extra, 1)))

    def test_a_repeated_header(self, load):
        self.assert_clean(load(self.TABLE[:30].to_csv(index=False) + self.TABLE[30:].to_csv(index=False)))

    def test_oranges_types_and_roles_are_used(self, load):
        header, body = self.TABLE[["y", "n", "x", "name"]].to_csv(index=False, sep="\t").split("\n", 1)
        data = load(f"{header}\nd\td\tc\tstring\nclass\t\t\tmeta\n{body}")
        assert (data.target_names, data.columns) == (("y",), (Column("n", tuple("0123456")), Column("x")))
        assert_array_equal(data.inputs[:, 1], X + 5)
