"""What the report says of a time to an event: the follow-up, and each model at each horizon."""

from collections.abc import Iterator

from nldacli.data.readers.table import counted
from nldacli.report.tables.intervals import Intervals, rows_tested
from nldacli.report.tables.sheets import Sheet, with_interval
from nldacli.results.reading import Results
from nldacli.targets.table import METRICS

_MOST_IN_SUMMARY = 3
_IN_SUMMARY = {"roc_auc": "AUC %", "observed_expected": "O/E", "calibration_slope": "slope"}


def follow_up_words(results: Results) -> str:
    facts = results.manifest["data"]["follow_up"]
    median = "" if facts["median"] is None else f", median follow-up {facts['median']:.4g}"
    return f"{counted(facts['events'], 'event')}{median}"


def horizon_lines(intervals: Intervals, model: str) -> Iterator[str]:
    """For the summary: the last few horizons of one model."""
    names = [name for name in intervals.results.outcome.event_names(()) if intervals.row(model, "brier", name)]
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
    facts = results.manifest["data"]["follow_up"]
    rows = [
        [name, *map(str, counts), intervals.cell(intervals.models[0], "observed_risk", name)]
        for name, counts in zip(names, facts["at_horizons"], strict=True)
    ]
    header = ["Horizon", "Events", "Censored before", "Followed without event", METRICS["observed_risk"].title]
    note = f"The counts are of all rows. The observed risk is one minus Kaplan–Meier's estimate, on the {where}."
    yield Sheet.filled("follow-up", f"Follow-up: {follow_up_words(results)}", header, rows, note)
