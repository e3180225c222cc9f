import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import fit, rings

from nldacli import DataWarning, FisherDiscriminant, InputSelector, OPELMRegressor
from nldacli.api import base
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource

CASES = Path(__file__).parents[1] / "data" / "cases"
X, Y = rings(120)


@pytest.fixture
def fitted_groups(monkeypatch):
    """The groups of the rows that the last fit was given."""
    seen, real = [], base.fit_predictor

    def spy(options, data, rows, *others, **keywords):
        seen[:] = [] if data.cases.groups is None else data.cases.groups[rows]
        return real(options, data, rows, *others, **keywords)

    monkeypatch.setattr(base, "fit_predictor", spy)
    return seen


def test_a_file_and_its_frames_give_one_model(tmp_path):
    table = pd.DataFrame(
        {
            "id": np.arange(120) + 500,
            "text": ["", *map(str, X[1:, 0].round(3))],
            "flag": X[:, 1] > 0,
            "maybe": [None, *(X[1:, 0] > 1)],
            "day": pd.date_range("2020-01-01", periods=120),
            "ward": np.where(X.sum(axis=1) > 0, "east", "west"),
        }
    )
    table.assign(y=Y).to_csv(path := tmp_path / "t.csv", index=False)
    data = load_dataset(DataSource(path=path))
    expected = fit(data, "fisher").model.predict(data.inputs).probabilities
    as_text = pd.read_csv(path, dtype=str, keep_default_na=False)
    for frame in (table, pd.read_csv(path).drop(columns="y"), as_text.drop(columns="y"), pl.read_csv(path).drop("y")):
        with pytest.warns(DataWarning, match="Left out"):
            model = FisherDiscriminant().fit(frame, Y)
        assert_allclose(model.predict_proba(frame), expected, atol=1e-9)


def test_polars_columns_are_matched_by_name():
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1] * 10})
    model = FisherDiscriminant().fit(frame, X[:, 0] > 0)
    assert_array_equal(model.predict_proba(frame.select("b", "a")), model.predict_proba(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame.rename({"b": "c"}))


def test_a_sparse_matrix_is_the_same_as_its_array():
    dense = np.maximum(X, 0)
    found = FisherDiscriminant().fit(sparse.csr_array(dense), Y).predict_proba(sparse.csc_matrix(dense))
    assert_array_equal(found, FisherDiscriminant().fit(dense, Y).predict_proba(dense))


def test_groups_copies_and_repeats_reach_the_fit(fitted_groups):
    FisherDiscriminant().fit(X, Y, groups=[f"p{row // 3}" for row in range(120)])
    assert np.bincount(fitted_groups).tolist() == [3] * 40
    FisherDiscriminant().fit(X, Y, sample_weight=np.full(120, 4))
    assert np.bincount(fitted_groups).tolist() == [4] * 120
    with pytest.warns(DataWarning, match="Copies of other rows: 120"):
        FisherDiscriminant().fit(np.tile(X, (2, 1)), np.tile(Y, 2))
    assert np.bincount(fitted_groups).tolist() == [2] * 120


@pytest.mark.parametrize(("groups", "message"), [([1, 2], "one label for each"), ([1] * 119 + [None], "position 119")])
def test_bad_groups_are_explained(groups, message):
    with pytest.raises(ValueError, match=message):
        FisherDiscriminant().fit(X, Y, groups=groups)


def test_repeats_by_weight_do_not_validate_each_other():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1150, 5))
    y = x[:, 0] + rng.normal(size=1150)
    model = OPELMRegressor(random_state=0).fit(x[:150], y[:150], sample_weight=np.full(150, 5))
    assert np.mean((model.predict(x[150:]) - y[150:]) ** 2) < 1.25


def test_a_repeated_id_in_a_frame_is_a_warning_and_no_input():
    table = pd.read_csv(CASES / "repeated-id.csv")
    labels = table.pop("label")
    with pytest.warns(DataWarning) as caught:
        model = FisherDiscriminant().fit(table, labels)
    assert "pass the column to fit as groups" in str(caught[-1].message)
    assert_array_equal(model.predict_proba(table.assign(patient_id="new")), model.predict_proba(table))


def test_far_rows_are_a_warning_and_never_nan():
    with pytest.warns(DataWarning, match="In 2 rows of X"):
        probabilities = FisherDiscriminant().fit(X, X[:, 0] > 0).predict_proba([[1e308, 0], [-1e308, 0], [0, 0]])
    assert probabilities[:2].round().tolist() == [[0, 1], [1, 0]]


def test_doubts_about_new_rows_are_warnings_but_ordinary_gaps_are_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=40), "city": rng.choice(["Málaga", "Zürich"], 40)})
    model = FisherDiscriminant().fit(X, np.arange(40) % 2)
    with pytest.warns(DataWarning, match="not seen in training.*'Malaga'"):
        model.predict(X.replace("Málaga", "Malaga"))
    with pytest.warns(DataWarning, match="No row of X has a value for 'dose'"):
        model.predict(X.assign(dose=np.nan))
    with warnings.catch_warnings(action="error"):
        assert len(model.predict(X.assign(dose=X.dose.where(X.dose > 0)))) == 40


def test_the_column_that_is_given_as_groups_is_no_input():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"patient_id": [f"P{n // 3}" for n in range(90)], "dose": rng.normal(size=90)})
    with pytest.warns(DataWarning, match="Left out 'patient_id'"):
        model = FisherDiscriminant().fit(X, X.dose + rng.normal(size=90) > 0, groups=X.patient_id)
    assert list(model.terms_) == ["dose"]


@pytest.mark.parametrize("dtype", [object, "string", "Int64", "category"])
@pytest.mark.parametrize("estimator", [FisherDiscriminant, OPELMRegressor])
def test_a_gap_in_y_is_an_error_that_says_where(estimator, dtype):
    y = pd.Series([0, 1, None, *Y[3:]], dtype=object).astype(dtype)
    with pytest.raises(ValueError, match="gap at position 2"):
        estimator().fit(X, y)


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_do_not_become_floats(dtype, kind):
    assert FisherDiscriminant().fit(X, pd.Series(X[:, 0] > 0).astype(dtype)).predict(X).dtype.kind == kind


def test_a_y_that_scikit_learn_lets_through_is_refused():
    with pytest.raises(ValueError, match="infinity"):
        InputSelector(task="regression").fit(X, np.array([np.inf, *X[1:, 0]], object))
    with pytest.raises(ValueError, match="use NLDASurvival"):
        FisherDiscriminant().fit(X, np.rec.fromarrays([Y > 0, Y + 1.0]))


def test_an_error_that_names_a_key_of_a_spec_says_what_to_do_in_python():
    frame = pd.DataFrame({"dose": X[:, 0], "sex": np.where(X[:, 1] > 0, "m", "f")})
    with pytest.raises(ValueError, match="In Python, replace the labels"):
        FisherDiscriminant().fit(frame, Y).predict(frame.replace({"m": "male", "f": "female"}))
    with pytest.raises(ValueError, match="In Python, replace such values"):
        FisherDiscriminant().fit(frame.assign(dose=["<5", *map(str, X[1:, 0])]), Y)
