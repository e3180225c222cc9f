"""Times followed, some of which end in the event and some in censoring: Kaplan–Meier, and weights that undo censoring.

Where an event and a censoring tie, the event came first. So a row that is censored at a time is known to have had no
event by then.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np


class Timeline(NamedTuple):
    """The weight of the rows at each distinct time, along the last axis."""

    events: np.ndarray
    leaving: np.ndarray  # by an event or by censoring

    @property
    def at_risk(self) -> np.ndarray:
        return sums_from(self.leaving)

    @property
    def hazards(self) -> np.ndarray:
        return (self.events / self.at_risk.clip(1e-300)).clip(0, 1)

    @property
    def risks(self) -> np.ndarray:
        """One minus Kaplan–Meier's estimate."""
        return 1 - np.cumprod(1 - self.hazards, axis=-1)

    @property
    def log_variances(self) -> np.ndarray:
        """Greenwood's variance of the logarithm of that estimate."""
        return np.cumsum(self.hazards / (self.at_risk - self.events).clip(1e-12), axis=-1)


def sums_from(values: np.ndarray) -> np.ndarray:
    """Of each value and all after it, along the last axis."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


@dataclass(frozen=True)
class FollowUp:
    times: np.ndarray  # the distinct ones, rising
    places: np.ndarray  # (rows,) in `times`
    has_event: np.ndarray  # (rows,)
    weights: np.ndarray  # (rows,)

    @classmethod
    def of(cls, target: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """From (rows, 2): the time, and 1 for an event."""
        times, places = np.unique(target[:, 0], return_inverse=True)
        return cls(times, places, target[:, 1] > 0, np.ones(len(target)) if weights is None else weights)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self._totals(self.weights * self.has_event), self._totals(self.weights))

    def passed(self, times: np.ndarray | float) -> np.ndarray:
        """How many of the distinct times are at or before each of these."""
        return np.searchsorted(self.times, times, "right")

    def risks(self, times: np.ndarray | float) -> np.ndarray:
        return np.append(0, self.timeline.risks)[self.passed(times)]

    def happened_by(self, horizon: float) -> np.ndarray:
        return self.has_event & (self.places < self.passed(horizon))

    def censoring_weights(self, horizon: float) -> np.ndarray:
        """(rows,): 0 for a row that was censored before the horizon, and else 1 over the chance of not being so.

        With these, the rows whose outcome is known stand for all, and their share of events is Kaplan–Meier's.
        """
        reached = np.searchsorted(self.times, horizon)
        uncensored = np.append(1, np.cumprod(1 - self._censoring.hazards))[np.minimum(self.places, reached)]
        return np.where(self.has_event | (self.places >= reached), 1 / uncensored.clip(1e-300), 0)

    def known_at(self, horizons: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """Each (rows, horizons): whether the event had happened, and the censoring weight."""
        happened = np.column_stack([self.happened_by(horizon) for horizon in horizons])
        return happened, np.column_stack([self.censoring_weights(horizon) for horizon in horizons])

    def with_estimated_censoring(self, influences: np.ndarray, horizon: float) -> np.ndarray:
        """The rows' influences on a figure that uses `censoring_weights`, from those where the weights are known.

        A row also moves the estimated hazard of censoring, and with it the weight of every row that outlasts it. That
        lowers the variance, most of all that of a share of events (Robins and Rotnitzky, 1992).
        """
        censoring = self._censoring
        outlasting = np.append(sums_from(self._totals(influences))[1:], 0) * (self.times < horizon)
        pulls = outlasting / np.append(self.timeline.at_risk[1:], 1)
        expected = np.append(0, np.cumsum(pulls * censoring.hazards))[self.places + ~self.has_event]
        return influences + self.weights * (pulls[self.places] * ~self.has_event - expected)

    def expected_events(self, relative_hazards: np.ndarray) -> np.ndarray:
        """(rows,): each row's cumulative hazard over its own follow-up, with Breslow's baseline for these rows."""
        at_risk = sums_from(self._totals(self.weights * relative_hazards))
        return relative_hazards * np.cumsum(self.timeline.events / at_risk)[self.places]

    @cached_property
    def _censoring(self) -> Timeline:
        """With censoring as the event. A row with a real event leaves just before its time."""
        censored = self._totals(self.weights * ~self.has_event)
        return Timeline(censored, censored + np.append(self.timeline.events[1:], 0))

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.places, values, len(self.times))
