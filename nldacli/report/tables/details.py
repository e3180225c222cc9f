"""The sheets behind the summary: calibration, each class, each horizon and each cut-off."""

import math
from collections.abc import Iterator, Sequence

from nldacli.data.dataset import Row
from nldacli.errors import counted
from nldacli.evidence.curves import CUTOFF_METRICS
from nldacli.report.tables.intervals import Intervals, class_share, event_title, population_notes, rows_tested
from nldacli.report.tables.sheets import Sheet, figure, in_percent, with_interval
from nldacli.results.reading import Results, grouped
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.table import METRICS

_MOST_MODELS_BY_CLASS = 4
_MOST_IN_SUMMARY = 3
_IN_SUMMARY = {"roc_auc": "AUC %", "observed_expected": "O/E", "calibration_slope": "slope"}
_MOST_CUTOFF_SHEETS = 6  # but the best model has all of its own


def detail_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """Every metric of the table that the summary does not have."""
    results, where = intervals.results, rows_tested(intervals.results)
    models = results.learners(intervals.models) or intervals.models

    def cells(model: str, metrics: Sequence[Metric], label: str | None = None) -> list[str]:
        return [intervals.cell(model, metric.name, label) for metric in metrics]

    of_class = [metric for metric in results.outcome.metrics_of("event") if not metric.is_headline]
    if models and results.positive is not None:
        thresholds = results.thresholds
        rows = [[model, figure(thresholds[model]), *cells(model, of_class, results.positive)] for model in models]
        header = ["Model", METRICS["threshold"].title, *(metric.title for metric in of_class)]
        note = "A row is flagged if its probability is above the cut-off, which is shown as its mean over the runs."
        yield Sheet.filled("positive-class", f"Finding '{results.positive}' among the {where}", header, rows, note)
    has_goal = any(map(intervals.cutoff_goal, intervals.models))
    others = [metric for metric in results.outcome.metrics_of("rows") if has_goal or not metric.is_headline]
    if any(any(cells(model, others)) for model in models):
        event = "that the likeliest class is right" if results.positive is None else f"of '{results.positive}'"
        intercept = results.wording("intercept", "that of a fit with the slope held at 1")
        note = (
            f"The slope is that of a logistic fit on the predicted log-odds {event}, and the intercept {intercept}. "
            "Perfect calibration has 1 and 0, and a slope below 1 means probabilities that are too extreme."
        )
        header, rows = ["Model", *(m.title for m in others)], [[model, *cells(model, others)] for model in models]
        has_slope = any(metric.name == "calibration_slope" for metric in others)
        title = f"Calibration and other figures, on the {where}"
        yield Sheet.filled("calibration", title, header, rows, note if has_slope else "")


def class_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """With more than two classes, each against the rest, for the best few models."""
    results, metrics = intervals.results, intervals.results.outcome.metrics_of("event")
    if len(results.classes) <= 2 or not intervals.models:
        return
    for model in results.learners(intervals.ranked)[:_MOST_MODELS_BY_CLASS]:
        rows = [
            [label, in_percent(class_share(results, label), 2)]
            + [intervals.cell(model, metric.name, label) for metric in metrics]
            for label in results.classes
        ]
        title = f"{model}: each class against the rest, on the {rows_tested(results)}"
        yield Sheet.filled(f"classes-{model}", title, ["Class", "Share %", *(m.title for m in metrics)], rows)


def follow_up_words(results: Results) -> str:
    facts = results.data["follow_up"]
    median = "" if facts["median"] is None else f", median follow-up {facts['median']:.4g}"
    return f"{counted(facts['events'], 'event')}{median}"


def _is_judged(intervals: Intervals, model: str, horizon: str) -> bool:
    return any(intervals.row(model, metric, horizon) for metric in _IN_SUMMARY)


