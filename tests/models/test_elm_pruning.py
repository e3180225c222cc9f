import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.linear_model import lars_path

from nldacli.kernels.ranking import rank_columns
from nldacli.models.elm import pruning as elm_pruning
from nldacli.models.elm.pruning import RIDGE, fit_pruned


def neurons_and_target(seed, rows=60, columns=14, outputs=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    z = 1 / (1 + np.exp(-x @ rng.normal(size=(4, columns)) - rng.normal(size=columns)))
    return z, np.sin(x @ rng.normal(size=(4, outputs)) / 2) + 0.1 * rng.normal(size=(rows, outputs)) + 0.5


def fit(z, target, weights=None, *, intercept=True, most=1000, **more):
    return fit_pruned(lambda rows: z[rows].T, target.T, weights, intercept=intercept, most=most, **more)


def unit_columns(z):
    centred = z - z.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def reference_ranking(gram, correlations):
    """Each step solved afresh, and each tie found by bracketing."""

    def tie(correlation, slope, level):
        return brentq(lambda s: np.linalg.norm(correlation - s * slope) - (1 - s) * level, 0, 1, xtol=1e-15)

    active = [int(np.linalg.norm(correlations, axis=1).argmax())]
    while len(active) < len(gram):
        level = np.linalg.norm(correlations[active], axis=1).max()
        slopes = gram[:, active] @ np.linalg.solve(gram[np.ix_(active, active)], correlations[active])
        steps = {j: tie(correlations[j], slopes[j], level) for j in range(len(gram)) if j not in active}
        active.append(min(steps, key=steps.get))
        correlations = correlations - steps[active[-1]] * slopes
    return active


def refit(z, target, weights, penalties, intercept):
    """The intercept, then the coefficients, by an SVD of the rows stacked on the penalties."""
    roots = np.sqrt(weights)[:, None]
    design = np.vstack([np.c_[np.full(len(z), float(intercept)), z] * roots, np.diag(np.sqrt([0, *penalties]))])
    return np.linalg.lstsq(design, np.vstack([target * roots, np.zeros((z.shape[1] + 1, target.shape[1]))]))[0]


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_ranking_equals_the_reference(seed, outputs):
    z, target = neurons_and_target(seed, rows=200, columns=30, outputs=outputs)
    unit = unit_columns(z)
    assert list(fit(z, target).order) == reference_ranking(unit.T @ unit + RIDGE * np.eye(30), unit.T @ target)


@pytest.mark.parametrize("seed", range(5))
def test_ranking_equals_lars_until_a_coefficient_changes_sign(seed):
    z, target = neurons_and_target(seed, rows=200)
    _, active, path = lars_path(unit_columns(z), target[:, 0] - target.mean(), method="lar")
    changes = np.flatnonzero((path[:, 1:] * path[:, :-1] < 0).any(axis=0))
    agreed = changes[0] + 1 if len(changes) else len(active)
    assert agreed >= 3
    assert list(fit(z, target).order[:agreed]) == active[:agreed]


def test_a_dependent_column_is_passed_over():
    z, target = neurons_and_target(0, columns=6)
    unit = unit_columns(np.c_[z, z[:, 0], z[:, 1] + z[:, 2]])
    order = np.empty(8, dtype=np.int64)
    assert rank_columns(unit.T @ unit, unit.T @ target, order) == 6
    assert np.linalg.matrix_rank(unit[:, order[:6]]) == 6


@pytest.mark.parametrize(
    ("outputs", "intercept", "weighted", "shrinkage"),
    [(1, True, False, 0), (1, False, False, 0), (3, True, True, 0), (2, False, True, 0.5)],
)
@pytest.mark.parametrize("sizes", [None, [1, 1, 2, 2, 5, 24, 25], [2] * 30, [30, 30]], ids=str)
def test_leaving_out_equals_refitting_without_each_row_or_group(
    monkeypatch, sizes, outputs, intercept, weighted, shrinkage
):
    monkeypatch.setattr(elm_pruning, "BLOCK_ROWS", 25)
    z, target = neurons_and_target(1, outputs=outputs)
    groups = sizes and np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    group_of_row = np.arange(len(z)) if groups is None else groups
    weights = np.random.default_rng(0).uniform(0.2, 3, len(z)) if weighted else np.ones(len(z))
    weights /= weights.mean()
    result = fit(z, target, weights if weighted else None, intercept=intercept, shrinkage=shrinkage, groups=groups)
    penalties = RIDGE * weights @ (z - intercept * np.average(z, axis=0, weights=weights)) ** 2 + shrinkage

    left_out = np.empty((z.shape[1] + 1, *target.shape))
    for size, row in np.ndindex(left_out.shape[:2]):
        prefix, others = result.order[:size], group_of_row != group_of_row[row]
        solution = refit(z[others][:, prefix], target[others], weights[others], penalties[prefix], intercept)
        left_out[size, row] = solution[0] + z[row, prefix] @ solution[1:]
    errors = np.mean(weights[:, None] * (left_out - target) ** 2, axis=(1, 2))
    np.testing.assert_allclose(result.errors, errors, rtol=1e-8)

    best = result.order[: errors.argmin()]
    solution = refit(z[:, best], target, weights, penalties[best], intercept)
    assert set(np.flatnonzero(result.kept)) == set(best)
    np.testing.assert_allclose(result.left_out.T, left_out[errors.argmin()], atol=1e-8, rtol=0)
    np.testing.assert_allclose(result.coefficients[best], solution[1:], atol=1e-8, rtol=0)
    np.testing.assert_allclose(result.fitted.T, result.intercept + z @ result.coefficients, atol=1e-8, rtol=0)


def test_a_column_that_fits_one_row_earns_nothing_on_that_row():
    z, target = neurons_and_target(2)
    target[7] += 50
    result = fit(np.c_[z, np.arange(len(z)) == 7], target, most=None)
    assert result.fitted[0, 7] == pytest.approx(target[7, 0], abs=0.01)
    assert abs(result.left_out[0, 7]) < 3


def test_without_pruning_every_column_but_a_flat_one_is_kept():
    z, target = neurons_and_target(3)
    z[:, 4] = 1.0
    assert list(np.flatnonzero(~fit(z, target, most=None).kept)) == [4]


def test_blocks_computed_again_give_the_same_fit(monkeypatch):
    z, target = neurons_and_target(4, rows=1500)
    in_memory = fit(z, target)
    monkeypatch.setattr(elm_pruning, "KEPT_VALUES", 10_000)
    np.testing.assert_array_equal(fit(z, target).left_out, in_memory.left_out)
