from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from nldacli.evidence.assessment import assess
from nldacli.evidence.intervals import difference, interval
from nldacli.evidence.sampling import Repeat, Sampler, mutual_training, overlap_factor
from nldacli.targets.classes import Classes
from nldacli.targets.metrics.interface import AnsweredRows, Metric
from nldacli.targets.table import METRICS

ROWS = 300


def answers(seed=0, signal=1.2):
    """The same rows for every seed. Rounding makes ties."""
    actual = (np.arange(ROWS) % 6 == 0).astype(int)
    noise = np.random.default_rng(9).normal(size=ROWS) + 0.5 * np.random.default_rng(seed).normal(size=ROWS)
    risk = expit((signal * actual + noise).round(1) - 2)
    return AnsweredRows(
        Classes(2), actual, (risk > 0.2).astype(int), np.column_stack([1 - risk, risk]), np.ones(ROWS), 1
    )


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
    for key, found in once.items():
        assert thrice[key][:3] == pytest.approx(found[:3])


def test_copies_within_a_group_add_no_certainty():
    copies = np.repeat(np.arange(ROWS), 4)
    plain, copied = assessed(answers()).intervals, answers().subset(copies)
    grouped, ungrouped = assessed(copied, groups=copies).intervals, assessed(copied).intervals
    for key, found in plain.items():
        width = found.high - found.low
        assert grouped[key].high - grouped[key].low == pytest.approx(width, rel=0.05)
        assert ungrouped[key].high - ungrouped[key].low < 0.6 * width


def test_folds_of_one_site_each_get_the_t_interval_of_their_own_figures():
    sites = np.arange(ROWS) // 60
    rows = answers(signal=np.array([-1, 0, 0.5, 1, 3])[sites])
    areas = [assessed(rows.subset(sites == site)).intervals["roc_auc", None].estimate for site in range(5)]
    mean = np.mean(areas)
    margin = stats.t.ppf(0.975, 4) * stats.sem(areas) / (mean * (1 - mean))
    found = assessed(replace(rows, folds=sites), groups=sites).intervals["roc_auc", None]
    assert list(found[:3]) == pytest.approx(expit(logit(mean) + np.array([0, -margin, margin])), abs=0.005)


def test_a_few_groups_that_agree_by_luck_are_no_surer_than_their_rows():
    copied = answers().subset(np.tile(np.arange(ROWS), 4))
    plain, grouped = (assessed(copied, groups=groups) for groups in (None, np.repeat(np.arange(4), ROWS)))
    for key, found in plain.intervals.items():
        assert grouped.intervals[key].low < found.low < found.high < grouped.intervals[key].high


@pytest.mark.parametrize(("folds", "repeats"), [(5, 1), (5, 3), (1, 1), (1, 5)])
def test_mutual_training_is_what_counting_pairs_of_rows_finds(folds, repeats):
    rng, trains = np.random.default_rng(0), np.zeros((1000, 1000))
    for _ in range(repeats):
        places = rng.permutation(1000) % 5
        trains += sum(np.outer(places == fold, places != fold) for fold in range(folds))
    counted = (trains * trains.T).sum() / (trains**2).sum()
    assert mutual_training([[200] * folds] * repeats, 1000) == pytest.approx(counted, abs=0.04)


def test_cross_validation_of_noise_holds_chance_in_its_interval():
    rng, folds, misses = np.random.default_rng(0), np.arange(100) % 5, np.zeros(2)
    actual, area = np.arange(100) % 2, METRICS["roc_auc"]
    for _ in range(300):
        x = rng.normal(size=(100, 10))
        lines = np.array([(actual - 0.5)[folds != fold] @ x[folds != fold] for fold in range(5)])
        risk = expit((x * lines[folds]).sum(axis=1) / 40)
        rows = AnsweredRows(Classes(2), actual, actual, np.column_stack([1 - risk, risk]), np.ones(100), 1, folds)
        figure = Sampler([Repeat(np.arange(100), rows)], 100, None).figure(area, [rows.focus])
        factors = 1, overlap_factor(1, figure.standard_errors_above(0.5))
        misses += [not found.low < 0.5 < found.high for found in (interval(area, figure, each) for each in factors)]
    assert misses[1] < 0.07 * 300 < 0.1 * 300 < misses[0]


def test_the_interval_of_average_precision_allows_for_its_excess_in_small_folds():
    rng, actual, folds = np.random.default_rng(0), (np.arange(200) < 20).astype(int), np.arange(200) % 5
    metric, figures = METRICS["average_precision"], []
    for risk in rng.random((200, 200)):
        rows = AnsweredRows(Classes(2), actual, actual, np.column_stack([1 - risk, risk]), np.ones(200), 1, folds)
        figures.append(Sampler([Repeat(np.arange(200), rows)], 200, None).figure(metric, [rows.focus]))
    assert np.mean([figure.value for figure in figures]) > 0.16
    assert np.mean([figure.value - figure.excess for figure in figures]) == pytest.approx(
        3 / 39, abs=0.01
    )  # of the others
    assert np.mean([interval(metric, figure).low < 0.1 for figure in figures]) > 0.93


def test_one_group_gives_no_interval():
    found = assessed(answers(), groups=np.zeros(ROWS, int)).intervals["roc_auc", None]
    assert np.isnan([found.low, found.high]).all()


def test_a_metric_that_returns_a_plain_number_gets_a_jackknife_interval(monkeypatch):
    def squared_error(rows):
        return np.average((rows.probabilities[:, 1] - rows.actual) ** 2, weights=rows.weights)

    new = Metric("new", "New", "lower", "number", squared_error, interval="log")
    monkeypatch.setattr(Classes, "metrics", (*Classes.metrics, new))
    found = assessed(answers()).intervals
    assert "jackknife" in found["new", None].method
    assert found["new", None][:3] == pytest.approx(found["brier", None][:3], rel=0.06)


def test_the_variance_of_a_figure_within_folds_is_right_with_few_groups_in_each():
    rng, groups, actual = np.random.default_rng(0), np.arange(300) // 20, np.arange(300) % 2
    figures = []
    for _ in range(600):
        risk = expit(rng.normal(size=300) + 0.7 * rng.normal(size=15)[groups] * actual)
        rows = AnsweredRows(Classes(2), actual, actual, np.column_stack([1 - risk, risk]), np.ones(300), 1)
        rows = replace(rows, folds=groups // 3)
        figures.append(Sampler([Repeat(np.arange(300), rows)], 300, groups).figure(METRICS["roc_auc"], [rows.focus]))
    stated = np.mean([figure.case_influences @ figure.case_influences for figure in figures]) * 15 / 14
    assert stated == pytest.approx(np.var([figure.value for figure in figures]), rel=0.15)
