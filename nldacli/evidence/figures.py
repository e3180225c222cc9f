"""Every metric of the table, computed for one set of tested rows."""

from typing import Any, NamedTuple

import numpy as np

from nldacli.evidence.metrics import METRICS, Metric, metrics_of
from nldacli.evidence.tested import Estimate, OneClass, Tested

POSITIVE = "positive_"  # before the name of an averaged metric, for the figure of the positive class alone


class Figures(NamedTuple):
    overall: dict[str, float | None]  # by their columns in runs.csv
    by_class: dict[str, list[float | None]]  # of the metrics that are averaged over the classes


def value_of(metric: Metric, rows: Tested | OneClass) -> float | None:
    found: Any = metric.function and metric.function(rows)
    return found.value if isinstance(found, Estimate) else None if found is None else float(found)


def figures_of(rows: Tested) -> Figures:
    """A mean over classes takes those for which the metric is defined."""
    if rows.classes is None:
        return Figures({metric.name: value_of(metric, rows) for metric in metrics_of("quantity")}, {})
    found = {metric.name: value_of(metric, rows) for metric in metrics_of("classes")}
    by_class: dict[str, list[float | None]] = {m.name: [] for m in metrics_of("one class") if m.is_averaged}
    for label in range(rows.classes):
        one = rows.one_class(label)
        for name, values in by_class.items():
            values.append(value_of(METRICS[name], one))
    for name, values in by_class.items():
        if defined := [value for value in values if value is not None]:
            found[name] = float(np.mean(defined))
    of_positive = {}
    for metric in metrics_of("one class"):
        if rows.positive is None:
            break
        if not metric.is_averaged:
            found[metric.name] = value_of(metric, rows.focus)
        elif not (metric.is_symmetric and rows.classes == 2):
            of_positive[POSITIVE + metric.name] = by_class[metric.name][rows.positive]
    ordered = {name: found.get(name) for name in METRICS} | of_positive
    return Figures({name: value for name, value in ordered.items() if value is not None}, by_class)
