"""A fitted `Blend`, and the terms that it is a sum of, each with its one formula. Prediction needs no compiler.

A formula is written in NumPy's notation, and is given one of three things as `x`: an array; `Mixtures`, which evaluates
it on the many altered rows that an explanation needs; or a `Tensor`, which records it as an ONNX graph. Where the time
of an explanation goes, Mixtures has a kernel, `through_…`, that takes over the last step. An operation in place saves
an array's memory; the other two return a new value for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import imul
from typing import Self, TypeVar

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


AnyTerm = TypeVar("AnyTerm", bound=Term)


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


def _grouped(terms: Iterable[AnyTerm], key: Callable[[AnyTerm], object]) -> list[list[AnyTerm]]:
    alike: dict[object, list[AnyTerm]] = {}
    for term in terms:
        alike.setdefault(key(term), []).append(term)
    return list(alike.values())


def _added_up(terms: Sequence[AnyTerm], features: Callable[[AnyTerm], np.ndarray]) -> list[AnyTerm]:
    """One term for all that have the very same array to define their `features`."""
    groups = _grouped(terms, lambda term: id(features(term)))
    return [replace(same[0], slopes=np.sum([term.slopes for term in same], axis=0)) for same in groups]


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
        added = _added_up(terms, lambda term: term.factors)
        distinct = [term._without_unused() for term in added if term.slopes.any()]
        return [cls._joined(same) for same in _grouped(distinct, lambda term: term.factors.shape[1])]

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
        return _added_up(terms, lambda term: term.centres)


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
        terms = _added_up(terms, lambda term: term.weights)
        return [
            cls(
                np.concatenate([term.slopes for term in same]),
                same[0].shape,
                np.concatenate([term.weights for term in same]),
            )
            for same in _grouped(terms, lambda term: term.shape)
        ]


@dataclass(frozen=True)
class Trees(Term):
    """The features are sums of oblivious trees. Bit k of a row's leaf in tree t is x[columns[t, k]] > cuts[t, k]."""

    columns: np.ndarray  # (trees, depth)
    cuts: np.ndarray
    leaves: np.ndarray  # (trees, 2 ** depth, features)

    def scores(self, x: Values) -> Values:
        if hasattr(x, "through_trees"):
            return x.through_trees(self.columns, self._leaf_numbers(x.values), self.leaves) @ self.slopes
        numbers, (trees, width, features) = self._leaf_numbers(x), self.leaves.shape
        values, firsts = self.leaves.reshape(-1, features), width * np.arange(trees)
        if hasattr(numbers, "look_up"):
            return (numbers + firsts).look_up(values).sum(axis=1, keepdims=False) @ self.slopes
        groups = row_blocks(trees, 1 + _VALUES_AT_ONCE // (2 * features * len(x)))
        return (
            sum(values.take((numbers[:, some] + firsts[some]).T, axis=0).sum(axis=0) for some in groups) @ self.slopes
        )

    def _leaf_numbers(self, x: Values) -> Values:
        """(rows, trees), a byte each."""
        columns, cuts, levels = self._distinct_splits
        if isinstance(x, np.ndarray):  # the same, without a copy of a column for each of its cuts
            used, starts = np.unique(columns, return_index=True)
            pairs = zip(x.T[used], np.split(cuts[:, None], starts[1:]), strict=True)
            is_above = np.concatenate([values > own for values, own in pairs]).view(np.uint8).T
        else:
            is_above = x[:, columns] > cuts
        return reduce(lambda higher, bits: higher + higher + bits, (is_above[:, level] for level in levels[::-1]))

    @cached_property
    def _distinct_splits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their columns and cuts, and which of them each level of each tree makes, (depth, trees)."""
        splits, places = np.unique(self.columns + 1j * self.cuts, return_inverse=True)
        return splits.real.astype(np.int64), splits.imag.copy(), places.reshape(self.cuts.shape).T

    @property
    def values_per_row(self) -> int:
        return self.slopes.shape[1] + len(self.leaves) // 8  # a leaf's number is one byte

    @classmethod
    def merged(cls, terms: Sequence[Self]) -> list[Self]:
        """The trials of one member have the same slopes. Their leaves stay as they are, since those compress well."""
        return [
            cls(
                same[0].slopes,
                np.concatenate([term.columns for term in same]),
                np.concatenate([term.cuts for term in same]),
                np.concatenate([term.leaves for term in same]),
            )
            for same in _grouped(terms, lambda term: (term.slopes.tobytes(), term.leaves.shape[1:]))
        ]


@dataclass(frozen=True)
class Blend:
    """The simplest are also the baselines: one of no terms is a constant, and one of a line is a linear model."""

    intercepts: np.ndarray  # (scores,)
    terms: tuple[Term, ...] = ()
    vectors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # Fisher's, for the scores
    class_means: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of the projection

    @classmethod
    def linear(cls, table: np.ndarray) -> Self:
        """From (1 + inputs, scores) coefficients, the intercepts first."""
        return cls(table[0], (Line(table[1:]),))

    @classmethod
    def weighted_sum(cls, members: Sequence[tuple[float, "Blend"]]) -> Self:
        by_type: dict[type[Term], list[Term]] = {}
        for weight, member in members:
            for term in member.terms:
                by_type.setdefault(type(term), []).append(term.times(weight))
        intercepts = np.sum([weight * member.intercepts for weight, member in members], axis=0)
        return cls(intercepts, tuple(term for kind, terms in by_type.items() for term in kind.merged(terms)))

    def scores(self, x: Values) -> Values:
        return sum_of_terms(self.intercepts, self.terms, x)

    def project(self, x: Values) -> Values:
        return self.scores(x) @ self.vectors


# By their names in a model file. A part of the blend can bring others of its own.
ARCHIVE: dict[str, type] = {
    "blend": Blend,
    "line": Line,
    "ramp-products": Ramps,
    "bumps": Bumps,
    "networks": Networks,
    "trees": Trees,
    "shape": Shape,
}
