from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from nldacli.evidence.assessment import figures_of
from nldacli.evidence.curves import calibration_curves, decision_curve, ranking_curves
from nldacli.targets.classes import Classes
from nldacli.targets.metrics.calibration import calibration_in_the_large, slope_within_folds
from nldacli.targets.metrics.interface import AnsweredRows, Estimate, EventRows
from nldacli.targets.quantities import Quantities


def with_ties(classes=3, rows=400, weighted=True):
    rng = np.random.default_rng(0)
    actual = rng.choice(3, rows, p=[0.7, 0.2, 0.1]).clip(max=classes - 1)
    odds = rng.integers(1, 5, (rows, classes)).astype(float)
    odds[np.arange(rows), actual] += 1
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    weights = rng.uniform(0.1, 3, rows) if weighted else np.ones(rows)
    return AnsweredRows(Classes(classes), actual, probabilities.argmax(axis=1), probabilities, weights, classes - 1)


def quantities():
    rng = np.random.default_rng(0)
    actual = rng.normal(size=(50, 2)) * [1, 9]
    return AnsweredRows(Quantities(2), actual, actual + rng.normal(size=(50, 2)), None, rng.uniform(0.1, 3, 50))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_classification_figures_agree_with_scikit_learn_despite_ties(classes, weighted):
    rows = with_ties(classes, weighted=weighted)
    actual, predicted, probabilities, by = (
        rows.actual,
        rows.predicted,
        rows.probabilities,
        {"sample_weight": rows.weights},
    )
    indicators, own, called = np.eye(classes)[actual], actual == rows.positive, predicted == rows.positive
    line = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        logit(probabilities[:, -1:]), own, **by
    )
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted, **by),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted, **by),
        "roc_auc": metrics.roc_auc_score(indicators, probabilities, **by),
        "average_precision": metrics.average_precision_score(indicators, probabilities, **by),
        "positive_average_precision": metrics.average_precision_score(own, probabilities[:, -1], **by),
        "log_loss": metrics.log_loss(actual, probabilities, **by),
        "brier": sum(metrics.brier_score_loss(y, p, **by) for y, p in zip(indicators.T, probabilities.T, strict=True))
        / (2 if classes == 2 else 1),
        "sensitivity": metrics.recall_score(own, called, **by),
        "specificity": metrics.recall_score(~own, ~called, **by),
        "ppv": metrics.precision_score(own, called, **by),
        "npv": metrics.precision_score(~own, ~called, **by),
        "calibration_slope": line.coef_[0, 0],
        "calibration_intercept": brentq(lambda a: rows.weights @ (own - expit(a + logit(probabilities[:, -1]))), -9, 9),
    }
    found = figures_of(rows).overall
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_following_each_folds_majority_earns_no_balanced_accuracy():
    folds, majorities = np.repeat([0, 1, 2], 10), np.repeat([1, 0, 0], 10)
    actual = np.concatenate([np.arange(10) < events for events in (8, 3, 0)]).astype(int)
    rows = AnsweredRows(Classes(2), actual, majorities, None, np.ones(30), 1, folds)
    assert figures_of(rows).overall["balanced_accuracy"] == pytest.approx(0.5)
    one_a_fold = figures_of(replace(rows, folds=np.arange(30))).overall["balanced_accuracy"]
    assert one_a_fold == pytest.approx(metrics.balanced_accuracy_score(actual, majorities))


def test_regression_figures_agree_with_scikit_learn():
    rows = quantities()
    arguments, by = (rows.actual, rows.predicted), {"sample_weight": rows.weights}
    mse = metrics.mean_squared_error(*arguments, **by)
    expected = {"mse": mse, "rmse": mse**0.5, "r2": metrics.r2_score(*arguments, **by)}
    expected["mae"] = metrics.mean_absolute_error(*arguments, **by)
    assert figures_of(rows).overall == pytest.approx(expected)


