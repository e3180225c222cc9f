"""What `nlda update` prints: what was done, and the figures before and after."""

from collections.abc import Iterator, Sequence

from nldacli.data.readers.table import counted
from nldacli.evidence.comparison import BeforeAndAfter
from nldacli.report.tables.sheets import WARNING, Sheet, with_interval
from nldacli.targets.table import METRICS


def update_sheets(account: Sequence[str], figures: BeforeAndAfter | None) -> Iterator[Sheet]:
    if figures is None:
        yield Sheet.prose("account", "", account)
        return
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in figures.intervals:
        lines.setdefault((row["metric"], row["event"]), {})[row["model"]] = with_interval(row, METRICS[row["metric"]])
    rows = [
        [METRICS[metric].title + (event and f" at {event}"), cells.get("before", ""), cells.get("after", "")]
        for (metric, event), cells in sorted(lines.items(), key=lambda line: list(METRICS).index(line[0][0]))
    ]
    after = "After, cross-validated" if figures.is_cross_validated else "After"
    note = (
        f"On {counted(figures.rows, 'new row')}{', weighted to the priors' * figures.is_weighted}, with 95 % intervals."
    )
    yield Sheet("update", "", ["", "Before", after], rows, note)
    change, metric = figures.change, METRICS[figures.change["metric"]]
    verdict = ""
    if change["estimate"]:
        is_worse = change["low"] > 0 if metric.better == "lower" else change["high"] < 0
        verdict = f"{metric.heading} changes by {with_interval(change, metric, signed=True)}."
        verdict = f"{WARNING}{verdict} The old model was better on these rows." if is_worse else verdict
    yield Sheet.prose("account", "", [*account, verdict])
