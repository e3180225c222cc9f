"""Which model is best, and whether the tested rows can tell: a sentence or two, from the paired intervals."""

from typing import NamedTuple

from nldacli.data.dataset import Row
from nldacli.errors import counted
from nldacli.report.tables.intervals import Intervals, has_groups, tested_cases
from nldacli.report.tables.sheets import with_interval
from nldacli.results.reading import Results, number, with_bounds
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.table import METRICS

_FEWEST_CASES = 5  # to recommend a model on


class Recommendation(NamedTuple):
    text: str
    model: str | None  # the one to describe
    is_recommended: bool = True


def _name_of(metric: Metric) -> str:
    return metric.heading if metric.heading.isupper() or metric.name == "brier" else metric.name.replace("_", " ")


def _differs_by(row: Row, metric: Metric, sign: int = 1) -> str:
    estimate, *bounds = with_bounds(row, sign)
    turned = {"estimate": estimate, "low": min(bounds), "high": max(bounds)}
    points = " points" if metric.format == "share" else ""
    return f"{_name_of(metric)} differs by {with_interval(turned, metric, signed=True)}{points}"


def _is_clearly_positive(row: Row, sign: int) -> bool:
    """An interval that is missing tells nothing apart."""
    return number(row, "low") > 0 if sign > 0 else number(row, "high") < 0


class _Gaps:
    """How every other model differs from the best, in one metric."""

    def __init__(self, results: Results, best: str, metric: Metric) -> None:
        self._best, self._metric = best, metric
        self.name = _name_of(metric)
        own = [row for row in results.table("differences") if (row["baseline"], row["metric"]) == (best, metric.name)]
        own = [row for row in own if not row.get("horizon")]
        self.rows: dict[str, Row] = {row["model"]: row for row in sorted(own, key=lambda row: bool(row["class"]))}

    def is_clearly_worse(self, model: str) -> bool:
        return _is_clearly_positive(self.rows.get(model, {}), -1 if self._metric.better == "higher" else 1)

    def between(self, model: str, other: str) -> str:
        """Of two models of which one is the best."""
        row, sign = (self.rows[model], 1) if other == self._best else (self.rows[other], -1)
        return _differs_by(row, self._metric, sign)


def verdict_of(intervals: Intervals) -> Recommendation:
    results = intervals.results
    if not intervals.models:
        return Recommendation("", None)
    metric, ranked = intervals.ranking()
    learners = results.learners(ranked)
    if not learners or results.split == "train":
        return Recommendation("", _with_cutoff(intervals, learners or ranked))
    if (cases := tested_cases(results)) < _FEWEST_CASES:
        text = f"Verdict: with {counted(cases, 'independent case')} tested, no model can be recommended."
        if has_groups(results):
            text = f"Verdict: with {counted(cases, 'group')} tested, no model can be recommended for other groups."
        return Recommendation(text, _with_cutoff(intervals, learners), is_recommended=False)
    gains = {row["model"]: row for row in results.table("gains")}
    useful = [model for model in learners if model not in gains or _beats_constant(gains[model])]
    if not useful:
        text = _against_constant(intervals, learners[0], gains[learners[0]])
        return Recommendation(f"Verdict: {text}", _with_cutoff(intervals, learners), is_recommended=False)
    text, choice = _among_models(results, metric, ranked, useful)
    if apart := [model for model in intervals.models if model not in ranked and not results.is_constant(model)]:
        text = f"{text} Not compared, for having other priors or none: {', '.join(apart)}.".strip()
    return Recommendation(text and f"Verdict: {text}", _with_cutoff(intervals, [choice, *useful]))


def _beats_constant(gain: Row) -> bool:
    return _is_clearly_positive(gain, 1 if METRICS[gain["metric"]].better == "higher" else -1)


def _against_constant(intervals: Intervals, model: str, gain: Row) -> str:
    """For the best model, when none is clearly better than a constant."""
    constant = next(filter(intervals.results.is_constant, intervals.comparable), "a constant")
    if number(intervals.row(model, "roc_auc"), "low") > 0.5:
        claim = f"{model} ranks rows better than chance, but its probabilities are not clearly better than those of"
    else:
        claim = "No model is clearly better than"
    return f"{claim} {constant}, which ignores the inputs: {model}'s {_differs_by(gain, METRICS[gain['metric']])}."


def _among_models(results: Results, metric: Metric, ranked: list[str], useful: list[str]) -> tuple[str, str]:
    """The sentence, and the model to go on with. Only the `useful` ones, which beat a constant, can be chosen."""
    best = ranked[0]
    gaps, ranks = _Gaps(results, best, metric), _Gaps(results, best, METRICS["roc_auc"])
    ranked = [best, *(model for model in ranked if model in gaps.rows)]
    if len(ranked) < 2:
        return "", useful[0]
    if best not in useful:
        return f"{best} leads, but of the two only {useful[0]} is clearly better than a constant.", useful[0]
    tied = [model for model in ranked if not gaps.is_clearly_worse(model)]
    as_good = [model for model in tied if not results.is_constant(model) and not ranks.is_clearly_worse(model)]
    flexibility = {model: _flexibility(results, model) for model in ranked if not results.is_constant(model)}
    simple = min((model for model in as_good if model in useful), key=flexibility.__getitem__, default=best)
    rival = max(flexibility, key=flexibility.__getitem__) if simple == best else best
    if flexibility.get(simple, 0) < flexibility[rival]:
        claim = f"as good as {rival}, as far as these rows can tell" if rival in tied else f"better than {rival}"
        return f"{simple} is a simpler model, and {claim}: its {gaps.between(simple, rival)}.", simple
    if len(as_good) > 1:
        more = f" and {len(as_good) - 2} more" if len(as_good) > 2 else ""
        text = f"{best} leads, but these rows cannot tell it from {as_good[1]}{more}."
        return f"{text} Against {as_good[1]}, its {gaps.between(best, as_good[1])}.", best
    if len(tied) > 1:
        ranking = f", but its {ranks.between(best, tied[1])}" if ranks.is_clearly_worse(tied[1]) else ""
        return f"{best} is not clearly ahead of {tied[1]} in {gaps.name}{ranking}.", best
    return f"{best} is clearly the best. Against the next, {ranked[1]}, its {gaps.between(best, ranked[1])}.", best


def _with_cutoff(intervals: Intervals, models: list[str]) -> str:
    """The first of the models for which the user asked for a cut-off, or else the first."""
    return next(filter(intervals.cutoff_goal, models), models[0])


def _flexibility(results: Results, model: str) -> int:
    """0 for a line, 1 for a sum of curves, and 2 for a model whose inputs can interact."""
    kind, options = results.kind(model), results.options(model)
    return 2 if kind is None else 0 if kind.is_linear(options) else 1 if kind.is_additive(options) else 2
