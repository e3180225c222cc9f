"""A linear model's coefficients, in the units of the table's own columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.encoding import CategoryEncoding, NumberEncoding, ReferenceEncoding, ScoreEncoding
from nldacli.data.dataset import Column
from nldacli.data.notation import GAP
from nldacli.errors import quoted
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.linear.likelihood import FAULT_MESSAGES, FAULT_NAMES, Inference, Regression
from nldacli.models.predictor import Predictor
from nldacli.models.steps import PriorShift, Recalibration, Thresholds, apply_steps
from nldacli.models.terms import Line


class LinearForm(NamedTuple):
    """Of the encoded inputs x: the classes' scores are x @ slopes + intercepts, and the projection x @ vectors."""

    slopes: np.ndarray
    intercepts: np.ndarray
    vectors: np.ndarray
    is_cumulative: bool = False  # the scores are instead the log-odds of being above each class but the last


def linear_form(predictor: Predictor) -> LinearForm | None:
    """None unless the scores are linear in the table's own numbers."""
    model = predictor.model
    terms: Sequence[Line] = getattr(model, "terms", ())
    is_line = len(terms) == 1 and isinstance(terms[0], Line)
    stays_linear = all(isinstance(step, PriorShift | Recalibration) for step in predictor.steps)
    is_bent = any(isinstance(code, NumberEncoding) and code.knots is not None for code in predictor.encoder.codes)
    links = [step for step in predictor.steps if not isinstance(step, PriorShift)]
    if is_line and len(links) == 1 and isinstance(links[0], Thresholds):
        thresholds, slopes = links[0].values, terms[0].slopes
        return LinearForm(np.tile(slopes, len(thresholds)), model.intercepts - thresholds, slopes[:, :0], True)
    if is_bent or not (is_line and stays_linear):
        return None
    gain = np.prod([step.slopes for step in predictor.steps if isinstance(step, Recalibration)], axis=0)
    slopes, intercepts = terms[0].slopes, apply_steps(predictor.steps, model.intercepts)
    if isinstance(model, Discriminant):
        return LinearForm(slopes * gain, intercepts, model.vectors)
    return LinearForm(slopes * gain, intercepts, slopes @ model.vectors if predictor.projects else slopes[:, :0])


class InputTerm(NamedTuple):
    """One unit of a number, a gap in it, or a level of a category."""

    input: str
    value: str = ""  # a level, or GAP
    against: str = ""  # the level, or the number, that `value` is compared with

    @property
    def name(self) -> str:
        return f"{self.input}={self.value}" if self.value else self.input


class Coefficients(NamedTuple):
    terms: list[InputTerm]
    slopes: np.ndarray  # (terms, classes)
    intercepts: np.ndarray  # (classes,) where every number is 0 and every category has its first level
    vectors: np.ndarray  # (terms, axes)
    inference: Inference | None  # by term, and in the same units; None for a fit with a penalty
    is_cumulative: bool = False


def known_levels(code: CategoryEncoding | ScoreEncoding) -> np.ndarray:
    """Positions in the column's categories. Any other value is treated as a gap."""
    return code.levels if isinstance(code, CategoryEncoding) else np.arange(len(code.scores) - 1)


def coefficients_of(predictor: Predictor, columns: Sequence[Column]) -> Coefficients | None:
    if (form := linear_form(predictor)) is None:
        return None
    weights, terms, changes = np.hstack([form.slopes, form.vectors]), [], []
    origin, places, units = np.zeros(weights.shape[1]), list[int](), list[float]()
    for column, code, span in zip(columns, predictor.encoder.codes, predictor.encoder.spans, strict=True):
        own = weights[span.start : span.stop]
        if isinstance(code, NumberEncoding):
            terms += [InputTerm(column.name), InputTerm(column.name, GAP, f"{code.fill:g}")][: code.width]
            changes.append(own / code.scale[:, None])
            origin -= code.centre @ changes[-1]
            units += code.scale.tolist()
        else:
            assert isinstance(code, CategoryEncoding | ScoreEncoding)  # the plain encoding is for peers
            levels = code.levels if isinstance(code, ReferenceEncoding) else known_levels(code)
            names = column.categories or ()
            first, *others = [names[int(level)] if level < len(names) else GAP for level in levels]
            terms += [InputTerm(column.name, level, first) for level in others]
            of_levels = code.encode(levels) @ own
            changes.append(of_levels[1:] - of_levels[0])
            origin += of_levels[0]
            units += [1.0] * len(others)
        places += span[: len(changes[-1])]
    is_rescaled = any(isinstance(step, Recalibration) and (step.slopes != 1).any() for step in predictor.steps)
    inference = predictor.model.inference if isinstance(predictor.model, Regression) else None
    if inference is not None:  # then each term is one encoded input
        errors = None if is_rescaled or inference.errors is None else inference.errors[places] / np.c_[units]
        inference = Inference(errors, inference.faults[places], inference.cases)
    classes, table = len(form.intercepts), np.vstack(changes)
    intercepts = form.intercepts + origin[:classes]
    return Coefficients(terms, table[:, :classes], intercepts, table[:, classes:], inference, form.is_cumulative)


def fault_messages(predictor: Predictor, columns: Sequence[Column]) -> Iterator[str]:
    """On the terms that a fit without a penalty could not estimate."""
    found = coefficients_of(predictor, columns) if isinstance(predictor.model, Regression) else None
    if found is not None and found.inference is not None:
        for fault, name in FAULT_NAMES.items():
            if places := np.flatnonzero((found.inference.faults == fault).any(axis=1)).tolist():
                yield FAULT_MESSAGES[name].format(quoted(found.terms[place].name for place in places))
