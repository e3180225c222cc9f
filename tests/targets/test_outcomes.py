"""What every kind of outcome must satisfy, and the blend on a kind that is not classes."""

import io

import numpy as np
import pytest
from sklearn.metrics import log_loss
from tables import options_of

from nldacli.data.dataset import Column, Dataset
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.predictor import fit_predictor
from nldacli.targets.classes import Classes
from nldacli.targets.ordered import OrderedClasses
from nldacli.targets.quantities import Quantities
from nldacli.targets.survival import Survival
from nldacli.targets.table import OUTCOMES

RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.5, 2, 12)
FOLLOW_UP = np.column_stack([[1, 1, 2, 2, 2, 3, 4, 4, 5, 6, 6, 7], [1, 0, 1, 1, 0, 1, 0, 1, 1, 0, 1, 0]]).astype(float)
EXAMPLES = [
    (Classes(2), np.arange(12) % 2),
    (Classes(3), np.arange(12) % 3),
    (OrderedClasses(4), np.arange(12) % 4),
    (Quantities(2), RNG.normal(size=(12, 2)) * [1, 50] + [0, 1e6]),
    (Survival.at(FOLLOW_UP, (2, 5)), FOLLOW_UP),
]
every_example = pytest.mark.parametrize(("outcome", "target"), EXAMPLES)


def value_and_gradient(loss, outputs):
    gradient = outputs.copy()
    return loss.evaluate(gradient, WEIGHTS), gradient * WEIGHTS


def test_every_kind_has_an_example():
    assert {type(outcome) for outcome, _ in EXAMPLES} == set(OUTCOMES.values())


@every_example
def test_the_gradient_and_the_curvature_agree_with_finite_differences(outcome, target):
    loss = outcome.loss(target, WEIGHTS)
    outputs = np.random.default_rng(1).normal(size=(loss.outputs, 12))
    gradient, curvature = value_and_gradient(loss, outputs)[1], loss.curvature(outputs, WEIGHTS) * WEIGHTS
    for place in np.ndindex(outputs.shape):
        step = np.zeros_like(outputs)
        step[place] = 1e-5
        above, below = value_and_gradient(loss, outputs + step), value_and_gradient(loss, outputs - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[place], abs=1e-8)
        assert (above[1] - below[1])[place] / 2e-5 == pytest.approx(curvature[place], abs=1e-8)


@every_example
def test_the_best_constant_predicts_the_weighted_mean(outcome, target):
    loss = outcome.loss(target, WEIGHTS)
    scores = loss.to_scores(loss.best_constant(WEIGHTS)) + loss.origin
    mean = outcome.expected_without_inputs(target, WEIGHTS)
    np.testing.assert_allclose(outcome.expected(scores[None])[0], mean, rtol=1e-11)
    outputs = np.tile(loss.best_constant(WEIGHTS)[:, None], 12)
    assert value_and_gradient(loss, outputs)[1].sum(axis=1) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("outcome", "target"), EXAMPLES[:3])
def test_the_log_loss_is_scikit_learns(outcome, target):
    loss = outcome.loss(target, WEIGHTS)
    outputs = np.random.default_rng(1).normal(size=(loss.outputs, 12))
    scores = loss.to_scores(outputs)
    expected = log_loss(target, outcome.expected(scores), sample_weight=WEIGHTS, normalize=False)
    assert value_and_gradient(loss, outputs)[0] == pytest.approx(expected, rel=1e-12)
    assert WEIGHTS @ outcome.row_losses(scores[:, None], target)[:, 0] == pytest.approx(expected, rel=1e-12)


def test_many_equal_values_are_a_stratum_of_their_own():
    values = np.append(np.zeros(190), np.arange(1, 11))[:, None]
    strata = Quantities(1).strata(values)
    assert len(set(strata[:190])) == 1
    assert strata[0] not in strata[190:]


def test_the_blend_fits_a_quantity_through_its_loss_alone():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 3))
    truth = 1e6 + 100 * (x[:, :1] * x[:, 1:2] + (x[:, 2:] > 0))
    data = Dataset("table", x, tuple(map(Column, "abc")), truth + 30 * rng.normal(size=(900, 1)), ("y",), None)
    predictor = fit_predictor(options_of(), data, np.arange(600), 0).model
    saved = load_model(io.BytesIO(model_bytes(SavedModel.of(predictor, data))))
    errors = saved.predictor.predict(x[600:]).values - truth[600:]
    assert np.sqrt(np.mean(errors**2)) < 30
