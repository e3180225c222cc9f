from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from nldacli.evidence.assessment import Repeat, assess
from nldacli.evidence.intervals import difference
from nldacli.evidence.metrics import METRICS, Metric
from nldacli.evidence.tested import Tested

ROWS = 300


def answers(seed=0, signal=1.2):
    """The same rows for every seed. Rounding makes ties."""
    actual = (np.arange(ROWS) % 6 == 0).astype(int)
    noise = np.random.default_rng(9).normal(size=ROWS) + 0.5 * np.random.default_rng(seed).normal(size=ROWS)
    risk = expit((signal * actual + noise).round(1) - 2)
    return Tested(actual, (risk > 0.2).astype(int), np.column_stack([1 - risk, risk]), np.ones(ROWS), 2, 1)


def assessed(*repeats, groups=None):
    rows = len(repeats[0].actual)
    return assess([Repeat(np.arange(rows), tested) for tested in repeats], rows, groups)


def delong_covariance(*models):
    """By the paper's definition, from every pair of a positive and a negative row."""
    wins = [np.sign(m.probabilities[m.actual == 1, 1:] - m.probabilities[m.actual == 0, 1]) / 2 + 0.5 for m in models]
    wins = np.array(wins)
    return wins.mean(axis=(1, 2)), sum(np.cov(wins.mean(axis=3 - side)) / wins.shape[side] for side in (1, 2))


def test_the_interval_of_the_roc_auc_is_delongs_on_the_logit_scale():
    (area,), variance = delong_covariance(answers())
    margin = stats.norm.ppf(0.975) * np.sqrt(variance) / (area * (1 - area))
    expected = [area, expit(logit(area) - margin), expit(logit(area) + margin)]
    assert list(assessed(answers()).intervals["roc_auc", None][:3]) == pytest.approx(expected)


def test_a_difference_in_roc_auc_is_delongs_paired_one():
    one, other = answers(1), answers(2, signal=1)
    areas, covariance = delong_covariance(one, other)
    found = difference(*(assessed(model).headlines["roc_auc", None] for model in (one, other)))
    assert found.estimate == pytest.approx(areas[0] - areas[1])
    assert found.high - found.estimate == pytest.approx(1.96 * np.sqrt([1, -1] @ covariance @ [1, -1]), rel=0.04)


def test_a_difference_in_log_loss_is_scipys_paired_t_test():
    one, other = answers(1), answers(2, signal=1)
    test = stats.ttest_rel(*(-np.log(m.probabilities[np.arange(ROWS), m.actual]) for m in (one, other)))
    found = difference(*(assessed(model).headlines["log_loss", None] for model in (one, other)))
    assert list(found[1:]) == pytest.approx([*test.confidence_interval(), test.pvalue])


@pytest.mark.parametrize("cutoff", [0, 0.2, 1])
def test_the_interval_of_a_share_is_wilsons_also_at_none_and_all(cutoff):
    rows = answers()
    rows = replace(rows, predicted=(rows.probabilities[:, 1] > cutoff).astype(int))
    expected = stats.binomtest(rows.predicted[rows.actual == 1].sum(), 50).proportion_ci(method="wilson")
    assert list(assessed(rows).intervals["sensitivity", 1][1:3]) == pytest.approx(list(expected))


def test_a_perfect_ranking_is_not_called_certain():
    found = assessed(answers(signal=20)).intervals["roc_auc", None]
    assert found.estimate == found.high == pytest.approx(1)
    assert 0.9 < found.low < 0.95


def test_repeats_on_the_same_rows_add_no_certainty():
    once, thrice = (assessed(*[answers()] * count).intervals for count in (1, 3))
    for key, interval in once.items():
        assert thrice[key][:3] == pytest.approx(interval[:3])


def test_copies_within_a_group_add_no_certainty():
    copies = np.repeat(np.arange(ROWS), 4)
    plain, copied = assessed(answers()).intervals, answers().subset(copies)
    grouped, ungrouped = assessed(copied, groups=copies).intervals, assessed(copied).intervals
    for key, interval in plain.items():
        width = interval.high - interval.low
        assert grouped[key].high - grouped[key].low == pytest.approx(width, rel=0.05)
        assert ungrouped[key].high - ungrouped[key].low < 0.6 * width


def test_one_group_gives_no_interval():
    found = assessed(answers(), groups=np.zeros(ROWS, int)).intervals["roc_auc", None]
    assert np.isnan([found.low, found.high]).all()


def test_a_metric_that_returns_a_plain_number_gets_a_jackknife_interval(monkeypatch):
    def squared_error(rows):
        return np.average((rows.probabilities[:, 1] - rows.actual) ** 2, weights=rows.weights)

    monkeypatch.setitem(METRICS, "new", Metric("new", "New", "lower", "number", squared_error, interval="log"))
    found = assessed(answers()).intervals
    assert "jackknife" in found["new", None].method
    assert found["new", None][:3] == pytest.approx(found["brier", None][:3], rel=0.06)
