"""Kaplan–Meier curves of the tested rows, in groups by their predicted risk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nldacli.data.dataset import Row
from nldacli.report.figures.canvas import Plot, label, legend_below, line_style, panels
from nldacli.report.tables.intervals import Intervals, rows_tested
from nldacli.results.reading import Results, grouped, numbers

_MOST_MODELS = 3
_COUNTS_SHOWN = slice(None, None, 20)  # of a curve's points
_GROUP_NAMES = {2: ("lower half", "upper half"), 3: ("lowest third", "middle third", "highest third")}
_GROUP_NAMES |= {4: ("lowest quarter", "second quarter", "third quarter", "highest quarter")}


def risk_group_plots(results: Results) -> Iterator[Plot]:
    """A figure for each of the best models."""
    by_model = grouped([row for row in results.table("curves") if row["curve"].startswith("group-")], "model")
    ranked = Intervals(results).ranked if by_model else []
    for model in [name for name in ranked if name in by_model][:_MOST_MODELS]:
        yield _risk_groups(results, model, grouped(by_model[model], "curve"))


def _risk_groups(results: Results, model: str, curves: dict[str, list[Row]]) -> Plot:
    def points(group: int, name: str) -> np.ndarray:
        return np.array([numbers(curves[f"group-{group}-{name}"], axis) for axis in "xy"])

    figure, (panel,) = panels(1, height=5.0)
    names, handles = _GROUP_NAMES[sum(name.endswith("-observed") for name in curves)], []
    panel.set_xticks(points(1, "rows")[0, _COUNTS_SHOWN])
    below: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "size": 8}
    for group in range(1, len(names) + 1):
        style, (times, risks) = line_style(group - 1), points(group, "observed")
        handles += panel.plot(times, risks, drawstyle="steps-post", **style)
        low, high = (points(group, name)[1] for name in ("low", "high"))
        panel.fill_between(times, low, high, step="post", color=style["color"], alpha=0.15, linewidth=0)
        panel.plot(*points(group, "predicted"), "o", color=style["color"], markeredgecolor="white", clip_on=False)
        for time, count in points(group, "rows").T[_COUNTS_SHOWN]:
            panel.annotate(f"{count:.0f}", (time, 0), (0, -44 - 11 * group), ha="center", c=style["color"], **below)
    panel.annotate("Rows at risk", (0, 0), (-10, -43), **below)
    panel.set(xlabel=label(results.targets[0]), ylabel="Risk of the event", xlim=(0, None), ylim=(0, None))
    panel.set_title(f"{label(model)}: Kaplan–Meier by predicted risk, on the {rows_tested(results)}")
    legend_below(figure, dict(zip(names, handles, strict=True)))
    caption = (
        f"One minus Kaplan–Meier's estimate, with pointwise 95 % bands, for the {rows_tested(results)} in groups by "
        f"{model}'s risk at the last horizon. Dots are each group's mean predicted risks, and lie on its line if the "
        "model is calibrated."
    )
    return Plot(f"kaplan-meier-{model}", caption, figure)
