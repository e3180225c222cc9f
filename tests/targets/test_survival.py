"""The figures and the fits of a time to an event, against scikit-survival and finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sksurv import metrics as peer
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import CensoringDistributionEstimator, kaplan_meier_estimator
from sksurv.util import Surv

from nldacli import SpecSurvival
from nldacli.evidence.risk_groups import risk_group_curves
from nldacli.targets.follow_up import FollowUp
from nldacli.targets.hazards import PartialLikelihood
from nldacli.targets.metrics.interface import AnsweredRows
from nldacli.targets.survival import Survival, round_horizons

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
EVENTS, LEAVING = RNG.exponential(np.exp(1 - X[:, 0])), RNG.exponential(3, 300)
TARGET = np.column_stack([np.minimum(EVENTS, LEAVING), EVENTS <= LEAVING])
TIED = np.column_stack([np.ceil(2 * TARGET[:, 0]) / 2, TARGET[:, 1]])
HORIZONS = (1.0, 2.5)
RISKS = -np.expm1(-np.exp(X[:, :1].round(1) - 1.2) * HORIZONS)
METRICS = {metric.name: metric for metric in Survival.metrics}


def structured(target):
    return Surv.from_arrays(target[:, 1] > 0, target[:, 0])


def answered(target, weights=None, folds=None):
    weights = np.ones(len(target)) if weights is None else weights
    return AnsweredRows(Survival.at(target, HORIZONS), target, RISKS, None, weights, folds=folds)


def estimate(name, rows):
    return METRICS[name].function(rows if METRICS[name].scope == "rows" else rows.event(1))


def kaplan_meier(target, time):
    times, surviving, band = kaplan_meier_estimator(target[:, 1] > 0, target[:, 0], conf_type="log-log")
    return 1 - surviving[times <= time][-1], 1 - band[::-1, times <= time][:, -1]


def test_the_figures_at_a_horizon_are_scikit_survivals():
    rows, y = answered(TARGET), structured(TARGET)
    assert estimate("brier", rows).value == pytest.approx(peer.brier_score(y, y, 1 - RISKS, HORIZONS)[1][1])
    assert estimate("roc_auc", rows).value == pytest.approx(peer.cumulative_dynamic_auc(y, y, RISKS, HORIZONS)[0][1])
    happened, known = (TARGET[:, 0] <= 2.5) & y["event"], (TARGET[:, 0] > 2.5) | y["event"]
    weights = 1 / CensoringDistributionEstimator().fit(y).predict_proba(TARGET[known, 0].clip(max=2.5))
    log_odds = np.log(RISKS[known, 1:] / (1 - RISKS[known, 1:]))
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(log_odds, happened[known], weights).coef_[0, 0]
    assert estimate("calibration_slope", rows).value == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("target", [TARGET, TIED])
def test_the_concordance_and_the_observed_risk_are_scikit_survivals_also_with_ties(target):
    rows, observed = answered(target), kaplan_meier(target, 2.5)[0]
    harrell = peer.concordance_index_censored(target[:, 1] > 0, target[:, 0], RISKS[:, 1])[0]
    assert estimate("concordance", rows).value == pytest.approx(harrell)
    assert estimate("observed_risk", rows).value == pytest.approx(observed)
    assert estimate("observed_expected", rows).value == pytest.approx(observed / RISKS[:, 1].mean())


def test_a_study_that_ends_at_the_horizon_has_figures_there():
    ended = np.column_stack([EVENTS.clip(max=2.5), EVENTS <= 2.5])
    assert estimate("brier", answered(ended)).value == pytest.approx(np.mean((RISKS[:, 1] - ended[:, 1]) ** 2))


def test_rows_are_ranked_within_their_folds():
    folds = (X[:, 1] > 0).astype(int)
    rows = answered(TARGET, folds=folds)
    shifted = replace(rows, predicted=RISKS / (1 + 9 * folds[:, None]))
    for name in "concordance", "roc_auc":
        assert estimate(name, shifted).value == pytest.approx(estimate(name, rows).value)


@pytest.mark.parametrize("name", METRICS)
def test_an_influence_is_the_derivative_by_the_weight_with_the_censoring_estimated_anew(name):
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    influences = estimate(name, answered(TIED, weights)).influence()
    for row in range(12):
        changes = (weights * (1 + step * (np.arange(300) == row)) for step in (0.01, -0.01))
        above, below = (estimate(name, answered(TIED, changed)).value for changed in changes)
        assert influences[row] == pytest.approx((above - below) / 0.02, rel=0.02, abs=2e-5)


def test_the_curves_by_predicted_risk_are_kaplan_meiers_with_greenwoods_band():
    rows = replace(answered(TIED), predicted=np.column_stack([X[:, 0], X[:, 0]]))
    curves = risk_group_curves(rows, np.array(HORIZONS), None)
    second = TIED[np.argsort(X[:, 0])[75:150]]
    risk, band = kaplan_meier(second, 2.5)
    found = [curves[f"group-2-{name}"][1, -1] for name in ("observed", "low", "high", "rows")]
    assert found == pytest.approx([risk, *band, np.sum(second[:, 0] >= 2.5)], rel=1e-4)


def test_the_partial_likelihoods_derivatives_agree_with_finite_differences():
    loss, rng = PartialLikelihood(TIED[:20].T, 1), np.random.default_rng(1)
    outputs, weights = rng.normal(size=(1, 20)), rng.uniform(0.5, 2, 20) * (np.arange(20) % 7 > 0)

    def value_and_gradient(at):
        return loss.evaluate(at, weights), at * weights

    gradient, curvature = value_and_gradient(outputs.copy())[1], loss.curvature(outputs, weights) * weights
    for row, step in enumerate(1e-5 * np.eye(20)):
        above, below = value_and_gradient(outputs + step), value_and_gradient(outputs - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[0, row], abs=1e-7)
        assert (above[1] - below[1])[0, row] / 2e-5 == pytest.approx(curvature[0, row], abs=1e-7)


@pytest.mark.parametrize("target", [TARGET, TIED])
def test_plain_cox_and_kaplan_meier_are_scikit_survivals(target):
    y = structured(target)
    own = SpecSurvival("cox", {"penalty": 0}, horizons=HORIZONS).fit(X, y, groups="independent").predict_risk(X)
    other = CoxPHSurvivalAnalysis(ties="efron").fit(X, y)
    log_hazards = np.log(-np.log1p(-own[:, 0]))
    np.testing.assert_allclose(log_hazards - log_hazards[0], other.predict(X) - other.predict(X[:1]), atol=1e-4)
    if target is TARGET:  # with ties, its baseline is Breslow's and ours is Efron's
        np.testing.assert_allclose(
            own, [1 - curve(HORIZONS) for curve in other.predict_survival_function(X)], atol=1e-4
        )
    constant = SpecSurvival("kaplan-meier", horizons=HORIZONS).fit(X, pd.DataFrame(y)).predict_risk(X[:1])[0]
    assert constant == pytest.approx([kaplan_meier(target, horizon)[0] for horizon in HORIZONS])


@pytest.mark.parametrize(
    ("unit", "name", "horizons"),
    [
        (1, "time", (1, 3, 5)),
        (365, "os_days", (365, 1095, 1825)),
        (12, "Months", (12, 36, 60)),
        (0.01, "", (0.01, 0.03, 0.05)),
    ],
)
def test_the_usual_horizons_are_round_in_the_unit_of_the_time(unit, name, horizons):
    target = np.column_stack([np.linspace(0.01, 7, 400) * unit, np.arange(400) % 2])
    assert round_horizons(FollowUp.of(target), name) == horizons
