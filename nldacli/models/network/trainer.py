"""Training one network, discriminant or perceptron, on one set of rows."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nldacli.kernels.activation import activated
from nldacli.kernels.criteria import J1, J3, VARIANCE_FLOOR, eliminated, merge_moments
from nldacli.kernels.passes import profiled_criterion
from nldacli.models.interface import Fit, FitDetails, Recorder, Sample
from nldacli.models.linear.discriminant import Discriminant, fisher_step
from nldacli.models.linear.ridge import relevance_shares
from nldacli.models.network.batch import Batch, Passes, class_scores
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.options import MlpOptions, NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.recipe import PenaltyPath
from nldacli.models.steps import Calibration
from nldacli.optim.loop import Descent, EpochMethod, Stopping, minimise
from nldacli.optim.steps import LimitedMemory, LineSearch, Masked, Objective, Point

_LBFGS_TOLERANCE = 1e-6
_OPENING_PENALTY, _OPENING_EPOCHS = 0.3, 100


class TrainedNetwork(NamedTuple):
    """Trained weights and the least-squares estimate of the class indicators: h @ slopes + intercepts."""

    shape: Shape
    weights: np.ndarray  # a perceptron's end in its output layer
    slopes: np.ndarray
    intercepts: np.ndarray
    penalty: float
    criterion_value: float = np.nan
    epochs: int = 0
    reason: str = ""

    @property
    def hidden_weights(self) -> np.ndarray:
        return self.weights[: self.shape.size]

    def estimates(self, x: np.ndarray) -> np.ndarray:
        return self.units(x) @ self.slopes + self.intercepts

    def units(self, x: np.ndarray) -> np.ndarray:
        """The last hidden layer's outputs, in the precision of x."""
        return self.shape.hidden(self.hidden_weights.astype(x.dtype), x, self._activate)

    def _activate(self, net_input: np.ndarray) -> np.ndarray:
        """NumPy's tanh is slow where there is no AVX-512."""
        return activated(np.ascontiguousarray(net_input), self.shape.gain)


