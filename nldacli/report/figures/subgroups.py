"""Forest plots: a model's figures in each level of a column."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nldacli.data.dataset import Row
from nldacli.report.figures.canvas import PAGE_WIDTH, Plot, label, model_styles, panels
from nldacli.report.tables.intervals import Intervals, rows_tested
from nldacli.report.tables.subgroups import Breakdown, breakdowns, predicted_range
from nldacli.results.reading import number, with_bounds
from nldacli.targets.metrics.interface import Metric

_METRICS_DRAWN = 3
_FAINT = "0.6"
_REMARK: dict[str, Any] = {"color": "0.4", "fontsize": 7, "bbox": {"color": "white", "pad": 1}}


def forest_plots(intervals: Intervals, model: str | None) -> Iterator[Plot]:
    for found in breakdowns(intervals, model):
        yield _forest(found)


def _forest(found: Breakdown) -> Plot:
    names = [_level_name(found, level) for level in found.levels]
    names += ["All rows", *(["Typical (random effects)", f"A new {label(found.column)}"] if found.across else [])]
    metrics = found.metrics[:_METRICS_DRAWN]
    figure, axes = panels(len(metrics), height=1.1 + 0.22 * len(names))
    figure.set_figwidth(PAGE_WIDTH)
    for panel, metric in zip(axes, metrics, strict=True):
        _draw(panel, found, metric)
        panel.set_yticks(range(len(names)), names if panel is axes[0] else [""] * len(names))
        panel.set(ylim=(len(names) - 0.4, -0.6), xlabel=found.title(metric).replace(" (", "\n("))
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
        panel.axhline(len(found.levels) - 0.5, color="0.85", linewidth=0.6)
        panel.locator_params(axis="x", nbins=4)
    where = rows_tested(found.results)
    counts = "events/rows" if found.event else "rows"
    figure.suptitle(f"{label(found.model)} by {label(found.column)} ({counts}), on the {where}", fontsize=10)
    caption = (
        f"The figures of {found.model} in each level of {found.column} ({counts}), on the {where}, with 95 % "
        "intervals. The dashed line is the figure of all rows."
    )
    caption += " A grey, open mark rests on too few events or rows to judge by." if found.shortages else ""
    caption += f" The range for a new {found.column} is the 95 % prediction interval." if found.across else ""
    return Plot(f"forest-{found.column}", caption, figure)


def _level_name(found: Breakdown, level: str) -> str:
    sizes = found.sizes(level)
    counts = f"{sizes['events']}/{sizes['rows']}" if found.event else sizes["rows"]
    return f"{label(level)} ({counts})"


def _draw(panel: Axes, found: Breakdown, metric: Metric) -> None:
    """The levels that can be judged set the axis, so the wide interval of another may run off it."""
    colour = model_styles(found.results.models)[found.model]["color"]

    def mark(place: int, row: Row, colour: str, marker: str, face: str | None = None) -> list[float]:
        estimate, low, high = with_bounds(row, metric.factor)
        panel.plot([low, high], [place, place], color=colour, linewidth=1.2)
        panel.plot([estimate], [place], marker=marker, color=colour, markerfacecolor=face or colour, markersize=4.5)
        return [estimate, low, high]

    whole = mark(len(found.levels), found.whole[metric.name], "black", "D")
    seen = [*whole]
    for place, (level, figures) in enumerate(found.levels.items()):
        row, note = figures[metric.name], found.sizes(level)["note"]
        if math.isnan(number(row, "estimate")):
            where = panel.get_yaxis_transform()
            panel.text(0.02, place, note or "undefined", transform=where, va="center", **_REMARK)
        elif note:
            seen += mark(place, row, _FAINT, "s", "white")[:1]
        else:
            seen += mark(place, row, colour, "s")
    if summary := found.across.get(metric.name):
        seen += mark(len(found.levels) + 1, summary, "black", "D")
        seen += mark(len(found.levels) + 2, predicted_range(summary), "black", "")
    panel.axvline(whole[0], color=_FAINT, linestyle="--", linewidth=0.8, zorder=1)
    finite = np.array(seen)[np.isfinite(seen)]
    margin = 0.05 * np.ptp(finite) or 0.5
    panel.set_xlim(finite.min() - margin, finite.max() + margin)
