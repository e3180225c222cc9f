"""All the evidence on one model: each metric over its held-out rows, and the curves.

Scores and shares pool the folds of a repeat, and figures of ranking compare rows within a fold. A figure is then the
mean over the repeats. A row that several repeats tested is still one row: more repeats average out the seeds, and add
no rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nldacli.evidence.curves import AtCutoff, Curve, at_or_above, cutoff_figures, probability_curves, ranking_curves
from nldacli.evidence.intervals import Interval, interval
from nldacli.evidence.risk_groups import risk_group_curves
from nldacli.evidence.sampling import Repeat, Sampled, Sampler, overlap_factor
from nldacli.targets.metrics.interface import AnsweredRows, EventRows, Metric

POSITIVE = "positive_"  # before the name of an averaged metric, for the figure of the positive class alone
_REPEATS_WITH_CURVES = 5

Key = tuple[str, int | None]  # the name of a metric or curve, and its event; None for an overall one


class Figures(NamedTuple):
    overall: dict[str, float | None]  # by their columns in runs.csv
    by_event: dict[str, list[float | None]]  # of the metrics that are averaged over the events


def figures_of(rows: AnsweredRows) -> Figures:
    """Without intervals. A mean over the events takes those for which the metric is defined."""
    outcome = rows.outcome
    found = {metric.name: metric.value(rows) for metric in outcome.metrics_of("rows")}
    averaged = [metric for metric in outcome.metrics_of("event") if metric.is_averaged]
    by_event: dict[str, list[float | None]] = {metric.name: [] for metric in averaged}
    for event in map(rows.event, range(outcome.events)):
        for metric in averaged:
            by_event[metric.name].append(metric.value(event))
    for name, values in by_event.items():
        if defined := [value for value in values if value is not None]:
            found[name] = float(np.mean(defined))
    of_positive = {}
    if rows.positive is not None:
        for metric in outcome.metrics_of("event"):
            if not metric.is_averaged:
                found[metric.name] = metric.value(rows.focus)
            elif not (metric.is_symmetric and outcome.events == 2):
                of_positive[POSITIVE + metric.name] = by_event[metric.name][rows.positive]
    ordered = {metric.name: found.get(metric.name) for metric in outcome.metrics} | of_positive
    return Figures({name: value for name, value in ordered.items() if value is not None}, by_event)


@dataclass
class Assessment:
    intervals: dict[Key, Interval] = field(default_factory=dict)
    curves: dict[Key, Curve] = field(default_factory=dict)
    cutoffs: list[AtCutoff] = field(default_factory=list)
    headlines: dict[Key, Sampled] = field(default_factory=dict)  # what a comparison with another model needs


def assess(
    repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None = None, mutual: float = 0.0
) -> Assessment:
    """`groups` has the case, from 0, of each row of the table. `mutual` is from `mutual_training`."""
    wholes, sampler, found = [repeat.answered for repeat in repeats], Sampler(repeats, table_rows, groups), Assessment()
    outcome = wholes[0].outcome
    main_events = outcome.main_events(wholes[0].positive)
    factor = skill_factor(sampler, wholes, mutual)

    def draw(label: int, parts: Sequence[EventRows], is_mirror: bool) -> None:
        found.curves |= _mean_curves([ranking_curves(part, is_mirror) for part in parts[:_REPEATS_WITH_CURVES]], label)

    for key, figure in _figures(sampler, wholes, outcome.metrics, draw):
        metric = outcome.metric(key[0])
        found.intervals[key] = interval(metric, figure, factor if metric.shows_skill else 1.0)
        if metric.is_headline and key[1] in (None, *main_events):
            found.headlines[key] = _compact(figure)
    for label in main_events:
        events = [whole.event(label) for whole in wholes]
        drawn = [
            probability_curves(event, None if groups is None else event.own(groups[repeat.rows]), label is not None)
            for event, repeat in zip(events[:_REPEATS_WITH_CURVES], repeats, strict=False)
        ]
        found.curves |= _mean_curves(drawn, label)
        if label is not None:
            found.cutoffs += cutoff_figures(sampler, events, label)
    if outcome.is_ordered and wholes[0].positive is None:
        for label in range(1, outcome.events):
            found.cutoffs += cutoff_figures(sampler, [at_or_above(whole, label) for whole in wholes], label)
    if outcome.horizons:
        times, first = np.array(outcome.horizons), repeats[0]
        curves = risk_group_curves(first.answered, times, None if groups is None else groups[first.rows])
        found.curves |= _mean_curves([curves], None)
    return found


def figures_to_compare(
    repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None, metrics: Sequence[Metric]
) -> dict[Key, Sampled]:
    """The overall figures and those of the main events."""
    wholes = [repeat.answered for repeat in repeats]
    figures = _figures(Sampler(repeats, table_rows, groups), wholes, metrics)
    main_events = wholes[0].outcome.main_events(wholes[0].positive)
    return {key: _compact(figure) for key, figure in figures if key[1] in (None, *main_events)}


def _compact(figure: Sampled) -> Sampled:
    """These stay in memory for every model, and single precision is plenty for an interval."""
    is_in_range = 1e-30 < np.abs(figure.influences).max(initial=0) < 1e30
    return replace(figure, influences=figure.influences.astype(np.float32)) if is_in_range else figure


def skill_factor(sampler: Sampler, wholes: Sequence[AnsweredRows], mutual: float) -> float:
    """What the variance of a figure that shows skill is multiplied by."""
    return overlap_factor(mutual, _skill(sampler, wholes)) if mutual else 1.0


def _skill(sampler: Sampler, wholes: Sequence[AnsweredRows]) -> float:
    """By how many standard errors the model beats chance, in the first metric that can tell."""
    first, metrics = wholes[0], [metric for metric in wholes[0].outcome.metrics if metric.chance is not None]
    for metric in sorted(metrics, key=lambda metric: metric.depends_on_rule):
        assert metric.chance is not None
        for (_, label), figure in _figures(sampler, wholes, [metric]):
            if label is None:
                return figure.standard_errors_above(metric.chance(first))
    return 0.0


def _figures(
    sampler: Sampler,
    wholes: Sequence[AnsweredRows],
    metrics: Sequence[Metric],
    visit_event: Callable[[int, Sequence[EventRows], bool], None] | None = None,
) -> Iterator[tuple[Key, Sampled]]:
    """One event is held at a time, so whatever else needs its sorted rows is done in `visit_event`."""
    first = wholes[0]
    for metric in metrics:
        if metric.scope == "rows" and (figure := sampler.figure(metric, wholes)):
            yield (metric.name, None), figure
    of_one_event = [metric for metric in metrics if metric.scope == "event"]
    if not of_one_event:
        return
    of_two = first.outcome.events == 2 and first.positive is not None
    means = {metric: _Mean() for metric in of_one_event if metric.is_averaged and not of_two}
    for label in range(first.outcome.events):
        is_mirror = of_two and label != first.positive  # its figures follow from those of the positive class
        parts = [whole.focus if is_mirror else whole.event(label) for whole in wholes]
        if visit_event is not None:
            visit_event(label, parts, is_mirror)
        for metric in () if is_mirror else of_one_event:
            if figure := sampler.figure(metric, parts, label):
                yield (metric.name, None if of_two and metric.is_symmetric else label), figure
                if metric in means:
                    means[metric].add(figure)
    for metric, mean in means.items():
        if figure := mean.figure():
            yield (metric.name, None), figure


def _mean_curves(repeats: Sequence[dict[str, Curve]], label: int | None) -> dict[Key, Curve]:
    names = dict.fromkeys(name for curves in repeats for name in curves)
    return {(name, label): np.mean([curves[name] for curves in repeats if name in curves], axis=0) for name in names}


class _Mean:
    """The mean of figures that arrive one at a time, so that only one set of influences is kept."""

    def __init__(self) -> None:
        self._sum: Sampled | None = None
        self._count = 0

    def add(self, figure: Sampled) -> None:
        if (total := self._sum) is not None:
            figure = replace(
                total,
                value=total.value + figure.value,
                influences=total.influences + figure.influences,
                units=total.units + figure.units,
                rows=total.rows + figure.rows,
                excess=total.excess + figure.excess,
            )
        self._sum, self._count = figure, self._count + 1

    def figure(self) -> Sampled | None:
        if (total := self._sum) is None:
            return None
        # A case that has rows of several classes counts once.
        cases = len(total.influences)
        if total.groups is not None and not total.is_jackknifed:
            influential = np.count_nonzero(np.bincount(total.groups, abs(total.influences)))
            cases = int(influential or total.groups.max() + 1)
        value, excess = total.value / self._count, total.excess / self._count
        influences = total.influences / self._count
        return replace(total, value=value, influences=influences, excess=excess, units=min(total.units, cases))
