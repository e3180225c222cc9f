"""Regression without a penalty, as a statistician fits it: maximum likelihood, with standard errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nldacli.data.columns.encoding import ColumnEncoding, ReferenceEncoding
from nldacli.data.dataset import Dataset
from nldacli.data.settings import NonNegative
from nldacli.errors import InputError, suggest
from nldacli.models.interface import Sample
from nldacli.models.options import ModelOptions
from nldacli.models.terms import ARCHIVE as BLEND_ARCHIVE
from nldacli.models.terms import Blend

COLLINEAR, SEPARATED = 1, 2
FAULT_NAMES = {COLLINEAR: "collinear", SEPARATED: "separation"}
FAULT_MESSAGES = {  # by those names, for the terms that have the fault
    "collinear": "left out {} as collinear: the inputs before it say the same, and their ratios take it in.",
    "separation": "separation leaves no finite ratio for {}: in some rows the outcome is foretold perfectly. Join rare "
    "levels, drop the input, or use a penalty.",
}

MOST_COEFFICIENTS = 1000
_MOST_STEPS, _MOST_HALVINGS = 100, 30
_OWN_SHARE = 1e-6  # of an input's variance. With less that the earlier inputs do not predict, it is collinear.
_FLAT = 1e4  # a variance that the fit has raised by so much belongs to a coefficient that has no finite best value
_FEWEST_CASES, _FEW_CASES = 3, 30


class RegressionOptions(ModelOptions):
    penalty: NonNegative | None = None  # None is chosen on inner folds
    reference: dict[str, str] | None = None  # by category, the level that the others are compared with

    @property
    def most_flagged_levels(self) -> int:
        return 256

    @property
    def miniature(self) -> dict[str, object] | None:
        return None if self.penalty == 0 else {"kind": "logistic"}

    def own_encodings(self, data: Dataset, rows: np.ndarray) -> dict[int, ColumnEncoding]:
        encodings: dict[int, ColumnEncoding] = {}
        for index, column in enumerate(data.columns):
            if self.penalty == 0 and (levels := column.categories):
                first = levels.index((self.reference or {}).get(column.name, levels[0]))
                encodings[index] = ReferenceEncoding.of(data.inputs[rows, index], len(levels), first)
        return encodings

    def check(self, data: Dataset) -> None:
        super().check(data)
        if self.reference and self.penalty != 0:
            raise InputError("reference is for a fit with penalty: 0. A penalty treats all levels alike.")
        categories = {column.name: column.categories for column in data.columns if column.categories}
        for name, level in (self.reference or {}).items():
            if name not in categories:
                raise InputError(f"reference: no input '{name}' is a category. {suggest(name, categories)}")
            if level not in categories[name]:
                raise InputError(f"reference: '{name}' has no level '{level}'. {suggest(level, categories[name])}")
        count, rows = data.parameter_count, data.training_count
        if self.penalty == 0 and (count >= rows or count * data.outcome.contrasts.shape[1] > MOST_COEFFICIENTS):
            raise InputError(
                f"the inputs have {count} coefficients for {rows} rows. Without a penalty they must be fewer than the "
                f"rows, and at most {MOST_COEFFICIENTS} over all classes. Remove penalty, or some inputs."
            )


@dataclass(frozen=True)
class Inference:
    """Each array is (encoded inputs, contrasts). A contrast is a class against the first, unless there is only one."""

    errors: np.ndarray | None  # standard errors; NaN for a fault, and None once a recalibration has scaled the slopes
    faults: np.ndarray  # 0, COLLINEAR or SEPARATED
    cases: int | None  # over which the errors were formed; None for those of the likelihood itself


@dataclass(frozen=True)
class Regression(Blend):
    """A line that knows how sure its slopes are."""

    inference: Inference | None = None


ARCHIVE = BLEND_ARCHIVE | {"regression-line": Regression, "inference": Inference}


class Likelihood(Protocol):
    """Minus a weighted log-likelihood. Its parameters are the slopes of each contrast in turn, and then any others."""

    @property
    def start(self) -> np.ndarray: ...

    def value(self, parameters: np.ndarray) -> float: ...

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian."""

    def influences(self, parameters: np.ndarray) -> np.ndarray:
        """(rows, parameters): each row's weight, times the derivative of the gradient by that weight."""