def brier_score(estimates: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float:
    """Of estimates cut to [0, 1] and scaled to sum to 1."""
    shares = estimates.clip(1e-9, 1)
    shares /= shares.sum(axis=1, keepdims=True)
    if labels.ndim == 1:
        shares[np.arange(len(labels)), labels] -= 1
    else:  # memberships
        shares -= labels
    return float(np.average((shares**2).sum(axis=1), weights=weights))


@dataclass(frozen=True)
class Trainer:
    options: NldaOptions | MlpOptions
    passes: Passes
    validation: Sample | None = None
    counter: EpochCounter | None = None

    @classmethod
    def on(
        cls,
        options: NldaOptions | MlpOptions,
        shape: Shape,
        sample: Sample,
        rows: np.ndarray | None = None,
        threads: int = 1,
        validation: Sample | None = None,
        counter: EpochCounter | None = None,
    ) -> "Trainer":
        batch = Batch.of(sample.x, sample.target, sample.weights, rows, options.chosen_precision)
        return cls(options, Passes(batch, shape, threads), validation, counter)

    @property
    def _trained_shape(self) -> Shape:
        shape, classes = self.passes.shape, len(self.passes.batch.priors)
        return replace(shape, widths=(*shape.widths, classes)) if isinstance(self.options, MlpOptions) else shape

    def within(self, seconds: float | None) -> "Trainer":
        return replace(self, options=self.options.model_copy(update={"max_seconds": seconds}))

    def first_weights(self, seed: int, member: int) -> np.ndarray:
        """They depend on nothing but the shape, so that methods are compared from one start."""
        return self._trained_shape.first_weights(np.random.default_rng([seed, member]))

    def relevance_decay(self, weights: np.ndarray, path: PenaltyPath) -> np.ndarray:
        """Each weight's share of the penalty: more for an input that these weights make little use of."""
        shape = self._trained_shape
        sizes = np.linalg.norm(shape.layers(weights)[0][:, :-1], axis=0)
        decay = shape.penalised()
        shape.layers(decay)[0][:, :-1] = relevance_shares(sizes, path.relevance_power, path.relevance_floor)
        return decay

    def train(
        self,
        weights: np.ndarray,
        penalty: float,
        *,
        decay: np.ndarray | None = None,
        epochs: int | None = None,
        history: Recorder | None = None,
        alive: np.ndarray | None = None,
    ) -> TrainedNetwork:
        """`alive` is 0 for each weight that must stay 0, and 1 for the others."""
        options, objective = self.options, self._objective(penalty, decay)
        usual_tolerance = _LBFGS_TOLERANCE if options.optimizer == "lbfgs" else 0.0
        stopping = Stopping(
            epochs or options.epochs or options.usual_epochs,
            usual_tolerance if options.tolerance is None else options.tolerance,
            options.max_seconds,
            options.target_value,
            None if self.validation is None else lambda point: self._validation_error(point, penalty),
            options.patience,
        )

        def observe(epoch: int, point: Point, last: bool = False) -> None:
            if self.counter is not None and epoch and not last:
                self.counter.count()
            if history is not None and (last or history.is_due(epoch)):
                history.record(epoch, objective.criterion(point), lambda: self.plain_fit(point.weights, penalty))

        method = self._method(objective, weights)
        free = objective if alive is None else Masked(objective, alive)
        point, epochs, reason = minimise(free, weights, method, stopping, observe if history or self.counter else None)
        if history is not None and not history.is_due(epochs):
            observe(epochs, point, last=True)
        network = self.read_out(point.weights, penalty)
        return network._replace(criterion_value=objective.criterion(point), epochs=epochs, reason=reason)

    def train_unpenalised(self, weights: np.ndarray, history: Recorder | None = None) -> TrainedNetwork:
        """From first weights. With V solved for, J can always be lowered a little by sharpening the units, and L-BFGS
        follows that until they are steps with no gradient. So its first epochs have a penalty, under which the units
        find their directions first."""
        options = self.options
        epochs = options.epochs or options.usual_epochs
        if not isinstance(options, NldaOptions) or options.optimizer != "lbfgs" or epochs <= 2 * _OPENING_EPOCHS:
            return self.train(weights, 0.0, history=history)
        started = time.perf_counter()
        opening = self.train(weights, _OPENING_PENALTY, epochs=_OPENING_EPOCHS, history=history)
        if opening.reason in ("target", "time", "validation"):
            return opening._replace(penalty=0.0)
        left = options.max_seconds and options.max_seconds - (time.perf_counter() - started)
        rest = self.within(left).train(opening.weights, 0.0, epochs=epochs - opening.epochs, history=history)
        return rest._replace(epochs=opening.epochs + rest.epochs)

    def read_out(self, weights: np.ndarray, penalty: float) -> TrainedNetwork:
        shape, batch = self.passes.shape, self.passes.batch
        if isinstance(self.options, MlpOptions):
            from nldacli.models.thesis.perceptron import SquaredError

            error = SquaredError(self.passes, self.options.targets)
            output = error.split(weights)[1].T / np.diag(error.targets)
            return TrainedNetwork(shape, weights, output[:-1], output[-1], penalty)
        moments, width = self.passes.moments(weights), shape.widths[-1]
        total = moments[:width] + (penalty / batch.rows + VARIANCE_FLOOR) * np.eye(width)
        slopes = np.linalg.solve(total, moments[width:-1].T * batch.priors)
        return TrainedNetwork(shape, weights, slopes, batch.priors - moments[-1] @ slopes, penalty)

    def plain_model(self, weights: np.ndarray, penalty: float) -> Discriminant:
        """The model as the thesis has it: Gaussian classes along Fisher's vectors."""
        shape, priors = self.passes.shape, self.passes.batch.priors
        moments = self.passes.moments(weights[: shape.size])
        width = shape.widths[-1]
        moments[:width] += (penalty / self.passes.batch.rows + VARIANCE_FLOOR) * np.eye(width)
        return Discriminant.gaussian(shape, weights[: shape.size], fisher_step(moments, priors)[0], moments, priors)

    def plain_fit(self, weights: np.ndarray, penalty: float) -> Fit:
        """That model or, for a perceptron, its own outputs read as probabilities."""
        model = self.plain_model(weights, penalty)
        if isinstance(self.options, NldaOptions):
            return Fit(model)
        network = self.read_out(weights, penalty)
        model = replace(model, slopes=network.slopes, intercepts=network.intercepts)
        return Fit(model, steps=(Calibration.neutral(len(model.intercepts)),))

    def _objective(self, penalty: float, decay: np.ndarray | None) -> Objective:
        options = self.options
        if isinstance(options, MlpOptions):
            from nldacli.models.thesis.perceptron import SquaredError

            return SquaredError(self.passes, options.targets, penalty, decay)
        if options.optimizer != "lbfgs":
            from nldacli.models.thesis.alternating import AlternatingCriterion

            return AlternatingCriterion(self.passes, options.criterion, penalty, decay)
        return ProfiledCriterion(self.passes, options.criterion, penalty, decay)

    def _method(self, objective: Objective, weights: np.ndarray) -> EpochMethod:
        options = self.options
        if options.optimizer != "lbfgs":
            from nldacli.models.thesis.optimizers import build_method

            # For on-line descent's order of rows; the weights make it differ from seed to seed.
            return build_method(options, objective, np.random.default_rng(weights[:4].view(np.uint64)))
        direction = LimitedMemory(len(weights), pairs=10 if options.chosen_precision == "float32" else 20)
        return Descent(direction, LineSearch(), options.steps_per_epoch)

    def _validation_error(self, point: Point, penalty: float) -> float:
        rows = self.validation
        assert rows is not None
        return brier_score(self.read_out(point.weights, penalty).estimates(rows.x), rows.target, rows.weights)


def network_details(members: list[TrainedNetwork]) -> FitDetails:
    first = members[0]
    return {
        "criterion_value": float(np.mean([member.criterion_value for member in members])),
        "hidden": "x".join(map(str, first.shape.widths[1:])),
        "penalty": first.penalty,
        "members": len(members),
        "epochs": first.epochs,
        "stop_reason": first.reason,
    }


class ProfiledCriterion:
    """The default objective, with the projection V solved for: log J(S_T + (λ/N)·Id) + (λ/N)·Σ decay·w².

    `decay` is 1 for a weight and 0 for a bias, unless it is given.
    J2 is accepted for two classes, where the three criteria are one function.
    """

    def __init__(self, passes: Passes, criterion: str, penalty: float, decay: np.ndarray | None = None) -> None:
        self.passes, self._code = passes, J1 if criterion == "J1" else J3
        self.ridge = penalty / passes.batch.rows
        self._twice_decay = 2 * self.ridge * (passes.shape.penalised() if decay is None else decay)
        self._priors = passes.batch.priors
        self._scores = class_scores(self._priors)
        memory = (passes.batch.shares, passes.kept, passes.work[0], passes.centred[0], passes.moment_sums)
        self._arguments = (*passes.table, *memory, self._priors, self._scores, self._code, self.ridge)
        self._latest: np.ndarray | None = None

    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        passes = self.passes
        # One call saves microseconds and takes seconds to compile, which the default's float32 is spared.
        if passes.chunks == 1 and passes.dtype == np.float64:
            gradient = np.empty(len(weights))
            value = profiled_criterion(weights, *self._arguments, gradient)
        else:
            moments = passes.moments(weights)
            value, *terms = eliminated(moments, self._scores, self._priors, self._code, self.ridge, passes.weights)
            gradient = passes.gradient(*terms)
        if self.ridge:
            pull = self._twice_decay * weights
            value += 0.5 * float(pull.dot(weights))
            gradient += pull
        self._latest = weights
        return Point(weights, value, gradient)

    def criterion(self, point: Point) -> float:
        value, passes = point.value, self.passes
        if self.ridge:
            if point.weights is not self._latest:
                self.evaluate(point.weights)
            moments = merge_moments(passes.moment_sums, self._priors)
            value = eliminated(moments, self._scores, self._priors, self._code, 0.0, passes.weights)[0]
        return math.exp(value) if value < 700 else math.inf
