"""The critical-difference diagram of a study."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nldacli.errors import counted
from nldacli.evidence.ranks import LEVEL, runs_without_difference
from nldacli.report.figures.canvas import COLOURS, Plot, label
from nldacli.report.tables.sheets import visible
from nldacli.report.tables.study import Standing, leading_metrics, standings_of
from nldacli.results.reading import Results, number

# In inches, which are also the units of the vertical axis. It points down from the scale of ranks.
_SCALE_WIDTH, _CHARACTER_WIDTH = 4.2, 0.075
_BAR_STEP, _NAME_STEP, _HEADROOM = 0.09, 0.21, 0.75
_MOST_TICKS = 14


def rank_plots(study: Results) -> Iterator[Plot]:
    for standing in standings_of(study, leading_metrics(study)):
        if standing.tables > 1 and standing.has_all_pairs:
            title = f"{label(study.label)}: mean rank by {standing.heading} over {counted(standing.tables, 'data set')}"
            caption = (
                f"{title}. 1 is best. A bar joins models of which no two differ at the {100 * LEVEL:g} % level, by "
                "Wilcoxon's signed-rank test with Holm's adjustment."
            )
            yield Plot(f"critical-difference-{standing.metric}", caption, _diagram(standing, title))


def _diagram(standing: Standing, title: str) -> Figure:
    models, count = list(standing.rows), len(standing.rows)
    ranks = [number(row, "mean_rank") for row in standing.rows.values()]
    bars = list(runs_without_difference(np.array([[standing.differ(a, b) for b in models] for a in models])))
    shown = label if len(set(map(label, models))) == count else visible  # a grid's names may differ only in the middle
    names = [f"{shown(model)} ({rank:.2f})" for model, rank in zip(models, ranks, strict=True)]
    on_left, first_name = math.ceil(count / 2), _BAR_STEP * len(bars) + 0.28
    depth, margin = first_name + _NAME_STEP * (on_left - 0.3), 0.35 + _CHARACTER_WIDTH * max(map(len, names))
    inch = (count - 1) / _SCALE_WIDTH  # in ranks
    figure = Figure((_SCALE_WIDTH + 2 * margin, depth + _HEADROOM), layout="constrained")
    figure.suptitle(title, fontsize=10)
    axes = figure.add_subplot(xlim=(1 - margin * inch, count + margin * inch), ylim=(depth, 0))
    _draw_scale(axes, count)
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        # The outermost model of each side is named first, so that no lines cross.
        side, end, line = (-1, 1, place) if place < on_left else (1, count, count - 1 - place)
        height, edge = first_name + _NAME_STEP * line, end + side * 0.12 * inch
        axes.plot([rank, rank, edge], [0, height, height], color="0.35", linewidth=0.9)
        axes.text(edge + side * 0.05 * inch, height, name, ha="right" if side < 0 else "left", va="center")
    for line, (first, last) in enumerate(bars):
        ends, height = [ranks[first] - 0.04 * inch, ranks[last] + 0.04 * inch], 0.14 + _BAR_STEP * line
        axes.plot(ends, [height, height], color=COLOURS[0], linewidth=3.5, solid_capstyle="butt")
    return figure


def _draw_scale(axes: Axes, count: int) -> None:
    step = 1 if count <= _MOST_TICKS else 5
    axes.xaxis.tick_top()
    axes.set_xticks(sorted({1, *range(step, count + 1, step)}))
    axes.set_xticks(range(1, count + 1), minor=True)
    axes.set_yticks([])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, count))
