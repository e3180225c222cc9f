import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nldacli import CommitteeClassifier, FisherDiscriminant
from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.errors import InputError
from nldacli.models.cutoffs import upper_quantile
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import fit_predictor


def table(rows, seed=0, inputs=4):
    rng = np.random.default_rng(seed)
    labels = (np.arange(rows) % 10 == 0).astype(int)
    x = rng.normal(size=(rows, inputs))
    x[:, :2] += labels[:, None]
    return Dataset("t", x, tuple(Column(str(n)) for n in range(inputs)), labels, ("y",), ("well", "ill"))


def fitted(data, **options):
    return fit_predictor(KINDS[options["kind"]].options(**options), data, np.arange(len(data.inputs)), 0)


@pytest.mark.parametrize(
    "kind", [{"kind": "fisher"}, {"kind": "logistic"}, {"kind": "sklearn", "estimator": "GaussianNB"}]
)
def test_the_cut_off_achieves_its_goal_on_new_rows(kind):
    trainings, new = [table(3000, seed) for seed in range(4)], table(30_000, seed=9)
    events = new.inputs[new.target == 1]
    found = [fitted(data, **kind, sensitivity=0.9).model.predict(events).values.mean() for data in trainings]
    assert 0.88 < np.mean(found) < 0.92
    assert 0.04 < fitted(trainings[0], **kind, alert_share=0.05).model.predict(new.inputs).values.mean() < 0.06


def test_the_cut_off_is_not_taken_from_the_rows_that_a_model_has_fitted():
    training, new = table(1000, inputs=150), table(10_000, seed=1, inputs=150)
    model = fitted(training, kind="fisher", sensitivity=0.8).model
    fitted_scores, new_scores = (model.predict(t.inputs).probabilities[t.target == 1, 1] for t in (training, new))
    assert np.mean(new_scores > np.quantile(fitted_scores, 0.2)) < 0.7 < np.mean(new_scores > model.decision.cutoff)


def flags():
    cells = np.loadtxt(Path(__file__).parents[1] / "cases" / "flags.csv", delimiter=",", skiprows=1)
    return Dataset("t", cells[:, :2], (Column("a"), Column("b")), cells[:, 2].astype(int), ("y",), ("0", "1"))


@pytest.mark.parametrize(
    "kind", [{"kind": "fisher"}, {"kind": "logistic"}, {"kind": "sklearn", "estimator": "DecisionTreeClassifier"}]
)
@pytest.mark.parametrize("goal", [0.01, 0.05, 0.2, 0.4])
def test_tied_rows_give_the_nearest_alert_share_that_flags_somebody(kind, goal):
    data = flags()
    fit = fitted(data, **kind, alert_share=goal)
    flagged, probabilities = fit.model.predict(data.inputs)
    scores = probabilities[:, 1].round(9)
    nearest = min((np.mean(scores >= score) for score in np.unique(scores)), key=lambda share: abs(share - goal))
    assert flagged.mean() == nearest == pytest.approx(fit.details["attainable_share"])


@pytest.mark.parametrize("kind", ["logistic", "majority"])
def test_tied_rows_never_bring_the_sensitivity_below_its_goal(kind):
    data = flags()
    for goal in 0.2, 0.5, 0.7, 0.9:
        fit = fitted(data, kind=kind, sensitivity=goal)
        found = fit.model.predict(data.inputs).values[data.target == 1].mean()
        assert goal <= found == pytest.approx(fit.details["attainable_share"])


def test_rows_that_a_tree_has_memorised_are_no_tie():
    model = fitted(table(500), kind="sklearn", estimator="DecisionTreeClassifier", sensitivity=0.9).model
    new = table(1000, seed=1)
    assert model.predict(new.inputs).values[new.target == 1].mean() >= 0.9


def test_a_goal_beyond_what_the_cases_can_promise_is_refused():
    eight = table(80)
    copies = replace(eight, inputs=np.tile(eight.inputs, (20, 1)), target=np.tile(eight.target, 20))
    options = KINDS["fisher"].options
    for data in eight, replace(copies, cases=Cases(np.arange(1600) % 80)):
        with pytest.raises(InputError, match=r"needs 99 independent cases of 'ill'.* hold 8.* 0.112 to 0.888"):
            options(kind="fisher", sensitivity=0.99).check(data)
        with pytest.raises(InputError, match="needs 999 independent cases"):
            options(kind="fisher", alert_share=0.001).check(data)
        options(kind="fisher", sensitivity=0.888).check(data)
    options(kind="fisher", sensitivity=0.99).check(replace(table(1600), cases=Cases(np.arange(1600) // 400)))


def test_a_committees_best_member_has_a_cut_off_of_its_own():
    fit = fitted(table(600), kind="committee", members=3, neurons=10, alert_share=0.2)
    assert fit.details["threshold"] != fit.best_member.details["threshold"]
    assert 0.15 < fit.best_member.model.predict(table(5000, seed=1).inputs).values.mean() < 0.25


def test_the_share_above_a_cut_off_is_unbiased_even_with_few_scores():
    draws = np.random.default_rng(0).random((4000, 15))
    assert np.mean([1 - upper_quantile(0.9, scores, np.ones(15)) for scores in draws]) == pytest.approx(0.9, abs=0.004)


def test_an_estimator_applies_its_threshold_to_the_positive_class_and_keeps_it_in_a_pickle():
    data = table(300)
    labels = np.array(["a", "b", "c"])[data.target + (data.inputs[:, 2] > 1)]
    model = pickle.loads(pickle.dumps(FisherDiscriminant(threshold=0.6, positive="a").fit(data.inputs, labels)))
    probabilities = model.predict_proba(data.inputs)
    rest = model.classes_[1 + probabilities[:, 1:].argmax(axis=1)]
    assert list(model.predict(data.inputs)) == list(np.where(probabilities[:, 0] > 0.6, "a", rest))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 0.9}, "Name it with data.positive"),
        ({"sensitivity": 90, "positive": 1}, "less than 1"),
        ({"threshold": 0.2, "alert_share": 0.1, "positive": 1}, "Give one of them"),
        ({"threshold": 0.2, "rule": "balanced", "positive": 1}, "Give one of them"),
        ({"threshold": 0.2, "positive": 7}, "the classes of y are"),
    ],
)
def test_a_cut_off_that_is_unclear_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        CommitteeClassifier(**options).fit(table(30).inputs, np.arange(30) % 3)
