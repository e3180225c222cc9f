"""Figures of a selection."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, name_rows, panels
from nldacli.report.tables.signature import curve_metrics, curve_points
from nldacli.results.reading import Results, grouped, mean_and_sd, number, with_bounds

_MOST_INPUTS_DRAWN = 40
_MOST_OTHERS_DRAWN = 8
_LEAST_P = 1e-10
_BY_WIDTH = {
    "log_mean": "Mean of log10 of the units' statistics",
    "log_sd": "Their standard deviation",
    "r": "R, the mean over the deviation",
    "criterion_value": "Criterion",
    "accuracy": "Test accuracy, %",
}


def choice_plots(results: Results) -> Iterator[Plot]:
    if results.is_signature and results.table("verdicts"):
        if results.table("sizes"):
            yield _sizes(results)
        yield _stability(results)
    if results.table("inputs"):
        yield _inputs(results)
    if results.table("units"):
        yield _units(results)
    if results.table("widths"):
        yield _widths(results)


def _sizes(results: Results) -> Plot:
    metrics, asked = curve_metrics(results), len(results.manifest["choice"]["inputs"])
    figure, axes = panels(len(metrics), height=3.0)
    for panel, metric in zip(axes, metrics, strict=True):
        points = {size: with_bounds(row, metric.factor) for size, row in curve_points(results, metric).items()}
        sizes = [size for size in points if size is not None]
        estimates, lows, highs = np.array([points[size] for size in sizes]).T
        panel.fill_between(sizes, lows, highs, color=COLOURS[0], alpha=0.15, linewidth=0)
        panel.plot(sizes, estimates, "o-", color=COLOURS[0], markersize=3.5, label="Signatures")
        if asked in points:
            panel.plot(asked, points[asked][0], "D", color=COLOURS[1], label=f"The selected {asked}")
        if None in points:
            panel.axhline(points[None][0], color="0.3", linestyle="--", linewidth=1, label="All inputs")
        panel.set(xscale="log", xlabel="Inputs", ylabel=metric.title)
        # A tick too near the chosen size would run into its label.
        ticks = [size for size in sizes if size == asked or abs(np.log(size / asked)) > 0.25]
        panel.set_xticks(ticks, list(map(str, ticks)))
        panel.minorticks_off()
    legend_below(figure)
    caption = "Performance on the tested rows against size, with 95 % intervals. Each split chose its own inputs."
    return Plot("sizes", caption, figure)


def _stability(results: Results) -> Plot:
    rows, size = results.table("verdicts"), len(results.manifest["choice"]["inputs"])
    others = [row for row in rows[size:][:_MOST_OTHERS_DRAWN] if row["stability"]]
    rows = [*rows[: min(size, _MOST_INPUTS_DRAWN)], *others]
    figure, (panel,) = panels(1, height=1.2 + 0.2 * max(len(rows), 6))
    for is_selected, colour, name in ((True, COLOURS[0], "In the signature"), (False, "0.7", "The most stable others")):
        if places := [place for place, row in enumerate(rows) if row["selected"] == is_selected]:
            panel.barh(places, [100 * rows[place]["stability"] for place in places], color=colour, label=name)
    name_rows(panel, [row["input"] for row in rows])
    panel.set(xlabel="Halves of the cases that chose it, %", xlim=(0, 100))
    legend_below(figure)
    caption = "The stability of the signature. Inputs that can replace each other share their votes."
    return Plot("stability", caption, figure)


def _evidence(p_values: list[float]) -> np.ndarray:
    return -np.log10(np.clip(p_values, _LEAST_P, 1))


def _inputs(results: Results) -> Plot:
    rows = results.table("verdicts")[::-1] or sorted(
        results.table("survival"), key=lambda row: (number(row, "survived"), number(row, "last_step_mean"))
    )
    which = f"The first {_MOST_INPUTS_DRAWN} of {len(rows)} inputs. " if len(rows) > _MOST_INPUTS_DRAWN else ""
    level, rule = results.selection["alpha"], ""
    if fdr := results.selection.get("fdr"):
        parts = {row.get("cluster") or (row["input"],): row for row in rows}.values()
        passed = sum(number(row, "q_value") <= fdr or number(row, "first_q_value") <= fdr for row in parts)
        level, rule = fdr * max(1, passed) / len(parts), f", the cut for a false discovery rate of {fdr:g}"
    rows, first = rows[-_MOST_INPUTS_DRAWN:], grouped(results.table_by("inputs", "step")[1], "input")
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
    layers, level = results.table_by("units", "layer"), results.selection["alpha"]
    figure, axes = panels(len(layers))
    for panel, (layer, rows) in zip(axes, layers.items(), strict=True):
        for repeat in grouped(rows, "repeat").values():
            steps = grouped(repeat, "step").values()
            weakest = _evidence([max(number(row, "p_value") for row in step) for step in steps])
            panel.plot([len(step) for step in steps], weakest, "o-", color=COLOURS[0], alpha=0.5, markersize=3)
        panel.axhline(-np.log10(level), color=COLOURS[1], linestyle="--")
        panel.set(xlabel=f"Units left in layer {layer}", ylabel="−log10 p of the least relevant (cut at 10)")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.invert_xaxis()
    caption = f"The elimination of units. A line is a repeat; the dashed one is p = {level}."
    return Plot("units", caption, figure)


def _widths(results: Results) -> Plot:
    widths = results.table_by("widths", "width")
    figure, axes = panels(len(_BY_WIDTH))
    for panel, (column, title) in zip(axes, _BY_WIDTH.items(), strict=True):
        factor = 100 if column == "accuracy" else 1
        means, sds = factor * np.array([mean_and_sd(rows, column) for rows in widths.values()]).T
        panel.errorbar(list(widths), means, np.nan_to_num(sds), marker="o", color=COLOURS[0], capsize=2)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.axvline(results.manifest["choice"]["hidden"][-1], color=COLOURS[1], linestyle="--")
        panel.set(xlabel="Units in the last layer", ylabel=title)
    return Plot("widths", "Against width: mean ± sd over repeats. The dashed line is the knee of R.", figure)
