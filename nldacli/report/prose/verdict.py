"""Which model is best, and whether the tested rows can tell: a sentence or two, from the paired intervals."""

from typing import NamedTuple

from nldacli.evidence.metrics import METRICS, Metric
from nldacli.report.tables.intervals import Intervals
from nldacli.report.tables.sheets import with_interval
from nldacli.results.reading import Results, Row, number

_CLEARLY_ABOVE_CHANCE = (
    0.55  # for the low end of a ROC AUC; on noise, cross-validation varies more than its interval says
)


class Verdict(NamedTuple):
    text: str
    model: str | None  # the one to go on with


class _Gaps:
    """How every other model differs from the best, in one metric."""

    def __init__(self, results: Results, best: str, metric: Metric) -> None:
        self._best, self._metric = best, metric
        self.name = metric.heading if metric.heading.isupper() else metric.name.replace("_", " ")
        own = [row for row in results.table("differences") if (row["baseline"], row["metric"]) == (best, metric.name)]
        self.rows: dict[str, Row] = {row["model"]: row for row in sorted(own, key=lambda row: bool(row["class"]))}

    def is_clearly_worse(self, model: str) -> bool:
        """An interval that is missing tells nothing apart."""
        row = self.rows.get(model, {})
        return number(row, "high") < 0 if self._metric.better == "higher" else number(row, "low") > 0

    def between(self, model: str, other: str) -> str:
        """Of two models of which one is the best."""
        row, sign = (self.rows[model], 1) if other == self._best else (self.rows[other], -1)
        estimate, *bounds = (sign * number(row, column) for column in ("estimate", "low", "high"))
        turned = {"estimate": str(estimate), "low": str(min(bounds)), "high": str(max(bounds))}
        points = " points" if self._metric.format == "share" else ""
        return f"{self.name} differs by {with_interval(turned, self._metric, signed=True)}{points}"


def verdict_of(intervals: Intervals) -> Verdict:
    results = intervals.results
    if not intervals.models:
        return Verdict("", None)
    metric, (best, *others) = intervals.ranking()
    gaps, ranks = _Gaps(results, best, metric), _Gaps(results, best, METRICS["roc_auc"])
    ranked = [best, *(model for model in others if model in gaps.rows)]
    tied = [model for model in ranked if not gaps.is_clearly_worse(model)]
    learners = [model for model in ranked if not results.is_constant(model)]
    flexible = [model for model in learners if not _is_linear(results, model)]
    as_good = [model for model in tied if model in learners and not ranks.is_clearly_worse(model)]
    choice = next(iter(learners), best)
    if len(ranked) < 2 or not learners or results.evaluation["split"] == "train":
        text = ""
    elif constant := next((model for model in tied if results.is_constant(model)), None):
        if number(intervals.row(choice, "roc_auc"), "low") > _CLEARLY_ABOVE_CHANCE:
            text = f"{choice} ranks rows better than chance, but its probabilities are not clearly better than those of"
        else:
            text = "No model is clearly better than"
        text += f" {constant}, which ignores the inputs: {choice}'s {gaps.between(choice, constant)}."
    elif flexible and (simple := next((model for model in as_good if model not in flexible), None)):
        choice, rival = simple, flexible[0]
        claim = f"as good as {rival}, as far as these rows can tell" if rival in tied else f"better than {rival}"
        text = f"{simple} is a simpler model, and {claim}: its {gaps.between(simple, rival)}."
    elif len(as_good) > 1:
        more = f" and {len(as_good) - 2} more" if len(as_good) > 2 else ""
        text = f"{best} leads, but these rows cannot tell it from {as_good[1]}{more}."
        text += f" Against {as_good[1]}, its {gaps.between(best, as_good[1])}."
    elif len(tied) > 1:
        text = f"{best} is not clearly ahead of {tied[1]} in {gaps.name}, but its {ranks.between(best, tied[1])}."
    else:
        text = f"{best} is clearly the best. Against the next, {ranked[1]}, its {gaps.between(best, ranked[1])}."
    with_cutoff = [model for model in learners if intervals.cutoff_goal(model)]
    return Verdict(text and f"Verdict: {text}", choice if choice in with_cutoff or not with_cutoff else with_cutoff[0])


def _is_linear(results: Results, model: str) -> bool:
    return (kind := results.kind(model)) is not None and kind.is_linear(results.options(model))
