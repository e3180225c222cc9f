"""Figures of what models do with rows: projections, fits, and ROC and precision-recall curves."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, line_style, panels, point_style
from nldacli.results.reading import Results, Row, grouped, number

_MOST_MODELS_PROJECTED = 3
_MOST_CLASSES_RANKED = 3
_MOST_CLASSES_NAMED = 30


def column(rows: list[Row], name: str) -> np.ndarray:
    return np.array([number(row, name) for row in rows])


def score_plots(results: Results) -> Iterator[Plot]:
    if results.table("scatter") and len(results.manifest["data"]["inputs"]) > 1 and results.classes:
        yield _scatter(results)
    if results.table("projection"):
        yield _projection(results) if results.classes else _fit(results)
    if results.table("curves"):
        yield _curves(results)


def _some(names: list[str], most: int) -> list[str]:
    """Evenly spaced, the first and the last among them."""
    return [names[index] for index in sorted({round(place) for place in np.linspace(0, len(names) - 1, most)})]


def points_by_class(results: Results, panel: Axes, rows: dict[str, list[Row]], x: str, y: str | None) -> dict[str, Any]:
    """Points or, along one axis, histograms. The commonest class goes first, and so underneath."""
    edges = np.histogram_bin_edges(np.concatenate([column(part, x) for part in rows.values()]), 30)
    handles: dict[str, Any] = {}
    for index, name in enumerate(results.classes or ()):
        if name in rows and y is None:
            handles[name] = panel.stairs(
                np.histogram(column(rows[name], x), edges, density=True)[0], edges, **line_style(index)
            )
        elif name in rows:
            depth = 2 + 1 / len(rows[name])
            handles[name] = panel.plot(
                column(rows[name], x), column(rows[name], str(y)), **point_style(index), zorder=depth
            )[0]
    return handles if len(handles) <= _MOST_CLASSES_NAMED else dict(list(handles.items())[:_MOST_CLASSES_NAMED])


def _scatter(results: Results) -> Plot:
    names, rows = results.manifest["data"]["inputs"], grouped(results.table("scatter"), "target")
    pairs = list(combinations(range(len(names)), 2))
    figure, axes = panels(len(pairs), height=3.8)
    for panel, (first, second) in zip(axes, pairs, strict=True):
        handles = points_by_class(results, panel, rows, f"x{first + 1}", f"x{second + 1}")
        panel.set(xlabel=label(names[first]), ylabel=label(names[second]))
    legend_below(figure, list(handles.values()), list(handles))
    return Plot("data", "The rows themselves, by class.", figure)


def _rows_shown(results: Results) -> str:
    return "test rows" if results.evaluation["split"] == "test" else "its training rows"


def _projection(results: Results) -> Plot:
    models = grouped(results.table("projection"), "model")
    shown = _some(list(models), _MOST_MODELS_PROJECTED)
    figure, axes = panels(len(shown), height=3.8)
    for panel, model in zip(axes, shown, strict=True):
        second = "y2" if models[model][0].get("y2") else None
        handles = points_by_class(results, panel, grouped(models[model], "class"), "y1", second)
        panel.set(title=label(model), xlabel="y1", ylabel=second or "Density")
        panel.locator_params(nbins=5)
    legend_below(figure, list(handles.values()), list(handles))
    caption = f"The final model's discriminant projection of {_rows_shown(results)}; large classes are thinned."
    return Plot("projection", caption, figure)


def _fit(results: Results) -> Plot:
    models, data = grouped(results.table("projection"), "model"), results.manifest["data"]
    shown = _some([name for name in models if not results.is_constant(name)] or list(models), 3)
    inputs = {row["row"]: number(row, "x1") for row in results.table("scatter")} if len(data["inputs"]) == 1 else {}
    figure, axes = panels(len(shown))
    for panel, model in zip(axes, shown, strict=True):
        actual, predicted = column(models[model], "actual"), column(models[model], "predicted")
        target = label(data["target"][0])
        dots: dict[str, Any] = point_style(0) | {"alpha": 0.4, "markersize": 3}
        if inputs:
            x = np.array([inputs[row["row"]] for row in models[model]])
            panel.plot(x, actual, **dots, label="actual")
            panel.plot(np.sort(x), predicted[np.argsort(x)], color=COLOURS[1], linewidth=2, label="predicted")
            panel.set(title=label(model), xlabel=label(data["inputs"][0]), ylabel=target)
            panel.legend()
        else:
            panel.plot(actual, predicted, **dots)
            panel.axline((actual[0], actual[0]), slope=1, color="0.3", linewidth=0.8)
            panel.set(title=label(model), xlabel=f"Actual {target}", ylabel="Predicted")
            panel.locator_params(nbins=5)
    return Plot("fit", f"The final model's predictions for a sample of {_rows_shown(results)}.", figure)


def _curves(results: Results) -> Plot:
    curves = grouped(results.table("curves"), "class")
    sizes = {name: column(rows, "count").sum() for name, rows in grouped(results.table("confusion"), "actual").items()}
    classes = sorted(curves, key=sizes.__getitem__)[: min(len(curves) - 1, _MOST_CLASSES_RANKED) or 1]
    ranked = [name for name in grouped(curves[classes[0]], "model") if not results.is_constant(name)]
    models = _some(ranked or results.models, len(COLOURS) - 1)
    figure, axes = panels(2 * len(classes))
    kinds = (("roc", "False positive rate", "Recall"), ("precision-recall", "Recall", "Precision"))
    handles = {}
    for panel, ((curve, across, up), name) in zip(axes, ((k, c) for k in kinds for c in classes), strict=True):
        by_model = grouped([row for row in curves[name] if row["curve"] == curve], "model")
        for index, model in enumerate(models):
            if rows := by_model.get(model):
                handles[model] = panel.plot(column(rows, "x"), column(rows, "y"), **line_style(index))[0]
        panel.set(title=label(name), xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    legend_below(figure, list(handles.values()), list(handles))
    some = f", for {len(models)} of the {len(ranked)} models" * (len(models) < len(ranked))
    return Plot("curves", f"ROC and precision-recall curves of the rarest classes against the rest{some}.", figure)
