"""The table of cut-offs: what flagging the rows above each probability would find, and at what price."""

import math
from collections.abc import Iterator

from nldacli.evidence.cutoffs import CUTOFF_METRICS
from nldacli.report.tables.intervals import Intervals, event_title, population_notes, rows_tested
from nldacli.report.tables.sheets import Sheet, with_interval
from nldacli.results.reading import Row, grouped, number
from nldacli.targets.table import METRICS

_MOST_SHEETS = 6  # but the best model has all of its own


def cutoff_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """For each of the best few models, the best first, and each event."""
    results, by_model = intervals.results, grouped(intervals.results.table("cutoffs"), "model")
    if not by_model:
        return
    ranked = dict.fromkeys([*intervals.ranking()[1], *by_model])
    most = max(_MOST_SHEETS // len(grouped(results.table("cutoffs"), results.outcome.event_column)), 1)
    for model in [name for name in ranked if name in by_model and not results.is_constant(name)][:most]:
        events = grouped(by_model[model], results.outcome.event_column)
        for event, rows in events.items():
            name = f"cutoffs-{model}" if len(events) == 1 else f"cutoffs-{model}-{event}"
            yield _sheet(intervals, name, model, event, rows)


def _sheet(intervals: Intervals, name: str, model: str, event: str, rows: list[Row]) -> Sheet:
    results, lines = intervals.results, []
    for cutoff, own in grouped(rows, "cutoff").items():
        figures = {row["metric"]: with_interval(row, METRICS[row["metric"]], brief=True) for row in own}
        lines.append((cutoff, [f"{cutoff:g}", *(figures.get(metric, "") for metric in CUTOFF_METRICS)]))
    notes = ["A row is flagged if its probability is above the cut-off.", *population_notes(results)]
    chosen = number(grouped(results.table("summary"), "model")[model][0], "threshold_mean")
    if event == results.positive and not math.isnan(chosen):
        own_cells = (with_interval(intervals.row(model, each), METRICS[each], brief=True) for each in CUTOFF_METRICS)
        lines.append((chosen, [f"{chosen:.3g} *", *own_cells]))
        notes.append("* The model's own cut-off, as its mean over the runs.")
    or_higher = " or higher" if results.outcome.is_ordered and results.positive is None else ""
    flagged = f"'{event_title(results, event)}'{or_higher}"
    title = f"{model}: cut-offs for {flagged} on the {rows_tested(results)}, with 95 % intervals"
    header = ["Cut-off", *(METRICS[metric].title for metric in CUTOFF_METRICS)]
    return Sheet.filled(name, title, header, [cells for _, cells in sorted(lines)], "\n".join(notes))
