"""The curves of the tested rows: ROC, precision-recall, calibration and net benefit."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from nldacli.evidence.comparison import alike_in_population
from nldacli.evidence.intervals import wilson
from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, line_style, panels
from nldacli.report.figures.scores import column, some
from nldacli.report.tables.intervals import class_share, has_groups, pools_rankings, rows_tested
from nldacli.results.predictions import read_populations
from nldacli.results.reading import Results, Row, grouped

_MOST_CLASSES_RANKED = 3
_MOST_MODELS_WITH_BARS = 3
_LONGEST_CODE = 5  # a class called 1, Yes or False means nothing without its column's name
_RARE = 0.05  # below this share, most probabilities are too small to see on a plain axis
_GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "zorder": 1}
_UNIT = (-0.02, 1.02)


def curve_plots(results: Results) -> Iterator[Plot]:
    curves = grouped(results.table("curves"), "curve")
    if not curves:
        return
    # One figure has one population, whose share of events its grey lines show.
    alike = alike_in_population(results.models, read_populations(results))
    ranked = [name for name in grouped(results.table("curves"), "model") if name in alike]
    ranked = [name for name in ranked if not results.is_constant(name)] or ranked
    models = some(ranked, len(COLOURS) - 1)
    learners = [name for name in results.models if not results.is_constant(name)]
    which = f" {len(models)} of the {len(learners)} models are drawn." if len(models) < len(learners) else ""
    which += " Rows are weighted to the population that priors gives." if read_populations(results) else ""
    for name, draw in (("roc", _ranking), ("calibration", _calibration), ("decision", _decision)):
        if any(row["model"] in models for row in curves.get(name, ())):
            plot = draw(results, curves, models)
            yield plot._replace(caption=plot.caption + which)


def _lines(panel: Axes, rows: list[Row], models: list[str], **style: Any) -> dict[str, Any]:
    """A model has the same colour and dashes in every figure."""
    by_model = grouped(rows, "model")
    return {
        model: panel.plot(column(own, "x"), column(own, "y"), **line_style(index) | style)[0]
        for index, model in enumerate(models)
        if (own := by_model.get(model))
    }


def _ranking(results: Results, curves: dict[str, list[Row]], models: list[str]) -> Plot:
    roc, precision = (grouped(curves[name], "class") for name in ("roc", "precision-recall"))
    if results.positive in roc:
        classes, whose = [results.positive], f"'{results.positive}'"
    else:
        figures = grouped([row for row in results.table("classes") if row["model"] in models], "class")
        classes = sorted(roc, key=lambda name: float(np.nanmean(column(figures[name], "average_precision"))))
        classes = classes[: 1 if len(roc) == 2 else _MOST_CLASSES_RANKED]
        whose = "each class" if len(classes) == len(roc) else "the classes of lowest average precision"
    figure, axes = panels(2 * len(classes), height=3.7 if len(classes) == 1 else 3.3)
    for name, left, right in zip(classes, axes[: len(classes)], axes[len(classes) :], strict=True):
        event = label(name if len(name) > _LONGEST_CODE else f"{results.manifest['data']['target'][0]} = {name}")
        handles = _lines(left, roc[name], models)
        left.plot([0, 1], [0, 1], **_GUIDE)
        left.set(title=f"ROC: {event}", xlabel="1 − specificity", ylabel="Sensitivity", xlim=_UNIT, ylim=_UNIT)
        _lines(right, precision[name], models)
        if not math.isnan(share := class_share(results, name)):
            right.axhline(share, **_GUIDE)
        right.set(title=f"Precision-recall: {event}", xlim=_UNIT, ylim=_UNIT)
        right.set(xlabel="Recall (sensitivity)", ylabel="Precision (PPV)")
    figure.suptitle(rows_tested(results).capitalize(), fontsize=10)
    legend_below(figure, list(handles.values()), list(handles))
    caption = f"ROC and precision-recall curves of {whose} against the rest, on the {rows_tested(results)}."
    if results.evaluation["split"] in ("cv", "time") and not pools_rankings(results):
        caption += " Each is the mean of the folds' own curves."
    return Plot("curves", f"{caption} Grey lines show guessing.", figure)


def _calibration(results: Results, curves: dict[str, list[Row]], models: list[str]) -> Plot:
    is_rare = results.positive is not None and class_share(results, results.positive) < _RARE
    figure, axes = panels(2 if is_rare else 1, height=3.7 if is_rare else 4.6)
    drawn = [row for name in ("calibration", "calibration-groups") for row in curves[name] if row["model"] in models]
    values = np.concatenate([column(drawn, "x"), column(drawn, "y")])
    top, lowest = min(1.02, 1.2 * values.max()), max(column(drawn, "x").min() / 2, values.max() * 1e-5)
    event = "that the likeliest class is right" if results.positive is None else f"of '{label(results.positive)}'"
    is_plain = not (results.manifest["data"]["is_weighted"] or has_groups(results) or read_populations(results))
    has_bars = is_plain and len(models) <= _MOST_MODELS_WITH_BARS
    for panel in axes:
        handles = _lines(panel, curves["calibration"], models)
        _lines(panel, curves["calibration-groups"], models, linestyle="none", marker="o", markersize=3.5, alpha=0.7)
        panel.plot([1e-12, 1], [1e-12, 1], **_GUIDE)
        if has_bars:
            _bars(panel, curves, models)
        panel.set(xlabel=f"Predicted probability {event}", ylabel="Observed share")
        panel.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    if is_rare:
        axes[1].set(xlim=(lowest, top), ylim=(lowest, top), xscale="log", yscale="log", title="The same, on log scales")
        for axis in (axes[1].xaxis, axes[1].yaxis):
            axis.set_major_locator(LogLocator(subs=(1,) if top > 300 * lowest else (1, 3)))
            axis.set_major_formatter("{x:g}")
        axes[1].minorticks_off()
    axes[0].set_title(f"Calibration on the {rows_tested(results)}")
    legend_below(figure, list(handles.values()), list(handles))
    caption = (
        f"Calibration on the {rows_tested(results)}. Dots are ten groups of rows"
        f"{', with 95 % intervals' if has_bars else ''}. Lines are smoothed. Below the grey diagonal, "
        "probabilities are too high."
    )
    return Plot("calibration", caption, figure)


def _bars(panel: Axes, curves: dict[str, list[Row]], models: list[str]) -> None:
    groups, sizes = (grouped(curves[name], "model") for name in ("calibration-groups", "calibration-sizes"))
    for model, colour in zip(models, COLOURS, strict=False):
        if model in groups:
            bounds = np.array(list(map(wilson, column(groups[model], "y"), column(sizes[model], "y"))))
            panel.vlines(column(groups[model], "x"), *bounds.T, color=colour, linewidth=0.8, alpha=0.5)


def _decision(results: Results, curves: dict[str, list[Row]], models: list[str]) -> Plot:
    share, (figure, (panel,)) = class_share(results, results.positive), panels(1, height=4.0)
    rows = [row for row in curves["decision"] if row["model"] in models]
    handles, x = _lines(panel, rows, models), np.unique(column(rows, "x"))
    handles["flag all"] = panel.plot(x, share - (1 - share) * x / (1 - x), color="0.55", linewidth=1)[0]
    handles["flag none"] = panel.axhline(0, color="black", linewidth=0.8)
    useful = column(rows, "x")[column(rows, "y") > 0.03 * share]
    last = min(0.95, 1.2 * max(useful.max(initial=0), 2 * share))
    panel.set(xlim=(0, last), ylim=(-0.15 * share, 1.08 * share), xlabel="Threshold probability", ylabel="Net benefit")
    panel.set_title(f"Decision curve on the {rows_tested(results)}")
    legend_below(figure, list(handles.values()), list(handles))
    caption = (
        f"Net benefit of flagging the rows whose probability of '{results.positive}' is above a threshold t, on the "
        f"{rows_tested(results)}: true positives per row, less false positives per row times t/(1 − t)."
    )
    return Plot("decision", caption, figure)
