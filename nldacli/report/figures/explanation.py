"""The figures of an explanation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nldacli.data.dataset import Row
from nldacli.data.notation import GAP
from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, line_style, name_rows, panels, point_style
from nldacli.report.tables.explanation import facts, importance_basis, notable_pairs, ranked_inputs, scale
from nldacli.results.reading import Results, grouped, numbers

_MOST_BARS = 20
_MOST_EFFECTS = 12
_MOST_LEVELS = 12
_LONGEST_LEVEL = 18
_MOST_CURVES = 4
_MOST_POINTS_UNCUT = 8
_MOST_PAIRS = 3
_SHADES = "viridis"


def explanation_plots(results: Results) -> Iterator[Plot]:
    names, points = ranked_inputs(results), results.table_by("points", "input")
    if results.table("importance"):
        yield _importance(results)
    if results.table("effects"):
        yield _effects(results, names[:_MOST_EFFECTS])
    # With more classes, each row's reasons are about its own class, and do not share a scale.
    if points and len(results.classes) <= 2:
        yield _reasons(results, points)
        if pairs := notable_pairs(results)[:_MOST_PAIRS]:
            yield _interactions(results, pairs, points)


def _is_category(results: Results, name: str) -> bool:
    return name in results.data["categorical"]


def _listing(names: list[str], spare_rows: int = 0) -> tuple[Figure, Axes]:
    figure = Figure((7.0, 1.1 + 0.28 * (len(names) + spare_rows)), layout="constrained")
    panel = figure.add_subplot()
    name_rows(panel, names)
    panel.axvline(0, color="0.5", linewidth=0.7)
    return figure, panel


def _importance(results: Results) -> Plot:
    rows = results.table("importance")[:_MOST_BARS]
    figure, panel = _listing([row["input"] for row in rows])
    panel.hlines(range(len(rows)), numbers(rows, "low"), numbers(rows, "high"), color=COLOURS[0])
    panel.plot(numbers(rows, "importance"), range(len(rows)), "o", color=COLOURS[0], markersize=4)
    panel.set_xlabel(f"Rise in {results.outcome.loss_words} when the input is shuffled")
    return Plot("importance", f"Importance, with 95 % intervals. {importance_basis(results)}".strip(), figure)


def _effects(results: Results, names: list[str]) -> Plot:
    effects, handles = results.table_by("effects", "input"), dict[str, Any]()
    outputs = list(grouped(effects[names[0]], "class"))
    figure, axes = panels(len(names), height=2.8)
    for panel, name in zip(axes, names, strict=True):
        curves = grouped(effects[name], "class")
        sizes = {output: numbers(rows, "rows") @ numbers(rows, "effect") ** 2 for output, rows in curves.items()}
        shown = sorted(sorted(curves, key=sizes.__getitem__)[-_MOST_CURVES:], key=outputs.index)
        for place, output in enumerate(shown):
            shift, index = 0.5 * ((place + 0.5) / len(shown) - 0.5), outputs.index(output)
            if _is_category(results, name):
                handles.setdefault(output, _levels(panel, curves[output], index, shift))
            else:
                handles[output] = _curve(panel, curves[output], index)
        panel.axhline(0, color="0.7", linewidth=0.6, zorder=0)
        panel.set_title(label(name))
    limits = [limit for panel in axes for limit in panel.get_ylim()]
    for panel in axes:
        panel.set_ylim(min(limits), max(limits))
    figure.supylabel(
        f"Effect on the {label(scale(results)) if len(outputs) == 1 or not results.classes else 'log-odds'}"
    )
    if len(outputs) > 1:
        legend_below(figure, {output: handles[output] for output in outputs if output in handles})
    caption = (
        "Accumulated local effects: how the model's answer changes along each leading input, about its mean. About a "
        "twentieth of the rows lie between two ticks, so a long stretch without one rests on few rows. Far outliers "
        "are left out."
    )
    if len(outputs) > _MOST_CURVES:
        caption += f" Each panel has the {_MOST_CURVES} classes that its input moves most."
    return Plot("effects", caption, figure)


def _curve(panel: Axes, rows: list[Row], index: int) -> Any:
    known = [row for row in rows if row["value"] != GAP]
    values, style = numbers(known, "value"), line_style(index)
    if len(known) > _MOST_POINTS_UNCUT:  # an outlier would squeeze all the other rows into a corner
        reach = (values[-2] - values[1]) / 2
        known = [row for row, value in zip(known, values, strict=True) if -reach <= value - values[1] <= 3 * reach]
        values = numbers(known, "value")
    (line,) = panel.plot(values, numbers(known, "effect"), **style)
    panel.plot(values, np.zeros(len(values)), "|", color="0.4", transform=panel.get_xaxis_transform(), markersize=9)
    panel.locator_params(nbins=4)
    if len(known) == 2:
        panel.set_xticks(values)
    for effect in numbers([row for row in rows if row["value"] == GAP], "effect"):
        edge = panel.get_yaxis_transform()
        panel.plot([1.05], [effect], "D", color=style["color"], markersize=4, transform=edge, clip_on=False)
        panel.update_datalim([(0, effect)], updatex=False)
        panel.text(1.05, 1, "gap", ha="center", va="bottom", transform=panel.transAxes)
    return line


def _levels(panel: Axes, rows: list[Row], index: int, shift: float) -> Any:
    """The commonest levels, in their own order."""
    rows = [rows[place] for place in np.sort(np.argsort(-numbers(rows, "rows"), kind="stable")[:_MOST_LEVELS])]
    style: dict[str, Any] = point_style(index) | {"markersize": 6, "alpha": 1}
    (dots,) = panel.plot(np.arange(len(rows)) + shift, numbers(rows, "effect"), **style)
    _name_levels(panel, [row["value"] for row in rows])
    return dots


def _name_levels(panel: Axes, levels: list[str]) -> None:
    names = [label(level, _LONGEST_LEVEL) for level in levels]
    is_crowded = len(names) * max(map(len, names)) > 28
    slant: dict[str, Any] = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    panel.set_xticks(range(len(names)), names, fontsize=7, **slant)
    panel.set_xlim(-0.5, len(names) - 0.5)


def _numbers(rows: list[Row]) -> np.ndarray:
    return np.array([np.nan if row["value"] == GAP else float(row["value"]) for row in rows])


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, among the distinct values. A gap stays NaN."""
    distinct = np.unique(values[~np.isnan(values)])
    return np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values) / max(1, len(distinct) - 1))


