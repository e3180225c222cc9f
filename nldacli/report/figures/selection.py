"""Figures of a selection."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nldacli.report.figures.canvas import COLOURS, Plot, label, panels
from nldacli.results.reading import Results, Row, grouped, mean_and_sd, number

_MOST_INPUTS_DRAWN = 40
_LEAST_P = 1e-10
_BY_WIDTH = {
    "log_mean": "Mean of log10 of the units' statistics",
    "log_sd": "Their standard deviation",
    "r": "R, the mean over the deviation",
    "criterion_value": "Criterion",
    "accuracy": "Test accuracy, %",
}


def choice_plots(results: Results) -> Iterator[Plot]:
    if results.table("inputs"):
        yield _inputs(results)
    if results.table("units"):
        yield _units(results)
    if results.table("widths"):
        yield _widths(results)


def _evidence(p_values: list[float]) -> np.ndarray:
    return -np.log10(np.clip(p_values, _LEAST_P, 1))


def _alpha(results: Results) -> float:
    return (results.selection or {})["alpha"]


def _inputs(results: Results) -> Plot:
    rows = results.table("verdicts")[::-1] or sorted(
        results.table("survival"), key=lambda row: (number(row, "survived"), number(row, "last_step_mean"))
    )
    which = f"The first {_MOST_INPUTS_DRAWN} of {len(rows)} inputs. " if len(rows) > _MOST_INPUTS_DRAWN else ""
    level, rule = _alpha(results), ""
    if fdr := (results.selection or {}).get("fdr"):
        parts = {row.get("cluster") or (row["input"],): row for row in rows}.values()
        passed = sum(number(row, "q_value") <= fdr or number(row, "first_q_value") <= fdr for row in parts)
        level, rule = fdr * max(1, passed) / len(parts), f", the cut for a false discovery rate of {fdr:g}"
    rows, first = rows[-_MOST_INPUTS_DRAWN:], grouped(grouped(results.table("inputs"), "step")[1], "input")
    figure, (survival, evidence) = panels(2, height=1.2 + 0.22 * max(len(rows), 6))
    survival.barh(range(len(rows)), [100 * number(row, "survived") for row in rows], color=COLOURS[0])
    survival.set_yticks(range(len(rows)), [label(row["input"]) for row in rows])
    survival.set(xlabel="Repeats survived, %", xlim=(0, 100))
    for place, row in enumerate(rows):
        values = _evidence([number(verdict, "p_value") for verdict in first[row["input"]]])
        evidence.plot(values, [place] * len(values), "o", color=COLOURS[0], alpha=0.5, markersize=4)
    evidence.axvline(-np.log10(level), color=COLOURS[1], linestyle="--")
    evidence.set(xlabel="−log10 p at the first step (cut at 10)", ylim=survival.get_ylim())
    evidence.set_yticks(range(len(rows)), [""] * len(rows))
    evidence.grid(axis="y", color="0.92")
    caption = f"The tests of the inputs. {which}A dot is a repeat; the dashed line is p = {level:.2g}{rule}."
    return Plot("inputs", caption, figure)


def _units(results: Results) -> Plot:
    layers = grouped(results.table("units"), "layer")
    figure, axes = panels(len(layers))
    for panel, (layer, rows) in zip(axes, layers.items(), strict=True):
        for repeat in grouped(rows, "repeat").values():
            steps = grouped(repeat, "step").values()
            weakest = _evidence([max(number(row, "p_value") for row in step) for step in steps])
            panel.plot([len(step) for step in steps], weakest, "o-", color=COLOURS[0], alpha=0.5, markersize=3)
        panel.axhline(-np.log10(_alpha(results)), color=COLOURS[1], linestyle="--")
        panel.set(xlabel=f"Units left in layer {layer}", ylabel="−log10 p of the least relevant (cut at 10)")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.invert_xaxis()
    return Plot(
        "units", f"The elimination of units. A line is a repeat; the dashed one is p = {_alpha(results)}.", figure
    )


def _widths(results: Results) -> Plot:
    widths = grouped(results.table("widths"), "width")
    figure, axes = panels(len(_BY_WIDTH))
    for panel, (column, title) in zip(axes, _BY_WIDTH.items(), strict=True):
        _with_bars(panel, widths, column)
        panel.axvline(results.manifest["choice"]["hidden"][-1], color=COLOURS[1], linestyle="--")
        panel.set(xlabel="Units in the last layer", ylabel=title)
    return Plot("widths", "Against width: mean ± sd over repeats. The dashed line is the knee of R.", figure)


def _with_bars(panel: Axes, widths: dict[int, list[Row]], column: str) -> None:
    means, sds = np.array([mean_and_sd(rows, column) for rows in widths.values()]).T * (
        100 if column == "accuracy" else 1
    )
    panel.errorbar(list(widths), means, np.nan_to_num(sds), marker="o", color=COLOURS[0], capsize=2)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
