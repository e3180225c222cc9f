import numpy as np
import pytest
import scipy.linalg
import twins

from nldacli.models.network.batch import Batch, Passes
from nldacli.models.network.shape import Shape
from nldacli.models.thesis.alternating import AlternatingCriterion
from nldacli.models.thesis.curvature import RowGradients
from nldacli.models.thesis.kernels import BLAS_HEIGHT
from nldacli.models.thesis.optimizers import OnlineDescent
from nldacli.models.thesis.perceptron import SquaredError

WIDTHS = [(3, 4), (3, 4, 3), (3, 3, 4, 3)]


def passes_for(x, labels, widths, activation="tanh"):
    return Passes(Batch.of(x, labels), Shape(widths, activation))


def assert_forms_agree(objective, point, matrix, layer_sizes):
    """Each form solves the damped system of its part of the brute-force matrix."""
    in_layer = scipy.linalg.block_diag(*(np.ones((size, size)) for size in layer_sizes))
    damping = 1e-3 * np.diag(matrix).mean()
    for form, mask in {"full": 1, "layer": in_layer, "diagonal": np.eye(len(matrix))}.items():
        expected = np.linalg.solve(matrix * mask + damping * np.eye(len(matrix)), point.gradient)
        assert twins.relative_error(objective.information(point, form).solve(point.gradient, damping), expected) < 1e-6


def assert_kronecker_agrees(objective, point, row_gradients, shape, x, rows):
    """A row's derivatives by the biases are its deltas."""
    blocks, start = [], 0
    for depth, layer in enumerate(shape.layers(point.weights)):
        deltas = row_gradients[:, start : start + layer.size].reshape(-1, *layer.shape)[:, :, -1]
        source = twins.hidden(point.weights, shape.widths[: depth + 1], "tanh", x)
        source = np.column_stack([source, np.ones(rows)])
        blocks.append(np.kron(deltas.T @ deltas / rows, source.T @ source / rows))
        start += layer.size
    expected = np.linalg.solve(scipy.linalg.block_diag(*blocks) + 0.01 * np.eye(start), point.gradient)
    assert twins.relative_error(objective.information(point, "kronecker").solve(point.gradient, 0.01), expected) < 1e-6


@pytest.mark.parametrize("widths", WIDTHS)
@pytest.mark.parametrize("name", ["J1", "J2", "J3"])
def test_information_matrices_match_brute_force(name, widths):
    x, labels, weights = twins.problem(3, widths)
    objective = AlternatingCriterion(passes_for(x, labels, widths), name)
    point = objective.evaluate(weights)
    vectors, ratios = point.held

    def project(at):
        return twins.hidden(at, widths, "tanh", x) @ vectors

    y, jacobians = project(weights), twins.differences(project, weights)
    total, between = twins.scatter(y, labels)
    step = 1e-3 * np.linalg.eigvalsh(between)[0]
    by_total = twins.differences(lambda t: twins.criterion(name, t.reshape(2, 2), between, ratios), total.ravel(), step)
    by_between = twins.differences(
        lambda b: twins.criterion(name, total, b.reshape(2, 2), ratios), between.ravel(), step
    )
    centred = y - y.mean(axis=0)
    class_means = np.array([centred[labels == label].mean(axis=0) for label in range(3)])[labels]
    z = np.einsum("no,now->nw", 2 * centred @ by_total.reshape(2, 2), jacobians)
    psi = z - np.einsum("no,now->w", -2 * class_means @ by_between.reshape(2, 2), jacobians) / len(x)
    assert twins.relative_error(psi.mean(axis=0), point.gradient) < 1e-6
    assert_forms_agree(objective, point, psi.T @ psi / len(x), [layer.size for layer in Shape(widths).layers(weights)])
    assert_kronecker_agrees(objective, point, z, Shape(widths), x, len(x))


@pytest.mark.parametrize("widths", WIDTHS)
def test_gauss_newton_matrices_match_brute_force(widths):
    whole = Shape((*widths, 3))
    x, labels, weights = twins.problem(3, whole.widths)
    objective = SquaredError(passes_for(x, labels, widths), "one-hot")

    def outputs(at):
        last = whole.layers(at)[-1]
        return twins.hidden(at, widths, "tanh", x) @ last[:, :-1].T + last[:, -1]

    jacobians = np.sqrt(2) * twins.differences(outputs, weights).reshape(-1, len(weights))
    point = objective.evaluate(weights)
    assert_forms_agree(
        objective, point, jacobians.T @ jacobians / len(x), [layer.size for layer in whole.layers(weights)]
    )
    assert_kronecker_agrees(objective, point, jacobians, whole, x, len(x))


def test_large_blocks_through_blas_match_brute_force():
    width = int(np.sqrt(2 * BLAS_HEIGHT)) + 1
    x, labels, weights = twins.problem(2, (width, width), rows=500)
    back = np.random.default_rng(0).normal(size=(width, 1))
    terms = np.zeros((1, width)), -np.ones((2, 1)), back
    deltas = (1 - twins.hidden(weights, (width, width), "tanh", x) ** 2) * back.T
    z = (deltas[:, :, None] * np.column_stack([x, np.ones(500)])[:, None]).reshape(500, -1)
    found = RowGradients(passes_for(x, labels, (width, width))).full(weights, terms)
    assert twins.relative_error(found, z.T @ z / 500) < 1e-12


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
@pytest.mark.parametrize("widths", WIDTHS)
@pytest.mark.parametrize("penalty", [0.0, 3.0])
@pytest.mark.parametrize("name", ["J1", "J2", "J3", "mlp"])
def test_hessians_match_finite_differences(name, penalty, widths, activation):
    x, labels, weights = twins.problem(3, (*widths, 3) if name == "mlp" else widths)
    passes = passes_for(x, labels, widths, activation)
    objective = (
        SquaredError(passes, "webb-lowe", penalty) if name == "mlp" else AlternatingCriterion(passes, name, penalty)
    )
    held = objective.evaluate(weights).held
    # Away from the weights that V was fitted to, T and B are not diagonal.
    point = objective.evaluate(weights * 1.05, held)
    expected = twins.differences(lambda at: objective.evaluate(at, held).gradient, point.weights)
    assert twins.relative_error(objective.hessian(point), expected) < 1e-6


def test_an_online_epoch_follows_each_rows_own_gradient():
    widths, whole = (2, 3, 2), Shape((2, 3, 2, 2), "logistic")
    x, labels, weights = twins.problem(2, whole.widths, rows=6)
    error = SquaredError(passes_for(x, labels, widths, "logistic"), "one-hot", 0.3)
    found = OnlineDescent(error, 0.1, "constant", np.random.default_rng(5)).epoch(error, error.evaluate(weights))
    for row in np.argsort(labels, kind="stable")[np.random.default_rng(5).permutation(6)]:

        def loss(at, row=row):
            last = whole.layers(at)[-1]
            y = twins.hidden(at, widths, "logistic", x[row]) @ last[:, :-1].T + last[:, -1]
            return ((y - np.eye(2)[labels[row]]) ** 2).sum() + 0.3 / 6 * whole.penalised() @ at**2

        weights = weights - 0.1 * twins.differences(loss, weights)
    np.testing.assert_allclose(found.weights, weights, atol=1e-9)