def _shaded(panel: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> Any:
    """Points from dark for the lowest value to light for the highest, and grey for NaN."""
    gaps = np.isnan(values)
    panel.scatter(x[gaps], y[gaps], color="0.6", s=8, linewidths=0)
    return panel.scatter(x, y, c=_ranks(values), cmap=_SHADES, vmin=0, vmax=1, s=8, linewidths=0)


def _shade_bar(figure: Figure, panel: Axes, points: Any, title: str) -> None:
    bar = figure.colorbar(points, ax=panel, aspect=30)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label(title, labelpad=-18)


def _reasons(results: Results, points: dict[str, list[Row]]) -> Plot:
    names = [row["input"] for row in results.table("influence") if row["input"] in points]
    (figure, panel), rng = _listing(names, spare_rows=1), np.random.default_rng(0)
    for place, name in enumerate(names):
        reasons = numbers(points[name], "reason")
        values = np.full(len(reasons), np.nan) if _is_category(results, name) else _numbers(points[name])
        drawn = _shaded(panel, reasons, place + rng.uniform(-0.3, 0.3, len(reasons)), values)
    _shade_bar(figure, panel, drawn, "The input's value")
    quantity = results.outcome.explained_words(results.targets[:1], facts(results)["positive"])
    panel.set_xlabel(f"Reason: the change in the {label(quantity)}")
    return Plot("reasons", "The reasons of a sample of rows, one point each. Categories and gaps are grey.", figure)


def _commonest(rows: list[Row], most: int) -> list[str]:
    levels = grouped(rows, "value")
    return sorted(sorted(levels, key=lambda level: -len(levels[level]))[:most])


def _interactions(results: Results, pairs: list[Row], points: dict[str, list[Row]]) -> Plot:
    figure, axes = panels(len(pairs))
    for panel, pair in zip(axes, pairs, strict=True):
        # A number goes across, if there is one, and of two the one with more distinct values.
        across, partner = sorted(
            (pair["first"], pair["second"]),
            key=lambda name: (_is_category(results, name), -len(grouped(points[name], "value"))),
        )
        rows, reasons = points[across], numbers(points[across], "reason")
        if _is_category(results, across):
            levels = _commonest(rows, _MOST_LEVELS)
            x = np.array([levels.index(row["value"]) if row["value"] in levels else np.nan for row in rows])
            x = x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            _name_levels(panel, levels)
        else:
            x = _numbers(rows)
            panel.locator_params(nbins=5)
        if _is_category(results, partner):
            levels, handles = _commonest(points[partner], len(COLOURS)), []
            for index, level in enumerate(levels):
                has_level = np.array([row["value"] == level for row in points[partner]])
                handles += panel.plot(x[has_level], reasons[has_level], **point_style(index))
            panel.legend(handles, [label(level) for level in levels], title=label(partner))
        else:
            _shade_bar(figure, panel, _shaded(panel, x, reasons, _numbers(points[partner])), label(partner))
        panel.set(xlabel=label(across), ylabel="Its reason")
    caption = "The strongest interactions. Where the colours part, one input's reason depends on the other input."
    return Plot("interactions", caption, figure)
