"""One model's figures in the levels of each column of subgroups, and how they differ between centres."""

from collections.abc import Iterator
from dataclasses import dataclass

from nldacli.data.dataset import Row
from nldacli.errors import quoted
from nldacli.report.tables.intervals import Intervals, event_title, rows_tested
from nldacli.report.tables.sheets import Sheet, figure, with_interval
from nldacli.results.reading import Results, grouped
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.table import METRICS

_MOST_LINES = 3


@dataclass(frozen=True)
class Breakdown:
    """Each mapping is by the metric's name. Of several events, it has the positive class or else the last."""

    results: Results
    model: str
    column: str
    event: str  # empty where the figures are about no one event
    metrics: list[Metric]
    whole: dict[str, Row]
    levels: dict[str, dict[str, Row]]
    across: dict[str, Row]  # the random-effects summary, if the levels are the groups

    def sizes(self, level: str) -> Row:
        """The level's `rows`, `events` and `note`: those of the event that is shown, if any is."""
        rows = list(self.levels[level].values())
        return next((row for row in rows if row[self.results.outcome.event_column]), rows[0])

    def title(self, metric: Metric) -> str:
        """With the event, where that is one of several."""
        event = self.whole[metric.name][self.results.outcome.event_column]
        is_plain = not event or event == self.results.positive
        return metric.title if is_plain else f"{metric.title} ({event_title(self.results, event)})"

    @property
    def shortages(self) -> dict[str, list[str]]:
        """The levels by which no model can be judged, by the reason."""
        by_note = grouped([self.sizes(level) for level in self.levels], "note")
        return {note: [row["level"] for row in rows] for note, rows in by_note.items() if note}


def breakdowns(intervals: Intervals, model: str | None) -> Iterator[Breakdown]:
    results, outcome = intervals.results, intervals.results.outcome
    if model is None:
        return
    event = results.positive or ("" if results.classes else ["", *outcome.event_names(())][-1])
    whole = {
        name: intervals.row(model, name, event) or intervals.row(model, name, "") for name in outcome.subgroup_metrics
    }
    whole = {name: row for name, row in whole.items() if row}

    def shown(table: str) -> dict[str, list[Row]]:
        own = (row for row in results.table(table) if row["model"] == model and row["metric"] in whole)
        column = outcome.event_column
        return grouped((row for row in own if row[column] == whole[row["metric"]][column]), "column")

    summaries = shown("heterogeneity")
    for column, rows in shown("subgroups").items():
        levels = {level: {row["metric"]: row for row in own} for level, own in grouped(rows, "level").items()}
        across = {row["metric"]: row for row in summaries.get(column, ())}
        yield Breakdown(results, model, column, event, [METRICS[name] for name in whole], whole, levels, across)


def predicted_range(summary: Row) -> Row:
    """For a new centre, in the form of any other figure."""
    return {"estimate": summary["estimate"], "low": summary["prediction_low"], "high": summary["prediction_high"]}


def subgroup_sheets(intervals: Intervals, model: str | None) -> Iterator[Sheet]:
    for found in breakdowns(intervals, model):
        yield _level_sheet(found)
        if found.across:
            yield _heterogeneity_sheet(found)


def _level_sheet(found: Breakdown) -> Sheet:
    rows = []
    for level, figures in found.levels.items():
        sizes = found.sizes(level)
        counts = str(sizes["rows"]), str(sizes["events"]) if found.event else ""
        cells = (with_interval(figures[metric.name], metric, brief=True) for metric in found.metrics)
        rows.append([f"{level} *" if sizes["note"] else level, *counts, *cells])
    notes = [f"* {quoted(levels)}: {note} to judge the model there." for note, levels in found.shortages.items()]
    if found.across:
        notes.append(f"Each interval is about other rows of that same {found.column}, taken as independent.")
    else:
        notes.append("The intervals are not adjusted for the number of levels, so some differences are chance.")
    results = found.results
    if dated := [metric.words for metric in found.metrics if found.title(metric) != metric.title]:
        notes.append(f"Events, {', '.join(dated)}: for {event_title(results, found.event)}.")
    title = f"{found.model} by {found.column}, on the {rows_tested(results)}, with 95 % intervals"
    header = [found.column, "Rows", "Events", *(metric.title for metric in found.metrics)]
    return Sheet.filled(f"subgroups-{found.column}", title, header, rows, "\n".join(notes))


def _heterogeneity_sheet(found: Breakdown) -> Sheet:
    rows = [
        [
            found.title(metric),
            str(row["levels"]),
            *(with_interval(each, metric, brief=True) for each in (row, predicted_range(row))),
            f"{100 * row['i_squared']:.0f}",
        ]
        for metric in found.metrics
        if (row := found.across.get(metric.name))
    ]
    note = (
        "A random-effects summary of the levels that have the figure, with its 95 % interval. The range for a new one "
        "is the 95 % prediction interval. I² is the share of the differences that chance does not explain."
    )
    header = ["Figure", "Levels", "Typical", "In a new one", "I² %"]
    return Sheet(f"heterogeneity-{found.column}", f"{found.model} across {found.column}", header, rows, note)


def subgroup_lines(intervals: Intervals, model: str | None) -> Iterator[str]:
    """For the summary: a line for each of the first columns."""
    for found in list(breakdowns(intervals, model))[:_MOST_LINES]:
        if ranges := [_range_in_new(found, metric) for metric in found.metrics[:2] if metric.name in found.across]:
            yield f"In a new {found.column}: {', '.join(ranges)}."
            continue
        shortages = [
            f"{note} in {quoted(levels) if len(levels) == 1 else f'{len(levels)} levels'}"
            for note, levels in found.shortages.items()
        ]
        if text := "; ".join(filter(None, [_extremes(found, found.metrics[0]), *shortages])):
            yield f"By {found.column}: {text}."


def _said(value: float, metric: Metric) -> str:
    return f"{100 * value:.1f} %" if metric.format == "share" else figure(value, metric.name)


def _range_in_new(found: Breakdown, metric: Metric) -> str:
    low, high = (_said(found.across[metric.name][f"prediction_{end}"], metric) for end in ("low", "high"))
    return f"{metric.words} {low.removesuffix(' %')} to {high}"


def _extremes(found: Breakdown, metric: Metric) -> str:
    """Among the levels that can be judged."""
    estimates = {
        level: own[metric.name]["estimate"] for level, own in found.levels.items() if not found.sizes(level)["note"]
    }
    ordered = sorted((level for level in estimates if estimates[level] is not None), key=estimates.__getitem__)
    ends = [f"{_said(estimates[level], metric)} ({level})" for level in dict.fromkeys(ordered[:1] + ordered[-1:])]
    return f"{metric.words} {' to '.join(ends)}" if ends else ""
