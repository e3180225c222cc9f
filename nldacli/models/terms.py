"""The terms that fitted models are sums of, each with its one formula.

A formula is written in NumPy's notation, and is given one of three things as `x`: an array; `Mixtures`, which evaluates
it on the many altered rows that an explanation needs; or a `Tensor`, which records it as an ONNX graph. Where the time
of an explanation goes, Mixtures has a kernel, `through_…`, that takes over the last step. An operation in place saves
an array's memory; the other two return a new value for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import imul
from typing import Self

import numpy as np

from nldacli.models.network.shape import Shape, row_blocks
from nldacli.targets.interface import Values

_VALUES_AT_ONCE = 2**16  # so many stay in the cache
_FEWEST_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Term(ABC):
    """Some features of the encoded inputs, times their slopes. Its fields are part of the model file's format."""

    slopes: np.ndarray  # (…, features, scores)

    @abstractmethod
    def scores(self, x: Values) -> Values: ...

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> Sequence[Self]:
        """Fewer or smaller terms with the same sum."""
        return terms

    @property
    def values_per_row(self) -> int:
        """In the largest array of its formula."""
        return self.slopes[..., 0].size

    def times(self, weight: float) -> Self:
        return replace(self, slopes=weight * self.slopes)


def sum_of_terms(intercepts: np.ndarray, terms: Sequence[Term], x: Values) -> Values:
    """(rows, scores)."""
    if not isinstance(x, np.ndarray):
        parts = [term.scores(x) for term in terms] or [x[:, np.arange(1)] @ np.zeros((1, len(intercepts)))]
        return sum(parts, intercepts)
    total = np.tile(intercepts[:, None], len(x)).T  # contiguous columns make sums over a few classes much faster
    for term in terms:
        for rows in row_blocks(len(x), max(_FEWEST_ROWS_AT_ONCE, _VALUES_AT_ONCE // (1 + term.values_per_row))):
            total[rows] += term.scores(x[rows])
    return total


def _grouped(keys: Iterable[object]) -> list[list[int]]:
    """The positions of each distinct key."""
    places: dict[object, list[int]] = {}
    for place, key in enumerate(keys):
        places.setdefault(key, []).append(place)
    return list(places.values())


@dataclass(frozen=True)
class Line(Term):
    def scores(self, x: Values) -> Values:
        return x @ self.slopes

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> list[Self]:
        return [cls(np.sum([term.slopes for term in terms], axis=0))]


@dataclass(frozen=True)
class Ramps(Term):
    """Each feature is a product of ramps. Ramp r is clip((x[columns[r]] − starts[r]) / lengths[r], 0, 1)."""

    columns: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray  # negative for a falling ramp
    factors: np.ndarray  # (features, most factors): the ramps of each, filled up with len(columns), which means 1

    def scores(self, x: Values) -> Values:
        columns, starts, gains = self._with_filler
        values = x[:, columns]
        values -= starts
        values *= gains
        values = values.clip(0.0, 1.0, out=values)
        if hasattr(values, "through_products"):
            return values.through_products(self.factors, self.slopes)
        return reduce(imul, (values[:, factor] for factor in self.factors.T)) @ self.slopes

    @property
    def values_per_row(self) -> int:
        return len(self.columns)

    @cached_property
    def _with_filler(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One more ramp, which starts so early that it is always 1."""
        return np.append(self.columns, 0), np.append(self.starts, -np.inf), 1 / np.append(self.lengths, 1)

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> list[Self]:
        """The slopes of shared features are added, unused ones are dropped, and products of one length are joined."""
        distinct = []
        for same in _grouped(id(term.factors) for term in terms):
            slopes = np.sum([terms[place].slopes for place in same], axis=0)
            if slopes.any():
                distinct.append(replace(terms[same[0]], slopes=slopes)._without_unused())
        alike = _grouped(term.factors.shape[1] for term in distinct)
        return [cls._joined([distinct[place] for place in same]) for same in alike]

    def _without_unused(self) -> Self:
        kept = self.slopes.any(axis=1)
        used, renumbered = np.unique(np.append(self.factors[kept], len(self.columns)), return_inverse=True)
        used, factors = used[:-1], renumbered[:-1].reshape(-1, self.factors.shape[1])
        return type(self)(self.slopes[kept], self.columns[used], self.starts[used], self.lengths[used], factors)

    @classmethod
    def _joined(cls, terms: Sequence[Self]) -> Self:
        filler, first, factors = sum(len(term.columns) for term in terms), 0, []
        for term in terms:
            factors.append(np.where(term.factors == len(term.columns), filler, term.factors + first))
            first += len(term.columns)
        return cls(
            np.vstack([term.slopes for term in terms]),
            np.concatenate([term.columns for term in terms]),
            np.concatenate([term.starts for term in terms]),
            np.concatenate([term.lengths for term in terms]),
            np.vstack(factors),
        )


@dataclass(frozen=True)
class Bumps(Term):
    """Feature b is exp(−Σ precisions[b] · (x − centres[b])²)."""

    centres: np.ndarray  # (bumps, inputs)
    precisions: np.ndarray  # (bumps, inputs), or one row for all

    def scores(self, x: Values) -> Values:
        if hasattr(x, "through_bumps"):
            return x.through_bumps(self.centres, np.broadcast_to(self.precisions, self.centres.shape), self.slopes)
        pulls, offsets = self._expanded_square
        return np.exp(x @ pulls - np.square(x) @ self.precisions.T - offsets) @ self.slopes

    @cached_property
    def _expanded_square(self) -> tuple[np.ndarray, np.ndarray]:
        weighted = self.precisions * self.centres
        return 2 * weighted.T, (weighted * self.centres).sum(axis=1)

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> list[Self]:
        return [
            replace(terms[same[0]], slopes=np.sum([terms[place].slopes for place in same], axis=0))
            for same in _grouped(id(term.centres) for term in terms)
        ]


@dataclass(frozen=True)
class Networks(Term):
    """The features are the last hidden layers of networks of one shape. `slopes` is (networks, units, scores)."""

    shape: Shape
    weights: np.ndarray  # (networks, weights)

    def scores(self, x: Values) -> Values:
        if hasattr(x, "through_networks"):
            return x.through_networks(self.shape, self.weights, self.slopes)
        for layer in self._layers:
            x = x @ layer[:, :-1]  # (networks, rows, units)
            x += layer[:, -1:]
            x = self.shape.activate(x)
        return (x @ self.slopes).sum(axis=0, keepdims=False)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        """Each is (networks, fan-in + 1, units), bias last."""
        by_layer = zip(*map(self.shape.layers, self.weights), strict=True)
        return [np.array([matrix.T for matrix in matrices]) for matrices in by_layer]

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> list[Self]:
        return [
            cls(
                np.concatenate([terms[place].slopes for place in same]),
                terms[same[0]].shape,
                np.concatenate([terms[place].weights for place in same]),
            )
            for same in _grouped(term.shape for term in terms)
        ]


# By their names in a model file. A part of the blend can bring others of its own.
TERMS: dict[str, type] = {"line": Line, "ramp-products": Ramps, "bumps": Bumps, "networks": Networks, "shape": Shape}
