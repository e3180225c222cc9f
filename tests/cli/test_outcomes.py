"""A quantity and ordered classes along the whole path, with weights, and with groups or a split by time."""

import io
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from folders import read, write

from nldacli.report.figures.scores import fit_plots
from nldacli.results.reading import find_results

ORDER = ["none", "mild", "severe", "critical"]
LINE = "{kind: nlda, parts: [linear]}"


@pytest.fixture(autouse=True)
def tables(workspace):
    rng = np.random.default_rng(0)
    for name, first in ("old", 0), ("new", 100):
        table = pd.DataFrame(rng.normal(size=(240, 2)).round(3), columns=["dose", "low"])
        table["weight"], table["visit"] = rng.uniform(0.5, 2, 240).round(2), first + np.arange(240) // 3
        table["cost"] = (3 * table.dose + rng.normal(size=240)).round(3)
        table.assign(grade=np.array(ORDER)[np.digitize(table.cost, [-2, 0, 2])]).to_csv(f"{name}.csv", index=False)


def spec(outcome, models):
    data = f"{{path: old.csv, features: [dose, low], weight: weight, {outcome}}}"
    return write("s.yaml", f"data: {data}\nmodels: {models}\nevaluation: {{folds: 2}}")


def answers(nlda, model, *options):
    """From predict, and from the exported graph."""
    predicted = pd.read_csv(io.StringIO(nlda("predict", model, "new.csv", *options).stdout))
    nlda("export", model, "-o", "model.onnx", *options)
    session, new = onnxruntime.InferenceSession("model.onnx"), pd.read_csv("new.csv")
    outputs = session.run(None, {each.name: new[each.name].to_numpy() for each in session.get_inputs()})
    return predicted, dict(zip([each.name for each in session.get_outputs()], outputs, strict=True))


def estimates(folder, model):
    rows = read(folder, "intervals")
    return rows[(rows.model == model) & rows["class"].isna()].set_index("metric").estimate


@pytest.mark.parametrize("cases", ["group: visit", "time: visit"])
def test_a_quantity(nlda, cases):
    models = f"[{LINE}, {{name: peer, kind: sklearn, estimator: DecisionTreeRegressor}}]"
    assert "90 % intervals of" in nlda("train", "--jobs", 1, spec(f"target: cost, {cases}", models)).stdout
    held, figures = read("results/s", "predictions").set_index("model"), estimates("results/s", "nlda")
    own = held.loc["nlda"]
    assert figures.coverage == pytest.approx(np.average(own.actual.between(own.low, own.high), weights=own.weight))
    assert figures.mae == pytest.approx(np.average(abs(own.actual - own.prediction), weights=own.weight))
    assert figures.interval_width == pytest.approx(2 * 1.645, rel=0.2)
    assert held.loc["peer"].low.isna().all() and "coverage" not in estimates("results/s", "peer")

    assert [plot.name for plot in fit_plots(*find_results([Path("results/s")]))] == ["fit", "prediction-intervals"]

    predicted, exported = answers(nlda, "results/s/models/nlda.npz", "--level", 0.5)
    assert list(predicted) == [name.removeprefix("prediction_") for name in exported] == ["prediction", "low", "high"]
    np.testing.assert_allclose(predicted.T, list(exported.values()), atol=1e-9)
    assert (predicted.high - predicted.low).mean() == pytest.approx(2 * 0.674, rel=0.25)
    nlda("evaluate", "results/s/models/nlda.npz", "new.csv")
    assert estimates("results/new-nlda-evaluated", "nlda").coverage == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("cases", ["group: visit", "time: visit"])
def test_ordered_classes(nlda, cases):
    summary = nlda(
        "train", "--jobs", 1, spec(f"target: grade, order: {ORDER}, {cases}", f"[{LINE}, {{kind: logistic}}]")
    ).stdout
    assert "RPS" in summary and "Kappa" in summary
    assert list(read("results/s", "confusion").actual.unique()) == ORDER
    predicted, exported = answers(nlda, "results/s/models/logistic.npz")
    assert list(predicted) == ["prediction", *(f"p_{name}" for name in ORDER)]
    np.testing.assert_allclose(predicted.iloc[:, 1:], exported["probabilities"], atol=1e-9)
    nlda("evaluate", "results/s/models/logistic.npz", "new.csv")
    new = pd.read_csv("new.csv")
    steps = abs(predicted.prediction.map(ORDER.index) - new.grade.map(ORDER.index))
    figures = estimates("results/new-logistic-evaluated", "logistic")
    assert figures.mean_step_error == pytest.approx(np.average(steps, weights=new.weight))
    refusal = nlda("predict", "results/s/models/logistic.npz", "new.csv", "--level", 0.5, status=2)
    assert "predicts ordered classes" in refusal.stderr


def test_without_probabilities_the_model_of_fewest_steps_off_leads(nlda):
    peer = "{name: guess, kind: sklearn, estimator: RidgeClassifier, params: {alpha: 1.0e+9}}"
    summary = nlda("train", "--jobs", 1, spec(f"target: grade, order: {ORDER}", f"[{peer}, {{kind: fisher}}]")).stdout
    assert "fisher is" in summary.partition("Verdict")[2]


@pytest.mark.parametrize("outcome", ["target: cost", f"target: grade, order: {ORDER}"])
def test_a_selection_keeps_the_outcome(nlda, outcome):
    quick = ["--set", "evaluation.repeats=1", "--set", "selection.units=none", "--out", "chosen"]
    nlda("select-architecture", "--jobs", 1, spec(f"{outcome}, group: visit", f"[{LINE}]"), *quick)
    assert read("chosen", "verdicts").query("selected").input.tolist() == ["dose"]
    header = nlda("predict", "chosen/models/selected.npz", "new.csv").stdout.splitlines()[0]
    assert header in ("prediction,low,high", "prediction,p_none,p_mild,p_severe,p_critical")


@pytest.mark.parametrize(
    ("draw", "task"),
    [(lambda rng: rng.permutation(660) % 22, "classification"), (lambda rng: rng.geometric(0.1, 660), "regression")],
)
def test_many_whole_numbers_are_classes_for_the_blend_only_if_each_is_common(nlda, draw, task):
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=660), "y": draw(rng)}).to_csv("t.csv", index=False)
    assert task in nlda("train", "t.csv", "--set", "models=[{kind: nlda}]", "--dry-run").output
