"""The picture of a discriminant analysis: rows on the axes, with each class's centroid and spread."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from nldacli.errors import InputError
from nldacli.evidence.canonical import ClassPoints
from nldacli.report.figures.canvas import COLOURS, PAGE_WIDTH, Plot, label, legend_below, panels, point_style
from nldacli.report.tables.axes import models_with_axes, projected_rows, rows_of
from nldacli.results.reading import Results, number, numbers

AxisPair = tuple[int, int]  # from 1

_MOST_CLASSES = 40
_LONGEST_NAME = 14  # at a centroid
_FEWEST_FOR_AN_ELLIPSE = 5
_BINS = 40
_PANEL_POINTS = np.array([470, 280])  # about the size of a panel of many classes
_TURNS = np.radians([0, 180, 90, 270, 45, 135, 225, 315])
_OUTER = 0.02  # of each class, which the axes' limits need not reach for


class _Cloud(NamedTuple):
    """One model's rows on the axes that are drawn, with unit variance within the classes."""

    model: str
    points: ClassPoints
    centroids: np.ndarray  # of all tested rows, of which `points` may be a sample
    titles: list[str]  # of the axes
    styles: list[dict[str, Any]]  # of the classes

    def classes(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each label that has rows, with their values and weights."""
        for index in np.flatnonzero(self.points.priors)[:_MOST_CLASSES]:
            is_own = self.points.labels == index
            yield int(index), self.points.values[is_own], self.points.weights[is_own]

    @property
    def limits(self) -> np.ndarray:
        """(2, axes). A few far rows would squeeze all the others into a corner."""
        ends = np.vstack([np.quantile(values, [_OUTER, 1 - _OUTER], axis=0) for _, values, _ in self.classes()])
        low, high, values = ends.min(axis=0), ends.max(axis=0), self.points.values
        reach = 0.15 * (high - low) + 1
        low, high = np.maximum(low - reach, values.min(axis=0)), np.minimum(high + reach, values.max(axis=0))
        return np.array([low, high]) + np.outer([-1, 1], 0.03 * (high - low) + 0.1)


def axis_plots(results: Results) -> Iterator[Plot]:
    """Any pair that was asked for, and the first two axes or the only one."""
    if results.asked_axes is not None:
        yield from _plot(results, results.asked_axes)
    yield from _plot(results, None)


def _plot(results: Results, pair: AxisPair | None) -> Iterator[Plot]:
    clouds = [cloud for model in models_with_axes(results) if (cloud := _cloud(results, model, pair))]
    if not clouds:
        if pair is not None and models_with_axes(results):
            raise InputError(f"--axes: no model of {results.label} has an axis {max(pair)}. axes.csv lists them.")
        return
    count, is_flat = min(len(results.classes), _MOST_CLASSES), all(len(cloud.titles) == 1 for cloud in clouds)
    is_crowded = count > len(COLOURS)
    if is_flat:
        figure, axes = panels(len(clouds), height=1.5 + count * (0.3 if is_crowded else 0.7))
    else:
        figure, axes = panels(len(clouds), height=4.6 if is_crowded else 3.6, across=1 if is_crowded else None)
    figure.set_figwidth(PAGE_WIDTH if is_crowded else figure.get_figwidth())
    handles: dict[str, Any] = {}
    for panel, cloud in zip(axes, clouds, strict=True):
        if len(cloud.titles) == 1:
            _ridges(panel, cloud, results.classes)
        else:
            handles |= _plane(panel, cloud, results.classes, is_crowded)
        panel.set(title=label(cloud.model), xlabel=cloud.titles[0])
    if handles and not is_crowded:
        legend_below(figure, handles)
    where = projected_rows(results)
    if len(axes) == 1:
        axes[0].set_title(f"{label(clouds[0].model)}: {where}")
    else:
        figure.suptitle(where[0].upper() + where[1:], fontsize=10)
    caption = f"Discriminant {'axis' if is_flat else 'axes'} of the {where}, with unit variance within the classes. "
    if is_flat:
        caption += "Each class has its histogram, its rows as ticks, and its centroid as a diamond."
    else:
        caption += f"{'Named dots' if is_crowded else 'Large markers'} are the centroids"
        caption += f", and an ellipse would hold {'half' if is_crowded else '95 %'} of a normal class."
    if where == "held-out rows" and results.manifest.get("spec") and results.split in ("cv", "time"):
        caption += " Each row is placed by its own fold's model, and the folds' axes are turned to match."
    caption += f" The first {count} classes are drawn." if count < len(results.classes) else ""
    name = "axes" if pair is None else f"axes-{pair[0]}-{pair[1]}"
    yield Plot(name, f"{caption} Large classes are thinned, and a few far rows may lie outside.", figure)


def _cloud(results: Results, model: str, pair: AxisPair | None) -> _Cloud | None:
    rows = [row for row in rows_of(results, "projection", model) if row["class"]]
    axes = [axis for axis in pair or (1, 2) if rows and rows[0].get(f"y{axis}") is not None]
    if len(axes) < (1 if pair is None else 2):
        return None
    labels = np.array([results.classes.index(row["class"]) for row in rows])
    values, weights = np.column_stack([numbers(rows, f"y{axis}") for axis in axes]), numbers(rows, "weight")
    points = ClassPoints(values, labels, np.nan_to_num(weights, nan=1.0), len(results.classes))
    figures = {row["axis"]: row for row in rows_of(results, "axes", model) if row["rows"] == "held-out"}
    if not figures:
        points = points.on((values - points.mean) / np.nan_to_num(points.within_sd, nan=1.0))
        return _Cloud(model, points, points.centroids, [f"y{axis}" for axis in axes], _class_styles(results))
    known = {(row["class"], row["axis"]): number(row, "held_out") for row in rows_of(results, "centroids", model)}
    centroids = np.array([[known[name, axis] for axis in axes] for name in results.classes])
    titles = [f"y{axis} (canonical correlation {figures[axis]['canonical_correlation']:z.2f})" for axis in axes]
    return _Cloud(model, points, centroids, [title.replace("-", "−") for title in titles], _class_styles(results))


def _class_styles(results: Results) -> list[dict[str, Any]]:
    """Ordered classes go from dark to light."""
    styles = [point_style(index) for index in range(len(results.classes))]
    if not results.outcome.is_ordered:
        return styles
    shades = colormaps["viridis"](np.linspace(0, 0.85, len(styles)))
    return [style | {"color": tuple(shade)} for style, shade in zip(styles, shades, strict=True)]


def _plane(panel: Axes, cloud: _Cloud, names: list[str], is_crowded: bool) -> dict[str, Any]:
    handles, turn = {}, np.linspace(0, 2 * math.pi, 73)
    circle = math.sqrt(-2 * math.log(0.5 if is_crowded else 0.05)) * np.array([np.cos(turn), np.sin(turn)])
    shown = [cloud.limits]
    for index, values, weights in cloud.classes():
        style, centre = cloud.styles[index], cloud.centroids[index]
        faint: dict[str, Any] = {"alpha": 0.3, "markersize": 2.5} if is_crowded else {"alpha": 0.5, "markersize": 3}
        # A commoner class lies underneath.
        panel.plot(*values.T, **style | faint, zorder=1 + 1 / len(values))
        if len(values) >= _FEWEST_FOR_AN_ELLIPSE:
            variances, directions = np.linalg.eigh(np.cov(values.T, aweights=weights))
            outline = centre[:, None] + directions * np.sqrt(variances.clip(0)) @ circle
            panel.plot(*outline, color=style["color"], linewidth=0.5 if is_crowded else 1.1, zorder=3)
            shown.append(centre + 1.05 * (outline.T - centre))
        if is_crowded:
            panel.plot(*centre, "o", color=style["color"], markersize=3.5, zorder=4)
        else:
            bold: dict[str, Any] = {"markersize": 8, "alpha": 1, "markeredgecolor": "black", "markeredgewidth": 0.9}
            panel.plot(*centre, **style | bold, zorder=4)
            handles[names[index]] = panel.plot([], [], **style)[0]
    across, up = np.quantile(np.vstack(shown), [0, 1], axis=0).T
    panel.set(xlim=across, ylim=up, ylabel=cloud.titles[1])
    panel.locator_params(nbins=6)
    if is_crowded:
        _name_centroids(panel, cloud, names)
    return handles


def _name_centroids(panel: Axes, cloud: _Cloud, names: list[str]) -> None:
    """Each name takes the nearest place that is free, with a line to its centroid."""
    scale = _PANEL_POINTS / np.ptp([panel.get_xlim(), panel.get_ylim()], axis=1)
    offsets = [reach * np.array([math.sin(turn), math.cos(turn)]) for reach in (8, 17, 27, 38) for turn in _TURNS]
    halo: dict[str, Any] = {"path_effects": [withStroke(linewidth=2.5, foreground="white")], "weight": "bold"}
    taken: list[tuple[np.ndarray, np.ndarray]] = []  # the middle of each name and half its size, in points
    for index, _, _ in cloud.classes():
        name, centre, colour = label(names[index], _LONGEST_NAME), cloud.centroids[index], cloud.styles[index]["color"]
        half, place = np.array([3.3 * len(name) + 1, 5]), centre * scale
        free = (way for way in offsets if all((abs(place + way - at) > half + size).any() for at, size in taken))
        offset = next(free, offsets[0])
        taken.append((place + offset, half))
        panel.plot(*np.transpose([centre, centre + offset / scale]), color=colour, linewidth=0.7, zorder=4)
        x, y = centre + offset / scale
        panel.text(x, y, name, color=colour, size=8, ha="center", va="center", zorder=5, **halo)


def _ridges(panel: Axes, cloud: _Cloud, names: list[str]) -> None:
    """A line for each class. Every histogram has the same height, so that a rare class is seen."""
    (limits,), shown = cloud.limits.T, []
    for place, (index, values, weights) in enumerate(cloud.classes()):
        colour, base = cloud.styles[index]["color"], -float(place)
        bins = int(np.clip(2 * math.sqrt(len(cloud.points.labels)), 10, _BINS))
        heights, edges = np.histogram(values[:, 0], bins, tuple(limits), weights=weights)
        panel.stairs(base + 0.7 * heights / heights.max(), edges, baseline=base, fill=True, color=colour, alpha=0.55)
        panel.plot(values[:, 0], np.full(len(values), base - 0.1), "|", color=colour, alpha=0.4, markersize=5)
        panel.plot(cloud.centroids[index], base, "D", color=colour, markeredgecolor="black", markersize=6)
        shown.append(label(names[index]))
    panel.set_yticks(0.25 - np.arange(len(shown)), shown)
    panel.set(xlim=limits, ylim=(0.7 - len(shown), 0.8))
    panel.tick_params(left=False)
    panel.spines["left"].set_visible(False)
