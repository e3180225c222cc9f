"""An explanation as tables, in the names and units of the user's own columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nldacli.data.dataset import Column, Dataset
from nldacli.data.notation import format_number
from nldacli.explain.coefficients import GAP, coefficients_of
from nldacli.explain.effects import effects_of
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.importance import importance_of
from nldacli.explain.interactions import interactions_of
from nldacli.models.archive import SavedModel

Row = dict[str, Any]


def cell(column: Column, value: float, gap: str = GAP) -> str:
    """An input's value as the table has it."""
    if np.isnan(value):
        return gap
    return format_number(float(value)) if column.categories is None else column.categories[int(value)]


def output_names(model: SavedModel) -> Sequence[str]:
    return model.classes or model.target_names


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
            name = output_names(model)[output]
            for value, count, effect in zip(found.values, found.rows, found.effects[:, output].tolist(), strict=True):
                yield {
                    "input": column.name,
                    "value": cell(column, value),
                    "class": name,
                    "effect": effect,
                    "rows": count,
                }


def interaction_rows(model: SavedModel, scorer: Scorer, rows: np.ndarray) -> Iterator[Row]:
    for first, second, strength, share in interactions_of(scorer, rows):
        names = {"first": model.columns[first].name, "second": model.columns[second].name}
        yield names | {"strength": strength, "share": share}


def coefficient_rows(model: SavedModel, positive: int | None) -> Iterator[Row]:
    """The log-odds of each class against one other: the negative one of two, else the first."""
    if not model.classes or (found := coefficients_of(model.predictor, model.columns)) is None:
        return
    other = 0 if positive is None else 1 - positive
    intercept = {"input": "(intercept)", "value": "", "against": ""}
    if found.is_cumulative:
        for name, value in zip(model.classes, found.intercepts.tolist(), strict=False):
            yield intercept | {"class": f"above {name}", "against_class": f"up to {name}", "coefficient": value}
    for label in [0] if found.is_cumulative else np.delete(np.arange(len(model.classes)), other):
        if found.is_cumulative:
            classes, slopes = {"class": "higher", "against_class": "lower"}, found.slopes[:, 0]
        else:
            classes = {"class": model.classes[label], "against_class": model.classes[other]}
            yield intercept | classes | {"coefficient": float(found.intercepts[label] - found.intercepts[other])}
            slopes = found.slopes[:, label] - found.slopes[:, other]
        with np.errstate(over="ignore"):
            ratios = np.exp(slopes).tolist()
        for term, slope, ratio, vector in zip(
            found.terms, slopes.tolist(), ratios, found.vectors.tolist(), strict=True
        ):
            scalings = {f"y{number}": scaling for number, scaling in enumerate(vector, 1)}
            yield term._asdict() | classes | {"coefficient": slope, "odds_ratio": ratio} | scalings


def reference_table(model: SavedModel, reference: np.ndarray) -> Iterator[Row]:
    for row in reference:
        yield {column.name: cell(column, value, gap="") for column, value in zip(model.columns, row, strict=True)}
