"""Tests of inputs where several rows are one case."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm, t, ttest_1samp
from selections import LOGISTIC, first_p_values, selection_of, table_of
from tables import options_of

from nldacli.data.cases.structure import Cases
from nldacli.selection.scores.response import CaseSums

TESTS = [("conditional", LOGISTIC), ("marginal", LOGISTIC), ("wilks", options_of("fisher"))]


def series(seed, rows=300, blocks=10, effect=0.0):
    hidden, *inputs = lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=(5, rows + 50)))[:, 50:]
    level = hidden + effect * inputs[0]
    cases = Cases(times=np.arange(rows, dtype=float), blocks=np.arange(rows) * blocks // rows)
    return table_of(np.column_stack(inputs), level > np.median(level), cases=cases)


def visits(seed):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(16), 8)
    return table_of(rng.normal(size=(16, 4))[groups] + 0.3 * rng.normal(size=(128, 4)), groups % 2, groups=groups)


def test_a_sum_over_few_groups_gets_students_t():
    groups = np.repeat(np.arange(6), 10)
    totals = np.array([3.0, 1.0, -1.0, 4.0, 2.0, 5.0])
    terms = totals[groups, None] / 10
    z = CaseSums.of(groups, False).corrected(terms.sum(axis=0) / np.linalg.norm(terms), terms)
    assert 2 * norm.sf(z[0]) == pytest.approx(ttest_1samp(totals, 0).pvalue)


def test_a_drift_over_the_blocks_of_a_series_widens_the_variance():
    blocks = np.arange(21)
    terms = 0.5 + np.cos(np.pi * (blocks + 0.5) / 21)[:, None]  # all of its variance is in the slowest of ten cosines
    z = CaseSums.of(blocks, True).corrected(terms.sum(axis=0) / np.linalg.norm(terms), terms)
    assert norm.sf(z[0]) == pytest.approx(t.sf(10.5 / np.sqrt(21 * 10.5 / 10), 10))


@pytest.mark.parametrize("table", [series, visits])
@pytest.mark.parametrize(("test", "model"), TESTS)
def test_noise_passes_at_about_the_level(table, test, model):
    found = [first_p_values(selection_of(table(seed), model, seed, inputs=test, clusters="none")) for seed in range(20)]
    assert np.mean(np.array(found) <= 0.05) <= 0.1


@pytest.mark.parametrize(("test", "model"), TESTS)
def test_an_effect_in_a_long_series_is_found(test, model):
    assert first_p_values(selection_of(series(0, 1500, 24, effect=1), model, inputs=test))[0] < 0.001


def test_walds_statistic_counts_cases_and_not_their_rows():
    rng, model = np.random.default_rng(0), options_of(hidden=[2], penalty=0, members=1)
    x = np.repeat(rng.normal(size=(100, 2)), 3, axis=0)
    y = np.repeat(x[::3, 0] + rng.normal(size=100) > 0, 3)
    by_row, by_case = (
        selection_of(table_of(x, y, groups=groups), model, inputs="wald").input_steps.steps[0].verdicts[0].statistic
        for groups in (np.arange(300), np.arange(300) // 3)
    )
    assert by_case == pytest.approx(by_row / 3)
