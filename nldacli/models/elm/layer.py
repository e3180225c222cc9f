"""A layer of random neurons: how it is drawn, evaluated, cut down and merged with others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from nldacli.models.centres import mixed_centres, squared_distances
from nldacli.models.elm.options import UNIFORM_LIMITS, ElmOptions

_MOST_ROWS_SEARCHED = 1000  # for the neighbours that a Gaussian neuron's centre is the mean of


@dataclass(frozen=True)
class HiddenLayer:
    """Linear neurons x_j, then logistic ones 1 / (1 + exp(−w·x − b)), then Gaussian ones exp(−Σ p_j (x_j − c_j)²)."""

    linear_inputs: np.ndarray  # (linear,) int64: j
    logistic_weights: np.ndarray  # (logistic, inputs): w
    logistic_biases: np.ndarray  # (logistic,): b
    gaussian_centres: np.ndarray  # (gaussian, inputs): c
    gaussian_precisions: np.ndarray  # (gaussian, inputs): p

    @classmethod
    def logistic(cls, weights: np.ndarray, biases: np.ndarray) -> "HiddenLayer":
        """A layer of logistic neurons alone."""
        no_neurons = np.empty((0, weights.shape[1]))
        return cls(np.empty(0, np.int64), weights, biases, no_neurons, no_neurons)

    def __len__(self) -> int:
        return len(self.linear_inputs) + len(self.logistic_biases) + len(self.gaussian_centres)

    def by_type(self, per_neuron: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Views of the linear, logistic and Gaussian parts of an array whose first axis is the neurons."""
        first = len(self.linear_inputs)
        second = first + len(self.logistic_biases)
        return per_neuron[:first], per_neuron[first:second], per_neuron[second:]

    def activations(self, x: np.ndarray) -> np.ndarray:
        """(neurons, rows), from x (rows, inputs)."""
        values = np.empty((len(self), len(x)))
        linear, logistic, gaussian = self.by_type(values)
        linear[:] = x.T[self.linear_inputs]

        np.matmul(-self.logistic_weights, x.T, out=logistic)
        logistic -= self.logistic_biases[:, None]
        with np.errstate(over="ignore"):  # 1 / inf is the right answer; scipy's expit takes four times as long
            np.exp(logistic, out=logistic)
        logistic += 1.0
        np.reciprocal(logistic, out=logistic)

        if len(gaussian):
            weighted_centres = self.gaussian_precisions * self.gaussian_centres
            exponent = 2.0 * weighted_centres @ x.T - self.gaussian_precisions @ (x * x).T
            np.exp(exponent - (weighted_centres * self.gaussian_centres).sum(axis=1)[:, None], out=gaussian)
        return values

    def subset(self, kept: np.ndarray) -> "HiddenLayer":
        """The neurons that the mask `kept` marks."""
        linear, logistic, gaussian = self.by_type(kept)
        return HiddenLayer(
            self.linear_inputs[linear],
            self.logistic_weights[logistic],
            self.logistic_biases[logistic],
            self.gaussian_centres[gaussian],
            self.gaussian_precisions[gaussian],
        )


def merge_layers(layers: Sequence[HiddenLayer], output_weights: Sequence[np.ndarray]) -> tuple[HiddenLayer, np.ndarray]:
    """One layer and its output weights (neurons, outputs) that give the sum of the outputs of `layers`."""
    parts = [layer.by_type(weights) for layer, weights in zip(layers, output_weights, strict=True)]
    linear, logistic, gaussian = (np.concatenate(of_one_type) for of_one_type in zip(*parts, strict=True))
    linear_inputs, place = np.unique(np.concatenate([layer.linear_inputs for layer in layers]), return_inverse=True)
    shared_linear = np.zeros((len(linear_inputs), linear.shape[1]))
    np.add.at(shared_linear, place, linear)
    merged = HiddenLayer(
        linear_inputs,
        np.concatenate([layer.logistic_weights for layer in layers]),
        np.concatenate([layer.logistic_biases for layer in layers]),
        np.concatenate([layer.gaussian_centres for layer in layers]),
        np.concatenate([layer.gaussian_precisions for layer in layers]),
    )
    return merged, np.concatenate([shared_linear, logistic, gaussian])


def draw_layer(
    x: np.ndarray, groups: np.ndarray | None, relevance: np.ndarray, options: ElmOptions, rng: np.random.Generator
) -> HiddenLayer:
    """Random neurons for standardised x (rows, inputs).

    `relevance` (inputs,) is positive. A neuron that uses only some inputs is likelier to get the relevant ones.
    """
    inputs = x.shape[1]
    # Half of the probability is shared equally, since an input can matter without being correlated with the target.
    chances = inputs * relevance + relevance.sum()
    linear, logistic, gaussian = _neuron_counts(options.types, options.neurons, inputs)
    linear_inputs = np.flatnonzero(_draw_order(1, relevance**2, rng)[0] < linear)

    if limit := UNIFORM_LIMITS.get(options.preset):
        weights, biases = rng.uniform(-limit, limit, (logistic, inputs)), rng.uniform(-limit, limit, logistic)
        shares = np.ones((gaussian, inputs)) / inputs
    else:
        gains = _log_uniform(1, 3, logistic, rng)
        weights = rng.normal(size=(logistic, inputs)) * gains[:, None] * np.sqrt(_input_shares(logistic, chances, rng))
        biases = rng.normal(size=logistic) * np.maximum(1, gains / 2)
        shares = _input_shares(gaussian, chances, rng)
    centres = _centres_near(x[rng.integers(len(x), size=gaussian)], x, groups)
    return HiddenLayer(linear_inputs, weights, biases, centres, shares * _log_uniform(0.05, 1, (gaussian, 1), rng))


def _centres_near(seeds: np.ndarray, x: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if not len(seeds):
        return seeds
    searched = slice(None, None, 1 + len(x) // _MOST_ROWS_SEARCHED)
    groups = None if groups is None else groups[searched]
    return mixed_centres(x[searched], groups, squared_distances(seeds, x[searched]))


def _neuron_counts(types: Collection[str], neurons: int, inputs: int) -> tuple[int, int, int]:
    """How many neurons are linear, logistic and Gaussian. Beside other types, at most half are linear."""
    if inputs == 0:
        return 0, 0, 0
    nonlinear_types = len(set(types) - {"linear"})
    if nonlinear_types == 0:
        return min(inputs, neurons), 0, 0
    linear = min(inputs, neurons // 2) if "linear" in types else 0
    gaussian = (neurons - linear) // nonlinear_types if "gaussian" in types else 0
    return linear, neurons - linear - gaussian, gaussian


def _input_shares(neurons: int, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(neurons, inputs): 1/k at the k inputs that a neuron uses. One neuron in four uses all, the others 1 to 3."""
    inputs = len(chances)
    seen = np.where(rng.random(neurons) < 0.25, inputs, np.minimum(inputs, rng.integers(1, 4, neurons)))[:, None]
    return (_draw_order(neurons, chances, rng) < seen) / seen


def _draw_order(draws: int, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(draws, inputs): each input's place, from 0, in a draw without replacement in proportion to `chances`."""
    return (rng.exponential(size=(draws, len(chances))) / chances).argsort(axis=1).argsort(axis=1)


def _log_uniform(low: float, high: float, shape: int | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))
