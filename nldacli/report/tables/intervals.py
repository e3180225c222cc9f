"""A folder's figures with their 95 % intervals, the words for what they are about, and the summary's sheet."""

import math
import re
from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.evidence.comparison import alike_in_population, leading_metric
from nldacli.evidence.intervals import TOO_FEW_CASES
from nldacli.models.options import CUTOFF_OPTIONS
from nldacli.report.tables.sheets import Sheet, with_interval
from nldacli.results.predictions import read_populations
from nldacli.results.reading import Results, number
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.table import METRICS

_OVER_ROWS = "Intervals cover the sampling of the tested rows."
_SAME_CUTOFF = 0.02
_LONGEST_CODE = 5  # a class called 1, Yes or False means nothing without its column's name
_SOME_FOLDS = re.compile(r"within (\d+ of \d+) folds")  # in the method of an interval


class Intervals:
    """The intervals.csv of a folder. It is empty for one without predictions."""

    def __init__(self, results: Results) -> None:
        self.results = results
        event = results.outcome.event_column
        self._rows = {(row["model"], row["metric"], row[event]): row for row in results.table("intervals")}
        self.models = list(dict.fromkeys(model for model, _, _ in self._rows))
        self.comparable = alike_in_population(self.models, read_populations(results))

    def row(self, model: str, metric: str, label: str | None = None) -> Row:
        """Without a class, the positive class's figure or, where there is none, the overall one. Empty if undefined."""
        labels = (self.results.positive or "", "") if label is None else (label,)
        return next(filter(None, (self._rows.get((model, metric, name)) for name in labels)), {})

    def cell(self, model: str, metric: str, label: str | None = None) -> str:
        if self.results.is_constant(model) and needs_ranking(metric):
            return ""  # it ranks nothing
        return with_interval(self.row(model, metric, label), METRICS[metric])

    def ranking(self) -> tuple[Metric, list[str]]:
        """Of the comparable models. In a metric that depends on the rule, as they stand under one rule."""
        figures: dict[str, dict[str, float]] = {model: {} for model in self.comparable}
        for (model, name, label), row in self._rows.items():
            if not label and model in figures:
                figures[model][name] = number(row, "estimate")
        metric, ranked = leading_metric(self.results.outcome, figures)
        rows = [row for row in self.results.table("differences") if row["metric"] == metric.name]
        if metric.depends_on_rule and rows:
            gaps = {row["model"]: number(row, "estimate") for row in rows if row["baseline"] == rows[-1]["baseline"]}
            sign = -1 if metric.better == "higher" else 1
            ranked.sort(key=lambda model: (sign * gaps.get(model, 0.0), model in gaps))
        return metric, ranked

    @property
    def ranked(self) -> list[str]:
        """From the best down."""
        return self.ranking()[1] if self.models else []

    def cutoff_goal(self, model: str) -> str | None:
        return next((goal for goal in CUTOFF_OPTIONS if self.results.options(model).get(goal)), None)


def needs_ranking(metric: str) -> bool:
    """Whether it says nothing of a model that gives every row the same answer."""
    return METRICS[metric].is_averaged or metric.startswith(("calibration_", "concordance"))


def rows_tested(results: Results) -> str:
    """What every title says of the rows behind a figure."""
    if results.split == "train":
        return "training rows, not held out"
    return results.wording("new rows", "new rows") if results.split == "external" else "held-out rows"


def event_title(results: Results, event: str) -> str:
    """What a figure or a table calls one of the outcome's events."""
    if results.outcome.horizons:
        return f"event by {event}"
    return event if len(event) > _LONGEST_CODE else f"{results.targets[0]} = {event}"


def class_share(results: Results, label: str | None) -> float:
    """Of the tested rows by weight or, where they are weighted to a model's priors, of that population."""
    for part in ("population", "tested"):
        if rows := [row for row in results.table("flow") if (row["part"], row["class"]) == (part, label)]:
            return number(rows[0], "share")
    return math.nan


def percent(share: float) -> str:
    return f"{100 * share:.1f} %" if share >= 0.01 else f"{100 * share:.2g} %"


def has_groups(results: Results) -> bool:
    return any(row["groups"] for row in results.table("flow"))


