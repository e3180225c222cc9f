"""Models to compare with, on the same splits: a constant answer, and any estimator of scikit-learn."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from nldacli.data.columns.encoding import Scaling
from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, suggest
from nldacli.models.blend.model import ARCHIVE, Blend
from nldacli.models.decisions import Decision
from nldacli.models.interface import Fit, FitContext, Kind, Sample
from nldacli.models.options import DecisionOptions, ModelOptions
from nldacli.targets.classes import Classes

_USUAL_FOLDS, _ROWS_FOR_EARLY_STOPPING = 5, 10_000  # scikit-learn's own defaults


def _fit_constant(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    loss = sample.outcome.loss(sample.target, sample.row_weights)
    return Fit(Blend(loss.to_scores(loss.best_constant(sample.row_weights)) + loss.origin))


MAJORITY = Kind(
    DecisionOptions, _fit_constant, ARCHIVE, is_constant=True, description="the classes' shares, as a baseline"
)
MEAN = replace(MAJORITY, options=ModelOptions, tasks=("regression",), description="the mean, as a baseline")


class SklearnOptions(DecisionOptions):
    estimator: str
    params: dict[str, Any] = Field(default_factory=dict)
    scaling: Scaling = "standard"

    @property
    def chosen_scaling(self) -> Scaling:
        return self.scaling

    @property
    def miniature(self) -> dict[str, Any]:
        return {"estimator": "DummyClassifier"}

    def check(self, data: Dataset) -> None:
        super().check(data)
        build_peer(self, data.outcome.has_classes, data.weights is not None)

    def decision(self, classes: Sequence[str], shares: np.ndarray) -> Decision | None:
        return super().decision(classes, shares) if self.steers_decisions else None


@dataclass(frozen=True)
class Peer:
    """It has no formula, so it takes arrays only."""

    estimator: Any
    classifies: bool

    def scores(self, x: np.ndarray) -> np.ndarray:
        expected = self.expected(x)
        assert expected is not None  # whatever needs scores refuses a peer without probabilities
        with np.errstate(divide="ignore"):  # it can rule a class out
            return np.log(expected) if self.classifies else expected

    def expected(self, x: np.ndarray) -> np.ndarray | None:
        """Its own values or probabilities, whose ties a way through scores would break."""
        if not self.classifies:
            return self.estimator.predict(x).reshape(len(x), -1)
        return self.estimator.predict_proba(x).astype(float) if hasattr(self.estimator, "predict_proba") else None


@cache
def peer_classes(role: str) -> dict[str, Any]:
    """scikit-learn's own classifiers or regressors. A spec can name these and nothing else."""
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter=role))


def build_peer(options: SklearnOptions, classifies: bool, weighted: bool) -> Any:
    from sklearn.utils.validation import has_fit_parameter

    role, other = ("classifier", "regressor") if classifies else ("regressor", "classifier")
    name, known = options.estimator, peer_classes(role)
    if name in peer_classes(other):
        raise InputError(f"{name} is a {other}, and this target needs a {role}. Choose one, or set data.task.")
    if name not in known:
        raise InputError(f"scikit-learn has no {role} '{name}'. Give a class name alone. {suggest(name, known)}")
    try:
        estimator = known[name]()
    except TypeError:
        raise InputError(f"{name} wraps other estimators, which a spec cannot describe. Choose another.") from None
    for key in options.params:
        if key not in (accepted := estimator.get_params()):
            raise InputError(f"{name} has no parameter '{key}'. {suggest(key, accepted)}")
    estimator.set_params(**options.params)
    if weighted and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{name} cannot weigh rows. Remove data.weight, or choose another estimator.")
    if options.steers_decisions and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{name} gives no probabilities, which a rule, priors, costs and a cut-off need. Remove them.")
    return estimator


def _keep_groups_whole(
    estimator: Any, sample: Sample, arguments: dict[str, Any], rng: np.random.Generator
) -> dict[str, Any]:
    """Give an estimator that splits its rows our splits: as its `cv`, or among the arguments of its `fit`."""
    from sklearn.model_selection import PredefinedSplit
    from sklearn.utils.validation import has_fit_parameter

    parameters = estimator.get_params()
    strata = (
        sample
        if sample.outcome.has_classes
        else replace(sample, target=np.zeros(len(sample.x), int), outcome=Classes(1))
    )
    if "cv" in parameters and isinstance(parameters["cv"], int | None):
        folds = strata.folds(parameters["cv"] or _USUAL_FOLDS, rng)
        if folds.max() >= 0:
            estimator.set_params(cv=PredefinedSplit(folds))
    stopping, share = parameters.get("early_stopping"), parameters.get("validation_fraction")
    stops_early = len(sample.x) > _ROWS_FOR_EARLY_STOPPING if stopping == "auto" else stopping
    if not (stops_early and share and has_fit_parameter(estimator, "X_val")):
        return arguments
    held = strata.hold_out(share if share < 1 else share / len(sample.x), rng)
    if not held.any():
        return arguments
    estimator.set_params(early_stopping=True)
    split = {name: values for name, values in arguments.items() if values is not None}
    training = {name: values[~held] for name, values in split.items()}
    return training | {f"{name}_val": values[held] for name, values in split.items()}


def _fit_peer(options: SklearnOptions, sample: Sample, context: FitContext) -> Fit:
    estimator = build_peer(options, sample.outcome.has_classes, sample.weights is not None)
    if "random_state" in estimator.get_params() and "random_state" not in options.params:
        estimator.set_params(random_state=context.seed)
    target = sample.target[:, 0] if sample.target.shape[1:] == (1,) else sample.target
    arguments = {"X": sample.x, "y": target, "sample_weight": sample.weights}
    if sample.groups is not None:
        arguments = _keep_groups_whole(estimator, sample, arguments, np.random.default_rng(context.seed))
    given = {name: value for name, value in arguments.items() if value is not None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.fit(given.pop("X"), given.pop("y"), **given)
    return Fit(
        Peer(estimator, sample.outcome.has_classes),
        {"warning": str(caught[0].message).splitlines()[0]} if caught else {},
    )


SKLEARN = Kind(
    SklearnOptions, _fit_peer, None, tasks=("classification", "regression"), description="an estimator of scikit-learn"
)
