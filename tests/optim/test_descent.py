from itertools import islice

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

from nldacli.errors import TrainingError
from nldacli.models.thesis.curvature import BlockPreconditioner, DiagonalPreconditioner, KroneckerPreconditioner
from nldacli.models.thesis.optimizers import ConjugateGradient, Damped, Newton, QuasiNewton, Scheduled, learning_rates
from nldacli.optim.loop import Descent, Stopping, minimise
from nldacli.optim.steps import Direction, LimitedMemory, LineSearch, Point

START = np.array([-1.2, 1.0])


class Function:
    def __init__(self, value, gradient):
        self.value, self.gradient = value, gradient

    def evaluate(self, weights, held=None):
        return Point(weights, float(self.value(weights)), self.gradient(weights))

    def criterion(self, point):
        return point.value


VALLEY = Function(rosen, rosen_der)
BOWL = Function(lambda w: w @ w, lambda w: 2 * w)
DIRECTIONS = {
    "lbfgs": lambda: LimitedMemory(2),
    "bfgs": lambda: QuasiNewton("bfgs"),
    "dfp": lambda: QuasiNewton("dfp"),
    "polak-ribiere": lambda: ConjugateGradient("polak-ribiere"),
    "fletcher-reeves": lambda: ConjugateGradient("fletcher-reeves"),
    "hestenes-stiefel": lambda: ConjugateGradient("hestenes-stiefel"),
    "newton": lambda: Newton(lambda point: BlockPreconditioner([rosen_hess(point.weights)])),
}


@pytest.mark.parametrize("name", DIRECTIONS)
def test_every_direction_finds_the_bottom_of_rosenbrocks_valley(name):
    outcome = minimise(VALLEY, START, Descent(DIRECTIONS[name](), LineSearch()), Stopping(400))
    np.testing.assert_allclose(outcome.point.weights, 1, atol=1e-4)


def test_steepest_descent_is_too_slow_to_pass_that_test():
    assert minimise(VALLEY, START, Descent(Direction(), LineSearch()), Stopping(400)).point.value > 1e-6


def test_a_line_search_meets_the_strong_wolfe_conditions():
    for start in np.random.default_rng(0).normal(size=(30, 2)):
        point = VALLEY.evaluate(start)
        reached = LineSearch().take(VALLEY.evaluate, point, Direction())
        step = reached.weights - start
        assert reached.value <= point.value + 1e-4 * step @ point.gradient
        assert abs(step @ reached.gradient) <= Direction.flatness * abs(step @ point.gradient)


def test_a_line_search_backs_away_from_where_the_function_is_undefined():
    walled = Function(lambda w: (w[0] - 0.1) ** 2 if w[0] < 0.2 else np.nan, lambda w: 2 * (w - 0.1))
    reached = LineSearch().take(walled.evaluate, walled.evaluate(np.zeros(1)), Direction())
    assert reached.weights[0] == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("thesis", [0.5, 0.25, 0.1875]), ("constant", [0.5, 0.5, 0.5]), ("inverse", [0.5, 0.25, 0.5 / 3])],
)
def test_schedules(schedule, rates):
    assert list(islice(learning_rates(0.5, schedule), 3)) == pytest.approx(rates)


@pytest.mark.parametrize(("start", "end"), [(3.0, 3 - 0.01 * 9 * 6), (0.5, 0.5 - 0.01)])
def test_a_relative_step_grows_with_a_value_above_one(start, end):
    reached = Scheduled(0.01, "relative").take(BOWL.evaluate, BOWL.evaluate(np.array([start])), Direction())
    assert reached.weights[0] == pytest.approx(end)


def test_damping_falls_after_a_good_step_and_a_bad_one_is_undone():
    direction = Damped(lambda point: DiagonalPreconditioner(np.zeros(1)))
    method, point = Descent(direction, Scheduled(0.05, "constant")), BOWL.evaluate(np.ones(1))
    for damping in (1e-2, 1e-1):
        assert method.epoch(BOWL, point) is point
        assert direction.damping == pytest.approx(damping)
    assert method.epoch(BOWL, point).value == pytest.approx(0)
    assert direction.damping == pytest.approx(1e-2)


def test_a_kronecker_metric_solves_as_its_full_matrix_does():
    rng = np.random.default_rng(0)
    left, right, gradient = np.cov(rng.normal(size=(3, 9))), np.cov(rng.normal(size=(4, 9))), rng.normal(size=12)
    expected = np.linalg.solve(np.kron(left, right) + 0.1 * np.eye(12), gradient)
    np.testing.assert_allclose(KroneckerPreconditioner([(left, right)]).solve(gradient, 0.1), expected)


@pytest.mark.parametrize(
    ("rules", "reason", "epochs"),
    [
        (Stopping(7), "epochs", 7),
        (Stopping(999, target=0.25**3), "target", 3),
        (Stopping(999, tolerance=1e-3), "small-change", 14),
        (Stopping(999, seconds=1e-12), "time", 1),
    ],
)
def test_each_stopping_rule_gives_its_reason(rules, reason, epochs):
    outcome = minimise(BOWL, np.ones(1), Descent(Direction(), Scheduled(0.25, "constant")), rules)
    assert (outcome.reason, outcome.epochs) == (reason, epochs)


def test_early_stopping_returns_to_the_best_validation_error():
    rules = Stopping(999, validation_error=lambda point: abs(point.weights[0] - 0.125), patience=4)
    outcome = minimise(BOWL, np.ones(1), Descent(Direction(), Scheduled(0.25, "constant")), rules)
    assert (outcome.reason, outcome.epochs, outcome.point.weights[0]) == ("validation", 7, 0.125)


@pytest.mark.parametrize("rate", [1.001, 50])
def test_divergence_is_an_error_that_names_the_rate(rate):
    with pytest.raises(TrainingError, match=r"diverged.*learning_rate"):
        minimise(BOWL, np.ones(1), Descent(Direction(), Scheduled(rate, "constant")), Stopping(50))