def tested_cases(results: Results) -> int:
    row = next(row for row in results.table("flow") if (row["part"], row["class"]) == ("tested", ""))
    return row["groups"] or row["rows"]


def coverage_note(results: Results) -> str:
    """What the intervals are formed over."""
    if results.split == "train":
        return "These are training figures, which say little about new cases."
    if has_groups(results):
        cases = "cases" if results.split == "time" else "groups"
        return f"Intervals cover the sampling of the tested {cases}, which number {tested_cases(results)}."
    return _OVER_ROWS


def population_notes(results: Results) -> Iterator[str]:
    if populations := read_populations(results):
        whose = "The figures" if len(populations) == len(results.models) else f"The figures of {', '.join(populations)}"
        yield f"{whose} are weighted to the population that priors gives."


def _gap_notes(intervals: Intervals) -> Iterator[str]:
    """Why a figure or an interval of the summary is missing, or rests on part of the folds."""
    results = intervals.results
    learners = results.learners(intervals.models)
    shown = [intervals.row(model, name) for model in learners for name in results.outcome.headlines]
    if any(row.get("method", "").startswith(TOO_FEW_CASES) for row in shown):
        yield "A figure without an interval rests on too few cases to have one."
    areas = [intervals.row(model, "roc_auc") for model in learners if intervals.row(model, "log_loss")]
    if results.positive is not None and (some := _SOME_FOLDS.search(" ".join(row.get("method", "") for row in areas))):
        yield f"Rows are ranked within the {some[1]} folds that hold both classes."
    elif areas and not any(areas) and results.split in ("cv", "time"):
        yield "No fold holds both classes, so no ROC AUC can be had. Lower evaluation.folds."


def _have_different_cutoffs(results: Results) -> bool:
    thresholds = results.thresholds
    cutoffs = [thresholds[model] for model in results.learners(thresholds) if not math.isnan(thresholds[model])]
    return bool(cutoffs) and max(cutoffs) - min(cutoffs) > _SAME_CUTOFF


def summary_sheet(intervals: Intervals, is_brief: bool = False) -> Sheet:
    """A brief one, for a screen, has no intervals for a constant, and says what they cover only if that is not rows."""
    results = intervals.results
    names = list(results.outcome.headlines)
    if goals := set(filter(None, map(intervals.cutoff_goal, intervals.models))):
        # Accuracy says little of a cut-off that was chosen for something else.
        at_cutoff = ["sensitivity", "ppv", "alert_share" if "alert_share" in goals else "specificity"]
        names = [name for name in names if METRICS[name].scope == "event"] + at_cutoff
    rows = [[model, *(intervals.cell(model, name) for name in names)] for model in results.models]
    if is_brief and len(rows) > 1:
        for cells in (cells for cells in rows if results.is_constant(cells[0])):
            cells[1:] = (cell.partition(" (")[0] for cell in cells[1:])
    notes = [coverage_note(results), *population_notes(results), *_gap_notes(intervals)]
    if is_brief and notes[0] == _OVER_ROWS:
        del notes[0]
    if not goals and _have_different_cutoffs(results):
        notes.append("Accuracy and Balanced follow each model's own cut-off, so compare by the others.")
    precisions = (intervals.cell(model, "average_precision") for model in results.models)
    has_ranks = "average_precision" in names and any(precisions)
    if has_ranks and results.positive is not None:
        share = percent(class_share(results, results.positive))
        which = "Avg prec. is that" if len(results.classes) == 2 else "ROC AUC and avg prec. are those"
        notes.append(f"{which} of '{results.positive}', whose share is {share}.")
    elif has_ranks:
        notes.append("ROC AUC and average precision are means over the classes.")
    if len(results.outcome.horizons) > 1:
        notes.append("ROC AUC and Brier score are means over the horizons.")
        horizons = results.outcome.event_names(())
        if lost := [name for name in horizons if not any(intervals.row(m, "brier", name) for m in intervals.models)]:
            notes.append(f"No tested row is followed to {' or '.join(lost)}, which has no figures.")
    design = "" if results.split in ("train", "external") else f" ({results.design})"
    title = f"{rows_tested(results).capitalize()}{design}, with 95 % intervals"
    return Sheet.filled("summary", title, ["Model", *(METRICS[name].title for name in names)], rows, "\n".join(notes))
