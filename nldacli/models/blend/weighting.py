"""The members' weights in the committee, from their held-out log-odds."""

import numpy as np

from nldacli.models.linear.folds import Folds, log_loss

_PULL = 10.0  # the precision of the Gaussian prior on a weight, which keeps a small table's committee near a mean
_SMALL_LOSS = 40.0  # a summed held-out loss below this rests on a few hard rows, so the pull grows
_FREE_SHARE = 0.8  # the share of that pull which is lifted from the weights' sum
_LEAST_WEIGHT = 0.02  # a lighter member is not worth its size


def committee_weights(held_odds: np.ndarray, folds: Folds, usual: np.ndarray) -> np.ndarray:
    """Non-negative w for which prior + Σ w · (member − prior) has the least penalised log loss.

    `held_odds` is (members, outputs, held-out rows), and the penalty pulls the weights towards `usual`. All of them
    are 0 where the members know nothing, and the committee then gives the classes' shares.
    """
    from scipy.optimize import minimize

    prior, indicators, weights = folds.prior_odds[:, None], folds.indicators[:, folds.held], folds.weights[folds.held]
    departures, scale = (held_odds - prior).reshape(len(usual), -1), 1 + weights.sum()
    least_loss = min(folds.held_out_loss(odds) for odds in held_odds)
    precision = _PULL * (1 + (_SMALL_LOSS / (1 + least_loss)) ** 2)

    def loss_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = prior + (trial @ departures).reshape(indicators.shape)
        pull = precision * (trial - usual - _FREE_SHARE * (trial - usual).mean())
        loss = log_loss(probabilities, indicators, weights) + pull @ (trial - usual) / 2
        return loss / scale, (departures @ ((probabilities - indicators) * weights).ravel() + pull) / scale

    def solve(start: np.ndarray) -> np.ndarray:
        bounds = [(0.0, None if weight else 0.0) for weight in start]
        settings = {"ftol": 1e-10, "gtol": 1e-7, "maxiter": 50}
        return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=settings).x

    found = solve(usual)
    kept = np.where(found >= _LEAST_WEIGHT, found, 0.0)
    return solve(kept) if kept.any() and (kept != found).any() else kept
