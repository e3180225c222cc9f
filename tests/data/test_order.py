import numpy as np
import pandas as pd
import pyreadstat
import pytest

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError

ORDER = ("none", "mild", "severe")
RANKS = np.random.default_rng(0).integers(0, 3, 60)
TABLE = pd.DataFrame({"x": np.random.default_rng(1).normal(size=60), "y": np.array(ORDER)[RANKS]})


def loaded(path, table=TABLE, **keys):
    if path.suffix != ".sav":
        (table.to_parquet if path.suffix == ".parquet" else table.to_csv)(path, index=False)
    return load_dataset(DataSource(path=path, **keys))


def assert_in_order(data, classes=ORDER):
    assert data.outcome.is_ordered and data.classes == classes and (data.target == RANKS).all()


def test_the_order_is_that_of_the_key_in_a_test_file_too(tmp_path):
    assert_in_order(data := loaded(tmp_path / "t.csv", order=ORDER))
    assert not data.notices
    TABLE.assign(x=-TABLE.x).to_csv(tmp_path / "test.csv", index=False)
    assert (loaded(tmp_path / "t.csv", order=ORDER, test_path=tmp_path / "test.csv").target[60:] == RANKS).all()


def test_numbers_can_be_ordered_classes(tmp_path):
    table = TABLE.assign(y=np.array([10, 2, 0.5])[RANKS])
    assert_in_order(loaded(tmp_path / "t.csv", table, order=("10", "2", "0.5")), ("10.0", "2.0", "0.5"))
    assert loaded(tmp_path / "t.csv", table, task="ordinal").classes == ("0.5", "2.0", "10.0")


def test_of_two_classes_the_higher_is_positive(tmp_path):
    data = loaded(tmp_path / "t.csv", TABLE[RANKS > 0], order=("severe", "mild"))
    assert data.positive_name == "mild" and not data.outcome.is_ordered


@pytest.mark.parametrize("levels", [ORDER, ("2", "5", "10")])
def test_parquet_says_the_order(tmp_path, levels):
    typed = [int(level) if level.isdigit() else level for level in levels]
    table = TABLE.assign(y=pd.Categorical.from_codes(RANKS, typed, ordered=True))
    assert_in_order(loaded(tmp_path / "t.parquet", table), levels)
    assert not loaded(tmp_path / "t.parquet", table, task="classification").outcome.is_ordered
    assert not loaded(tmp_path / "t.parquet", table.assign(y=table.y.cat.as_unordered())).outcome.is_ordered


@pytest.mark.parametrize("measure", ["ordinal", "nominal"])
def test_spss_says_the_order_and_a_code_can_name_a_class(tmp_path, measure):
    path, labels = tmp_path / "t.sav", {"y": dict(enumerate(ORDER))}
    pyreadstat.write_sav(
        TABLE.assign(y=RANKS), str(path), variable_value_labels=labels, variable_measure={"y": measure}
    )
    assert loaded(path).outcome.is_ordered == (measure == "ordinal")
    assert_in_order(loaded(path) if measure == "ordinal" else loaded(path, order=("0", "1", "2")))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"order": ORDER[1:]}, "lacks 'none'"),
        ({"order": ORDER[:2]}, "lacks 'severe'"),
        ({"order": ("none", "mild", "sever")}, "Did you mean 'severe'"),
        ({"order": (*ORDER, "dead")}, "'dead', which no row has"),
        ({"order": "none, mild, severe"}, "Give a list"),
        ({"order": ORDER, "task": "regression"}, "data.order is for classes"),
        ({"task": "ordinal"}, "Set data.order"),
    ],
)
def test_a_wrong_order_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / "t.csv", **keys)
