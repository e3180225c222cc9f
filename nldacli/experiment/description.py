"""What a results folder says of its rows, for the report: their numbers, and the characteristics of each input."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nldacli.data.dataset import Dataset, Row

_ROWS_DESCRIBED = 20_000  # of each part; more would not move a quartile by a digit that is shown
_MOST_CLASSES_DESCRIBED = 4
_MOST_INPUTS_DESCRIBED = 200
_LEVELS_NAMED = 6
_ROWS_DIGESTED = 1000
_INPUTS_DIGESTED = 20


def data_facts(data: Dataset) -> dict[str, Any]:
    """The `data` of a manifest."""
    return {
        "name": data.name,
        "rows": len(data.inputs),
        "cases": {"noun": data.cases.noun, "count": data.cases.count(np.arange(len(data.inputs)))},
        "resampled_rows": data.training_count,
        "digests": _digests(data),
        "outcome_medians": None if data.outcome.has_classes else list(data.target_summary().values()),
        "inputs": [column.name for column in data.columns],
        "target": data.target_names,
        "outcome": data.outcome.record,
        "follow_up": data.outcome.describe_follow_up(data.target),
        "classes": data.classes,
        "positive": data.positive_name,
        "is_weighted": data.weights is not None,
        "incomplete_rows": int(np.isnan(data.inputs.sum(axis=1)).sum()),
        "notices": data.notices,
        "warnings": data.warnings,
    }


def _digests(data: Dataset) -> dict[str, Any]:
    """Of the ids and the first inputs, by which `report` tells whether two folders are about the same rows."""
    rows = slice(None, None, 1 + len(data.inputs) // _ROWS_DIGESTED)

    def digest(values: Iterable[object]) -> str:
        return hashlib.sha256(ascii(list(values)).encode()).hexdigest()[:8]

    columns = zip(data.columns[:_INPUTS_DIGESTED], data.inputs[rows].T, strict=False)
    inputs = {column.name: digest(values.tolist()) for column, values in columns}
    return {"ids": None if data.ids is None else digest(map(str, data.ids[rows])), "inputs": inputs}


def flow(data: Dataset, is_tested: np.ndarray, populations: Mapping[str, Sequence[float]]) -> Iterator[Row]:
    """How many rows each part of the table has, in all and of each class. A class's share of a part is weighted."""
    classes = data.classes or ()
    parts = {"all": np.ones(len(is_tested), bool), "tested": is_tested}
    if data.test_start is not None:
        parts["training"] = np.arange(len(is_tested)) < data.test_start
    for part, rows in parts.items():
        groups = None if data.cases.units is None else int(np.count_nonzero(np.bincount(data.cases.units[rows])))
        yield {"part": part, "rows": int(rows.sum()), "groups": groups}
        if classes and rows.any():
            labels, weights = data.target[rows], None if data.weights is None else data.weights[rows]
            counts, totals = (np.bincount(labels, each, len(classes)) for each in (None, weights))
            for name, count, share in zip(classes, counts.tolist(), (totals / totals.sum()).tolist(), strict=True):
                yield {"part": part, "class": name, "rows": count, "share": share}
    for model, shares in populations.items():
        for name, share in zip(classes, shares, strict=True):
            yield {"part": "population", "class": name, "share": share, "model": model}


def sample_size_rows(data: Dataset, model: str | None, figures: Mapping[str, float]) -> Iterator[Row]:
    """The cases that each of Riley's criteria asks for. `figures` are those of a linear model, if there is one."""
    rows = np.arange(data.training_count)
    weights, parameters = None if data.weights is None else data.weights[rows], max(data.parameter_count, 1)
    if (size := data.outcome.sample_size(data.target[rows], weights, parameters, figures)) is not None:
        about = {"cases": data.cases.count(rows), "rows": len(rows), "parameters": parameters, "r2": size.r2}
        for criterion, needed in size.needed.items():
            yield {"criterion": criterion, "needed": needed, **about, "model": None if size.is_assumed else model}


def characteristics(data: Dataset) -> Iterator[Row]:
    """The quartiles of each number and the shares of each category's commonest levels, unweighted."""
    columns, everything = data.columns[:_MOST_INPUTS_DESCRIBED], np.arange(len(data.inputs))
    parts: list[tuple[str, str | None, np.ndarray]] = [("all", None, everything)]
    classes = data.classes or ()
    if len(classes) <= _MOST_CLASSES_DESCRIBED:
        parts += [("class", name, np.flatnonzero(data.target == label)) for label, name in enumerate(classes)]
    if data.test_start is not None:
        parts += [("training", None, everything[: data.test_start]), ("test", None, everything[data.test_start :])]
    rng = np.random.default_rng(0)
    named: dict[str, dict[str, int] | None] = {}  # the levels to count, as chosen on all rows; None for a number
    for part, label, rows in (part for part in parts if len(part[2])):
        sample = rows if len(rows) <= _ROWS_DESCRIBED else np.sort(rng.choice(rows, _ROWS_DESCRIBED, replace=False))
        for column, values in zip(columns, data.inputs[sample, : len(columns)].T, strict=True):
            known = values[~np.isnan(values)]
            row = {"input": column.name, "part": part, "class": label, "rows": len(rows), "described": len(sample)}
            row["missing"] = len(values) - len(known)
            if column.categories is None and len(known) and not np.isin(known, (0, 1)).all():
                named.setdefault(column.name, None)
            if column.name not in named:
                levels = column.categories or ("0", "1")
                commonest = np.argsort(-np.bincount(known.astype(int).clip(0), minlength=len(levels)), kind="stable")
                shown = [1] if column.categories is None else commonest[commonest < len(levels)][:_LEVELS_NAMED]
                named[column.name] = {levels[code]: code for code in shown}
            if (codes := named[column.name]) is not None:
                yield from (row | {"level": name, "count": int(np.sum(known == code))} for name, code in codes.items())
            else:
                quartiles = np.quantile(known, [0.25, 0.5, 0.75]).tolist() if len(known) else [None] * 3
                yield row | dict(zip(("lower_quartile", "median", "upper_quartile"), quartiles, strict=True))
