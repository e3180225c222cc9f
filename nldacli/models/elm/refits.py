"""Calibrating a pruned network on refits. Its left-out outputs flatter it: its neurons were chosen on every row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nldacli.models.calibration import calibrate
from nldacli.models.elm.groups import independent_rows, merge_copies
from nldacli.models.interface import Fit, HeldOut, Sample

_FOLDS = 5
_TESTED_SHARE, _MOST_FLATTERY = 0.25, 2.0


def with_honest_residuals(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, rng: np.random.Generator) -> Fit:
    """For a quantity: the left-out residuals are raised to the size of one refit's on rows that it has not seen."""
    is_held = sample.hold_out(_TESTED_SHARE, rng)
    if is_held.all() or not is_held.any():
        return fit
    held, inner = sample.subset(np.flatnonzero(is_held)), refit(merge_copies(sample.subset(np.flatnonzero(~is_held))))

    def raised(final: Fit, tested: Fit) -> Fit:
        assert final.held_out is not None
        residuals = sample.target - final.held_out.scores
        honest, flattered = (
            held.row_weights @ abs(each) for each in (held.target - tested.scores(held.x), residuals[is_held])
        )
        factors = np.divide(honest, flattered, out=np.ones_like(honest), where=flattered > 0).clip(1, _MOST_FLATTERY)
        return replace(final, held_out=HeldOut.of_each_row(sample.target - factors * residuals))

    return replace(
        raised(fit, inner), best_member=fit.best_member and raised(fit.best_member, inner.best_member or inner)
    )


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