def horizon_lines(intervals: Intervals, model: str) -> Iterator[str]:
    """For the summary: the last few horizons of one model."""
    names = [name for name in intervals.results.outcome.event_names(()) if _is_judged(intervals, model, name)]
    if names and not intervals.results.is_constant(model):
        yield f"{model} by horizon (O/E: observed over expected risk; slope: of calibration)"
        for name in names[-_MOST_IN_SUMMARY:]:
            cells = {
                words: with_interval(intervals.row(model, metric, name), METRICS[metric], brief=True)
                for metric, words in _IN_SUMMARY.items()
            }
            figures = ", ".join(f"{words} {cell}" for words, cell in cells.items() if cell)
            yield f"{name:>{max(map(len, names))}}: {figures}"


def horizon_sheets(intervals: Intervals) -> Iterator[Sheet]:
    results = intervals.results
    if not (results.outcome.horizons and intervals.models):
        return
    names, where = results.outcome.event_names(()), rows_tested(results)
    metrics = [metric for metric in results.outcome.metrics_of("event") if metric.name != "observed_risk"]
    rows = [
        [name, model, *(intervals.cell(model, metric.name, name) for metric in metrics)]
        for name in names
        for model in intervals.models
    ]
    note = (
        "Rows are weighted by the inverse of their chance to stay uncensored. Perfect calibration has 1 for observed "
        "over expected and for the slope; a slope below 1 means risks that are too extreme."
    )
    header = ["Horizon", "Model", *(metric.title for metric in metrics)]
    yield Sheet.filled("horizons", f"At each horizon, on the {where}", header, rows, note, labels=2)
    facts = results.data["follow_up"]
    rows = [
        [name, *map(str, counts), intervals.cell(intervals.models[0], "observed_risk", name)]
        for name, counts in zip(names, facts["at_horizons"], strict=True)
    ]
    header = ["Horizon", "Events", "Censored before", "Followed without event", METRICS["observed_risk"].title]
    note = f"The counts are of all rows. The observed risk is one minus Kaplan–Meier's estimate, on the {where}."
    yield Sheet.filled("follow-up", f"Follow-up: {follow_up_words(results)}", header, rows, note)


def cutoff_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """For each of the best few models, the best first, and each event."""
    results, by_model = intervals.results, intervals.results.table_by("cutoffs", "model")
    if not by_model:
        return
    ranked = dict.fromkeys([*intervals.ranked, *by_model])
    most = max(_MOST_CUTOFF_SHEETS // len(results.table_by("cutoffs", results.outcome.event_column)), 1)
    for model in [name for name in ranked if name in by_model and not results.is_constant(name)][:most]:
        events = grouped(by_model[model], results.outcome.event_column)
        for event, rows in events.items():
            name = f"cutoffs-{model}" if len(events) == 1 else f"cutoffs-{model}-{event}"
            yield _cutoff_sheet(intervals, name, model, event, rows)


def _cutoff_sheet(intervals: Intervals, name: str, model: str, event: str, rows: list[Row]) -> Sheet:
    results, lines = intervals.results, []
    for cutoff, own in grouped(rows, "cutoff").items():
        figures = {row["metric"]: with_interval(row, METRICS[row["metric"]], brief=True) for row in own}
        lines.append((cutoff, [f"{cutoff:g}", *(figures.get(metric, "") for metric in CUTOFF_METRICS)]))
    notes = ["A row is flagged if its probability is above the cut-off.", *population_notes(results)]
    chosen = results.thresholds[model]
    if event == results.positive and not math.isnan(chosen):
        own_cells = (with_interval(intervals.row(model, each), METRICS[each], brief=True) for each in CUTOFF_METRICS)
        lines = [line for line in lines if not math.isclose(line[0], chosen)]
        lines.append((chosen, [f"{chosen:.3g} *", *own_cells]))
        notes.append("* The model's own cut-off, as its mean over the runs.")
    or_higher = " or higher" if results.outcome.is_ordered and results.positive is None else ""
    flagged = f"'{event_title(results, event)}'{or_higher}"
    title = f"{model}: cut-offs for {flagged} on the {rows_tested(results)}, with 95 % intervals"
    header = ["Cut-off", *(METRICS[metric].title for metric in CUTOFF_METRICS)]
    return Sheet.filled(name, title, header, [cells for _, cells in sorted(lines)], "\n".join(notes))
