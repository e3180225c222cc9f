"""Figures of how new rows, and a model's answers for them, differ from those of training."""

from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.report.figures.canvas import COLOURS, Plot, label, legend_below, line_style, name_rows, panels
from nldacli.report.tables.shifts import PARTS, ordered_shifts
from nldacli.results.reading import Results, grouped, number

_MOST_INPUTS, _MOST_ANSWERS = 25, 6
_DECILES = range(1, 10)


def shift_plots(results: Results) -> Iterator[Plot]:
    if inputs := [row for row in ordered_shifts(results) if row["has_moved"] is not None]:
        yield _inputs(inputs[:_MOST_INPUTS])
    if means := [row for row in results.table("answer_shifts") if not row["is_share"]]:
        yield _answers(list(grouped(means, "answer").values())[:_MOST_ANSWERS])


def _inputs(rows: list[Row]) -> Plot:
    figure, (panel,) = panels(1, 0.9 + 0.22 * len(rows))
    colours = [COLOURS[1] if row["has_moved"] else "0.7" for row in rows]
    bars = panel.barh(range(len(rows)), [100 * number(row, "moved_share") for row in rows], color=colours)
    panel.bar_label(bars, [row["change"] for row in rows], padding=3, fontsize=8)
    name_rows(panel, [row["input"] for row in rows])
    panel.set(xlabel="Shift, % of the rows", xmargin=0.25)
    caption = "The inputs that differ most from training. The grey ones have not been found to move."
    return Plot("shifts", caption, figure)


def _answers(answers: list[list[Row]]) -> Plot:
    figure, axes = panels(len(answers), 2.8)
    lines = {}
    for panel, sides in zip(axes, answers, strict=True):
        for row in sides:
            deciles, style = [number(row, f"decile_{each}") for each in _DECILES], line_style(int(row["part"] == "new"))
            (lines[PARTS[row["part"]]],) = panel.plot(deciles, [10 * each for each in _DECILES], marker=".", **style)
        panel.set(xlabel=label(sides[0]["answer"]), ylabel="Rows below, %", ylim=(0, 100))
    legend_below(figure, lines)
    return Plot("answers", "The distribution of the model's answers, by its deciles.", figure)
