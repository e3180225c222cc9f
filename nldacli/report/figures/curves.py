"""The curves of the tested rows: ROC, precision-recall, calibration and net benefit, and each window in time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nldacli.data.dataset import Row
from nldacli.evidence.comparison import alike_in_population
from nldacli.evidence.intervals import interval, wilson
from nldacli.report.figures.canvas import COLOURS, PAGE_WIDTH, Plot, label, legend_below, model_styles, panels
from nldacli.report.figures.scores import some
from nldacli.report.tables.intervals import Intervals, class_share, event_title, has_groups, percent, rows_tested
from nldacli.report.tables.scores import window_name
from nldacli.results.predictions import read_populations, read_predictions
from nldacli.results.reading import Results, grouped, number, numbers, with_bounds

_MOST_CLASSES_RANKED = 3
_RARE = 0.05  # below this share, most probabilities are too small to see on a plain axis
_FEWEST_FOUND = 0.05  # the precision at a lower recall rests on a few rows, and does not set the axis
_RISK_BINS = 25
_MOST_WINDOWS_NAMED = 8
_GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "zorder": 1}
_CUTOFF: dict[str, Any] = {"marker": "o", "markersize": 6, "markeredgecolor": "white", "zorder": 3, "clip_on": False}
_UNIT = (-0.02, 1.02)


@dataclass
class _Curves:
    """The curves of the models that are drawn. The event without a name is that the likeliest class is right."""

    results: Results
    styles: dict[str, dict[str, Any]]  # by model

    @cached_property
    def _rows(self) -> dict[tuple[str, str, str], list[Row]]:
        drawn = (row for row in self.results.table("curves") if row["model"] in self.styles)
        return grouped(drawn, "curve", "class", "model")

    def events(self, curve: str) -> list[str]:
        return list(dict.fromkeys(event for name, event, _ in self._rows if name == curve))

    def of(self, curve: str, event: str) -> dict[str, np.ndarray]:
        """By model: x and y."""
        found = {model: self._rows.get((curve, event, model)) for model in self.styles}
        return {model: np.array([numbers(rows, "x"), numbers(rows, "y")]) for model, rows in found.items() if rows}

    def share(self, event: str) -> float:
        risks = self.of("risks-events", event).values()
        return next((float(shares[-1]) for _, shares in risks), class_share(self.results, event or None))

    def draw(self, panel: Axes, curve: str, event: str) -> dict[str, Any]:
        start = np.zeros((2, 1 if curve == "roc" else 0))  # the stored curve starts with all that no false alarm finds
        lines = {model: np.hstack([start, points]) for model, points in self.of(curve, event).items()}
        return {model: panel.plot(*points, **self.styles[model])[0] for model, points in lines.items()}

    def file_name(self, curve: str, event: str) -> str:
        return curve if len(self.events(curve)) == 1 else f"{curve}-{event}"


def curve_plots(results: Results) -> Iterator[Plot]:
    # One figure has one population, whose share of events its grey lines show.
    alike = alike_in_population(results.models, read_populations(results))
    ranked = [name for name in results.table_by("curves", "model") or results.models if name in alike]
    ranked = results.learners(ranked) or ranked
    styles = model_styles(results.models)
    models = some(ranked, len(COLOURS) - 1) if ranked else []
    learners = results.learners(results.models)
    which = f" {len(models)} of the {len(learners)} models are drawn." if len(models) < len(learners) else ""
    which += " Rows are weighted to the population that priors gives." if read_populations(results) else ""
    for plot in _plots(_Curves(results, {model: styles[model] for model in models})):
        yield plot._replace(caption=plot.caption + which)


def _plots(curves: _Curves) -> Iterator[Plot]:
    if curves.events("roc"):
        yield _ranking(curves)
    for event in curves.events("calibration"):
        yield _calibration(curves, event, is_logarithmic=False)
        if event and curves.share(event) < _RARE:
            yield _calibration(curves, event, is_logarithmic=True)
    for event in curves.events("decision"):
        yield _decision(curves, event)
    if curves.results.split == "time" and Intervals(curves.results).models:
        yield _windows(curves.results, curves.styles)


def _ranked_events(curves: _Curves) -> tuple[list[str], str]:
    """The events whose ROC curves are drawn, and how the caption names them."""
    results, events = curves.results, curves.events("roc")
    if main := [event for event in curves.events("decision") or [results.positive or ""] if event in events]:
        main = some(main, _MOST_CLASSES_RANKED)
        return main, " and ".join(f"'{event_title(results, event)}'" for event in main)
    if 2 < len(events) <= _MOST_CLASSES_RANKED:
        return events, "each class against the rest"
    figures = grouped([row for row in results.table("classes") if row["model"] in curves.styles], "class")
    events.sort(key=lambda name: float(np.nanmean(numbers(figures[name], "average_precision"))))
    return events[: 1 if len(events) == 2 else _MOST_CLASSES_RANKED], "the classes of lowest average precision"


def _ranking(curves: _Curves) -> Plot:
    results, (events, whose) = curves.results, _ranked_events(curves)
    figure, axes = panels(2 * len(events), height=3.6 if len(events) == 1 else 2.9, across=2)
    intervals, has_cutoffs = Intervals(results), False
    for event, left, right in zip(events, axes[::2], axes[1::2], strict=True):
        title = label(event_title(results, event))
        left.plot([0, 1], [0, 1], **_GUIDE)
        left.set(title=f"ROC: {title}", xlabel="1 − specificity", ylabel="Sensitivity", xlim=_UNIT, ylim=_UNIT)
        _name_areas(left, curves.draw(left, "roc", event), intervals, "roc_auc", event)
        tops = [y[x >= _FEWEST_FOUND].max() for x, y in curves.of("precision-recall", event).values()]
        for model, style in curves.styles.items():
            found, spared, ppv = (
                number(intervals.row(model, name, event), "estimate") for name in ("sensitivity", "specificity", "ppv")
            )
            if not math.isnan(ppv):
                left.plot(1 - spared, found, color=style["color"], **_CUTOFF)
                right.plot(found, ppv, color=style["color"], **_CUTOFF)
                has_cutoffs, tops = True, [*tops, ppv]
        top = min(1.0, 1.3 * max(tops))
        share = curves.share(event)
        if not math.isnan(share):
            right.axhline(share, **_GUIDE)
            right.annotate(f"share {percent(share)}", (0, share), (0, 2), textcoords="offset points", size=7, c="0.4")
        right.set(title=f"Precision-recall: {title}", xlim=_UNIT, ylim=(-0.02 * top, 1.02 * top))
        right.set(xlabel="Recall (sensitivity)", ylabel="Precision (PPV)")
        _name_areas(right, curves.draw(right, "precision-recall", event), intervals, "average_precision", event)
    figure.suptitle(rows_tested(results).capitalize(), fontsize=10)
    caption = f"ROC and precision-recall curves of {whose}, on the {rows_tested(results)}."
    if results.split in ("cv", "time"):
        caption += results.wording("curves of folds", " Each is the mean of the folds' own curves.")
    if has_cutoffs:
        means = results.thresholds
        cutoffs = ", ".join(f"{means[model]:.3g} for {model}" for model in curves.styles if means[model] > 0)
        caption += f" Dots are the models' own decisions{cutoffs and f', at a cut-off of {cutoffs}'}."
    return Plot("curves", f"{caption} Grey lines show guessing.", figure)


def _name_areas(panel: Axes, lines: dict[str, Any], intervals: Intervals, metric: str, event: str) -> None:
    """A legend with the area under each model's curve. Two classes share one ROC AUC, which is the overall one."""
    texts, title = [], None
    for model in lines:
        row = intervals.row(model, metric, event) or intervals.row(model, metric, "")
        estimate, low, high = with_bounds(row)
        area = f": {estimate:.3f}" if row else ""
        texts.append(label(model) + area + ("" if math.isnan(low) else f" ({low:.3f}–{high:.3f})"))
        if row:
            title = f"{'AUC' if metric == 'roc_auc' else 'Average precision'} (95 % interval)"
    style: dict[str, Any] = {"frameon": True, "edgecolor": "none", "framealpha": 0.75}
    style["loc"] = "lower right" if metric == "roc_auc" else "best"
    panel.legend(lines.values(), texts, title=title, fontsize=7, title_fontsize=7, handlelength=2.6, **style)


