"""The table of cut-offs, the band around a calibration curve, and the distribution of risks."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

from nldacli.evidence.assessment import assess
from nldacli.evidence.curves import calibration_curves, risk_curves, round_cutoffs
from nldacli.evidence.sampling import Repeat
from nldacli.targets.classes import Classes
from nldacli.targets.metrics.interface import AnsweredRows, EventRows
from nldacli.targets.table import OUTCOMES

RNG = np.random.default_rng(0)
RISKS = expit(RNG.normal(-1, 1.5, 300))
ACTUAL = (RNG.random(300) < RISKS).astype(int)


def cutoffs(weights, copies=1):
    actual, risks, weights = (np.repeat(each, copies) for each in (ACTUAL, RISKS, weights))
    rows = AnsweredRows(Classes(2), actual, actual, np.column_stack([1 - risks, risks]), weights, 1)
    groups = None if copies == 1 else np.arange(len(actual)) // copies
    found = assess([Repeat(np.arange(len(actual)), rows)], len(actual), groups).cutoffs
    return {(each.cutoff, each.metric): each.interval for each in found}


def test_weighted_figures_agree_with_scikit_learn():
    weights = np.random.default_rng(1).uniform(0.2, 3, 300)
    found = cutoffs(weights)
    for cutoff in 0.1, 0.3, 0.7:
        (tn, fp), (fn, tp) = confusion_matrix(ACTUAL, cutoff < RISKS, sample_weight=weights, normalize="all")
        expected = {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp), "alert_share": tp + fp}
        expected |= {"ppv": tp / (tp + fp), "npv": tn / (tn + fn)}
        assert {name: found[cutoff, name].estimate for name in expected} == pytest.approx(expected)


def test_intervals_are_wilsons_and_copies_of_a_case_do_not_narrow_them():
    expected = binomtest(int(ACTUAL[RISKS > 0.3].sum()), int((RISKS > 0.3).sum())).proportion_ci(method="wilson")
    assert cutoffs(np.ones(300))[0.3, "ppv"][1:3] == pytest.approx(tuple(expected), abs=0.005)
    assert cutoffs(np.ones(300), copies=4)[0.3, "ppv"][1:3] == pytest.approx(tuple(expected), abs=0.01)


def test_ordered_classes_are_flagged_at_or_above_each_class():
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    actual = (probabilities.cumsum(axis=1) < np.random.default_rng(1).random((300, 1))).sum(axis=1)
    rows = AnsweredRows(OUTCOMES["ordinal"](3), actual, actual, probabilities, np.ones(300))
    found = {each[:3]: each.interval.estimate for each in assess([Repeat(np.arange(300), rows)], 300).cutoffs}
    assert found[1, 0.6, "sensitivity"] == pytest.approx(np.mean(probabilities[actual > 0, 0] < 0.4))
    assert found[2, 0.3, "ppv"] == pytest.approx(np.mean(actual[probabilities[:, 2] > 0.3] == 2))


def test_the_ladder_reaches_below_a_rare_share_and_above_a_common_one():
    assert round_cutoffs(0.004)[0] == 0.001 and round_cutoffs(0.996)[-1] == 0.999 and len(round_cutoffs(0.5)) == 9


@pytest.mark.parametrize("design", ["plain", "copies", "weights", "case-control"])
def test_the_band_covers_the_diagonal_of_a_calibrated_model(design):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        risks = expit(rng.normal(-3 if design == "case-control" else -1, 1.2, 3000))
        actual, weights, rows = rng.random(3000) < risks, np.ones(3000), np.arange(500)
        if design == "copies":
            rows = np.repeat(np.arange(200), 4)
        elif design == "weights":
            weights = rng.lognormal(0, 0.7, 3000)
        elif design == "case-control":
            rows, weights = np.flatnonzero(actual | (rng.random(3000) < 0.1)), np.where(actual, 1.0, 10.0)
        event = EventRows(actual[rows], actual[rows], risks[rows], weights[rows])
        curves = calibration_curves(event, rows if design == "copies" else None)
        (x, low), (_, high) = curves["calibration-low"], curves["calibration-high"]
        covered.append((low <= x) & (x <= high))
    assert 0.925 < np.mean(covered) < 0.985


def test_the_distribution_of_risks_counts_every_row():
    curves = risk_curves(EventRows(ACTUAL == 1, ACTUAL == 1, RISKS, np.ones(300)))
    for name, label in ("risks-events", 1), ("risks-others", 0):
        x, shares = curves[name]
        np.testing.assert_allclose(shares, ((RISKS[:, None] <= x) & (ACTUAL[:, None] == label)).mean(axis=0))
