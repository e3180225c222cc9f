"""A time to an event. A target is (rows, 2): the time followed, and 1 if it ended in the event or 0 if in censoring.

Time is cut into steps, and a score is the logarithm of the cumulative hazard within one. Predictions are the risks of
the event by each horizon.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nldacli.errors import InputError
from nldacli.targets.follow_up import FollowUp
from nldacli.targets.hazards import HazardLoss
from nldacli.targets.interface import Outcome, Values
from nldacli.targets.metrics import censored
from nldacli.targets.metrics.censored import HorizonRows
from nldacli.targets.metrics.interface import AnsweredRows, Metric, headline, skill_headline
from nldacli.targets.sample_size import SampleSize, for_survival, r2_of_concordance

MOST_HORIZONS = 12
FEW_AT_RISK = 10

_STEPS = 12
_FADING = 0.6  # an effect on the log hazard usually fades, since the frailest rows have their events first
_EVENTS_PER_STRATUM, _MOST_EVENT_STRATA = 30, 2
_USUAL_HORIZONS, _HORIZON_RATIO = 3, 0.61
# The round numbers for a time whose name gives its unit.
_ROUND_TIMES = {
    "days?": (1, 3, 7, 14, 30, 90, 180, 365, 730, 1095, 1825, 3650, 7300),
    "months?": (1, 3, 6, 12, 24, 36, 60, 120, 240),
    "weeks?": (1, 2, 4, 8, 13, 26, 52, 104, 156, 260, 520),
}

_METRICS = (
    skill_headline(
        "concordance", "Concordance", "higher", "share", censored.concordance, "rows", "logit", chance=lambda rows: 0.5
    ),
    Metric("observed_risk", "Observed risk", None, "share", censored.observed_risk, "event", "logit"),
    skill_headline("roc_auc", "ROC AUC", "higher", "share", censored.area, "event", "logit", is_averaged=True),
    headline("brier", "Brier score", "lower", "number", censored.brier, "event", "log", is_averaged=True),
    Metric("observed_expected", "Observed/expected", None, "coefficient", censored.observed_expected, "event", "log"),
    Metric("calibration_slope", "Calibration slope", None, "coefficient", censored.slope, "event", shows_skill=True),
)


def time_text(time: float) -> str:
    return f"{time:.12g}"


def round_horizons(follow_up: FollowUp, name: str = "") -> tuple[float, ...]:
    """A few round times. At the last, a tenth of the rows are still followed and events are still to come."""
    times = follow_up.times[follow_up.places]
    events, followed = np.sort(times[follow_up.has_event]), np.sort(times)
    limit = min(followed[-min(max(FEW_AT_RISK, len(times) // 10), (len(times) + 1) // 2)], events[-1])
    earliest = events[min(max(FEW_AT_RISK, len(events) // 20), len(events) // 2)]
    limit = limit or followed[-1]
    plain = [float(f"{digit}e{int(np.floor(np.log10(limit))) + power}") for power in (-2, -1, 0) for digit in "1235"]
    named = [each for unit, each in _ROUND_TIMES.items() if re.search(f"(?i)(?<![a-z]){unit}(?![a-z])", name)]
    chosen: list[float] = []
    for time in reversed(named[0] if named and 1 <= limit < 2 * named[0][-1] else plain):
        if earliest <= time <= (_HORIZON_RATIO * chosen[-1] if chosen else limit):
            chosen.append(float(time))
    return tuple(reversed(chosen[:_USUAL_HORIZONS])) or (float(max(limit, events[0])),)


@dataclass(frozen=True)
class Survival(Outcome):
    edges: tuple[float, ...] = ()  # the ends of the steps; the last is the longest follow-up
    horizons: tuple[float, ...] = ()

    task = "survival"
    noun = "a time to an event"
    loss_name = "brier"
    loss_words = "Brier score"
    score_name = "log hazard"
    metrics = _METRICS
    brief_metrics = ("concordance", "roc_auc", "brier")
    window_metrics = ("concordance", "roc_auc", "brier")
    metrics_sentence = (
        "We report Harrell's concordance and, at each horizon, the cumulative/dynamic area under the ROC curve, the "
        "Brier score and the slope of a logistic fit on the predicted log-odds, with rows weighted by the inverse of "
        "Kaplan–Meier's probability of remaining uncensored. Calibration and decision curves have the same weights, "
        "and the observed risk is Kaplan–Meier's. The intervals allow for the estimation of those weights."
    )
    usual_models = ({"kind": "cox"}, {"kind": "additive"}, {"kind": "nlda"}, {"kind": "kaplan-meier"})
    ratio_name = "hazard ratio"
    event_column = "horizon"
    flagged_levels = 256  # one score cannot say both how high a centre's hazard is and how it changes

    @classmethod
    def of(cls, target: np.ndarray, classes: Sequence[str]) -> Self:
        return cls.at(target, ())

    @classmethod
    def at(cls, target: np.ndarray, horizons: Sequence[float], name: str = "") -> Self:
        """Without horizons, it takes round ones, in the unit that the `name` of the time may give."""
        events, longest = target[target[:, 1] > 0, 0], target[:, 0].max()
        if not len(events):
            raise InputError("No row has the event: all are censored, so no risk can be learnt.")
        if not longest:
            raise InputError("Every time is 0. The time is how long each row was followed.")
        horizons = horizons or round_horizons(FollowUp.of(target), name)
        if min(horizons) < events.min():
            raise InputError(
                f"No event has happened by the horizon {time_text(min(horizons))}: the first is at "
                f"{time_text(events.min())}. Give horizons in the unit of the time."
            )
        quantiles = np.quantile(events, np.arange(1, _STEPS + 1) / _STEPS, method="inverted_cdf")
        edges = np.unique([*quantiles[quantiles > 0], *np.minimum(horizons, longest), longest])
        return cls(len(edges), tuple(edges.tolist())).with_horizons(horizons)

    def with_horizons(self, horizons: Sequence[float]) -> Self:
        self._shares(horizons)  # which refuses one past the follow-up
        return replace(self, horizons=tuple(sorted(set(map(float, horizons)))))

    # Fitting

    def loss(self, target: np.ndarray, weights: np.ndarray) -> HazardLoss:
        """An input has two effects: on the level of the hazard, and on its trend from early events to late ones."""
        follow_up, edges = FollowUp.of(target, weights), np.array(self.edges)
        done = np.append(0, np.cumsum(follow_up.timeline.events))[np.append(0, follow_up.passed(edges))]
        lateness = (done[:-1] + done[1:]) / 2 / (done[-1] or 1) - 0.5
        return HazardLoss.of(follow_up, edges, np.column_stack([1 - _FADING * lateness, lateness]))

    def loss_of_scores(self, target: np.ndarray, weights: np.ndarray) -> HazardLoss:
        """In a step without events, or one in which the follow-up ends, time says how much these rows survived."""
        loss = HazardLoss.of(FollowUp.of(target, weights), np.array(self.edges), np.eye(self.size))
        passed = self._shares(np.minimum(target[:, 0], self.edges[-1]).tolist())
        lines, is_empty = loss.target.copy(), ~loss.target[: self.size].any(axis=1)
        lines[: self.size][is_empty] = passed[is_empty]
        of_whole_steps = loss.log_hazards - np.log(passed.max(axis=1).clip(1e-12))
        return replace(loss, target=lines, log_hazards=np.where(is_empty, 0.0, of_whole_steps))

    def expected(self, scores: Values) -> Values:
        return self.risks(scores, self.horizons)

    def risks(self, scores: Values, times: Sequence[float]) -> Values:
        """(rows, times)."""
        return 1.0 - np.exp(-(np.exp(np.minimum(scores, 50.0)) @ self._shares(times)))

    def _shares(self, times: Sequence[float]) -> np.ndarray:
        """(steps, times): how much of each step has passed. Within one, the hazard is taken as constant."""
        if max(times) > self.edges[-1]:
            raise InputError(
                f"The horizon {time_text(max(times))} is past the follow-up, which ends at "
                f"{time_text(self.edges[-1])}, so nothing is known of the risk by then. Give horizons in the unit of "
                "the time."
            )
        starts = np.append(0, self.edges[:-1])
        return ((np.array(times, float) - starts[:, None]) / (self.edges - starts)[:, None]).clip(0, 1)

    def row_losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.losses_among(target, None)(scores, slice(None))

    def losses_among(self, target: np.ndarray, weights: np.ndarray | None) -> Callable[[np.ndarray, slice], np.ndarray]:
        happened, trust = (each[:, None] for each in FollowUp.of(target, weights).known_at(self.horizons))
        return lambda scores, rows: (trust[rows] * (self.expected(scores) - happened[rows]) ** 2).mean(axis=-1)

    def as_numbers(self, target: np.ndarray) -> np.ndarray:
        """(rows, horizons), whose expectations are the risks."""
        return np.multiply(*FollowUp.of(target).known_at(self.horizons))

    def centred(self, target: np.ndarray) -> np.ndarray:
        """(rows, 1): each row's events, less those that its follow-up would usually bring."""
        residuals = target[:, 1] - FollowUp.of(target).expected_events(np.ones(len(target)))
        return residuals[:, None] / (residuals.std() or 1)

    def strata(self, target: np.ndarray) -> np.ndarray:
        """Events from early to late, and the censored rows."""
        times, has_event = target[:, 0], target[:, 1] > 0
        count = int(np.clip(has_event.sum() // _EVENTS_PER_STRATUM, 1 + has_event.all(), _MOST_EVENT_STRATA))
        cuts = np.quantile(times[has_event], np.arange(1, count) / count) if has_event.any() else times[:0]
        return np.unique(np.where(has_event, cuts.searchsorted(times), count), return_inverse=True)[1]

    def split_strata(self, target: np.ndarray) -> np.ndarray:
        return np.unique(target[:, 1], return_inverse=True)[1]

    def is_informative(self, target: np.ndarray) -> np.ndarray:
        return (target[:, 1] > 0) & (target[:, 0] <= self.edges[-1])

    # Explaining

    @property
    def contrasts(self) -> np.ndarray:
        """The level of the hazard alone, which is most of what differs between rows."""
        return np.full((self.size, 1), self.size**-0.5)

    def output_names(self, targets: Sequence[str], classes: Sequence[str]) -> Sequence[str]:
        return self.prediction_columns(targets)[-1:]

    def explained(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The log cumulative hazard at the last horizon. A difference in it is a log hazard ratio."""
        return np.log(np.exp(scores.clip(-300, 300)) @ self._shares(self.horizons)[:, -1])

    def each_explained(self, scores: np.ndarray) -> np.ndarray:
        return self.explained(scores, 0)[..., None]

    def explained_words(self, targets: Sequence[str], positive: str | None) -> str:
        return f"log cumulative hazard by {time_text(self.horizons[-1])}"

    def explained_probability(self, total: float) -> float:
        return -math.expm1(-math.exp(min(total, 50)))

    # Testing

    def expected_without_inputs(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return FollowUp.of(target, weights).risks(np.array(self.horizons))

    def doubts(self, target: np.ndarray) -> list[str]:
        longest = target[:, 0].max()
        if longest < self.horizons[0]:
            raise InputError(
                f"The follow-up of the tested rows ends at {time_text(longest)}, before the first horizon, "
                f"{time_text(self.horizons[0])}. Use rows that were followed for longer, or earlier data.horizons."
            )
        doubts: list[str] = []
        for label, horizon in enumerate(self.horizons):
            name, followed = time_text(horizon), int(np.sum(target[:, 0] >= horizon))
            events = self.count_events(target, label, None)
            if not followed:
                return [*doubts, f"The follow-up ends at {time_text(longest)}, before the horizon {name}."]
            if min(followed, 2 * events) < FEW_AT_RISK:
                counts = f"events by then: {events}; rows still followed: {followed}"
                doubts.append(f"The figures at the horizon {name} are rough ({counts}).")
        return doubts

    @property
    def events(self) -> int:
        return len(self.horizons)

    def event(self, rows: AnsweredRows, label: int | None) -> HorizonRows:
        """Having had the event by one of the horizons or, without one, by the last."""
        place = -1 if label is None else label
        return HorizonRows.of(rows, self.horizons[place], rows.predicted[:, place])

    def sample_size(
        self, target: np.ndarray, weights: np.ndarray | None, parameters: int, figures: Mapping[str, float]
    ) -> SampleSize:
        follow_up, share = np.average(target, axis=0, weights=weights).tolist()
        r2 = r2_of_concordance(figures["concordance"], share) if "concordance" in figures else None
        return for_survival(parameters, share, share / follow_up * self.horizons[-1], r2)

    def count_events(self, target: np.ndarray, label: int | None, positive: int | None) -> int:
        return int(target[target[:, 0] <= (np.inf if label is None else self.horizons[label]), 1].sum())

    @property
    def subgroup_metrics(self) -> Sequence[str]:
        return "concordance", "observed_expected", "calibration_slope", "roc_auc", "brier"

    def event_names(self, classes: Sequence[str]) -> Sequence[str]:
        return [time_text(horizon) for horizon in self.horizons]

    # Tables

    def target_columns(self, targets: Sequence[str]) -> list[str]:
        return ["time", "event"]

    def prediction_columns(self, targets: Sequence[str]) -> list[str]:
        return [f"risk_{name}" for name in self.event_names(())]

    def shown_target(self, target: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return np.where(target[:, 1] > 0, "event", "censored")

    def describe_follow_up(self, target: np.ndarray) -> dict[str, Any]:
        """The median is that of the time to censoring, by Kaplan–Meier. At a horizon: events, censored, the rest."""
        censoring = FollowUp.of(np.column_stack([target[:, 0], 1 - target[:, 1]]))
        happened, weights = FollowUp.of(target).known_at(self.horizons)
        return {
            "events": int(target[:, 1].sum()),
            "median": next(iter(censoring.times[censoring.timeline.risks >= 0.5].tolist()), None),
            "at_horizons": np.sum([happened, weights == 0, ~happened & (weights > 0)], axis=1).T.tolist(),
        }

    def summarise(self, target: np.ndarray, targets: Sequence[str], classes: Sequence[str]) -> dict[str, float]:
        risks = self.expected_without_inputs(target, None).tolist()
        return {f"Risk by {name}": risk for name, risk in zip(self.event_names(()), risks, strict=True)}
