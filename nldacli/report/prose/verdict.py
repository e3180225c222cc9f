"""Which model is best, and whether the tested rows can tell: one sentence, from the paired intervals."""

from typing import NamedTuple

from nldacli.report.tables.intervals import Intervals
from nldacli.report.tables.sheets import with_interval
from nldacli.results.reading import Results, number


class Verdict(NamedTuple):
    text: str
    model: str | None  # the one to go on with


def verdict_of(intervals: Intervals) -> Verdict:
    results = intervals.results
    if not intervals.models:
        return Verdict("", None)
    metric, ranked = intervals.ranking()
    best, name = ranked[0], metric.heading if metric.heading.isupper() else metric.name.replace("_", " ")
    gaps = {
        row["model"]: row
        for row in results.table("differences")
        if (row["baseline"], row["metric"], row["class"]) == (best, metric.name, "")
    }
    ranked = [best, *(model for model in ranked if model in gaps)]
    # An interval that is missing tells nothing apart.
    tied = [best, *(m for m in ranked[1:] if not (number(gaps[m], "low") > 0 or number(gaps[m], "high") < 0))]
    learners = [model for model in ranked if not results.is_constant(model)]
    linear = [model for model in learners if _is_linear(results, model)]
    flexible = [model for model in learners if model not in linear]
    choice = next(iter(learners), best)

    def gap(model: str, other: str) -> str:
        """Of two models of which one is the best."""
        row, sign = (gaps[model], 1) if other == best else (gaps[other], -1)
        estimate, *bounds = (sign * number(row, column) for column in ("estimate", "low", "high"))
        turned = {"estimate": str(estimate), "low": str(min(bounds)), "high": str(max(bounds))}
        points = " points" if metric.format == "share" else ""
        return f"differs by {with_interval(turned, metric, signed=True)}{points}"

    if len(ranked) < 2 or results.evaluation["split"] == "train":
        text = ""
    elif learners and (constant := next((model for model in tied if results.is_constant(model)), None)):
        text = (
            f"No model is clearly better than {constant}, which ignores the inputs: {choice}'s {name} "
            f"{gap(choice, constant)}."
        )
    elif flexible and (simple := next((model for model in linear if model in tied), None)):
        choice, rival = simple, flexible[0]
        claim = f"as good as {rival}, as far as these rows can tell" if rival in tied else f"better than {rival}"
        text = f"{simple} is a simpler model, and {claim}: its {name} {gap(simple, rival)}."
    elif len(tied) > 1:
        more = f" and {len(tied) - 2} more" if len(tied) > 2 else ""
        text = (
            f"{best} has the best {name}, but these rows cannot tell it from {tied[1]}{more}. Against {tied[1]}, it "
            f"{gap(best, tied[1])}."
        )
    else:
        text = f"{best} is clearly the best. Against the next, {ranked[1]}, its {name} {gap(best, ranked[1])}."
    with_cutoff = [model for model in ranked if intervals.cutoff_goal(model) and not results.is_constant(model)]
    return Verdict(text and f"Verdict: {text}", choice if choice in with_cutoff or not with_cutoff else with_cutoff[0])


def _is_linear(results: Results, model: str) -> bool:
    return (kind := results.kind(model)) is not None and kind.is_linear(results.options(model))
