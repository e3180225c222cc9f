"""The cross-fitted resampling test: does the error on unseen rows rise when an input is redrawn from the others?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from nldacli.models.interface import Sample
from nldacli.models.network.trainer import TrainedNetwork
from nldacli.selection.conditional import conditional_draws
from nldacli.selection.elimination import Verdict

# Row i helps to fit the network that row j is tested on, and j that of i. For an irrelevant input the two terms are
# alike, which can double the variance of the mean.
_CROSS_FITTING = 2.0


def resampling(
    sample: Sample,
    networks: Sequence[TrainedNetwork],
    held: Sequence[np.ndarray],
    spans: Sequence[range],
    rng: np.random.Generator,
) -> list[Verdict]:
    """`held` are the rows that each network has not seen."""
    priors, unseen = sample.priors, sample.subset(np.concatenate(held))
    indicators = np.eye(len(priors))[unseen.target]
    cuts = np.cumsum([len(rows) for rows in held])[:-1]

    def losses(x: np.ndarray) -> np.ndarray:
        """‖Uᵀh − s‖², written with the estimates of the class indicators, which are cut to [0, 1]."""
        estimates = np.vstack([net.estimates(part) for net, part in zip(networks, np.split(x, cuts), strict=True)])
        return (estimates.clip(0, 1) - indicators) ** 2 @ (1 / priors)

    before, verdicts = losses(unseen.x), []
    inflation = 1 + (_CROSS_FITTING - 1) * (len(held) > 1) * len(unseen.x) / len(sample.x)
    for span in spans:
        x, rises = unseen.x.copy(), []
        for draw in conditional_draws(unseen.x, span, rng):
            x[:, span] = draw
            rises.append(losses(x) - before)
        verdicts.append(_mean_above_zero(np.mean(rises, axis=0), unseen, inflation))
    return verdicts


def _mean_above_zero(rises: np.ndarray, rows: Sample, inflation: float) -> Verdict:
    """A one-sided t-test, in which the rows of a group count as one."""
    shares = np.full(len(rises), 1 / len(rises)) if rows.weights is None else rows.weights / rows.weights.sum()
    mean = float(shares @ rises)
    terms = shares * (rises - mean)
    if rows.groups is not None:
        terms = np.bincount(np.unique(rows.groups, return_inverse=True)[1], terms)
    error = np.sqrt(inflation * (terms @ terms) * len(terms) / max(1, len(terms) - 1))
    if len(terms) < 2 or not error > 1e-14:
        return Verdict(0.0, 1.0, {"loss_rise": mean})
    return Verdict(float(mean / error), float(stdtr(len(terms) - 1, -mean / error)), {"loss_rise": mean})
