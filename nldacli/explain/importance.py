"""Swapping inputs between rows: how much worse the model then predicts, and how much two inputs do together."""

from typing import NamedTuple

import numpy as np

from nldacli.explain.formulas.scorer import Scorer

_SWAPS_AN_INPUT = 20_000
_MOST_SHUFFLES = 30
MOST_INPUTS_PAIRED = 20
_PAIRS_OF_ROWS = 2000
_ROUNDING = 1e-4  # of the scores' spread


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


class Interaction(NamedTuple):
    first: int
    second: int
    strength: float  # the standard deviation of the part of the log-odds, or of the quantity, that needs both inputs
    share: float  # its square, over the variance of the whole


def interactions_of(scorer: Scorer, rows: np.ndarray) -> list[Interaction]:
    """Liu and Owen's (2006) total interaction index, for the pairs that have one among the leading inputs, falling.

    Give a row both inputs of a random donor, and each alone: what the two do together beyond the sum of their
    separate changes is the interaction. With more than two classes the log-odds is that between the row's two
    likeliest, in which a linear model has no interactions.
    """
    rng = np.random.default_rng(0)
    starts, donors = (rows[rng.integers(len(rows), size=_PAIRS_OF_ROWS)] for _ in range(2))
    own = scorer.scores(starts)
    leading = np.argsort(own)[:, None, -2:]

    def contrasts(scores: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        if not scorer.classifies:
            return scorer.outcome.each_explained(scores)
        return np.diff(np.take_along_axis(scores, leading[part], axis=-1))

    def swapped(changed: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.concatenate([contrasts(scores, part) for part, scores in scorer.swapped(changed, donors, inputs)])

    plain = contrasts(own[:, None])
    variance = np.mean((contrasts(scorer.scores(donors)[:, None]) - plain) ** 2) / 2
    alone = swapped(starts, np.arange(scorer.inputs)) - plain
    chosen = np.sort(np.argsort(-(alone**2).mean(axis=(0, 2)))[:MOST_INPUTS_PAIRED])
    found = []
    for place, first in enumerate(chosen[:-1].tolist()):
        changed, others = starts.copy(), chosen[place + 1 :]
        changed[:, first] = donors[:, first]
        beyond = swapped(changed, others) - plain - alone[:, [first]] - alone[:, others]
        for second, square in zip(others.tolist(), ((beyond**2).mean(axis=(0, 2)) / 4).tolist(), strict=True):
            if square > _ROUNDING**2 * variance > 0:
                found.append(Interaction(first, second, square**0.5, float(square / variance)))
    return sorted(found, key=lambda pair: -pair.strength)