def _calibration(curves: _Curves, event: str, is_logarithmic: bool) -> Plot:
    """A panel for each model, above the distribution of its probabilities."""
    results, smooth, groups = curves.results, curves.of("calibration", event), curves.of("calibration-groups", event)
    lows, highs = curves.of("calibration-low", event), curves.of("calibration-high", event)
    has_risks = curves.of("risks-events", event)
    points = np.hstack([*smooth.values(), *groups.values()])
    top, lowest = min(1.0, 1.2 * points.max()), max(points[0].min() / 2, points.max() * 1e-4)
    edges = np.geomspace(lowest, top, _RISK_BINS + 1) if is_logarithmic else np.linspace(0, top, _RISK_BINS + 1)
    limits, scale = ((lowest, top), "log") if is_logarithmic else ((-0.02 * top, 1.02 * top), "linear")
    figure, pairs = _panels_over_strips(len(smooth), bool(has_risks))
    for model, (panel, strip) in zip(smooth, pairs, strict=True):
        style = curves.styles[model]
        panel.plot([1e-12, 1], [1e-12, 1], **_GUIDE)
        if model in lows:
            (x, low), high = lows[model], highs[model][1]
            panel.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
        elif not (results.data.get("is_weighted") or has_groups(results) or read_populations(results)):
            sizes = curves.of("calibration-sizes", event).get(model, np.empty((2, 0)))[1]  # in an older folder
            for x, y, size in zip(*groups[model], sizes, strict=False):
                panel.vlines(x, *wilson(y, size), color=style["color"], linewidth=0.8, alpha=0.5)
        panel.plot(*smooth[model], **style)
        panel.plot(*groups[model], "o", color=style["color"], markersize=3)
        panel.set(title=label(model), xscale=scale, yscale=scale, xlim=limits, ylim=limits)
        for axis in (panel.xaxis, panel.yaxis) if is_logarithmic else ():
            axis.set_major_locator(LogLocator(subs=(1,) if top > 30 * lowest else (1, 3)))
            axis.set_major_formatter("{x:g}")
        panel.minorticks_off()
        if strip is not None:
            _risks(strip, [curves.of(name, event)[model] for name in ("risks-events", "risks-others")], edges, style)
            panel.tick_params(labelbottom=False)
    pairs[0][0].set_ylabel("Observed share")
    what = f"of '{label(event_title(results, event))}'" if event else "that the likeliest class is right"
    figure.supxlabel(f"Predicted probability {what}", fontsize=9)
    figure.suptitle(f"Calibration on the {rows_tested(results)}", fontsize=10)
    caption = (
        f"Calibration on the {rows_tested(results)}{', on log scales' if is_logarithmic else ''}. Dots are ten groups "
        f"of rows, and the line is smoothed{', with a pointwise 95 % band' if lows else ''}. Below the grey diagonal, "
        "probabilities are too high."
    )
    if has_risks:
        caption += " Underneath is their distribution among the rows where it was so (yes), and among the others."
    return Plot(curves.file_name("calibration", event) + ("-log" if is_logarithmic else ""), caption, figure)


