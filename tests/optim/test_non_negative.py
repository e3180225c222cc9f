import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from scipy.special import expit

from nldacli.optim.non_negative import minimise_non_negative


@pytest.mark.parametrize("likeness", [1.0, 1e-2, 1e-4])
@pytest.mark.parametrize("seed", range(5))
def test_least_squares_agrees_with_scipy_however_alike_the_columns_are(seed, likeness):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=200)
    columns = truth[:, None] + likeness * rng.normal(size=(200, 4)) @ rng.normal(size=(4, 10))
    columns += 0.1 * likeness * rng.normal(size=columns.shape)
    target = truth + 3 * likeness * rng.normal(size=200)

    def squares(weights):
        errors = (columns @ weights - target) / likeness
        return errors @ errors / 2, columns.T @ errors / likeness

    expected = nnls(columns, target)[0]
    assert 0 < np.count_nonzero(expected) < 10
    np.testing.assert_allclose(minimise_non_negative(squares, np.full(10, 0.1)), expected, atol=2e-4)


def test_a_log_loss_agrees_with_scipy_from_a_start_where_a_whole_step_overshoots():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    happened = rng.random(300) < expit(x @ [1.5, -1.0, 0.5, 0.0])

    def log_loss(weights):
        scores = x @ weights
        return np.logaddexp(0, scores).sum() - happened @ scores, x.T @ (expit(scores) - happened)

    expected = minimize(log_loss, np.ones(4), jac=True, bounds=[(0, None)] * 4, tol=1e-14).x
    assert expected[1] == 0
    np.testing.assert_allclose(minimise_non_negative(log_loss, np.full(4, 8.0)), expected, atol=1e-5)
