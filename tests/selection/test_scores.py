"""The parts of the score tests, each against an independent answer."""

import numpy as np
import pytest
from scipy import optimize, stats
from selections import classes_from, first_p_values, selection_of, table_of

from nldacli.selection.scores.expectation import Predictors, donor_rows, similar_rows
from nldacli.selection.scores.features import features_of
from nldacli.selection.scores.response import Response
from nldacli.selection.scores.statistic import Scores
from nldacli.selection.scores.summary import saddlepoint_z, sum_of_squares_p


def outcome_of(y, **more):
    return Response.of(table_of(np.zeros((len(y), 1)), y, **more), np.arange(len(y)))


def test_the_saddlepoint_z_of_a_count_is_the_root_of_the_binomial_deviance():
    values = np.array([0.98, -0.02])[:, None, None] * np.ones((1, 100))
    z = saddlepoint_z(np.array([9 - 2.0]), values, np.array([0.02, 0.98])[:, None, None])
    assert z[0] ** 2 == pytest.approx(2 * (9 * np.log(9 / 2) + 91 * np.log(91 / 98)), rel=1e-3)


def test_the_saddlepoint_z_maximises_what_it_says():
    rng = np.random.default_rng(0)
    values = rng.lognormal(sigma=1.5, size=(12, 1, 200))
    values -= values.mean(axis=0)
    total = 4 * np.sqrt(np.mean(values**2, axis=0).sum())
    best = optimize.minimize_scalar(lambda s: np.log(np.exp(s * values).mean(axis=0)).sum() - s * total, bounds=(0, 1))
    assert saddlepoint_z(np.array([total]), values, np.array(1 / 12)) == pytest.approx(np.sqrt(-2 * best.fun), rel=1e-3)


def test_a_sum_of_squares_of_correlated_z_has_the_simulated_tail():
    eigenvalues = np.array([2.2, 0.5, 0.3])
    sums = np.random.default_rng(0).normal(size=(200_000, 3)) ** 2 @ eigenvalues
    assert sum_of_squares_p(np.sqrt([np.quantile(sums, 0.99)]), eigenvalues) == pytest.approx(0.01, rel=0.1)
    assert sum_of_squares_p(np.array([2.0, 1.0]), np.ones(2)) == pytest.approx(stats.chi2.sf(5, 2))


def test_with_no_model_the_z_is_that_of_a_correlation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    outcome = outcome_of(y := classes_from(0.15 * x, rng))
    z = Scores(outcome, outcome.constant).z((x - x.mean())[:, None])
    assert abs(z[0, 0]) == pytest.approx(np.corrcoef(x, y)[0, 1] * np.sqrt(2000), rel=0.005)


def test_copies_in_a_group_add_no_evidence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3))
    y = classes_from(x[:, 0] / 2, rng)
    once = selection_of(table_of(x, y), inputs="marginal")
    copied = table_of(np.repeat(x, 4, axis=0), np.repeat(y, 4), groups=np.repeat(np.arange(150), 4))
    found = first_p_values(selection_of(copied, inputs="marginal"))
    np.testing.assert_allclose(np.log(found), np.log(first_p_values(once)), rtol=0.04)  # Student's law, and the normal


def test_an_interval_counts_groups():
    values = np.random.default_rng(0).normal(size=30)
    outcome = outcome_of(np.zeros(90), groups=np.repeat(np.arange(30), 3))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert outcome.interval(np.repeat(values, 3))[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    "relation", [lambda a, b: a**2, lambda a, b: a * b, lambda a, b: np.abs(b), lambda a, b: np.tanh(2 * (a + b))]
)
def test_what_the_others_predict_is_taken_out_and_kept_in_the_draws(relation):
    rng, rows = np.random.default_rng(0), np.arange(1500)
    a, b, noise = rng.normal(size=(3, 1500))
    data = table_of(np.column_stack([a, b, relation(a, b) + 0.5 * noise]), noise > 0)
    features = features_of(data, rows, [(0,), (1,), (2,)])
    own = Predictors(dict(enumerate(features)), Response.of(data, rows), [0, 1, 2]).expectation(2, [0, 1])
    assert abs(np.corrcoef(own.main, relation(a, b))[0, 1]) < 0.05
    drawn = data.inputs[donor_rows(own, similar_rows(own, None, 1, rng))[0], 2] - relation(a, b)
    assert stats.iqr(drawn, scale="normal") == pytest.approx(0.5, abs=0.1)
    assert abs(np.corrcoef(drawn, noise)[0, 1]) < 0.1


def test_a_row_never_borrows_from_its_own_group():
    rng, rows = np.random.default_rng(0), np.arange(400)
    x = np.repeat(rng.normal(size=(100, 2)) @ [[1, 1], [0, 1]], 4, axis=0)
    data = table_of(x, rows % 2, groups=rows // 4)
    predictors = Predictors(dict(enumerate(features_of(data, rows, [(0,), (1,)]))), Response.of(data, rows), [0, 1])
    assert (similar_rows(predictors.expectation(1, [0]), data.cases.groups, 3, rng) // 4 != data.cases.groups).all()
