"""A model's way from the commands to Python and back, and what an estimator tells about itself."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from explained import every_case, fitted
from scipy.sparse import csr_array
from scipy.special import logit, softmax
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning, NotFittedError
from tables import rings

from nldacli import DataWarning, FisherDiscriminant, LogisticClassifier, OPELMRegressor, SpecClassifier, load, run
from nldacli.api.loading import typed_labels
from nldacli.cli.main import commands
from nldacli.models.archive import model_bytes

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"
X, Y = rings(120)
FRAME = pd.DataFrame({"dose": X[:, 0], "ward": np.where(X[:, 1] > 0, "east", "west"), "age": X[:, 1] ** 2})


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nlda(*arguments):
    result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def predicted(model, table):
    nlda("predict", model, table, "-o", "p.csv")
    return pd.read_csv("p.csv", engine="pyarrow")


@every_case
def test_every_kind_loads_as_an_estimator_that_answers_alike_and_saves_the_same_model(case):
    saved, new = fitted(case)
    Path("m.npz").write_bytes(model_bytes(saved))
    frame = pd.DataFrame(
        {
            column.name: values
            if column.categories is None
            else pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), column.categories)
            for column, values in zip(saved.columns, new.inputs.T, strict=True)
        }
    )
    load("m.npz").save("again.npz")
    model, (values, probabilities) = load("again.npz"), saved.predictor.predict(new.inputs)
    shuffled = frame.iloc[:, ::-1].assign(other=1)
    if saved.classes is None:
        np.testing.assert_array_equal(model.predict(shuffled), values.squeeze())
    else:
        np.testing.assert_array_equal(model.predict_proba(shuffled), probabilities)
        assert list(model.predict(shuffled)) == [saved.classes[label] for label in values]
    given = model.get_params()
    options = {"kind": given.get("kind") or model._kind} | (given.get("options") or {}) | given
    assert saved.options.items() <= options.items()


def test_a_model_goes_from_the_command_to_python_and_back():
    table = FRAME.assign(patient=[f"p{n}" for n in range(120)], dose=FRAME["dose"].mask(X[:, 0] > 1, -999), ill=Y)
    table.to_csv("t.csv", index=False)
    settings = {"models": [{"kind": "logistic", "sensitivity": 0.9}], "data.missing": [-999], "data.id": "patient"}
    with pytest.warns(UserWarning, match="missing values"):
        tables = run("t.csv", out="r", settings=settings | {"data.positive": 1, "evaluation.folds": 2}, jobs=1)
    assert tables.predictions.sort_values("row")[["patient", "actual"]].to_numpy().tolist() == [
        list(pair) for pair in zip(table["patient"], Y, strict=True)
    ]
    assert tables["summary"]["accuracy_mean"][0] == pytest.approx(tables["runs"]["accuracy"].mean())

    model, expected = load("r/models/logistic.npz"), predicted("r/models/logistic.npz", "t.csv")
    assert clone(model).get_params() == LogisticClassifier(sensitivity=0.9, positive=1).get_params()
    for rows in table, pl.from_pandas(table):
        np.testing.assert_array_equal(model.predict_proba(rows), expected[["p_0", "p_1"]])
        np.testing.assert_array_equal(model.predict(rows), expected["prediction"])
    assert list(model.explain(table)) == ["patient", "row", "class", "base", "dose", "ward", "age"]
    with pytest.raises(ValueError, match="X lacks 'age'"):
        model.predict(table.drop(columns="age"))
    pickle.loads(pickle.dumps(model)).save("back.npz")
    pd.testing.assert_frame_equal(predicted("back.npz", "t.csv"), expected, check_exact=True)


def test_a_model_goes_from_python_to_the_commands(monkeypatch):
    monkeypatch.setattr("nldacli.report.sections.explanation_plots", lambda results: ())
    table = FRAME.assign(outcome=np.where(Y, "ill", "well"))
    table.iloc[:, ::-1].to_csv("t.csv", index=False)
    model = SpecClassifier("elm", {"neurons": 10}, positive="ill", random_state=3).fit(FRAME, table["outcome"])
    model.save("m.npz")
    np.testing.assert_array_equal(predicted("m.npz", "t.csv")[["p_ill", "p_well"]], model.predict_proba(FRAME))
    nlda("explain", "m.npz", "t.csv", "--out", "why")
    pd.testing.assert_frame_equal(pd.read_csv("why/reasons.csv"), model.explain(FRAME))
    assert pd.read_csv("why/importance.csv")["input"][0] in ("age", "dose")
    assert load("m.npz").get_params() == model.get_params() and load("m.npz").details_ == model.details_


@pytest.mark.parametrize(
    "labels", [[3, 10], np.int8([-1, 1]), [False, True], [1.0, 2.0], ["1", "2"], np.array(["NA", "é"], object)], ids=str
)
def test_labels_keep_their_type(labels):
    model = FisherDiscriminant().fit(X, np.asarray(labels)[Y])
    model.save("m.npz")
    np.testing.assert_array_equal(load("m.npz").predict(X), model.predict(X), strict=True)


def test_a_commands_labels_become_numbers_only_if_that_loses_nothing():
    cases = {("2", "10"): [2, 10], ("0.5", "1.5"): [0.5, 1.5], ("False", "True"): [False, True]}
    cases |= {names: list(names) for names in [("01", "02"), ("1", "1.0"), ("1.0", "nan"), ("1_0", "2")]}
    assert {names: repr(typed_labels(names).tolist()) for names in cases} == {k: repr(v) for k, v in cases.items()}


@pytest.mark.parametrize("target", [X[:, 0] ** 2, X[:, :1] ** 2, X**2], ids=["flat", "column", "two"])
def test_a_regressor_keeps_its_shape_and_its_reasons_add_up_to_its_predictions(target):
    OPELMRegressor(20, random_state=0).fit(csr_array(X), target).save("m.npz")
    model = load("m.npz")
    assert model.predict(X).shape == target.shape
    reasons = model.explain(csr_array(X[:5]))
    np.testing.assert_allclose(reasons.loc[:, "base":].sum(axis=1), model.predict(X[:5]).ravel())


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*/models/*.npz")), ids=lambda path: path.stem)
def test_a_model_of_format_1_loads(path):
    model, rows = load(path), pd.read_csv(FORMAT_1 / "rows.csv")
    expected = pd.read_csv(FORMAT_1 / "predictions" / f"{path.stem}.csv")["prediction"]
    pd.testing.assert_series_equal(pd.Series(model.predict(rows), name="prediction"), expected)
    assert hasattr(model, "coef_") == (path.stem == "fisher")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("pickles/*.pickle")), ids=lambda path: path.stem)
def test_a_pickle_of_format_1_can_be_saved_and_explained(path):
    model, rows = pickle.loads(path.read_bytes()), pd.read_csv(path.with_name("rows.csv"))
    model.save("m.npz")
    assert type(load("m.npz")) is type(model)
    np.testing.assert_array_equal(load("m.npz").predict(rows), model.predict(rows))
    assert len(model.explain(rows[:2], reference=rows[:5])) == 2
    with pytest.raises(ValueError, match="Give the training table as reference"):
        model.explain(rows[:2])


def test_reasons_keep_the_index_and_are_about_the_positive_class():
    frame = FRAME.set_axis(range(500, 620))
    model = LogisticClassifier(positive=0, random_state=0).fit(frame, Y)
    reasons = model.explain(frame.tail(3))
    assert list(reasons.index) == [617, 618, 619] and list(reasons["class"]) == [0, 0, 0]
    np.testing.assert_allclose(reasons.loc[:, "base":].sum(axis=1), logit(model.predict_proba(frame.tail(3))[:, 0]))
    assert list(model.terms_) == ["dose", "ward=west", "age"]
    np.testing.assert_allclose(reasons["age"], -model.coef_[0, 2] * (frame["age"] - frame["age"].mean()).tail(3))


@pytest.mark.parametrize("classes", [2, 3])
def test_fishers_coefficients_are_scikit_learns(classes):
    inputs, labels = load_wine(return_X_y=True)
    labels = np.minimum(labels, classes - 1)
    ours, theirs = (m.fit(inputs, labels) for m in (FisherDiscriminant(), LinearDiscriminantAnalysis(solver="eigen")))
    np.testing.assert_allclose((inputs - inputs.mean(axis=0)) @ ours.scalings_, ours.transform(inputs), atol=1e-10)
    axes = theirs.scalings_[:, : classes - 1]
    np.testing.assert_allclose(abs(ours.scalings_), abs(axes / np.linalg.norm(axes, axis=0)), atol=1e-8)
    if classes == 2:
        np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-7)
    else:  # the same for all classes may be added to the scores
        np.testing.assert_allclose(np.diff(ours.coef_, axis=0), np.diff(theirs.coef_, axis=0), rtol=1e-7)
        scores = inputs @ ours.coef_.T + ours.intercept_
        np.testing.assert_allclose(softmax(scores, axis=1), theirs.predict_proba(inputs), atol=1e-9)


def test_set_output_gives_pandas_and_polars():
    frame = FRAME.set_axis(range(500, 620))
    found = FisherDiscriminant().set_output(transform="pandas").fit_transform(frame, Y)
    assert list(found) == ["fisherdiscriminant0"] and found.index[0] == 500
    other = SpecClassifier("fisher").set_output(transform="polars").fit(pl.from_pandas(frame), Y)
    np.testing.assert_array_equal(other.transform(pl.from_pandas(frame))["specclassifier0"], found.iloc[:, 0])
    assert not hasattr(SpecClassifier("elm"), "transform")


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        FisherDiscriminant().save("m.npz")
    with pytest.raises(ValueError, match="no such file"):
        load("m.npz")
    with pytest.raises(ValueError, match="Did you mean 'mlp'"):
        SpecClassifier("mpl").fit(X, Y)
    tree = {"kind": "sklearn", "estimator": "DecisionTreeClassifier", "params": {"max_depth": -1}}
    with pytest.warns(FitFailedWarning, match="max_depth"):
        assert set(run("iris", "r", settings={"models": [tree]}, jobs=1).runs["status"]) == {"failed"}


@pytest.mark.parametrize("level", ["None", "NA"])
def test_a_level_that_pandas_reads_as_a_gap_gives_the_commands_answers(level):
    table = FRAME.assign(ward=np.where(Y, level, FRAME["ward"]), y=np.where(X[:, 0] > 1, 1 - Y, Y))
    table.to_csv("t.csv", index=False)
    run("t.csv", out="plain", settings={"models": [{"kind": "fisher"}]}, jobs=1)
    nlda("predict", "plain/models/fisher.npz", "t.csv", "-o", "p.csv")
    model, expected = load("plain/models/fisher.npz"), pd.read_csv("p.csv").iloc[:, -1]
    with pytest.warns(DataWarning, match=f"read as its level '{level}'"):
        np.testing.assert_allclose(model.predict_proba(pd.read_csv("t.csv"))[:, 1], expected, atol=1e-5)
    for frame in table, pl.read_csv("t.csv"):
        np.testing.assert_allclose(model.predict_proba(frame)[:, 1], expected, atol=1e-5)

    table.loc[:5, "ward"] = ""
    table.to_csv("t.csv", index=False)
    run("t.csv", out="gaps", settings={"models": [{"kind": "fisher"}]}, jobs=1)
    with pytest.raises(ValueError, match="keep_default_na=False"):
        load("gaps/models/fisher.npz").predict(pd.read_csv("t.csv"))


def test_a_row_without_any_input_is_named():
    with pytest.warns(DataWarning, match="No input is known in 1 row"):
        FisherDiscriminant().fit(X, Y).predict([[np.nan, np.nan], [np.nan, 1]])
