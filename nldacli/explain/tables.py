"""An explanation as tables, in the names and units of the user's own columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from nldacli.data.dataset import Column, Dataset, Row
from nldacli.data.notation import GAP, format_number
from nldacli.errors import counted
from nldacli.explain.coefficients import Coefficients, coefficients_of
from nldacli.explain.effects import effects_of
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.importance import importance_of, interactions_of
from nldacli.models.archive import SavedModel
from nldacli.models.linear.likelihood import FAULT_NAMES, SEPARATED


def cell(column: Column, value: float, gap: str = GAP) -> str:
    """An input's value as the table has it."""
    if np.isnan(value):
        return gap
    return format_number(float(value)) if column.categories is None else column.categories[int(value)]


def output_names(model: SavedModel) -> Sequence[str]:
    return model.outcome.output_names(model.target_names, model.classes or ())


def importance_rows(scorer: Scorer, data: Dataset) -> list[Row]:
    found = importance_of(scorer, data.inputs, data.target, data.weights, data.cases.units)
    metric = {"metric": scorer.outcome.loss_name, "unshuffled": found.loss}
    return [
        {"input": data.columns[index].name, "importance": float(found.estimate[index])}
        | {"low": float(found.low[index]), "high": float(found.high[index])}
        | metric
        for index in np.argsort(-found.estimate, kind="stable")
    ]


def effect_rows(model: SavedModel, scorer: Scorer, rows: np.ndarray, outputs: Sequence[int]) -> Iterator[Row]:
    for column, found in zip(model.columns, effects_of(scorer, rows, model.columns), strict=True):
        for output in outputs:
            about = {"input": column.name, "class": output_names(model)[output]}
            for value, count, effect in zip(found.values, found.rows, found.effects[:, output].tolist(), strict=True):
                yield about | {"value": cell(column, value), "effect": effect, "rows": count}


def interaction_rows(model: SavedModel, scorer: Scorer, rows: np.ndarray) -> Iterator[Row]:
    for first, second, strength, share in interactions_of(scorer, rows):
        names = {"first": model.columns[first].name, "second": model.columns[second].name}
        yield names | {"strength": strength, "share": share}


def coefficient_rows(model: SavedModel, positive: int | None) -> Iterator[Row]:
    """A linear model's odds or hazard ratios. Classes are set against the negative one of two, or else the first."""
    classes = model.classes or ()
    if not (classes or model.outcome.horizons) or (found := coefficients_of(model.predictor, model.columns)) is None:
        return
    # Under separation an intercept may have run off with the slopes.
    is_separated = found.inference is not None and (found.inference.faults == SEPARATED).any()
    intercepts = np.full(len(found.intercepts), np.nan) if is_separated else found.intercepts
    intercept = {"input": "(intercept)", "value": "", "against": ""}
    if found.is_cumulative:
        for name, value in zip(classes, intercepts.tolist(), strict=False):
            yield intercept | {"class": f"above {name}", "against_class": f"up to {name}", "coefficient": value}
        yield from _ratio_rows(found, found.slopes[:, 0], 0, {"class": "higher", "against_class": "lower"})
    elif classes:
        other = 1 - positive if positive is not None and len(classes) == 2 else 0
        for contrast, label in enumerate(np.delete(np.arange(len(classes)), other)):
            pair = {"class": classes[label], "against_class": classes[other]}
            yield intercept | pair | {"coefficient": float(intercepts[label] - intercepts[other])}
            yield from _ratio_rows(found, found.slopes[:, label] - found.slopes[:, other], contrast, pair)
    elif np.allclose(found.slopes, found.slopes[:, :1], atol=0):  # the hazards are proportional
        yield from _ratio_rows(found, found.slopes[:, 0], 0, {})


def _ratio_rows(found: Coefficients, slopes: np.ndarray, contrast: int, pair: Row) -> Iterator[Row]:
    from scipy.special import stdtr, stdtrit

    errors, faults, degrees, method = np.full(len(slopes), np.nan), np.zeros(len(slopes)), np.inf, ""
    if (inference := found.inference) is not None:
        faults = inference.faults[:, contrast]
    if inference is not None and inference.errors is not None:
        errors, method = inference.errors[:, contrast], "Wald"
        if inference.cases is not None:
            degrees, method = inference.cases - 1, f"Wald, with sandwich errors over {counted(inference.cases, 'case')}"
    slopes, margins = np.where(faults, np.nan, slopes), stdtrit(degrees, 0.975) * errors
    with np.errstate(over="ignore"):
        ratios, lows, highs = np.exp([slopes, slopes - margins, slopes + margins])
    columns = {"coefficient": slopes, "ratio": ratios, "low": lows, "high": highs, "standard_error": errors}
    columns["p_value"] = 2 * stdtr(degrees, -abs(slopes / errors))
    columns |= {"odds_ratio": ratios} if pair else {}
    columns |= {f"y{number}": scalings for number, scalings in enumerate(found.vectors.T, 1)}
    for place, term in enumerate(found.terms):
        figures = {name: float(values[place]) for name, values in columns.items()}
        yield term._asdict() | pair | figures | {"method": method, "note": FAULT_NAMES.get(faults[place])}


def reference_table(model: SavedModel, reference: np.ndarray) -> Iterator[Row]:
    for row in reference:
        yield {column.name: cell(column, value, gap="") for column, value in zip(model.columns, row, strict=True)}
