import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from nldacli.data.dataset import Column
from nldacli.data.source import DataSource
from nldacli.errors import InputError


def table(**columns):
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])


def with_target(values):
    return table(x=np.arange(len(values)) / 4, y=values)


def said(data):
    return " ".join(data.notices)


X = [0.5, 1.5, 2.5, 4.5] * 5
Y = ["a", "b"] * 10


def test_labels_are_kept_as_typed(load):
    data = load(with_target(["NA", "None", "yes", "01", "1", "yes ", "Yes"] * 2))
    assert data.classes == ("01", "1", "NA", "None", "Yes", "yes")
    assert data.target.tolist() == [2, 3, 5, 0, 1, 5, 4] * 2
    assert "only in case or form are kept apart: 'Yes', 'yes'" in said(data)


def test_numeric_labels_are_in_numeric_order(load):
    data = load(with_target(["10", "-1", "2", "2.0"] * 3))
    assert (data.classes, data.target[:4].tolist()) == (("-1", "2", "10"), [2, 0, 1, 1])


@pytest.mark.parametrize(
    ("values", "default", "task"),
    [
        ([0, 1] * 10, "regression", "classification"),
        ([3, 4, 5, 6] * 5, None, "classification"),
        ([3, 4, 5, 6] * 5, "regression", "regression"),
        (list(range(30)) * 5, None, "regression"),
        (list(range(30)) * 5, "classification", "classification"),
        (range(100, 130), "classification", "regression"),
        (X, "classification", "regression"),
        (["01", "02", "03"] * 5, "regression", "classification"),
    ],
)
def test_the_task_follows_the_target(load, values, default, task):
    data = load(with_target(values), default_task=default)
    assert data.outcome.task == task
    assert task in data.summary


def test_several_targets_weights_and_groups(load):
    text = table(u=[1, 2, 3], x=[7, 8, 5], v=[0.5, 1, 2], w=[2, 1, 0.5], site=["b", "a", "b"])
    data = load(text, target=["v", "u"], weight="w", group="site")
    assert (data.columns, data.target.tolist()) == ((Column("x"),), [[0.5, 1], [1, 2], [2, 3]])
    assert (data.weights.tolist(), data.cases.groups.tolist()) == ([2, 1, 0.5], [1, 0, 1])


def test_gaps_are_counted_and_rows_without_a_target_left_out(load):
    data = load(table(x=[1, "?", "NA", "", "-999.0", 6, 7], y=[*"ababa", "", "b"]), missing="-999")
    assert_array_equal(data.inputs.ravel(), [1, np.nan, np.nan, np.nan, np.nan, 7])
    assert "Left out 1 row" in said(data)
    assert "4 missing values" in said(data)


@pytest.mark.parametrize(
    "column",
    [
        {"n": range(1, 21)},
        {"n": range(19, -1, -1)},
        {"patient_id": range(1000, 1140, 7)},
        {"name": [f"P{number}" for number in range(20)]},
        {"seen": ["2020-01-31", "2021-05-02"] * 10},
        {"unused": [""] * 20},
    ],
)
def test_columns_that_are_no_inputs_are_left_out(load, column):
    data = load(table(**column, x=X, y=Y))
    assert data.columns == (Column("x"),)
    assert f"Left out '{next(iter(column))}'" in said(data)


def test_keys_choose_the_columns(load):
    text = table(n=range(20), code=[10, 9] * 10, acid=[*range(51, 61)] * 2, flat=[3] * 20, y=Y)
    assert load(text, features=["code", "n"], categorical="code").columns == (Column("n"), Column("code", ("9", "10")))
    data = load(text, drop=["n", "code"])
    assert data.columns == (Column("acid"), Column("flat"))
    assert data.notices == ("Constant, and so of no use as an input: 'flat'.",)


def test_a_copy_of_an_input_is_named(load):
    data = load(table(dose=[1.5, 2, 4, 8] * 5, other=[2, 1.5, 4, 8] * 5, again=[1.5, 2, 4, 8] * 5, y=Y))
    assert data.notices == ("A copy of another input: 'again' (as 'dose').",)