@pytest.mark.parametrize("metric", [*Classes.metrics, *Quantities.metrics], ids=lambda metric: metric.name)
def test_a_rows_influence_is_its_weight_times_the_derivative_by_that_weight(metric):
    rows = quantities() if metric in Quantities.metrics else with_ties(rows=60)

    def seen(weights):
        changed = replace(rows, weights=weights)
        return changed.event(1) if metric.scope == "event" else changed

    if not isinstance(estimate := metric.function(seen(rows.weights)), Estimate):
        pytest.skip("this metric leaves its interval to the jackknife")
    steps = 1e-4 * np.diag(rows.weights)
    slopes = [metric.value(seen(rows.weights + step)) - metric.value(seen(rows.weights - step)) for step in steps]
    tolerance = 0.06 if metric.interval == "delong" else 1e-3  # DeLong's variance has a factor for small samples
    np.testing.assert_allclose(estimate.influence(), np.array(slopes) / 2e-4, rtol=tolerance, atol=1e-9)


@pytest.mark.parametrize(("intercept", "slope"), [(0, 1), (-6, 0.05), (3, 12), (0, -1)])
def test_the_calibration_line_is_found_however_far_from_perfect_it_is(intercept, slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000) * 2 / abs(slope) ** 0.5
    outcomes = rng.random(len(x)) < expit(intercept + slope * x)
    rows = EventRows(outcomes, outcomes, expit(x), np.ones(len(x)))
    found = slope_within_folds(rows)
    assert abs(found.value - slope) < 3 * np.linalg.norm(found.influence()) < 1.5
    assert expit(calibration_in_the_large(rows).value + x).mean() == pytest.approx(outcomes.mean())


@pytest.mark.parametrize("probabilities", [[0.1, 0.2, 0.8, 0.9], [0.3] * 4, [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]])
def test_probabilities_that_separate_the_outcomes_or_never_vary_have_no_calibration_line(probabilities):
    outcomes = np.arange(4) > 1
    assert slope_within_folds(EventRows(outcomes, outcomes, np.array(probabilities, float), np.ones(4))) is None


def test_figures_of_ranking_compare_rows_of_one_fold():
    rows = with_ties(2)
    folds = np.repeat([0, 1, 2], [60, 140, 200])
    rows = replace(rows, folds=folds, actual=np.where(folds == 0, 0, rows.actual))
    parts = [rows.subset(folds == fold) for fold in (1, 2)]
    areas, precisions = (
        [score(part.actual, part.probabilities[:, 1], sample_weight=part.weights) for part in parts]
        for score in (metrics.roc_auc_score, metrics.average_precision_score)
    )
    ranked = rows.subset(folds > 0)
    terms = np.column_stack([logit(ranked.probabilities[:, 1]), ranked.folds])
    line = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(terms, ranked.actual, ranked.weights)
    found = figures_of(rows).overall
    assert found["roc_auc"] == pytest.approx(np.average(areas, weights=[p.actual.var() * len(p.actual) for p in parts]))
    assert found["positive_average_precision"] == pytest.approx(np.average(precisions, weights=[140, 200]))
    assert found["calibration_slope"] == pytest.approx(line.coef_[0, 0])
    false_rate, recall = ranking_curves(rows.focus)["roc"]
    assert np.trapezoid(recall, false_rate) == pytest.approx(found["roc_auc"], abs=0.002)


def test_the_decision_curve_is_the_net_benefit_by_its_definition():
    rows = with_ties(2).focus
    thresholds, benefits = decision_curve(rows.ranking)
    gains = np.where(rows.actual[:, None], 1, -thresholds / (1 - thresholds))
    expected = np.average(gains * (rows.probabilities[:, None] > thresholds), axis=0, weights=rows.weights)
    np.testing.assert_allclose(benefits, expected, atol=1e-12)


@pytest.mark.parametrize("factor", [1, 0.5])
def test_the_calibration_curve_shows_the_true_risk_of_a_rare_class(factor):
    rng = np.random.default_rng(0)
    stated = expit(rng.normal(-4, 1.5, 200_000))
    outcomes = rng.random(len(stated)) < factor * stated
    curves = calibration_curves(EventRows(outcomes, outcomes, stated, np.ones(len(stated))))
    for x, y in (curves["calibration"], curves["calibration-groups"]):
        assert x.max() > 0.4
        np.testing.assert_allclose(y, factor * x, rtol=0.1, atol=0.001)


def test_the_mirror_of_a_ranking_is_the_ranking_of_the_other_class():
    rows = with_ties(2)
    mirrored, sorted_again = rows.event(1).ranking.mirrored(), rows.event(0).ranking
    for field in ("ends", "scores", "found", "false_alarms"):
        np.testing.assert_allclose(getattr(mirrored, field), getattr(sorted_again, field), atol=1e-12)
