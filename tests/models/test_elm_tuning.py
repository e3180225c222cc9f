"""The networks with tuned hidden weights that a regression committee adds."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from tables import sample_of

from nldacli.models.elm import tuning
from nldacli.models.elm.model import fit_elm
from nldacli.models.elm.options import CommitteeOptions


def fit(x, target, weights=None, groups=None, classes=None, **options):
    options = CommitteeOptions(kind="committee", members=5, **options)
    return fit_elm(options, sample_of(x, target, classes, weights, groups), np.random.default_rng(0))


def ridge_function(rows, inputs=12, seed=0):
    """A bend along one direction that involves every input, with noise of variance 0.01."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    return x, np.cos(1.5 * x.sum(axis=1, keepdims=True) / inputs**0.5) + 0.1 * rng.normal(size=(rows, 1))


@pytest.mark.parametrize("whitened", [False, True])
def test_the_objective_is_the_least_penalised_error_and_its_gradient_agrees_with_finite_differences(whitened):
    rng = np.random.default_rng(0)
    x, target, weights = rng.normal(size=(40, 3)), rng.normal(size=(2, 40)), rng.uniform(0.5, 2, 40)
    objective = tuning.ProfiledError(x, target, weights, tuning._whitening(x) if whitened else None, np.float64)
    objective.penalty, parameters = 0.7, rng.normal(size=5 * 4)
    point = objective.evaluate(parameters)

    hidden_weights, roots = objective.hidden_weights(parameters), np.sqrt(weights)[:, None]
    design = np.c_[np.tanh(np.c_[x, np.ones(40)] @ hidden_weights.T), np.ones(40)] * roots
    squares = np.linalg.lstsq(np.r_[design, 0.7**0.5 * np.eye(5, 6)], np.r_[target.T * roots, np.zeros((5, 2))])[1]
    norms = np.hypot(np.linalg.norm(hidden_weights[:, :3], axis=0), tuning.NORM_FLOOR)
    assert point.value == pytest.approx((squares.sum() + 2 * 0.7 * norms.sum()) / 40)
    numeric = approx_fprime(parameters, lambda at: objective.evaluate(at).value, 1e-7)
    np.testing.assert_allclose(point.gradient, numeric, atol=1e-6)


def test_tuning_finds_a_direction_that_random_neurons_miss_and_reports_an_honest_error():
    (x, target), (fresh, fresh_target) = ridge_function(1000), ridge_function(3000, seed=1)
    tuned, untuned = fit(x, target), fit(x, target, tune=False)
    error, untuned_error = (np.mean((each.model.scores(fresh) - fresh_target) ** 2) for each in (tuned, untuned))
    assert error < 0.02 < 0.1 < untuned_error
    assert tuned.details["tuned_share"] > 0.9
    assert tuned.details["loo_mse"] == pytest.approx(error, rel=0.3)


def test_tuning_does_not_spoil_a_target_that_random_neurons_fit_exactly():
    x, _ = ridge_function(300, inputs=3)
    result = fit(x, x @ [[1.0], [-2.0], [0.5]])
    assert np.abs(result.model.scores(x) - x @ [[1.0], [-2.0], [0.5]]).max() < 0.005


def test_more_inputs_than_are_whitened_are_tuned_too(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_WHITENED_INPUTS", 5)
    assert fit(*ridge_function(1000)).details["loo_mse"] < 0.025


def test_fewer_groups_than_folds_are_enough():
    x, target = ridge_function(900)
    assert fit(x, target, groups=np.arange(900) % 2).details["loo_mse"] < 0.05


@pytest.mark.parametrize("options", [{"preset": "paper"}, {"neuron_types": ["linear"]}, {"tune": False}])
def test_no_network_is_tuned_where_the_options_rule_it_out(options):
    assert "tuned_share" not in fit(*ridge_function(100), **options).details
