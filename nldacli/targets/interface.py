"""What a kind of outcome must say, so that a model can give scores and know no kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from nldacli.data.dataset import Dataset

Values = Any  # (rows, columns): an array, or what stands for one in reasons and in an ONNX graph

_MOST_SLICES, _ROWS_PER_SLICE = 8, 10


@dataclass(frozen=True)
class Loss(ABC):
    """What a fit minimises on some rows, as a function of its outputs, which are laid out as (…, outputs, rows).

    Weights broadcast against the outputs, and are 0 for a row that a trial holds out. Derivatives are per unit of
    weight. They may depend on the other rows, as those of a partial likelihood do.
    """

    target: np.ndarray  # (…, rows), encoded as the loss needs it

    @property
    def outputs(self) -> int:
        return len(self.target)

    def of_rows(self, rows: np.ndarray) -> Self:
        return replace(self, target=self.target.take(rows, axis=-1))

    @abstractmethod
    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        """(outputs,): the model that knows no input."""

    @abstractmethod
    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        """The weighted sum of the rows' losses. `outputs` is overwritten by the gradient, which saves a large array."""

    @abstractmethod
    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The second derivative by each output."""

    def usual_curvature(self, weights: np.ndarray) -> np.ndarray:
        """(outputs,): the mean curvature at the best constant."""
        constant = np.tile(self.best_constant(weights)[:, None], len(weights))
        return self.curvature(constant, weights) @ weights / weights.sum()

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        """The linear map from outputs, or their coefficients, (outputs, …) to a model's scores (…, scores)."""
        return values.T.astype(float, order="C")

    @property
    def origin(self) -> np.ndarray | float:
        """The scores where every output is 0."""
        return 0.0


@dataclass(frozen=True)
class Outcome(ABC):
    """A kind of outcome. It is saved with a model, so its fields are part of the file's format.

    Unless a kind overrides them, the methods are for a target of (rows, size) numbers with a score for each.

    Attributes
    ----------
    task
        Its name, as `Dataset.task` and a model file have it.
    noun
        What the target is, in a message.
    loss_name
        The metric that is the mean of `row_losses`.
    usual_models
        What a spec without `models` trains: the default and its baselines. These kinds of model serve the outcome.
    has_classes
        Whether it has a probability for each class, and so a decision.
    """

    size: int  # of a row's scores

    task: ClassVar[str]
    noun: ClassVar[str]
    loss_name: ClassVar[str]
    usual_models: ClassVar[Sequence[Mapping[str, object]]]
    has_classes: ClassVar[bool] = False

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(data.target.shape[1])

    @abstractmethod
    def loss(self, target: np.ndarray, weights: np.ndarray) -> Loss: ...

    @abstractmethod
    def expected(self, scores: Values) -> Values:
        """The inverse link: probabilities, or predicted values. It is also exported, so it is a formula as a term's."""

    @abstractmethod
    def row_losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        """(rows, variants), from scores (rows, variants, size)."""

    def as_numbers(self, target: np.ndarray) -> np.ndarray:
        """(rows, size): what a least-squares fit would aim at."""
        return target

    def centred(self, target: np.ndarray) -> np.ndarray:
        """`as_numbers`, about their mean and of comparable sizes."""
        return (target - target.mean(axis=0)) / (target.std(axis=0) + 1e-300)

    def strata(self, target: np.ndarray) -> np.ndarray:
        """(rows,) labels from 0, each of which occurs. Folds are balanced in them, and a network separates them.

        Fisher's criterion on slices of a number is sliced inverse regression (Li, 1991).
        """
        centred = self.centred(target)
        leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        count = int(np.clip(len(target) // _ROWS_PER_SLICE, 2, _MOST_SLICES))
        edges = np.quantile(leading, np.arange(1, count) / count, method="inverted_cdf")
        # Rows that tie at an edge, such as zeros, are parted from those on both sides of them.
        ties = [edge for edge in edges if np.count_nonzero(leading == edge) >= _ROWS_PER_SLICE]
        return np.unique(edges.searchsorted(leading) + np.searchsorted(ties, leading, "right"), return_inverse=True)[1]

    @property
    def contrasts(self) -> np.ndarray:
        """(size, directions): orthonormal directions in which a change of the scores changes the prediction."""
        return np.eye(self.size)

    def explained(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The number that a row's reasons add up to. Drops the last axis."""
        return scores[..., output]

    def each_explained(self, scores: np.ndarray) -> np.ndarray:
        """`explained` for every output at once, along the last axis."""
        return scores

    def columns(self, targets: Sequence[str], classes: Sequence[str]) -> list[str]:
        """The header of a table of predictions."""
        return ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
