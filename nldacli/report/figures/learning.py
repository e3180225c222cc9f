"""Learning curves, with their spread over runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator

from nldacli.data.dataset import Row
from nldacli.report.figures.canvas import COLOURS, Plot, label, model_styles, panels
from nldacli.report.tables.intervals import rows_tested
from nldacli.results.reading import Results, grouped, numbers

_MOST_PANELS = 9
_CURVES = (
    ("learning", "epoch", "criterion_value", "Criterion on the training rows, by epoch"),
    ("learning-accuracy", "epoch", "accuracy", "Test accuracy by epoch"),
    ("learning-time", "seconds", "criterion_value", "Criterion on the training rows, by time"),
)
_AXES = {
    "epoch": "Epoch",
    "seconds": "Seconds",
    "criterion_value": "Criterion on the training rows",
    "accuracy": "Test accuracy, %",
}


def learning_plots(results: Results) -> Iterator[Plot]:
    history = results.table("history")
    groups = _comparable(results, grouped(history, "model"))
    styles = model_styles(results.models)
    for name, across, up, caption in _CURVES:
        if not history or across not in history[0] or up not in history[0]:
            continue
        figure, axes = panels(len(groups), height=4.2)
        for panel, (title, models) in zip(axes, groups, strict=True):
            lines = [_draw(panel, rows, across, up, styles[model]) for model, rows in models.items()]
            panel.set(title=title, xlabel=_AXES[across], ylabel=_AXES[up], xscale="log")
            if up == "accuracy":
                panel.set_ylabel(f"Accuracy on the {rows_tested(results)}, %")
            panel.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            if up == "criterion_value":
                _fit_criterion_axis(panel, np.concatenate([line.get_ydata() for line in lines]))
            panel.minorticks_off()
            names = [label(model) for model in models]
            across_page = 2 if max(map(len, names)) < (14 if len(groups) < 3 else 6) else 1
            panel.legend(
                lines, names, handlelength=3, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=across_page
            )
        remarks = "A run that has stopped keeps its last value. A search for the penalty can make a curve rise."
        yield Plot(name, f"{caption}: mean ± spread over runs. {remarks}", figure)


def _comparable(results: Results, models: dict[str, list[Row]]) -> list[tuple[str, dict[str, list[Row]]]]:
    """A panel holds models that minimise the same thing, and no more of them than there are colours."""
    alike: dict[str, list[str]] = {}
    for model in models:
        kind = results.kind(model)
        title = kind.learning_curve(results.options(model)) if kind and kind.learning_curve else ""
        alike.setdefault(title, []).append(model)
    return [
        (title, {name: models[name] for name in names[start : start + len(COLOURS)]})
        for title, names in sorted(alike.items())
        for start in range(0, len(names), len(COLOURS))
    ][:_MOST_PANELS]


def _draw(panel: Axes, rows: list[Row], across: str, up: str, style: dict[str, Any]) -> Line2D:
    curves = [(numbers(run, across), numbers(run, up)) for run in grouped(rows, "repeat", "fold").values()]
    places = np.concatenate([curve[0] for curve in curves])
    places = places[places > 0] if places.max() > 0 else np.ones(1)
    grid = np.geomspace(places.min(), places.max(), 120)
    values = np.array([np.interp(grid, *curve) for curve in curves]) * (100 if up == "accuracy" else 1)
    values[~np.isfinite(values)] = np.nan
    mean, sd = values.mean(axis=0), values.std(axis=0)
    panel.fill_between(
        grid, np.maximum(mean - sd, values.min(axis=0)), mean + sd, color=style["color"], alpha=0.15, lw=0
    )
    return panel.plot(grid, mean, **style, marker="o" if len(set(places)) == 1 else "")[0]


def _fit_criterion_axis(panel: Axes, means: np.ndarray) -> None:
    """The first epochs can lie far above the rest."""
    means = means[np.isfinite(means) & (means > 0)]
    if len(means) and means.max() > 4 * means.min():
        panel.set(yscale="log", ylim=(0.9 * means.min(), min(1.3 * means.max(), 100 * means.min())))
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter(FormatStrFormatter("%g"))
