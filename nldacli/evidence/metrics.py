"""The table of metrics. The CSV columns, the intervals, the comparisons, the terminal and the page all come from it.

To add a metric, write a function of the tested rows and add a line to `METRICS`. The function is given a `Tested` or,
for a metric of one class, a `OneClass` (both in tested.py). It returns a number, or None where the figure is
undefined, and should honour the rows' weights. Its interval is then found by the jackknife. Returning an `Estimate`,
as `weighted_mean` does, gives a faster interval.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nldacli.evidence.calibration import calibration_in_the_large, slope_within_folds
from nldacli.evidence.ranking import average_precision, roc_auc
from nldacli.evidence.tested import Estimate, OneClass, Tested, weighted_mean

LEAST_PROBABILITY = 1e-15
# What models are ranked by: a proper score, which judges both ranking and calibration, and which no cut-off affects.
# The last is for models that give no probabilities.
LEADING_METRICS = ("log_loss", "mse", "balanced_accuracy")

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
        A share is shown in per cent, a coefficient with two decimals, and a count without decimals.
    function
        Computes it from tested rows. None for a detail that a fit reports itself.
    scope
        What it describes: all classes at once, one class against the rest, a quantity, or the fit.
    interval
        How its interval is made: by Wilson's method for a share of rows, or else symmetric on the scale that is
        named. `delong` is the logit scale with DeLong's variance.
    is_averaged
        For a metric of one class: whether its mean over the classes is reported too. If there is a positive
        class, tables show its figure, since the mean would flatter a rare class.
    is_symmetric
        For a metric of one class: whether two classes always have the same figure, which is then an overall one.
    is_headline
        Whether it is in the main table, and models are compared by it. The others follow in a second table.
    depends_on_rule
        For a headline: whether it rests on a model's decisions, so that models are compared in it under one rule.
    ignores_prevalence
        For a headline: whether models that are meant for different populations can be compared in it.
    shows_skill
        Whether it varies mainly with how well the answers match the outcomes. Its interval then allows for folds
        that train on each other's test rows.
    chance
        Gives its overall value for answers that are guessed. The distance from it tells how much to allow.
    """

    name: str
    heading: str
    better: Literal["higher", "lower"] | None
    format: Literal["share", "number", "coefficient", "count"]
    function: Callable[[Any], Estimate | float | None] | None = None
    scope: Scope = "classes"
    interval: Literal["wilson", "delong", "logit", "log", "log of 1 minus", "plain"] = "plain"
    is_averaged: bool = False
    is_symmetric: bool = False
    is_headline: bool = False
    depends_on_rule: bool = False
    ignores_prevalence: bool = False
    shows_skill: bool = False
    chance: Callable[[Tested], float] | None = None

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


def brier(rows: Tested) -> Estimate | None:
    """The squared error of the probabilities, summed over the classes. With two classes, that of one of them."""
    if (probabilities := rows.probabilities) is None:
        return None
    if rows.classes == 2:
        return weighted_mean((probabilities[:, 1] - rows.actual) ** 2, rows.weights)
    likelihoods = probabilities[np.arange(len(rows.actual)), rows.actual]
    squares = np.einsum("rc,rc->r", probabilities, probabilities)
    return weighted_mean(squares - likelihoods**2 + (1 - likelihoods) ** 2, rows.weights)


def calibration_intercept(rows: Tested) -> Estimate | None:
    return calibration_in_the_large(rows.focus)


def calibration_slope(rows: Tested) -> Estimate | None:
    return slope_within_folds(rows.focus)


def sensitivity(rows: OneClass) -> Estimate | None:
    return weighted_mean(rows.predicted, rows.weights, among=rows.actual)


def specificity(rows: OneClass) -> Estimate | None:
    return weighted_mean(~rows.predicted, rows.weights, among=~rows.actual)


def ppv(rows: OneClass) -> Estimate | None:
    return weighted_mean(rows.actual, rows.weights, among=rows.predicted)


def npv(rows: OneClass) -> Estimate | None:
    return weighted_mean(~rows.actual, rows.weights, among=~rows.predicted)


def alert_share(rows: OneClass) -> Estimate | None:
    return weighted_mean(rows.predicted, rows.weights)


def observed_expected(rows: OneClass) -> Estimate | None:
    """The rows of the class, over the number that the probabilities foretell."""
    if (probabilities := rows.probabilities) is None or not (expected := rows.weights @ probabilities):
        return None
    ratio = float(rows.weights @ rows.actual / expected)
    return Estimate(ratio, lambda: (rows.actual - ratio * probabilities) * rows.weights / expected) if ratio else None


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
    Metric(
        *("accuracy", "Accuracy", "higher", "share", accuracy, "classes", "wilson"),
        is_headline=True,
        depends_on_rule=True,
        shows_skill=True,
    ),
    Metric(
        *("balanced_accuracy", "Balanced", "higher", "share", balanced_accuracy, "classes", "logit"),
        is_headline=True,
        depends_on_rule=True,
        shows_skill=True,
        chance=lambda rows: 1 / len(rows.present),
    ),
    Metric(
        *("roc_auc", "ROC AUC", "higher", "share", roc_auc, "one class", "delong"),
        is_averaged=True,
        is_symmetric=True,
        is_headline=True,
        ignores_prevalence=True,
        shows_skill=True,
        chance=lambda rows: 0.5,
    ),
    Metric(
        *("average_precision", "Avg prec.", "higher", "share", average_precision, "one class", "logit"),
        is_averaged=True,
        is_headline=True,
        shows_skill=True,
    ),
    Metric("log_loss", "Log loss", "lower", "number", log_loss, interval="log", is_headline=True),
    Metric("sensitivity", "Sensitivity", "higher", "share", sensitivity, "one class", "wilson"),
    Metric("specificity", "Specificity", "higher", "share", specificity, "one class", "wilson"),
    Metric("ppv", "PPV", "higher", "share", ppv, "one class", "wilson"),
    Metric("npv", "NPV", "higher", "share", npv, "one class", "wilson"),
    Metric("alert_share", "Flagged", None, "share", alert_share, "one class", "wilson"),
    Metric("brier", "Brier score", "lower", "number", brier, interval="log"),
    Metric("calibration_slope", "Calibration slope", None, "coefficient", calibration_slope, shows_skill=True),
    Metric("calibration_intercept", "Calibration intercept", None, "coefficient", calibration_intercept),
    Metric("observed_expected", "Observed/expected", None, "coefficient", observed_expected, "one class", "log"),
    Metric("mse", "MSE", "lower", "number", mse, "quantity", "log", is_headline=True),
    Metric("rmse", "RMSE", "lower", "number", rmse, "quantity", "log", is_headline=True),
    Metric(
        *("r2", "R²", "higher", "number", r2, "quantity", "log of 1 minus"),
        is_headline=True,
        shows_skill=True,
        chance=lambda rows: 0.0,
    ),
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
METRICS = {metric.name: metric for metric in _TABLE}


def metrics_of(*scopes: Scope) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.scope in scopes]


def leading_metric(figures: Mapping[str, Mapping[str, float]]) -> tuple[Metric, list[str]]:
    """From each model's overall figures: the metric that ranks the models, and their names from the best down."""
    shared = (name for name in LEADING_METRICS if all(name in own for own in figures.values()))
    metric = METRICS[next(shared)]
    return metric, sorted(figures, key=lambda model: figures[model][metric.name], reverse=metric.better == "higher")