def _panels_over_strips(count: int, has_strips: bool) -> tuple[Figure, list[tuple[Axes, Axes | None]]]:
    across = 2 if count == 4 else min(count, 3)
    down, side = math.ceil(count / across), PAGE_WIDTH / max(across, 2)
    figure = Figure((side * across, 0.5 + (side + 0.5 * has_strips) * down), layout="constrained")
    heights = [side, 0.8] if has_strips else [side]
    grid = figure.add_gridspec(len(heights) * down, across, height_ratios=heights * down)
    pairs = []
    for row, place in (divmod(index, across) for index in range(count)):
        panel = figure.add_subplot(grid[len(heights) * row, place])
        pairs.append((panel, figure.add_subplot(grid[2 * row + 1, place], sharex=panel) if has_strips else None))
    return figure, pairs


def _risks(strip: Axes, cumulative: list[np.ndarray], edges: np.ndarray, style: dict[str, Any]) -> None:
    """Histograms of the events upwards and of the others downwards. The end bins take what lies beyond them."""
    for (x, y), sign, colour in zip(cumulative, (1, -1), (style["color"], "0.6"), strict=True):
        shares = np.diff(np.interp(edges[1:-1], x, y), prepend=0, append=y[-1])
        strip.stairs(sign * shares / shares.max(), edges, fill=True, color=colour, linewidth=0)
    strip.set_yticks([0.5, -0.5], ["yes", "no"], fontsize=8)
    strip.tick_params(left=False)
    strip.spines["left"].set_visible(False)


