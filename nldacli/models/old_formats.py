"""Models of formats 1 and 2 become today's here, as they are opened. Nothing else knows that they existed."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import fields
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from nldacli.data.columns.encoding import CategoryEncoding, ColumnEncoding, Encoder, NumberEncoding
from nldacli.models.decisions import Decision
from nldacli.models.elm.layer import HiddenLayer
from nldacli.models.elm.model import ElmModel
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.network.shape import Shape
from nldacli.models.predictor import Predictor
from nldacli.models.provenance import TrainingRows
from nldacli.models.steps import Calibration, PriorShift
from nldacli.models.terms import Blend, Bumps, Line, Networks, Ramps, Term
from nldacli.targets.classes import Classes
from nldacli.targets.quantities import Quantities

Old = Any  # a part as it was stored: an object with its old fields
_MOST_REPEATED_SHARE = 0.01  # beyond it, rows coincide by chance, and their hashes tell nothing


def convert_part(name: str, stored: dict[str, Any], current: Mapping[str, type]) -> Any:
    """One part of a model file, whose own parts are converted already."""
    if name in _CONVERSIONS:
        return _CONVERSIONS[name](SimpleNamespace(**stored))
    return _with_known_fields(current[name], stored)


def convert_predictor(old: Old) -> Predictor:
    """Its model held the calibration, and its decision the priors."""
    classifies = vars(old)["classifies"]
    model, size = _model(old.model, classifies)
    steps = [calibration] if (calibration := getattr(old.model, "calibration", None)) else []
    decision = getattr(old, "decision", None)
    if decision is not None:
        if (decision.prior_ratios != 1).any():
            steps.append(PriorShift(decision.prior_ratios))
        decision = _with_known_fields(Decision, vars(decision))
    return Predictor(old.encoder, model, Classes(size) if classifies else Quantities(size), decision, tuple(steps))


def _with_known_fields(part: type, stored: Mapping[str, Any]) -> Any:
    return part(**{field.name: stored[field.name] for field in fields(part) if field.name in stored})


def _model(old: Old, classifies: bool) -> tuple[Any, int]:
    """The model, and how many scores it gives."""
    if isinstance(old, Blend):
        return old, len(old.intercepts)
    if hasattr(old, "values"):  # a constant: the classes' shares, or the means
        return Blend(np.log(old.values) if classifies else old.values), len(old.values)
    if hasattr(old, "layer"):
        return _with_known_fields(ElmModel, vars(old)), len(old.output_biases)
    return _with_known_fields(Discriminant, vars(old)), len(old.intercepts)


def _blend(old: Old) -> Blend:
    terms: list[Term] = [*old.ramp_sums, *old.networks]
    if old.slopes is not None:
        terms.append(Line(old.slopes))
    if old.bumps is not None:
        terms.append(old.bumps)
    merged = Blend.weighted_sum([(1.0, Blend(old.intercepts, tuple(terms)))])
    return Blend(merged.intercepts, merged.terms, old.vectors, old.class_means)


def _encoding(old: Old) -> ColumnEncoding:
    """Format 1 has one record for both types of column."""
    if old.levels is None:
        return NumberEncoding(float(old.fill[0]), old.centre, old.scale, old.knots)
    return CategoryEncoding(old.levels, old.centre, old.scale)


def _training_rows(old: Old) -> TrainingRows:
    if old.repeated_share > _MOST_REPEATED_SHARE:
        old.hashes = None
    return _with_known_fields(TrainingRows, vars(old))


_CONVERSIONS: dict[str, Callable[[Old], Any]] = {
    "predictor": convert_predictor,
    "column-code": _encoding,
    "training-rows": _training_rows,
    "blend": _blend,
    "logistic": lambda old: Blend(old.intercepts, (Line(old.slopes),)),
    "ramp-sum": lambda old: Ramps(old.slopes, **vars(old.ramps)),
    "bump-sum": lambda old: Bumps(old.slopes, old.centres, np.full((1, old.centres.shape[1]), old.precision)),
    "network-sum": lambda old: Networks(old.slopes[None], old.shape, old.weights[None]),
    # These are converted with the part that holds them.
    **dict.fromkeys(("ramps", "decision", "constant", "discriminant", "elm"), lambda old: old),
}


class _ColumnCode:
    """Turns into the typed encoding as it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        encoding = _encoding(SimpleNamespace(**state))
        self.__dict__.update(vars(encoding))
        self.__class__ = type(encoding)  # type: ignore[assignment]


def restore_pickled_names() -> None:
    """Make the names in a pickle of format 1 work. Its predictor then needs `convert_predictor`."""
    moved: dict[str, dict[str, type]] = {
        "nldacli.data.encoding": {"Encoder": Encoder, "ColumnCode": _ColumnCode},
        "nldacli.models.discriminant": {"Discriminant": Discriminant},
        "nldacli.models.calibration": {"Calibration": Calibration},
        "nldacli.models.network": {"Shape": Shape},
        "nldacli.models.elm": {"ElmModel": ElmModel},
        "nldacli.models.elm_layer": {"HiddenLayer": HiddenLayer},
    }
    for name, classes in moved.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).update(classes)
