"""A fitted blend: an intercept and a list of terms. Plain NumPy, so that prediction needs no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from nldacli.models.terms import TERMS, Line, Term, sum_of_terms
from nldacli.targets.interface import Values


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


ARCHIVE: dict[str, type] = {"blend": Blend} | TERMS
