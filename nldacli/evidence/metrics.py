"""The table of metrics. The CSV columns, the intervals, the comparisons, the terminal and the page all come from it.

To add a metric, write a function of the tested rows and add a line to `METRICS`. The function is given a `Tested` or,
for a metric of one class, a `OneClass` (both in tested.py). It returns a number, or None where the figure is
undefined, and should honour the rows' weights. Its interval is then found by the jackknife. Returning an `Estimate`,
as `weighted_mean` does, gives a faster interval.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nldacli.evidence.ranking import average_precision, roc_auc
from nldacli.evidence.tested import Estimate, Tested, weighted_mean

LEAST_PROBABILITY = 1e-15

Scope = Literal["classes", "one class", "quantity", "fit"]


@dataclass(frozen=True)
class Metric:
    """One figure of a run.

    Attributes
    ----------
    name
        Its column in runs.csv, and its name in intervals.csv.
    heading
        Its heading in tables. A share's gets a per cent sign.
    better
        Which direction is better. None if neither is.
    format
        A share is shown in per cent, and a count without decimals.
    function
        Computes it from tested rows. None for a detail that a fit reports itself.
    scope
        What it describes: all classes at once, one class against the rest, a quantity, or the fit.
    interval
        How its interval is made: by Wilson's method for a share of rows, or else symmetric on the logit, log or plain
        scale. `delong` is the logit scale with DeLong's variance.
    is_averaged
        For a metric of one class: whether its mean over the classes is reported too.
    is_headline
        Whether it is in the main table, and models are compared by it. The others follow in a second table.
    """

    name: str
    heading: str
    better: Literal["higher", "lower"] | None
    format: Literal["share", "number", "count"]
    function: Callable[[Any], Estimate | float | None] | None = None
    scope: Scope = "classes"
    interval: Literal["wilson", "delong", "logit", "log", "plain"] = "plain"
    is_averaged: bool = False
    is_headline: bool = False

    @property
    def title(self) -> str:
        return f"{self.heading} %" if self.format == "share" else self.heading


def accuracy(rows: Tested) -> Estimate | None:
    return weighted_mean(rows.predicted == rows.actual, rows.weights)


def balanced_accuracy(rows: Tested) -> Estimate:
    """The mean recall of the classes that the rows have."""
    hits, totals = rows.predicted == rows.actual, np.where(rows.class_weights > 0, rows.class_weights, 1)
    recalls = np.bincount(rows.actual[hits], rows.weights[hits], len(totals)) / totals

    def influence() -> np.ndarray:
        return (hits - recalls[rows.actual]) * rows.weights / (len(rows.present) * totals[rows.actual])

    return Estimate(float(recalls[rows.present].mean()), influence, rows.in_rarest_class)


def log_loss(rows: Tested) -> Estimate | None:
    if rows.probabilities is None:
        return None
    likelihoods = rows.probabilities[np.arange(len(rows.actual)), rows.actual]
    return weighted_mean(-np.log(likelihoods.clip(LEAST_PROBABILITY)), rows.weights)


def mse(rows: Tested) -> Estimate | None:
    """With several outputs, this and the next two are means over them."""
    return weighted_mean(((rows.predicted - rows.actual) ** 2).mean(axis=1), rows.weights)


def rmse(rows: Tested) -> Estimate | None:
    if (square := mse(rows)) is None:
        return None
    root = square.value**0.5
    return Estimate(root, lambda: square.influence() / (2 * root or 1))


def r2(rows: Tested) -> Estimate | None:
    shares = rows.weights / rows.weights.sum()
    errors = (rows.predicted - rows.actual) ** 2
    deviations = (rows.actual - np.average(rows.actual, axis=0, weights=rows.weights)) ** 2
    if not (variances := shares @ deviations).all():
        return None
    unexplained = shares @ errors / variances
    return Estimate(
        float(np.mean(1 - unexplained)), lambda: shares * ((unexplained * deviations - errors) / variances).mean(axis=1)
    )


_TABLE = (
    Metric("criterion_value", "Criterion", "lower", "number", scope="fit"),
    Metric("accuracy", "Accuracy", "higher", "share", accuracy, interval="wilson", is_headline=True),
    Metric("balanced_accuracy", "Balanced", "higher", "share", balanced_accuracy, interval="logit", is_headline=True),
    Metric("roc_auc", "ROC AUC", "higher", "share", roc_auc, "one class", "delong", is_averaged=True, is_headline=True),
    Metric(
        *("average_precision", "Avg prec.", "higher", "share", average_precision, "one class", "logit"),
        is_averaged=True,
        is_headline=True,
    ),
    Metric("log_loss", "Log loss", "lower", "number", log_loss, interval="log", is_headline=True),
    Metric("mse", "MSE", "lower", "number", mse, "quantity", "log", is_headline=True),
    Metric("rmse", "RMSE", "lower", "number", rmse, "quantity", "log", is_headline=True),
    Metric("r2", "R²", "higher", "number", r2, "quantity", is_headline=True),
    Metric("loo_mse", "Leave-one-out MSE", "lower", "number", scope="fit"),
    Metric("neurons_kept", "Neurons", None, "count", scope="fit"),
    Metric("members_kept", "Members", None, "count", scope="fit"),
    Metric("inputs", "Inputs", None, "count", scope="fit"),
    Metric("weights", "Weights", None, "count", scope="fit"),
    *(Metric(name, name, "lower", "number", scope="fit") for name in ("J1", "J2", "J3")),
    Metric("epochs", "Epochs", None, "count", scope="fit"),
    Metric("seconds", "Seconds", "lower", "number", scope="fit"),
)
METRICS = {metric.name: metric for metric in _TABLE}


def metrics_of(*scopes: Scope) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.scope in scopes]
