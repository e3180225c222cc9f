"""How much the effect of one input depends on another: the total interaction index of Liu and Owen (2006)."""

from typing import NamedTuple

import numpy as np

from nldacli.explain.formulas.scorer import Scorer

MOST_INPUTS_PAIRED = 20
_PAIRS_OF_ROWS = 2000
_ROUNDING = 1e-4  # of the scores' spread


class Interaction(NamedTuple):
    first: int
    second: int
    strength: float  # the standard deviation of the part of the log-odds, or of the quantity, that needs both inputs
    share: float  # its square, over the variance of the whole


def interactions_of(scorer: Scorer, rows: np.ndarray) -> list[Interaction]:
    """The strongest first, among the inputs that move the model most. A pair without interaction is left out.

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
