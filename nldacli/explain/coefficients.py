"""A linear model's coefficients, in the units of the table's own columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.columns.encoding import CategoryEncoding, NumberEncoding, ScoreEncoding
from nldacli.data.dataset import Column
from nldacli.models.blend.model import Blend
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.linear.logistic import Logistic
from nldacli.models.predictor import Predictor

GAP = "(missing)"


class LinearForm(NamedTuple):
    """Of the encoded inputs x: the classes' scores are x @ slopes + intercepts, and the projection x @ vectors."""

    slopes: np.ndarray
    intercepts: np.ndarray
    vectors: np.ndarray


def _discriminant(model: Discriminant) -> LinearForm | None:
    is_linear = len(model.shape.widths) == 1 and model.calibration is None
    return LinearForm(model.slopes, model.intercepts, model.vectors) if is_linear else None


def _blend(model: Blend) -> LinearForm | None:
    if model.slopes is None or model.ramp_sums or model.networks or model.bumps:
        return None
    return LinearForm(model.slopes, model.intercepts, model.slopes @ model.vectors)


def _logistic(model: Logistic) -> LinearForm:
    return LinearForm(model.slopes, model.intercepts, np.empty((len(model.slopes), 0)))


_LINEAR_FORMS: dict[type, Callable[[Any], LinearForm | None]] = {
    Blend: _blend,
    Discriminant: _discriminant,
    Logistic: _logistic,
}


def linear_form(predictor: Predictor) -> LinearForm | None:
    """None unless the scores are linear in the table's own numbers."""
    form = _LINEAR_FORMS.get(type(predictor.model))
    is_bent = any(isinstance(code, NumberEncoding) and code.knots is not None for code in predictor.encoder.codes)
    return None if form is None or is_bent else form(predictor.model)


class Term(NamedTuple):
    """One unit of a number, a gap in it, or a level of a category."""

    input: str
    value: str = ""  # a level, or GAP
    against: str = ""  # the level, or the number, that `value` is compared with

    @property
    def name(self) -> str:
        return f"{self.input}={self.value}" if self.value else self.input


class Coefficients(NamedTuple):
    terms: list[Term]
    slopes: np.ndarray  # (terms, classes)
    intercepts: np.ndarray  # (classes,) where every number is 0 and every category has its first level
    vectors: np.ndarray  # (terms, axes)


def known_levels(code: CategoryEncoding | ScoreEncoding) -> np.ndarray:
    """Positions in the column's categories. Any other value is treated as a gap."""
    return code.levels if isinstance(code, CategoryEncoding) else np.arange(len(code.scores) - 1)


def coefficients_of(predictor: Predictor, columns: Sequence[Column]) -> Coefficients | None:
    if (form := linear_form(predictor)) is None:
        return None
    weights, terms, changes = np.hstack([form.slopes, form.vectors]), [], []
    origin = np.zeros(weights.shape[1])
    for column, code, span in zip(columns, predictor.encoder.codes, predictor.encoder.spans, strict=True):
        own = weights[span.start : span.stop]
        if isinstance(code, NumberEncoding):
            terms += [Term(column.name), Term(column.name, GAP, f"{code.fill:g}")][: code.width]
            changes.append(own / code.scale[:, None])
            origin -= code.centre @ changes[-1]
        else:
            levels = known_levels(code)
            first, *others = [(column.categories or ())[int(level)] for level in levels]
            terms += [Term(column.name, level, first) for level in others]
            of_levels = code.encode(levels) @ own
            changes.append(of_levels[1:] - of_levels[0])
            origin += of_levels[0]
    classes, table = len(form.intercepts), np.vstack(changes)
    intercepts = predictor.apply_steps(form.intercepts + origin[:classes])
    return Coefficients(terms, table[:, :classes], intercepts, table[:, classes:])
