"""How much worse the model predicts the target when one input is shuffled among the rows."""

from typing import NamedTuple

import numpy as np

from nldacli.explain.formulas.scorer import Scorer

_SWAPS_AN_INPUT = 20_000
_MOST_SHUFFLES = 30


class Importance(NamedTuple):
    """For each input, the rise in the outcome's loss, and a 95 % interval of it."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    loss: float  # with nothing shuffled


def importance_of(
    scorer: Scorer,
    rows: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Importance:
    """The interval is about other rows for this same model. Where there are groups, they are what is sampled."""
    from scipy.special import stdtrit

    count, inputs, rng = len(rows), np.arange(scorer.inputs), np.random.default_rng(0)
    weights = np.ones(count) if weights is None else weights / weights.mean()
    losses_of = scorer.outcome.losses_among(target, weights)
    losses = losses_of(scorer.scores(rows)[:, None], slice(None))
    shuffles = int(np.clip(_SWAPS_AN_INPUT // count, 1, _MOST_SHUFFLES))
    taking, giving = np.zeros(rows.shape), np.zeros(rows.shape)
    for _ in range(shuffles):
        ring, donors = rng.permutation(count), np.empty(count, int)
        donors[ring] = np.roll(ring, 1)  # no row is its own donor
        for part, scores in scorer.swapped(rows, rows[donors], inputs):
            rises = (losses_of(scores, part) - losses[part]) / shuffles
            taking[part] += rises * weights[donors[part], None]
            giving[donors[part]] += rises * weights[part, None]
    estimate = weights @ taking / count
    # The estimate is a mean over pairs of rows, so a row moves it both as the one that takes and as the donor.
    influence = weights[:, None] * (taking + giving - 2 * estimate)
    clusters = np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]
    totals = np.zeros((clusters.max() + 1, scorer.inputs))
    np.add.at(totals, clusters, influence)
    margin = np.full(scorer.inputs, np.nan)
    if (units := len(totals)) > 1:
        margin = stdtrit(units - 1, 0.975) * totals.std(axis=0, ddof=1) * np.sqrt(units) / count
    return Importance(estimate, estimate - margin, estimate + margin, float(weights @ losses[:, 0] / count))