class Maximum(NamedTuple):
    slopes: np.ndarray  # (encoded inputs, contrasts); 0 for a collinear input
    others: np.ndarray
    inference: Inference


def maximise(likelihood_of: Callable[[np.ndarray], Likelihood], sample: Sample, contrasts: int = 1) -> Maximum:
    """`likelihood_of` takes those columns of the sample's `x` that are not collinear."""
    kept = _independent_columns(sample.x)
    x, count = sample.x[:, kept], len(kept) * contrasts
    likelihood = likelihood_of(x)
    parameters, first_inverse, inverse = _newton(likelihood, len(x))
    variances = inverse.diagonal()[:count]
    # The cap is for an input of which the rows never said anything, such as a level censored before the first event.
    usual = np.minimum(first_inverse.diagonal()[:count], np.tile(_FLAT / np.ptp(x, axis=0) ** 2, contrasts))
    is_separated = ~(variances > 0) | ((variances > _FLAT * usual) & (variances > parameters[:count] ** 2))
    cases = len(x) if sample.groups is None else len(np.unique(sample.groups))
    is_robust = cases < len(x) or bool(np.ptp(sample.row_weights))
    if is_robust:
        robust = _sandwich(likelihood.influences(parameters) @ inverse[:, :count], sample.groups)
        variances = robust if cases >= _FEW_CASES else np.maximum(robust, variances)  # a few cases can agree by luck

    def by_input(values: np.ndarray, otherwise: float) -> np.ndarray:
        table = np.full((sample.x.shape[1], contrasts), otherwise)
        table[kept] = values.reshape(contrasts, -1).T
        return table

    errors = by_input(np.sqrt(np.where(is_separated, np.nan, variances)), np.nan)
    inference = Inference(errors, by_input(is_separated * SEPARATED, COLLINEAR), cases if is_robust else None)
    return Maximum(by_input(parameters[:count], 0.0), parameters[count:], inference)


def _independent_columns(x: np.ndarray) -> list[int]:
    """Of columns that depend on each other, the last is left out, as in R and Stata."""
    centred = x - x.mean(axis=0)
    left = centred.T @ centred
    least, kept = _OWN_SHARE * left.diagonal() + 1e-20, []
    for index in range(len(left)):
        if left[index, index] > least[index]:
            kept.append(index)
            left[index:, index:] -= np.outer(left[index:, index], left[index, index:] / left[index, index])
    return kept


def _newton(likelihood: Likelihood, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parameters, and the inverse Hessian at the start and at the end.

    Under separation some parameters rise without end. The others still converge, and the search stops once the
    likelihood no longer gains.
    """
    parameters = likelihood.start
    jitter = 1e-14 * rows * np.eye(len(parameters))

    def direction(at: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        gradient, hessian = likelihood.derivatives(at)
        inverse = np.linalg.inv(hessian + jitter)
        return -inverse @ gradient, float(gradient @ inverse @ gradient), inverse

    value, (step, gain, inverse) = likelihood.value(parameters), direction(parameters)
    first_inverse = inverse
    for _ in range(_MOST_STEPS):
        trials = (parameters + step / 2**halvings for halvings in range(_MOST_HALVINGS))
        reached = ((trial, likelihood.value(trial)) for trial in trials)
        if (better := next((pair for pair in reached if pair[1] < value), None)) is None:
            break
        (parameters, value), is_last = better, gain < min(1e-11 * rows, 1e-6)
        step, gain, inverse = direction(parameters)
        if is_last:
            break
    return parameters, first_inverse, inverse


def _sandwich(influences: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Variances from each row's influence on each coefficient, summed within the cases."""
    if groups is not None:
        numbers = np.unique(groups, return_inverse=True)[1]
        sums = np.zeros((numbers.max() + 1, influences.shape[1]))
        np.add.at(sums, numbers, influences)
        influences = sums
    cases = len(influences)
    return (influences**2).sum(axis=0) * (cases / (cases - 1) if cases >= _FEWEST_CASES else np.nan)
