"""The blend on a quantity: exact least squares, networks that fit the quantity, and weights that follow the noise."""

import numpy as np
import pytest
import twins
from sklearn.linear_model import Ridge
from tables import options_of

from nldacli import SpecRegressor
from nldacli.models.blend.fitting import PARTS, fit_blend
from nldacli.models.blend.members import Rows
from nldacli.models.blend.networks import _memberships
from nldacli.models.interface import FitContext, Sample
from nldacli.models.linear.folds import Folds
from nldacli.models.linear.ridge import exact_solver, with_intercept
from nldacli.models.network.batch import Batch, Passes
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import ProfiledCriterion
from nldacli.models.terms import Networks
from nldacli.targets.quantities import Quantities


def blend(x, target, **options):
    target = target.reshape(len(x), -1)
    return fit_blend(options_of(**options), Sample(x, target, Quantities(target.shape[1])), FitContext(0))


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_criterion_of_memberships_is_that_of_least_squares(outputs):
    rng, shape = np.random.default_rng(0), Shape((4, 6, 5))
    x, weights, start = rng.normal(size=(500, 4)), rng.uniform(0.5, 2, 500), shape.first_weights(rng)
    shares, target = weights / weights.sum(), np.sin(x[:, :outputs]) + rng.normal(size=(500, outputs))
    target -= shares @ target
    target /= np.linalg.norm(target, axis=1).max()

    def twin(at):
        """Minus the log of the variance that a weighted regression on the last layer explains."""
        features = np.c_[twins.hidden(at, shape.widths, "tanh", x), np.ones(500)] * np.sqrt(shares)[:, None]
        return -np.log(np.sum((features @ np.linalg.lstsq(features, target * np.sqrt(shares)[:, None])[0]) ** 2))

    criterion = ProfiledCriterion(Passes(Batch.of(x, _memberships(target.T), weights), shape), "J3", 0.0)
    point = criterion.evaluate(start)
    assert point.value == pytest.approx(twin(start) + 2 * np.log(outputs + 1))
    assert twins.relative_error(point.gradient, twins.differences(twin, start, step=1e-4)) < 1e-5


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("inputs", [5, 120])
def test_the_exact_fit_agrees_with_scikit_learns_ridge(inputs, is_shared):
    rng = np.random.default_rng(0)
    x, target = rng.normal(size=(80, inputs)), rng.normal(size=(80, 2))
    rows = Rows(x, Folds.of(Sample(x, target, Quantities(2), rng.uniform(0.5, 2, 80)), rng))
    features = with_intercept(x, float)
    found = exact_solver(features if is_shared else np.array([features] * 5), rows.folds)(7.0)
    for coefficients, (weights,) in zip(found, rows.folds.training_weights, strict=True):
        peer = Ridge(7.0).fit(x, rows.folds.loss.target.T, weights)
        np.testing.assert_allclose(coefficients, np.c_[peer.intercept_, peer.coef_], atol=1e-9)


def test_a_curve_without_noise_is_fitted_closely():
    x, new = np.linspace(-2, 2, 200)[:, None], np.linspace(-1.9, 1.9, 77)[:, None]
    assert abs(blend(x, np.sin(3 * x)).model.scores(new) - np.sin(3 * new)).max() < 0.005


def test_a_weak_direction_of_collinear_inputs_is_found():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(400, 3))
    x = sources * [1, 0.1, 0.003] @ rng.normal(size=(3, 40))
    model = blend(x[:150], sources[:150, 2], parts=["linear"]).model
    assert np.std(model.scores(x[150:])[:, 0] - sources[150:, 2]) < 0.01


def test_outputs_of_any_units_each_get_their_steps_and_curves_and_no_network_is_stored_twice():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    truth = np.c_[1e9 * ((x[:, 0] > 0.3) & (x[:, 1] < 0)), 5 + 1e-9 * np.tanh(x[:, 1] + x[:, 2]), np.full(1500, 3.0)]
    target = truth + 0.05 * truth.std(axis=0) * rng.normal(size=truth.shape)
    found = blend(x[:600], target[:600], parts=list(PARTS))
    errors = found.model.scores(x[600:]) - truth[600:]
    assert (np.median(abs(errors), axis=0) <= 0.08 * truth.std(axis=0) + 1e-12).all()
    held = found.held_out
    for fold, model in enumerate(held.models):
        differences = model.scores(x[held.rows[held.folds == fold]]) - held.scores[held.folds == fold]
        assert (abs(differences) <= 1e-3 * truth.std(axis=0) + 1e-12).all()
    weights = np.vstack([term.weights for term in found.model.terms if isinstance(term, Networks)])
    assert len(np.unique(weights, axis=0)) == len(weights)


def test_the_linear_baseline_is_a_line_beyond_the_training_range():
    rng = np.random.default_rng(0)
    x, slopes = rng.lognormal(size=(200, 3)), np.array([1.0, -2.0, 0.5])
    model = SpecRegressor("linear", random_state=0).fit(x, x @ slopes + rng.normal(0, 0.1, 200))
    np.testing.assert_allclose(model.predict(3 * x), 3 * x @ slopes, atol=0.15, rtol=0.02)
