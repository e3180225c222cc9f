"""The sheets of figures with their 95 % intervals."""

import math
from collections.abc import Iterator, Sequence

from nldacli.evidence.metrics import METRICS, Metric, leading_metric, metrics_of
from nldacli.report.tables.sheets import Sheet, figure, with_interval
from nldacli.results.reading import Results, Row, number

CUTOFF_GOALS = ("threshold", "sensitivity", "alert_share")
_MOST_MODELS_BY_CLASS = 4


class Intervals:
    """The intervals.csv of a folder. It is empty for one of format 1."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._rows = {(row["model"], row["metric"], row["class"]): row for row in results.table("intervals")}
        self.models = list(dict.fromkeys(model for model, _, _ in self._rows))

    def row(self, model: str, metric: str, label: str | None = None) -> Row:
        """Without a class, the positive class's figure or, where there is none, the overall one. Empty if undefined."""
        labels = (self.results.positive or "", "") if label is None else (label,)
        return next((self._rows[key] for name in labels if (key := (model, metric, name)) in self._rows), {})

    def cell(self, model: str, metric: str, label: str | None = None) -> str:
        if self.results.is_constant(model) and (METRICS[metric].is_averaged or metric.startswith("calibration_")):
            return ""  # it ranks nothing: its probabilities differ only between folds
        return with_interval(self.row(model, metric, label), METRICS[metric])

    def ranking(self) -> tuple[Metric, list[str]]:
        figures: dict[str, dict[str, float]] = {model: {} for model in self.models}
        for (model, metric, label), row in self._rows.items():
            if not label:
                figures[model][metric] = number(row, "estimate")
        return leading_metric(figures)

    def cutoff_goal(self, model: str) -> str | None:
        return next((goal for goal in CUTOFF_GOALS if self.results.options(model).get(goal)), None)


def rows_tested(results: Results) -> str:
    """What every title says of the rows behind a figure."""
    if results.evaluation["split"] == "train":
        return "training rows, not held out"
    if results.manifest.get("seen_share"):
        return "rows that include training rows"
    return "new rows" if results.evaluation["split"] == "external" else "held-out rows"


def class_share(results: Results, label: str | None) -> float:
    """Of the tested rows, by weight."""
    rows = (row for row in results.table("flow") if (row["part"], row["class"]) == ("tested", label))
    return number(next(rows, {}), "share")


def percent(share: float) -> str:
    return f"{100 * share:.1f} %" if share >= 0.01 else f"{100 * share:.2g} %"


def has_groups(results: Results) -> bool:
    return any(row["groups"] for row in results.table("flow"))


def coverage_note(results: Results) -> str:
    """What the intervals cover, and what they do not."""
    sampling = f"Intervals cover the sampling of the tested {'groups' if has_groups(results) else 'rows'}"
    if results.evaluation["split"] == "train":
        return "These figures flatter the models, and so do their intervals."
    return f"{sampling}." if results.evaluation["split"] == "external" else f"{sampling}, not of the training set."


def summary_sheet(intervals: Intervals) -> Sheet:
    results = intervals.results
    names = [name for name, metric in METRICS.items() if metric.is_headline]
    if goals := set(filter(None, map(intervals.cutoff_goal, intervals.models))):
        # Accuracy says little of a cut-off that was chosen for something else.
        at_cutoff = ["sensitivity", "ppv", "alert_share" if "alert_share" in goals else "specificity"]
        names = [name for name in names if METRICS[name].scope == "one class"] + at_cutoff
    rows = [[model, *(intervals.cell(model, name) for name in names)] for model in results.models]
    notes = [coverage_note(results)]
    has_ranks = any(intervals.cell(model, "average_precision") for model in results.models)
    if has_ranks and results.positive is not None:
        share = percent(class_share(results, results.positive))
        which = "Avg prec. is that" if len(results.classes or ()) == 2 else "ROC AUC and avg prec. are those"
        notes.append(f"{which} of '{results.positive}', whose share is {share}.")
    elif has_ranks:
        notes.append("ROC AUC and average precision are means over the classes.")
    design = "" if results.evaluation["split"] in ("train", "external") else f" ({results.design})"
    title = f"{rows_tested(results).capitalize()}{design}, with 95 % intervals"
    return Sheet.filled("summary", title, ["Model", *(METRICS[name].title for name in names)], rows, "\n".join(notes))


def detail_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """Every metric of the table that the summary does not have."""
    results, where = intervals.results, rows_tested(intervals.results)
    models = [model for model in intervals.models if not results.is_constant(model)] or intervals.models

    def cells(model: str, metrics: Sequence[Metric], label: str | None = None) -> list[str]:
        return [intervals.cell(model, metric.name, label) for metric in metrics]

    of_class = [metric for metric in metrics_of("one class") if not metric.is_headline]
    if models and results.positive is not None:
        thresholds = {row["model"]: number(row, "threshold_mean") for row in results.table("summary")}
        rows = [[model, figure(thresholds[model]), *cells(model, of_class, results.positive)] for model in models]
        header = ["Model", METRICS["threshold"].title, *(metric.title for metric in of_class)]
        note = "A row is flagged if its probability is above the cut-off, which is shown as its mean over the runs."
        yield Sheet.filled("positive-class", f"Finding '{results.positive}' among the {where}", header, rows, note)
    has_goal = any(map(intervals.cutoff_goal, intervals.models))
    others = [metric for metric in metrics_of("classes", "quantity") if has_goal or not metric.is_headline]
    if any(any(cells(model, others)) for model in models):
        event = "that the likeliest class is right" if results.positive is None else f"of '{results.positive}'"
        note = (
            f"Slope and intercept are those of one logistic fit on the predicted log-odds {event}. Perfect calibration "
            "has 1 and 0, and a slope below 1 means probabilities that are too extreme."
        )
        header, rows = ["Model", *(m.title for m in others)], [[model, *cells(model, others)] for model in models]
        title = f"Calibration and other figures, on the {where}"
        yield Sheet.filled("calibration", title, header, rows, note if results.classes else "")


def class_sheets(intervals: Intervals) -> Iterator[Sheet]:
    """With more than two classes, each against the rest, for the best few models."""
    results, metrics = intervals.results, metrics_of("one class")
    if len(results.classes or ()) <= 2 or not intervals.models:
        return
    for model in [name for name in intervals.ranking()[1] if not results.is_constant(name)][:_MOST_MODELS_BY_CLASS]:
        rows = [
            [label, "" if math.isnan(share := class_share(results, label)) else f"{100 * share:.2f}"]
            + [intervals.cell(model, metric.name, label) for metric in metrics]
            for label in results.classes or ()
        ]
        title = f"{model}: each class against the rest, on the {rows_tested(results)}"
        yield Sheet.filled(f"classes-{model}", title, ["Class", "Share %", *(m.title for m in metrics)], rows)
