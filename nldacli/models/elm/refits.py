"""Calibrating a pruned network on refits. Its left-out outputs flatter it: its neurons were chosen on every row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nldacli.models.calibration import calibrate
from nldacli.models.elm.groups import independent_rows, merge_copies
from nldacli.models.interface import Fit, HeldOut, Sample

_FOLDS = 5


def calibrate_on_refits(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, rng: np.random.Generator) -> Fit:
    """The fit and its best member, each calibrated on rows that a whole fit of its kind had not seen."""
    folds = sample.folds(_FOLDS, rng)
    numbers = np.unique(folds[folds >= 0])
    if not len(numbers):
        return fit
    refits = [refit(merge_copies(sample.subset(np.flatnonzero(folds != number)))) for number in numbers]
    indicators = (sample.target == np.arange(len(sample.priors))[:, None]) - sample.priors[:, None]
    row_worth = independent_rows(indicators, sample.groups) / len(sample.x)
    held = np.flatnonzero(folds >= 0)

    def recalibrate(final: Fit, inner: list[Fit]) -> Fit:
        # A row that cannot be held out tells only how common its class is.
        estimates = np.tile(sample.priors, (len(sample.x), 1))
        for number, one in zip(numbers, inner, strict=True):
            estimates[folds == number] = one.model.scores(sample.x[folds == number])
        calibration = calibrate(estimates, sample.target, sample.weights, row_worth=row_worth)
        models = tuple(Fit(one.model, steps=(calibration,)) for one in inner)
        held_out = HeldOut(held, numbers.searchsorted(folds[held]), calibration.apply(estimates[held]), models)
        return replace(final, steps=(calibration,), held_out=held_out)

    best = fit.best_member and recalibrate(fit.best_member, [one.best_member or one for one in refits])
    return replace(recalibrate(fit, refits), best_member=best)