def _decision(curves: _Curves, event: str) -> Plot:
    results, share, (figure, (panel,)) = curves.results, curves.share(event), panels(1, height=4.0)
    handles, (x, y) = curves.draw(panel, "decision", event), np.hstack(list(curves.of("decision", event).values()))
    last, x = min(0.95, 1.2 * max(x[y > 0.03 * share].max(initial=0), 2 * share)), np.unique(x)
    handles["flag all"] = panel.plot(x, share - (1 - share) * x / (1 - x), color="0.55", linewidth=1)[0]
    handles["flag none"] = panel.axhline(0, color="black", linewidth=0.8)
    panel.set(xlim=(0, last), ylim=(-0.15 * share, 1.08 * share), xlabel="Threshold probability", ylabel="Net benefit")
    which = f" for {label(event_title(results, event))}" if len(curves.events("decision")) > 1 else ""
    panel.set_title(f"Decision curve{which} on the {rows_tested(results)}")
    legend_below(figure, handles)
    caption = (
        f"Net benefit of flagging the rows whose probability of '{event_title(results, event)}' is above a threshold "
        f"t, on the {rows_tested(results)}: true positives per row, less false positives per row times t/(1 − t)."
    )
    return Plot(curves.file_name("decision", event), caption, figure)


def _windows(results: Results, styles: dict[str, dict[str, Any]]) -> Plot:
    comparison, runs = read_predictions(results), results.table_by("runs", "fold")
    metrics = [metric for metric in results.outcome.headlines.values() if not metric.depends_on_rule][:3]
    figure, axes = panels(len(metrics), height=2.1, across=1)
    models, handles = [model for model in styles if model in comparison.models], {}
    for index, model in enumerate(models):
        splits, style = comparison.models[model], styles[model]
        folds = sorted({fold for _, fold in splits})
        found = [comparison.compared_figures(model, frozenset(p for p in splits if p[1] == fold)) for fold in folds]
        x = np.array(folds) + 0.3 * ((index + 0.5) / len(models) - 0.5)
        for panel, metric in zip(axes, metrics, strict=True):
            own = [each.get((metric.name, comparison.truth.positive), each.get((metric.name, None))) for each in found]
            rows = [(math.nan,) * 3 if each is None else interval(metric, each)[:3] for each in own]
            estimates, lows, highs = np.array(rows).T * (metric.factor)
            handles[model] = panel.plot(x, estimates, **style, marker="o", markersize=3.5)[0]
            panel.vlines(x, lows, highs, color=style["color"], linewidth=0.8)
            panel.set_ylabel(metric.title)
    named = list(runs)[:: math.ceil(len(runs) / _MOST_WINDOWS_NAMED)]
    names = [window_name(runs[fold]).replace(" to ", "\nto ") for fold in named]
    for panel in axes:
        panel.set_xticks(named, [""] * len(named))
        panel.set_xlim(-0.5, len(runs) - 0.5)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(named) * max(map(len, names)) > 130
    axes[-1].set_xticklabels(names, fontsize=8, **(slant if is_crowded else {}))
    axes[0].set_title("Each window of held-out rows")
    legend_below(figure, handles)
    caption = "Each window in time, as answered by models that were trained on earlier rows, with 95 % intervals."
    return Plot("windows", caption, figure)
