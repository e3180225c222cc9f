"""Figures of what models do with rows: fits and confusions."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from nldacli.data.dataset import Row
from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, panels, point_style
from nldacli.report.tables.axes import projected_rows
from nldacli.report.tables.intervals import Intervals, rows_tested
from nldacli.results.predictions import read_predictions
from nldacli.results.reading import Results, number, numbers
from nldacli.targets.quantities import interval_bounds

_MOST_CLASSES_WITHOUT_A_MAP = 8
_POINTS_SHOWN, _INTERVALS_SHOWN = 1500, 250
_MOST_TARGETS_SHOWN = 6
_MOST_CLASSES_NAMED = 30


def row_plots(results: Results) -> Iterator[Plot]:
    if results.table("scatter") and len(results.data["inputs"]) > 1 and results.classes:
        yield _scatter(results)


def fit_plots(results: Results) -> Iterator[Plot]:
    if not results.outcome.events and results.table("projection"):
        yield _fit(results)
    intervals = Intervals(results)
    if covered := [model for model in intervals.models if intervals.row(model, "coverage")]:
        yield _prediction_intervals(results, min(covered, key=intervals.ranked.index))


def confusion_plots(results: Results) -> Iterator[Plot]:
    if len(results.classes) > _MOST_CLASSES_WITHOUT_A_MAP and results.table("confusion"):
        yield _confusion(results)


def some(names: list[str], most: int) -> list[str]:
    """Evenly spaced, the first and the last among them."""
    return [names[index] for index in sorted({round(place) for place in np.linspace(0, len(names) - 1, most)})]


def _points_by_class(results: Results, panel: Axes, rows: dict[str, list[Row]], x: str, y: str) -> dict[str, Any]:
    """A commoner class lies underneath."""
    handles: dict[str, Any] = {}
    for index, name in enumerate(results.classes[:_MOST_CLASSES_NAMED]):
        if own := rows.get(name):
            style = point_style(index)
            (handles[name],) = panel.plot(numbers(own, x), numbers(own, y), **style, zorder=2 + 1 / len(own))
    if len(rows) > _MOST_CLASSES_NAMED:  # more would share their colours and markers
        panel.set_title(f"{_MOST_CLASSES_NAMED} of {len(rows)} classes", loc="right", fontsize=8)
    return handles


def _scatter(results: Results) -> Plot:
    names, rows = results.data["inputs"], results.table_by("scatter", "target")
    pairs = list(combinations(range(len(names)), 2))
    figure, axes = panels(len(pairs), height=3.8)
    for panel, (first, second) in zip(axes, pairs, strict=True):
        handles = _points_by_class(results, panel, rows, f"x{first + 1}", f"x{second + 1}")
        panel.set(xlabel=label(names[first]), ylabel=label(names[second]))
    legend_below(figure, handles)
    return Plot("data", "The rows themselves, by class.", figure)


def _fit(results: Results) -> Plot:
    models, data = results.table_by("projection", "model"), results.data
    shown = some(results.learners(models) or list(models), 3)
    inputs = {row["row"]: number(row, "x1") for row in results.table("scatter")} if len(data["inputs"]) == 1 else {}
    # Against one input, the saved model's curve says more. Otherwise the plot is of performance, and is held out.
    held_out = read_predictions(results) if results.table("intervals") and not inputs else None
    if held_out is not None:
        shown = [model for model in shown if model in held_out.models]
    where = projected_rows(results) if held_out is None else rows_tested(results)
    figure, axes = panels(len(shown) or 1)
    figure.suptitle(where.capitalize(), fontsize=10)
    for panel, model in zip(axes, shown, strict=False):
        actual, predicted = numbers(models[model], "actual"), numbers(models[model], "predicted")
        if held_out is not None:
            tested = held_out.repeats(model)[0].answered
            sample = np.random.default_rng(0).permutation(len(tested.actual))[:_POINTS_SHOWN]
            actual, predicted = tested.actual[sample, 0], tested.predicted[sample, 0]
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
    return Plot("fit", f"Predictions for a sample of the {where}.", figure)


def _prediction_intervals(results: Results, model: str) -> Plot:
    tested = read_predictions(results).repeats(model)[0].answered
    tested = tested.subset(np.random.default_rng(0).permutation(len(tested.actual))[:_INTERVALS_SHOWN])
    bounds, targets, where = interval_bounds(tested), results.targets[:_MOST_TARGETS_SHOWN], rows_tested(results)
    assert bounds is not None
    figure, axes = panels(len(targets), height=3.8)
    for output, (panel, target) in enumerate(zip(axes, targets, strict=True)):
        actual, predicted, low, high = (values[:, output] for values in (tested.actual, tested.predicted, *bounds))
        is_inside = (low <= actual) & (actual <= high)
        handles: list[Any] = [panel.vlines(predicted, low, high, color="0.75", linewidth=0.7)]
        for index, rows in enumerate([is_inside, ~is_inside]):
            dots: dict[str, Any] = point_style(index) | {"markersize": 3}
            handles += panel.plot(predicted[rows], actual[rows], **dots)
        panel.axline((predicted[0], predicted[0]), slope=1, color="0.3", linewidth=0.8)
        panel.set(xlabel="Predicted", ylabel=f"Actual {label(target)}")
        panel.locator_params(nbins=5)
    legend_below(figure, dict(zip(("90 % interval", "within it", "outside it"), handles, strict=True)))
    figure.suptitle(f"{label(model)} on the {where}", fontsize=10)
    return Plot("prediction-intervals", f"The 90 % intervals of {model}, for a sample of the {where}.", figure)


def _confusion(results: Results) -> Plot:
    """Of the best model."""
    classes, models = results.classes, results.table_by("confusion", "model")
    model = next(iter(Intervals(results).ranked or models))
    counts = numbers(models[model], "count").reshape(len(classes), -1)
    figure, (panel,) = panels(1, height=5.2)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    image = panel.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100), interpolation="nearest")
    figure.colorbar(image, shrink=0.7, label="Share of the actual class, %", ticks=[0, 1, 5, 10, 25, 50, 100])
    places = range(0, len(classes), math.ceil(len(classes) / _MOST_CLASSES_NAMED))
    names = [label(classes[place]) for place in places]
    panel.set_xticks(places, names, fontsize=7, rotation=90 if max(map(len, names)) > 2 else 0)
    panel.set_yticks(places, names, fontsize=7)
    panel.set(title=f"{label(model)} on the {rows_tested(results)}", xlabel="Predicted", ylabel="Actual")
    return Plot("confusion", f"Which classes {model} confuses, on the {rows_tested(results)}.", figure)
