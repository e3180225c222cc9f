"""The table of the kinds of outcome, and of all their metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nldacli.targets.classes import Classes
from nldacli.targets.interface import Outcome
from nldacli.targets.metrics.interface import Metric
from nldacli.targets.ordered import OrderedClasses
from nldacli.targets.quantities import Quantities
from nldacli.targets.survival import Survival

OUTCOMES: dict[str, type[Outcome]] = {
    Classes.task: Classes,
    OrderedClasses.task: OrderedClasses,
    Quantities.task: Quantities,
    Survival.task: Survival,
}

_EVERY_METRIC = (
    Metric("criterion_value", "Criterion", "lower", "number", scope="fit"),
    *(metric for outcome in OUTCOMES.values() for metric in outcome.metrics),
    Metric("threshold", "Cut-off", None, "number", scope="fit"),
    Metric("loo_mse", "Leave-one-out MSE", "lower", "number", scope="fit"),
    Metric("neurons_kept", "Neurons", None, "count", scope="fit"),
    Metric("members_kept", "Members", None, "count", scope="fit"),
    Metric("tuned_share", "Tuned share", None, "number", scope="fit"),
    Metric("inputs", "Inputs", None, "count", scope="fit"),
    Metric("weights", "Weights", None, "count", scope="fit"),
    *(Metric(name, name, "lower", "number", scope="fit") for name in ("J1", "J2", "J3")),
    Metric("epochs", "Epochs", None, "count", scope="fit"),
    Metric("seconds", "Seconds", "lower", "number", scope="fit"),
)
# For showing a figure. Outcomes may compute one name differently, but give it one heading, direction and format.
METRICS: dict[str, Metric] = {}
for _metric in _EVERY_METRIC:
    METRICS.setdefault(_metric.name, _metric)


def plain_outcome(target: np.ndarray, classes: Sequence[str]) -> Outcome:
    """For a target of which no more is said."""
    return (Classes if classes else Quantities).of(target, classes)


def recorded_outcome(record: Mapping[str, Any]) -> Outcome:
    """From `Outcome.record`, after it has been through JSON."""
    fields = {name: value for name, value in record.items() if name != "task"}
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return OUTCOMES[record["task"]](**fields)
