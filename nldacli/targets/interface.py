"""What a kind of outcome must say, so that models, evidence and reports need know no kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from nldacli.errors import InputError
from nldacli.targets.metrics.interface import AnsweredRows, EventRows, Metric
from nldacli.targets.sample_size import SampleSize

Values = Any  # (rows, columns): an array, or what stands for one in reasons and in an ONNX graph

USUAL_LEVEL = 0.9  # of a prediction's interval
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

    def dispersion(self, mean_loss: float) -> float:
        """What the loss must be divided by to be a negative log-likelihood, for a model with this loss a row."""
        return 1.0

    @property
    def least_squares_target(self) -> np.ndarray | None:
        """(outputs, rows), if the loss is half the squared distance from it. Some fits are then exact, or quicker."""
        return None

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
        Its name, as `data.task`, a model file and a results folder have it.
    noun
        What the target is, in a message.
    loss_name
        The metric that is the mean of `row_losses`. Models are ranked by it.
    loss_words
        That metric, in a sentence.
    score_name
        What a score is, in a sentence. Effects and reasons are on this scale.
    metrics
        The columns of runs.csv, the intervals, the comparisons, the terminal and the page all come from these.
    brief_metrics, window_metrics
        The names of those that compare a selected model with the full one, and that describe a window in time.
    metrics_sentence
        What the report's account of the method says of them.
    default_kind
        The kind of model to use where only one is.
    usual_models
        What a spec without `models` trains: the default and its baselines. These kinds of model serve the outcome.
    has_intervals
        Whether a prediction comes with an interval. Answers then have `interval_columns` after the predictions.
    has_classes
        Whether the target is read as labels, with a probability for each and a decision. Otherwise it is numbers.
    is_ordered
        Whether its classes run from the lowest to the highest.
    ratio_name
        What the exponential of a linear model's coefficient is called.
    flagged_levels
        A category of up to so many levels gets a flag for each, even from a model that would give it scores.
    event_column
        The column of intervals.csv and differences.csv that names a figure's event.
    """

    size: int  # of a row's scores

    task: ClassVar[str]
    noun: ClassVar[str]
    loss_name: ClassVar[str]
    loss_words: ClassVar[str]
    score_name: ClassVar[str] = "score"
    metrics: ClassVar[Sequence[Metric]]
    brief_metrics: ClassVar[Sequence[str]]
    window_metrics: ClassVar[Sequence[str]]
    metrics_sentence: ClassVar[str] = ""
    default_kind: ClassVar[str] = "nlda"
    usual_models: ClassVar[Sequence[Mapping[str, object]]]
    has_intervals: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    flagged_levels: ClassVar[int] = 0
    is_ordered: ClassVar[bool] = False
    ratio_name: ClassVar[str] = "odds ratio"
    event_column: ClassVar[str] = "class"

    @classmethod
    def of(cls, target: np.ndarray, classes: Sequence[str]) -> Self:
        """For a table's target. A kind raises an InputError here if the values do not suit it."""
        return cls(target.shape[1])

    @property
    def record(self) -> dict[str, object]:
        """For a results folder. `table.recorded_outcome` reads it."""
        return {"task": self.task, **asdict(self)}

    # Fitting

    @abstractmethod
    def loss(self, target: np.ndarray, weights: np.ndarray) -> Loss: ...

    def loss_of_scores(self, target: np.ndarray, weights: np.ndarray) -> Loss:
        """A loss whose outputs can give any scores, such as those of a model that was fitted to other rows."""
        return self.loss(target, weights)

    @abstractmethod
    def expected(self, scores: Values) -> Values:
        """The inverse link: probabilities, or predicted values. It is also exported, so it is a formula as a term's."""

    @abstractmethod
    def row_losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        """(rows, variants), from scores (rows, variants, size)."""

    def losses_among(self, target: np.ndarray, weights: np.ndarray | None) -> Callable[[np.ndarray, slice], np.ndarray]:
        """`row_losses` for some of these rows at a time. Under censoring, a row's loss depends on the other rows."""
        return lambda scores, rows: self.row_losses(scores, target[rows])

    def as_numbers(self, target: np.ndarray) -> np.ndarray:
        """(rows, size): what a least-squares fit would aim at."""
        return target

    def centred(self, target: np.ndarray) -> np.ndarray:
        """`as_numbers`, about their mean and of comparable sizes."""
        return (target - target.mean(axis=0)) / (target.std(axis=0) + 1e-300)

    def trends(self, target: np.ndarray) -> np.ndarray:
        """(rows, few): what a search among many inputs should aim at. Each further column costs it power."""
        return self.centred(target)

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

    def split_strata(self, target: np.ndarray) -> np.ndarray:
        """(rows,) labels from 0, of which a test set or a sample of rows should have its share."""
        return np.zeros(len(target), np.int64)

    def is_informative(self, target: np.ndarray) -> np.ndarray:
        """(rows,): those whose number sets how much can be learnt, as that of the events does."""
        return np.ones(len(target), bool)

    # Explaining

    @property
    def contrasts(self) -> np.ndarray:
        """(size, directions): orthonormal directions in which a change of the scores changes the prediction."""
        return np.eye(self.size)

    def output_names(self, targets: Sequence[str], classes: Sequence[str]) -> Sequence[str]:
        """Of the numbers that can be explained."""
        return classes or targets

    def explained(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The number that a row's reasons add up to. Drops the last axis."""
        return scores[..., output]

    def each_explained(self, scores: np.ndarray) -> np.ndarray:
        """`explained` for every output at once, along the last axis."""
        return scores

    def explained_words(self, targets: Sequence[str], positive: str | None) -> str:
        """What `explained` is, in a sentence."""
        return f"{self.score_name} of {' or '.join(targets)}"

    def explained_probability(self, total: float) -> float | None:
        """The probability that goes with a value of `explained`, if one does."""
        return None

    # Testing

    def answers(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The predictions, and the probabilities of the events, where no decision is made."""
        return expected, None

    def expected_without_inputs(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The best that can be said of every row alike. A model must beat it to be recommended."""
        return np.average(target, axis=0, weights=weights)

    def metrics_of(self, scope: str) -> list[Metric]:
        return [metric for metric in self.metrics if metric.scope == scope]

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    @property
    def headlines(self) -> dict[str, Metric]:
        """By name, the metrics of the summary and of comparisons."""
        return {metric.name: metric for metric in self.metrics if metric.is_headline}

    @property
    def subgroup_metrics(self) -> Sequence[str]:
        """The names of those that describe a subgroup, the most telling first."""
        return self.window_metrics

    @property
    def leading_metrics(self) -> Sequence[str]:
        """Models are ranked by the first of these that they all have."""
        return (self.loss_name,)

    @property
    def events(self) -> int:
        """How many events it gives probabilities of. Each gets curves, and the metrics of one event."""
        return 0

    @property
    def horizons(self) -> tuple[float, ...]:
        """For a time to an event, the times by which it may have happened. These are its events."""
        return ()

    def with_horizons(self, horizons: Sequence[float]) -> Self:
        raise InputError(f"data.horizons is for a time to an event, and the target is {self.noun}.")

    def doubts(self, target: np.ndarray) -> list[str]:
        """Warnings about figures on these rows. Raises an InputError if there can be none."""
        return []

    def event(self, rows: AnsweredRows, label: int | None) -> EventRows:
        raise NotImplementedError

    def sample_size(
        self, target: np.ndarray, weights: np.ndarray | None, parameters: int, figures: Mapping[str, float]
    ) -> SampleSize | None:
        """The cases that a line through the inputs needs. `figures` are such a model's on held-out rows, or none."""
        return None

    def count_events(self, target: np.ndarray, label: int | None, positive: int | None) -> int | None:
        """The rows with the event that a figure is about, where those and not all rows set how sure it is."""
        return None

    def event_names(self, classes: Sequence[str]) -> Sequence[str]:
        return ()

    def main_events(self, positive: int | None) -> Sequence[int | None]:
        """Those whose calibration is drawn, and in which models are compared."""
        return range(self.events)

    # Tables

    def target_columns(self, targets: Sequence[str]) -> list[str]:
        return _columns("actual", targets)

    def prediction_columns(self, targets: Sequence[str]) -> list[str]:
        return _columns("prediction", targets)

    def interval_columns(self, targets: Sequence[str]) -> list[str]:
        pairs = zip(_columns("low", targets), _columns("high", targets), strict=True)
        return [name for pair in pairs for name in pair] if self.has_intervals else []

    def probability_columns(self, classes: Sequence[str]) -> list[str]:
        return []

    def shown_target(self, target: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """(rows,): the one value of each row that a figure shows."""
        return target[:, 0]

    def describe_follow_up(self, target: np.ndarray) -> dict[str, Any] | None:
        """For a manifest, where the outcome has horizons."""
        return None

    def summarise(self, target: np.ndarray, targets: Sequence[str], classes: Sequence[str]) -> dict[str, float]:
        """A few named numbers, by which new rows are compared with the training rows."""
        return dict(zip(targets, np.median(target, axis=0).tolist(), strict=False))


def _columns(word: str, targets: Sequence[str]) -> list[str]:
    return [word] if len(targets) == 1 else [f"{word}_{name}" for name in targets]
