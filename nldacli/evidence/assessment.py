"""All the evidence on one model: each metric over its held-out rows, and the curves.

Scores and shares pool the folds of a repeat, and figures of ranking compare rows within a fold. A figure is then the
mean over the repeats. A row that several repeats tested is still one row: more repeats average out the seeds, and add
no rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nldacli.evidence.curves import Curve, probability_curves, ranking_curves
from nldacli.evidence.intervals import Interval, interval
from nldacli.evidence.metrics import METRICS, Metric
from nldacli.evidence.sampling import Repeat, Sampled, Sampler, overlap_factor
from nldacli.evidence.tested import OneClass, Tested

_REPEATS_WITH_CURVES = 5

Key = tuple[str, int | None]  # the name of a metric or curve, and its class; None for an overall one


@dataclass
class Assessment:
    intervals: dict[Key, Interval] = field(default_factory=dict)
    curves: dict[Key, Curve] = field(default_factory=dict)
    headlines: dict[Key, Sampled] = field(default_factory=dict)  # what a comparison with another model needs


def assess(
    repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None = None, mutual: float = 0.0
) -> Assessment:
    """`groups` has the case, from 0, of each row of the table. `mutual` is from `mutual_training`."""
    wholes, sampler, found = [repeat.tested for repeat in repeats], Sampler(repeats, table_rows, groups), Assessment()
    first = wholes[0]
    factor = overlap_factor(mutual, _skill(sampler, wholes)) if mutual else 1.0

    def draw(label: int, parts: Sequence[OneClass], is_mirror: bool) -> None:
        found.curves |= _mean_curves([ranking_curves(part, is_mirror) for part in parts[:_REPEATS_WITH_CURVES]], label)

    for key, figure in _figures(sampler, wholes, list(METRICS.values()), draw):
        metric = METRICS[key[0]]
        found.intervals[key] = interval(metric, figure, factor if metric.shows_skill else 1.0)
        if metric.is_headline and key[1] in (None, first.positive):
            found.headlines[key] = _compact(figure)
    if first.classes is not None:
        drawn = [probability_curves(whole.focus, first.positive is not None) for whole in wholes[:_REPEATS_WITH_CURVES]]
        found.curves |= _mean_curves(drawn, first.positive)
    return found


def figures_to_compare(
    repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None, metrics: Sequence[Metric]
) -> dict[Key, Sampled]:
    """The overall figures and those of the positive class."""
    wholes = [repeat.tested for repeat in repeats]
    figures = _figures(Sampler(repeats, table_rows, groups), wholes, metrics)
    return {key: _compact(figure) for key, figure in figures if key[1] in (None, wholes[0].positive)}


def _compact(figure: Sampled) -> Sampled:
    """These stay in memory for every model, and single precision is plenty for an interval."""
    return replace(figure, influences=figure.influences.astype(np.float32))


def _skill(sampler: Sampler, wholes: Sequence[Tested]) -> float:
    """By how many standard errors the model beats chance, in the first metric that can tell."""
    first, metrics = wholes[0], [metric for metric in METRICS.values() if metric.chance is not None]
    for metric in sorted(metrics, key=lambda metric: metric.depends_on_rule):
        assert metric.chance is not None
        for (_, label), figure in _figures(sampler, wholes, [metric]):
            if label is None:
                return figure.standard_errors_above(metric.chance(first))
    return 0.0


def _figures(
    sampler: Sampler,
    wholes: Sequence[Tested],
    metrics: Sequence[Metric],
    visit_class: Callable[[int, Sequence[OneClass], bool], None] | None = None,
) -> Iterator[tuple[Key, Sampled]]:
    """One class is held at a time, so whatever else needs its sorted rows is done in `visit_class`."""
    first = wholes[0]
    for metric in metrics:
        if metric.scope == first.scope and (figure := sampler.figure(metric, wholes)):
            yield (metric.name, None), figure
    of_one_class = [metric for metric in metrics if metric.scope == "one class"]
    if first.classes is None or not of_one_class:
        return
    of_two = first.classes == 2 and first.positive is not None
    means = {metric: _Mean() for metric in of_one_class if metric.is_averaged and not of_two}
    for label in range(first.classes):
        is_mirror = of_two and label != first.positive  # its figures follow from those of the positive class
        parts = [whole.focus if is_mirror else whole.one_class(label) for whole in wholes]
        if visit_class is not None:
            visit_class(label, parts, is_mirror)
        for metric in () if is_mirror else of_one_class:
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
            cases = int(np.count_nonzero(np.bincount(total.groups, abs(total.influences)))) or int(
                total.groups.max() + 1
            )
        value, excess = total.value / self._count, total.excess / self._count
        influences = total.influences / self._count
        return replace(total, value=value, influences=influences, excess=excess, units=min(total.units, cases))
