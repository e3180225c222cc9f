"""How large a network, and how much searching, a table of a given size gets."""

from typing import NamedTuple

import numpy as np

from nldacli.errors import InputError
from nldacli.models.network.shape import Shape

MOST_WEIGHTS = 5_000_000
MOST_MATRIX_WEIGHTS = 4000  # 128 MB a matrix, and a second or so to factorise
MOST_PAIRED_UNITS = 700  # the products of each pair of a layer's inputs are held for a block of rows

_ROWS_FOR_TWO_LAYERS = 2000
_ROWS_FOR_WIDE_LAYERS = 20_000
_UNITS_PER_CLASS, _MOST_USUAL_UNITS = 4, 96


class TrialPlan(NamedTuple):
    folds: int
    trials: int  # how many of the folds are held out in turn, which is also the usual number of members
    patience: int  # worse stages that end the search for a penalty


def trial_plan(rows: int) -> TrialPlan:
    if rows <= 10_000:
        return TrialPlan(5, 5, 2)
    return TrialPlan(10, 2 if rows <= 100_000 else 1, 1)


def usual_widths(rows: int, classes: int, is_plain: bool) -> tuple[int, ...]:
    if is_plain:  # with no penalty, width is the only guard against overfitting
        return (max(5, 2 * (classes - 1)),)
    for_classes = max(min(_UNITS_PER_CLASS * classes, _MOST_USUAL_UNITS), classes + 8)
    if rows < _ROWS_FOR_TWO_LAYERS:
        return (max(24, for_classes),)
    return max(24 if rows < _ROWS_FOR_WIDE_LAYERS else 48, for_classes), max(12, for_classes)


def blend_widths(rows: int, classes: int) -> tuple[int, ...]:
    """A blend's networks get an output of their own, which tells many classes apart with fewer units than classes."""
    return tuple(min(width, _MOST_USUAL_UNITS) for width in usual_widths(rows, classes, is_plain=False))


def check_size(shape: Shape, optimizer: str, information: str) -> None:
    """Refuse a network whose weights, or whose optimiser's matrices, would not fit in memory."""
    if shape.size > MOST_WEIGHTS:
        raise InputError(f"the network has {shape.size} weights; the limit is {MOST_WEIGHTS}. Lower hidden.")
    if optimizer in ("bfgs", "dfp", "newton") and shape.size > MOST_MATRIX_WEIGHTS:
        raise InputError(
            f"{optimizer} holds a matrix of all {shape.size} weights by all, and the limit is "
            f"{MOST_MATRIX_WEIGHTS}. Use optimizer lbfgs, or lower hidden."
        )
    if optimizer in ("natural", "levenberg-marquardt"):
        largest_layer = max(layer.size for layer in shape.layers(np.empty(shape.size)))
        pairable = max(shape.widths) <= MOST_PAIRED_UNITS
        fits = {
            "full": pairable and shape.size <= MOST_MATRIX_WEIGHTS,
            "layer": pairable and largest_layer <= MOST_MATRIX_WEIGHTS,
            "kronecker": pairable,
            "diagonal": True,
        }
        if not fits[information]:
            cheaper = " or ".join(form for form, fine in fits.items() if fine)
            raise InputError(
                f"a network of {'-'.join(map(str, shape.widths))} units and {shape.size} weights is too large for "
                f"information: {information} (the limits are {MOST_MATRIX_WEIGHTS} weights a matrix and "
                f"{MOST_PAIRED_UNITS} units a layer). Use information: {cheaper}."
            )
