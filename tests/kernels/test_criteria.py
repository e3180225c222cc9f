import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from nldacli.kernels.activation import activated
from nldacli.models.network import batch as batch_module
from nldacli.models.network.batch import Batch, Passes
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import ProfiledCriterion
from nldacli.models.thesis.alternating import AlternatingCriterion
from nldacli.models.thesis.perceptron import SquaredError

LAYERS = [(8,), (9, 7), (8, 9, 7)]


def passes_for(x, labels, widths, activation="tanh", threads=1, **layout):
    return Passes(Batch.of(x, labels, **layout), Shape(widths, activation), threads)


def slopes_along(function, weights, gradient):
    """The gradient and finite differences along a few random directions."""
    ways = np.random.default_rng(1).normal(size=(6, len(weights))) / np.sqrt(len(weights))
    return ways @ gradient, twins.differences(lambda at: function(weights + at @ ways), np.zeros(6), step=1e-3)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("layers", LAYERS)
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
class TestGradients:
    @pytest.mark.parametrize("name", ["J1", "J2", "J3"])
    def test_with_the_projection_fixed(self, name, activation, layers, classes):
        widths = (8, *layers)
        x, labels, weights = twins.problem(classes, widths)
        weights *= 1 + (activation == "logistic")
        vectors, values = twins.fisher_step(twins.hidden(weights, widths, activation, x), labels)

        def twin(at):
            y = twins.hidden(at, widths, activation, x) @ vectors
            return twins.criterion(name, *twins.scatter(y, labels), values / values[0])

        point = AlternatingCriterion(passes_for(x, labels, widths, activation), name).evaluate(weights)
        assert point.value == pytest.approx(twin(weights), rel=1e-7)
        assert twins.relative_error(*slopes_along(twin, weights, point.gradient)) < 1e-6

    @pytest.mark.parametrize("name", ["J1", "J3"])
    @pytest.mark.parametrize("penalty", [0.0, 2.0])
    def test_with_the_projection_eliminated(self, penalty, name, activation, layers, classes):
        widths = (8, *layers)
        x, labels, weights = twins.problem(classes, widths)
        weights *= 1 + (activation == "logistic")
        ridge, mask = penalty / len(x), Shape(widths).penalised()

        def twin(at):
            values = twins.fisher_step(twins.hidden(at, widths, activation, x), labels, ridge)[1]
            return -np.log(values.prod() if name == "J1" else values.sum()) + ridge * mask @ at**2

        point = ProfiledCriterion(passes_for(x, labels, widths, activation), name, penalty).evaluate(weights)
        assert point.value == pytest.approx(twin(weights), abs=1e-7)
        assert twins.relative_error(*slopes_along(twin, weights, point.gradient)) < 1e-6

    @pytest.mark.parametrize("coding", ["one-hot", "webb-lowe"])
    def test_of_the_perceptron(self, coding, activation, layers, classes):
        widths = (8, *layers)
        x, labels, weights = twins.problem(classes, (*widths, classes))
        targets = np.eye(classes)[labels] * (np.sqrt(len(x) / np.bincount(labels)) if coding == "webb-lowe" else 1)
        mask = Shape((*widths, classes)).penalised()

        def twin(at):
            output = at[Shape(widths).size :].reshape(classes, -1)
            y = twins.hidden(at, widths, activation, x) @ output[:, :-1].T + output[:, -1]
            return (((y - targets) ** 2).sum() + 0.5 * mask @ at**2) / len(x)

        point = SquaredError(passes_for(x, labels, widths, activation), coding, 0.5).evaluate(weights)
        assert point.value == pytest.approx(twin(weights), rel=1e-10)
        assert twins.relative_error(*slopes_along(twin, weights, point.gradient)) < 1e-6


def test_activations_are_exact_to_rounding_and_keep_nan():
    sizes = np.concatenate([np.logspace(-300, 300, 601), np.linspace(0, 25, 5001), [np.inf, np.nan]])
    values = np.concatenate([sizes, -sizes])
    np.testing.assert_allclose(activated(values.copy(), 1.0), np.tanh(values), rtol=4e-15)
    np.testing.assert_allclose(activated(values.copy(), 0.5), expit(values), rtol=0, atol=1e-15)


@given(rows=st.integers(5, 700), inputs=st.integers(1, 14), units=st.integers(1, 14), classes=st.integers(2, 5))
def test_moments_hold_for_every_remainder_of_tile_and_block(rows, inputs, units, classes):
    x, labels, weights = twins.problem(classes, (inputs, units), rows)
    h = twins.hidden(weights, (inputs, units), "tanh", x)
    moments = passes_for(x, labels, (inputs, units)).moments(weights)
    class_means = [h[labels == label].mean(axis=0) - h.mean(axis=0) for label in range(classes)]
    np.testing.assert_allclose(
        moments, np.vstack([twins.scatter(h, labels)[0], class_means, h.mean(axis=0)]), atol=1e-13
    )


def test_a_saturated_unit_keeps_the_digits_of_its_variance():
    x, labels, weights = twins.problem(2, (1, 1))
    weights[:] = 0.1, 9.0
    variance = np.tanh(0.1 * x + 9).var()
    assert variance < 1e-15
    assert passes_for(x, labels, (1, 1)).moments(weights)[0, 0] == pytest.approx(variance, rel=1e-6, abs=0)


def test_a_row_weight_acts_as_repeating_the_row():
    x, labels, weights = twins.problem(3, (4, 5))
    counts = np.random.default_rng(0).integers(1, 4, len(x))
    weighted = passes_for(x, labels, (4, 5), weights=counts.astype(float))
    repeated = passes_for(x.repeat(counts, axis=0), labels.repeat(counts), (4, 5))
    first, second = (ProfiledCriterion(passes, "J1", 0).evaluate(weights) for passes in (weighted, repeated))
    np.testing.assert_allclose(first.gradient, second.gradient, atol=1e-11)


@pytest.mark.parametrize("kept_bytes", [0, 2**20], ids=["no rows kept", "a quarter kept"])
def test_neither_threads_nor_recomputed_units_change_a_bit(monkeypatch, kept_bytes):
    widths = (5, 6, 4)
    x, labels, weights = twins.problem(3, widths, rows=40_000)

    def evaluate(threads):
        return ProfiledCriterion(passes_for(x, labels, widths, threads=threads), "J3", 0).evaluate(weights)

    alone, shared = evaluate(1), evaluate(3)
    monkeypatch.setattr(batch_module, "_MOST_KEPT_BYTES", kept_bytes)
    for other in (shared, evaluate(2)):
        assert other.value == alone.value
        np.testing.assert_array_equal(other.gradient, alone.gradient)

    def twin(at):
        return -np.log(twins.fisher_step(twins.hidden(at, widths, "tanh", x), labels)[1].sum())

    assert twins.relative_error(*slopes_along(twin, weights, alone.gradient)) < 1e-6


def test_single_precision_is_close_to_double():
    x, labels, weights = twins.problem(3, (6, 8), rows=5000)
    double, single = (
        ProfiledCriterion(passes_for(x, labels, (6, 8), dtype=dtype), "J1", 1).evaluate(weights)
        for dtype in (np.float64, np.float32)
    )
    assert 0 < abs(single.value - double.value) < 1e-5
    assert twins.relative_error(single.gradient, double.gradient) < 1e-4
