import numpy as np
import pytest
import twins
from scipy import stats
from tables import built_in, options_of, rings, sample_of

from nldacli.models.network.shape import Shape
from nldacli.selection.architecture import knee
from nldacli.selection.methods.wilks import wilks_verdicts
from nldacli.selection.retraining import RetrainableNetwork
from nldacli.selection.thesis.pruning import cut, prune
from nldacli.selection.thesis.wald import spectrum, wald_verdicts


def partial_tests(x, labels, parts=None):
    parts = parts or [range(column, column + 1) for column in range(x.shape[1])]
    return wilks_verdicts(sample_of(x, labels, labels.max() + 1), lambda block: block, parts)


def test_the_published_partial_f_values_of_iris():
    iris, published = built_in("iris"), [4.721152, 21.935928, 35.590175, 24.904333]
    verdicts = partial_tests(iris.inputs, iris.target)
    assert [verdict.statistic for verdict in verdicts] == pytest.approx(published, abs=1e-6)
    assert [verdict.p_value for verdict in verdicts] == pytest.approx(stats.f.sf(published, 2, 144), rel=1e-5)


def test_with_two_classes_wilks_is_hotellings_test():
    labels = (np.arange(40) < 15).astype(int)
    x = np.random.default_rng(0).normal(size=(40, 3)) + 0.5 * labels[:, None]
    gap = x[:15].mean(axis=0) - x[15:].mean(axis=0)
    pooled = (14 * np.cov(x[:15].T) + 24 * np.cov(x[15:].T)) / 38
    hotelling = 15 * 25 / 40 * gap @ np.linalg.solve(pooled, gap) * 36 / (3 * 38)
    (verdict,) = partial_tests(x, labels, [range(3)])
    assert (verdict.statistic, verdict.p_value) == pytest.approx((hotelling, stats.f.sf(hotelling, 3, 36)))


def test_groups_with_identical_means():
    x = np.tile(np.random.default_rng(0).normal(size=(10, 2)), (3, 1))
    for verdict in partial_tests(x, np.arange(30) // 10):
        assert (verdict.details["wilks_lambda"], verdict.statistic, verdict.p_value) == pytest.approx((1, 0, 1))


def test_wald_equals_the_sandwich_built_from_finite_differences():
    x, labels = rings(200, noise_inputs=1)
    widths, options = (3, 2), options_of(penalty=0, criterion="J1", epochs=15)
    trained = RetrainableNetwork.from_scratch(options, Shape(widths), sample_of(x, labels, 2), 0)
    weights = trained.network.weights
    vectors, _ = twins.fisher_step(twins.hidden(weights, widths, "tanh", x), labels)

    def outputs(w):
        return (twins.hidden(w, widths, "tanh", x) @ vectors)[:, 0]

    def criterion(w):
        return twins.criterion("J1", *twins.scatter(outputs(w)[:, None], labels), None)

    hessian = twins.differences(lambda w: twins.differences(criterion, w, 1e-3), weights, 1e-3)
    y, jacobian = outputs(weights) - outputs(weights).mean(), twins.differences(outputs, weights)
    means = np.array([y[labels == label].mean() for label in (0, 1)])[labels]
    value = criterion(weights)
    rows = 2 * value * (y[:, None] * jacobian / np.mean(y**2) - means @ jacobian / 200 / np.mean(means**2))
    covariance = np.linalg.solve(hessian, np.linalg.solve(hessian, rows.T @ rows / 200).T)
    expected = [
        200 * weights[own] @ np.linalg.solve(covariance[np.ix_(own, own)], weights[own])
        for own in ([0, 4], [1, 5], [2, 6])
    ]
    verdicts = wald_verdicts(trained.trainer, trained.network, "J1", 0, [range(i, i + 1) for i in range(3)])
    assert [verdict.statistic for verdict in verdicts] == pytest.approx(expected, rel=1e-3)
    assert [verdict.p_value for verdict in verdicts] == pytest.approx(stats.chi2.sf(expected, 2), abs=1e-3)


@pytest.mark.parametrize(("last", "state"), [(1, "definite"), (0, "singular"), (-1, "indefinite")])
def test_what_is_wrong_with_a_hessian_is_reported(last, state):
    assert spectrum(np.diag([2.0, last]))[2] == state


def test_the_surgeon_makes_the_cheapest_cut_of_a_quadratic_and_damage_only_zeroes():
    rng = np.random.default_rng(1)
    hessian, weights = np.cov(rng.normal(size=(5, 8))), rng.normal(size=5)

    def best_without(index):
        rest, moved = np.delete(np.arange(5), index), weights.copy()
        moved[rest] += np.linalg.solve(hessian[np.ix_(rest, rest)], hessian[rest, index] * weights[index])
        moved[index] = 0
        return (moved - weights) @ hessian @ (moved - weights) / 2, index, moved

    cost, index, moved = min(map(best_without, range(5)))
    found, saliencies = cut(hessian, weights, "obs", np.ones(5, bool), 1)
    assert saliencies == pytest.approx({index: cost})
    np.testing.assert_allclose(found, moved)
    damaged = cut(hessian, weights, "obd", np.ones(5, bool), 1)[0]
    np.testing.assert_array_equal(damaged, weights * (np.arange(5) != np.argmin(np.diag(hessian) * weights**2)))


@pytest.mark.parametrize("method", ["obd", "obs"])
def test_pruning_removes_the_weights_of_noise_within_its_tolerance(method):
    shape = Shape((5, 4))
    trained = RetrainableNetwork.from_scratch(
        options_of(penalty=1, members=1), shape, sample_of(*rings(600, noise_inputs=3), 2), 0
    )
    pruned, removals = prune(trained, method, 0.05)
    layer = shape.layers(pruned.network.weights)[0]
    assert np.sum(layer == 0) == len(removals)
    assert np.mean(layer[:, 2:5] == 0) > 0.9
    assert pruned.network.criterion_value <= 1.05 * trained.network.criterion_value


def test_the_knee_of_two_straight_lines():
    assert knee([2, 3, 4, 5, 6, 10, 25], [9, 7, 5, 3, 2.9, 2.5, 1]) == 5
