"""subgroups.csv and heterogeneity.csv: each model's figures in each level of a column, and across centres."""

from collections.abc import Iterator, Mapping

import numpy as np

from nldacli.data.dataset import Dataset, Row
from nldacli.data.subgroups import subgroups_of
from nldacli.evidence.assessment import Assessment, Key
from nldacli.evidence.comparison import Comparison
from nldacli.evidence.subgroups import LevelFigure, heterogeneity, level_figures

_FEWEST_EVENTS = 10
_FEWEST_ROWS = 20


def subgroup_tables(
    comparison: Comparison, assessments: Mapping[str, Assessment], data: Dataset, is_tested: np.ndarray
) -> dict[str, list[Row]]:
    """Only the tables that have rows. A level has a row for every figure of the whole table, if only an empty one."""
    tables: dict[str, list[Row]] = {"subgroups": [], "heterogeneity": []}
    subgroups, outcome = subgroups_of(data), data.outcome
    centres = None if data.cases.key is None or data.cases.key.certainty == "possible" else data.cases.key.column
    for model, assessment in assessments.items() if subgroups else ():
        repeats, mutual = comparison.repeats(model), comparison.mutual(model)
        keys = [key for key in assessment.intervals if key[1] in (None, *outcome.main_events(data.positive))]
        names = {key: {"metric": key[0], **event_cell(data, key[1])} for key in keys}
        for column, labels in subgroups.items():
            # A centre is one case, so its own figures can only be about other rows of that same centre.
            units = data.cases.blocks if column == centres else data.cases.units
            by_key: dict[Key, list[LevelFigure]] = {key: [] for key in keys}
            for code, level in enumerate(labels.names):
                rows = np.flatnonzero(is_tested & (labels.codes == code))
                if not len(rows):
                    continue
                # Only the level's own rows count in its overlap, and those of a centre never train each other.
                overlap = 0.0 if column == centres else mutual * len(rows) / np.count_nonzero(is_tested)
                found = level_figures(repeats, rows, None if units is None else units[rows], overlap)
                for key, sizes in zip(keys, _sizes(data, rows, keys), strict=True):
                    row = {"model": model, "column": column, "level": level} | names[key] | sizes
                    if key in found:
                        row |= found[key].interval._asdict()
                        by_key[key].append(found[key])
                    tables["subgroups"].append(row)
            for key, figures in by_key.items() if column == centres else ():
                if summary := heterogeneity(outcome.metric(key[0]), figures):
                    tables["heterogeneity"].append({"model": model, "column": column} | names[key] | summary._asdict())
    return {name: rows for name, rows in tables.items() if rows}


def _sizes(data: Dataset, rows: np.ndarray, keys: list[Key]) -> Iterator[dict[str, object]]:
    """For each figure, what it rests on, and whether that is too little to judge a model by."""
    target = data.target[rows]
    counts = {label: data.outcome.count_events(target, label, data.positive) for label in {key[1] for key in keys}}
    for _, label in keys:
        events, shortage = counts[label], ""
        if events is not None and events < _FEWEST_EVENTS:
            shortage = "too few events"
        elif len(rows) < _FEWEST_ROWS:
            shortage = "too few rows"
        elif events is not None and data.positive is not None and len(rows) - events < _FEWEST_EVENTS:
            shortage = "too few rows without the event"
        yield {"rows": len(rows), "events": events, "note": shortage}


def event_cell(data: Dataset, label: int | None) -> Row:
    names = data.outcome.event_names(data.classes or ())
    return {data.outcome.event_column: None if label is None else names[label]}
