"""Models to compare with, on the same splits: a constant answer, and any estimator in scikit-learn's style."""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from nldacli.data.columns.encoding import Scaling
from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, UnsuitedModelError, suggest
from nldacli.models.boosters import Booster, booster_of
from nldacli.models.decisions import Decision
from nldacli.models.importing import check_plain, import_estimator, own_estimators, package_digest, package_version
from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.options import DecisionOptions, ModelOptions
from nldacli.models.terms import ARCHIVE, Blend
from nldacli.targets.classes import Classes

_USUAL_FOLDS, _ROWS_FOR_EARLY_STOPPING = 5, 10_000  # scikit-learn's own defaults
_WRAPPED = ("estimator", "estimators", "base_estimator", "steps")


def _fit_constant(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    loss = sample.outcome.loss(sample.target, sample.row_weights)
    return Fit(Blend(loss.to_scores(loss.best_constant(sample.row_weights)) + loss.origin))


def _fit_mean(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    fit, cases = _fit_constant(options, sample, context), sample.groups
    cases = np.arange(len(sample.x)) if cases is None else cases
    mean, shares = fit.model.intercepts, sample.row_weights / sample.row_weights.sum()
    pulls = np.column_stack([np.bincount(cases, shares * column) for column in (sample.target - mean).T])
    left_out = mean - pulls[cases] / (1 - np.bincount(cases, shares)[cases, None]).clip(1e-3)
    return replace(fit, held_out=HeldOut.of_each_row(left_out))


MAJORITY = Kind(
    DecisionOptions, _fit_constant, ARCHIVE, is_constant=True, description="the classes' shares, as a baseline"
)
MEAN = replace(
    MAJORITY, options=ModelOptions, fit=_fit_mean, tasks=("regression",), description="the mean, as a baseline"
)
KAPLAN_MEIER = replace(
    MEAN, fit=_fit_constant, tasks=("survival",), description="Kaplan–Meier's estimate, as a baseline"
)


class SklearnOptions(DecisionOptions):
    estimator: str
    params: dict[str, Any] = Field(default_factory=dict)
    scaling: Scaling | None = None

    @field_validator("estimator")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        if "." in name:
            import_estimator(name)
        return name

    @property
    def package(self) -> str:
        return self.estimator.partition(".")[0] if "." in self.estimator else "sklearn"

    @property
    def booster(self) -> type[Booster] | None:
        return None if self.package == "sklearn" else booster_of(import_estimator(self.estimator))

    @property
    def chosen_scaling(self) -> Scaling:
        return self.scaling or "standard"

    @property
    def takes_plain_inputs(self) -> bool:
        return self.scaling is None and self.booster is not None

    @property
    def foreign_code(self) -> str:
        return package_digest(self.package)

    @property
    def used_params(self) -> dict[str, Any]:
        fixed = () if self.package == "sklearn" else ("n_jobs",) if self.booster is None else self.booster.fixed
        return {key: value for key, value in self.params.items() if key not in fixed}

    @property
    def notices(self) -> list[str]:
        ignored = ", ".join(key for key in self.params if key not in self.used_params)
        return [f"nlda sets {ignored} itself, so the value in params has no effect."] if ignored else []

    @property
    def miniature(self) -> dict[str, Any]:
        return {"estimator": "DummyClassifier"}

    def check(self, data: Dataset) -> None:
        build_peer(self, data.outcome.has_classes, data.weights is not None)
        super().check(data)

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


def _estimator_class(name: str, role: str) -> type:
    if "." in name:
        return import_estimator(name)
    known = own_estimators("classifier") | own_estimators("regressor")
    if name not in known:
        raise InputError(
            f"scikit-learn has no {role} '{name}'. {suggest(name, own_estimators(role))} A class of another package "
            "needs its module, as in lightgbm.LGBMClassifier."
        )
    return known[name]


def _parameter_names(estimator_class: type) -> list[str]:
    """A class that takes **kwargs hands them on to its bases."""
    parameters = list(inspect.signature(estimator_class).parameters.values())
    if any(each.kind == each.VAR_KEYWORD for each in parameters):
        bases = (base for base in estimator_class.__mro__[1:] if inspect.isfunction(vars(base).get("__init__")))
        parameters += [each for base in bases for each in inspect.signature(base).parameters.values()]
    return [each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def _construct(options: SklearnOptions, estimator_class: type) -> Any:
    name, params, booster = options.estimator, options.used_params, options.booster
    if options.package != "sklearn":
        check_plain(params)
    accepted = [*_parameter_names(estimator_class), *(booster.unlisted if booster else ())]
    for key in params:
        if key not in accepted:
            raise InputError(f"{name} has no parameter '{key}'. {suggest(str(key), accepted)}")
    parameters = inspect.signature(estimator_class).parameters.values()
    if any(each.name in _WRAPPED and each.default is each.empty for each in parameters):
        raise InputError(f"{name} wraps other estimators, which a spec cannot describe. Choose another.")
    try:
        return estimator_class(**params)
    except Exception as error:
        raise InputError(f"{name} cannot be built from these params ({error}).") from None


def _role_of(estimator: Any) -> str | None:
    """Packages that predate scikit-learn 1.6 have no tags."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return (has_tags and estimator.__sklearn_tags__().estimator_type) or getattr(estimator, "_estimator_type", None)


def build_peer(options: SklearnOptions, classifies: bool, weighted: bool) -> Any:
    from sklearn.utils.validation import has_fit_parameter

    role, other = ("classifier", "regressor") if classifies else ("regressor", "classifier")
    name, estimator = options.estimator, _construct(options, _estimator_class(options.estimator, role))
    if _role_of(estimator) == other:
        raise UnsuitedModelError(f"{name} is a {other}, and this target needs a {role}. Choose one, or set data.task.")
    if _role_of(estimator) != role:
        raise InputError(
            f"{name} is neither a classifier nor a regressor. Derive it from ClassifierMixin, if it is one."
        )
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
    strata = sample
    if not sample.outcome.has_classes:
        strata = replace(sample, target=np.zeros(len(sample.x), int), outcome=Classes(1))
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


def _fit_estimator(estimator: Any, sample: Sample, target: np.ndarray, seed: int) -> None:
    arguments = {"X": sample.x, "y": target, "sample_weight": sample.weights}
    if sample.groups is not None:
        arguments = _keep_groups_whole(estimator, sample, arguments, np.random.default_rng(seed))
    given = {name: value for name, value in arguments.items() if value is not None}
    estimator.fit(given.pop("X"), given.pop("y"), **given)


def _fit_peer(options: SklearnOptions, sample: Sample, context: FitContext) -> Fit:
    estimator = build_peer(options, sample.outcome.has_classes, sample.weights is not None)
    target = sample.target[:, 0] if sample.target.shape[1:] == (1,) else sample.target
    is_foreign, is_seeded = options.package != "sklearn", not {"random_state", "random_seed"}.isdisjoint(options.params)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if options.booster is not None:
            if not is_seeded:
                estimator.set_params(random_state=context.seed % 2**31)  # LightGBM's is a signed number of 32 bits
            estimator = options.booster(estimator, sample.categorical, context.threads)
            estimator.fit(sample, target)
        else:
            if "random_state" in estimator.get_params() and not is_seeded:
                estimator.set_params(random_state=context.seed)
            if "n_jobs" in estimator.get_params() and is_foreign:
                estimator.set_params(n_jobs=context.threads)
            _fit_estimator(estimator, sample, target, context.seed)
    details = {"warning": str(caught[0].message).strip().partition("\n")[0]} if caught else {}
    if is_foreign:
        details["package"] = f"{options.package} {package_version(options.package)}".strip()
    return Fit(Peer(estimator, sample.outcome.has_classes), details)


def _import_early(options: SklearnOptions) -> None:
    """Then no run's seconds include the import, and the limit on threads reaches the package's libraries."""
    if "." in options.estimator:
        import_estimator(options.estimator)


SKLEARN = Kind(
    SklearnOptions,
    _fit_peer,
    None,
    tasks=("classification", "regression"),
    prepare=_import_early,
    description="an estimator with scikit-learn's interface",
)
