"""The models as scikit-learn estimators. A parameter means what the spec option of its name means."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin

from nldacli.api.base import Classifier, Estimator, Seed

Priors = Mapping[Any, float] | Sequence[float] | None
Costs = Mapping[Any, Mapping[Any, float]] | Sequence[Sequence[float]] | None


class _Discriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    def transform(self, X: Any) -> np.ndarray:
        """The discriminant projection: at most one column fewer than there are classes."""
        inputs = self._inputs(X)
        return self._predictor.transform(inputs)

    @property
    def _n_features_out(self) -> int:
        return self._predictor.model.vectors.shape[1]


class FisherDiscriminant(_Discriminant):
    """Fisher's linear discriminant, in the data's own units. It draws nothing at random."""

    _kind = "fisher"

    def __init__(
        self, *, rule: str | None = None, priors: Priors = None, costs: Costs = None, random_state: Seed = None
    ) -> None:
        self.rule = rule
        self.priors = priors
        self.costs = costs
        self.random_state = random_state


class NLDAClassifier(_Discriminant):
    """A small network trained on Fisher's criterion. A parameter left at None adapts to the table and to the others.

    After `fit`, `details_` holds the width and penalty that were chosen, the criterion and why training stopped.
    """

    _kind = "nlda"

    def __init__(
        self,
        hidden: int | Sequence[int] | str | None = None,
        *,
        activation: str = "tanh",
        criterion: str = "J3",
        penalty: float | str | None = None,
        members: int | None = None,
        scaling: str | None = None,
        precision: str = "float64",
        optimizer: str = "lbfgs",
        line_search: bool | None = None,
        inner_steps: int | None = None,
        learning_rate: float | None = None,
        schedule: str | None = None,
        information: str = "full",
        variant: str = "polak-ribiere",
        epochs: int | None = None,
        tolerance: float | None = None,
        max_seconds: float | None = None,
        target_value: float | None = None,
        validation_share: float | None = None,
        patience: int = 20,
        rule: str | None = None,
        priors: Priors = None,
        costs: Costs = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.criterion = criterion
        self.penalty = penalty
        self.members = members
        self.scaling = scaling
        self.precision = precision
        self.optimizer = optimizer
        self.line_search = line_search
        self.inner_steps = inner_steps
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.information = information
        self.variant = variant
        self.epochs = epochs
        self.tolerance = tolerance
        self.max_seconds = max_seconds
        self.target_value = target_value
        self.validation_share = validation_share
        self.patience = patience
        self.rule = rule
        self.priors = priors
        self.costs = costs
        self.n_jobs = n_jobs
        self.random_state = random_state


class OPELMClassifier(Classifier):
    """Random neurons, ranked and pruned by leave-one-out error, with calibrated class probabilities."""

    _kind = "op-elm"

    def __init__(
        self,
        neurons: int = 100,
        *,
        preset: str = "default",
        neuron_types: Sequence[str] | None = None,
        rule: str | None = None,
        priors: Priors = None,
        costs: Costs = None,
        random_state: Seed = None,
    ) -> None:
        self.neurons = neurons
        self.preset = preset
        self.neuron_types = neuron_types
        self.rule = rule
        self.priors = priors
        self.costs = costs
        self.random_state = random_state


class CommitteeClassifier(Classifier):
    """The best combination of several OP-ELMs, with calibrated class probabilities."""

    _kind = "committee"

    def __init__(
        self,
        neurons: int = 100,
        *,
        members: int = 20,
        preset: str = "default",
        neuron_types: Sequence[str] | None = None,
        rule: str | None = None,
        priors: Priors = None,
        costs: Costs = None,
        random_state: Seed = None,
    ) -> None:
        self.neurons = neurons
        self.members = members
        self.preset = preset
        self.neuron_types = neuron_types
        self.rule = rule
        self.priors = priors
        self.costs = costs
        self.random_state = random_state


class _Regressor(RegressorMixin, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has one column or several. A whole-number weight counts as that many rows."""
        inputs, y, weights = self._training_rows(X, y, sample_weight, multi_output=True, y_numeric=True)
        self._is_flat = y.ndim == 1
        return self._fit(inputs, y.astype(float).reshape(len(y), -1), weights, None, {})

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        values = self._predictor.predict(inputs).values
        return values[:, 0] if self._is_flat else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class OPELMRegressor(_Regressor):
    """Random neurons, ranked by least-angle regression and pruned by leave-one-out error."""

    _kind = "op-elm"

    def __init__(
        self,
        neurons: int = 100,
        *,
        preset: str = "default",
        neuron_types: Sequence[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.neurons = neurons
        self.preset = preset
        self.neuron_types = neuron_types
        self.random_state = random_state


class CommitteeRegressor(_Regressor):
    """The best combination of several OP-ELMs."""

    _kind = "committee"

    def __init__(
        self,
        neurons: int = 100,
        *,
        members: int = 20,
        preset: str = "default",
        neuron_types: Sequence[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.neurons = neurons
        self.members = members
        self.preset = preset
        self.neuron_types = neuron_types
        self.random_state = random_state


# A pickle names its class by this module: the public one, which will stay.
for _estimator in (
    FisherDiscriminant,
    NLDAClassifier,
    OPELMClassifier,
    CommitteeClassifier,
    OPELMRegressor,
    CommitteeRegressor,
):
    _estimator.__module__ = "nldacli"