def test_levels_that_mix_numbers_and_words_are_categories(load):
    data = load(table(doors=[2, 3, 4, "5more"] * 5, y=Y))
    assert data.columns == (Column("doors", ("2", "3", "4", "5more")),)
    assert "mixes numbers and words" in said(data)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (table(x=[*X[:-1], "high"], y=Y), {}, "line 21, column 'x': 'high' is not a finite number"),
        (table(x=["high", *X[1:]], y=Y), {}, "line 2, column 'x': 'high'"),
        (table(x=[*X[:-1], "1_0"], y=Y), {}, "line 21, column 'x': '1_0'"),
        (table(x=[f"{n} kg" for n in range(20)], y=Y), {}, "line 2, column 'x': '0 kg'"),
        (with_target([*X[:-1], "high"]), {}, "line 21, column 'y': 'high'"),
        (with_target(["a"] * 5), {}, "only one class"),
        (with_target(list("abcde")), {}, "a different value in every row"),
        (with_target([f"c{n}" for n in range(501)] * 2), {}, "501 classes; the limit is 500"),
        (table(dose=X, y=Y), {"drop": "dos"}, r"no column 'dos' \(data.drop\). Did you mean 'dose'"),
        (table(x=X, y=Y), {"features": ["x", "y"]}, "the target 'y' is also in"),
        (table(x=X, y=Y), {"drop": "x"}, "no input"),
        (table(x=X, w=[1] * 19 + [0], y=Y), {"weight": "w"}, "line 21, column 'w'.*above zero"),
        (table(x=X, g=[1] * 19 + [""], y=Y), {"group": "g"}, "line 21, column 'g'.*no group"),
        (",".join(["1"] * 25_001), {}, "25001 columns; the limit is 25000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_columns_are_explained(load, text, keys, message):
    with pytest.raises(InputError, match=message):
        load(text, **keys)


def test_too_many_categories_are_refused(load, monkeypatch):
    monkeypatch.setattr("nldacli.data.columns.inputs.MAX_CATEGORIES", 9)
    with pytest.raises(InputError, match="more than 9 categories"):
        load(table(x=[f"c{n}" for n in range(10)] * 2, y=Y))


def test_too_many_rows_are_refused(load, monkeypatch):
    monkeypatch.setattr("nldacli.data.readers.layout.MAX_ROWS", 19)
    with pytest.raises(InputError, match="limit of 19 rows"):
        load(table(x=X, y=Y))


def test_a_test_file_follows_the_training_rows(load, write):
    train = table(x=[1, 2, 3, 4], c=list("uvuv"), y=["a", "b", "", "b"])
    data = load(train, test_path=write(table(y=["b", "a"], c=["w", "u"], x=[5, 6]), "test.csv"))
    assert_array_equal(data.inputs, [[1, 0], [2, 1], [4, 1], [5, np.nan], [6, 0]])
    assert (data.test_start, data.target.tolist()) == (3, [0, 1, 1, 1, 0])
    with pytest.raises(InputError, match=r"test.csv, line 3, column 'y': the training rows have no class 'a\.'"):
        load(train, test_path=write(table(x=[5, 6], c=["u", "u"], y=["b", "a."]), "test.csv"))


def test_a_source_converts_what_was_typed():
    source = DataSource(path="/t.csv", target="010", header="no", delimiter="tab", skip_rows="2")
    assert (source.target, source.header, source.delimiter, source.skip_rows) == (("010",), False, "\t", 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one"),
        ({"name": "iris", "openml": 61}, "exactly one"),
        ({"name": "iris", "header": True}, "only to a file"),
        ({"path": "t.csv", "encoding": "hex"}, "not a text encoding"),
        ({"path": "t.csv", "delimiter": "::"}, "one character"),
    ],
)
def test_a_source_refuses_what_cannot_work(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataSource(**keys)
