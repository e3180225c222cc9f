"""Rows that take some of their inputs from another row, without ever being written out.

Every explanation asks the model about such rows. Changing one input changes a sum over the inputs by one term, so
that a mixture costs a pass over the model's units, however many inputs there are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nldacli.models.network.shape import GAINS, Shape, row_blocks

_CELLS_AT_ONCE = 2**22
_SATURATING = 100.0  # a net input at which either activation is exactly 1


@dataclass(frozen=True, eq=False)
class Mixtures(NDArrayOperatorsMixin):
    """For each pair of rows, one mixture a step. It behaves as their (pairs × steps, columns) array in a formula."""

    values: np.ndarray  # (rows, columns)
    owners: np.ndarray  # (columns,) the input that each column comes from
    pairs: np.ndarray  # (pairs, 2): the row to start from, and the donor
    steps: np.ndarray  # (pairs, steps): the input that is taken from the donor
    cumulative: bool  # whether a step keeps the changes before it; an input that is taken twice is then given back

    def __getitem__(self, index: tuple[slice, np.ndarray]) -> Self:
        return replace(self, values=self.values.take(index[1], axis=1), owners=self.owners[index[1]])

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, out: object = None) -> Any:
        """A function of each column alone, such as clipping, can be applied before the rows are mixed."""
        if all(operand is self or np.ndim(operand) < 2 for operand in operands):
            return replace(self, values=function(*(self.values if each is self else each for each in operands)))
        return function(*map(np.asarray, operands))

    def clip(self, lowest: Any, highest: Any, out: object = None) -> Self:
        return replace(self, values=self.values.clip(lowest, highest))

    @property
    def ndim(self) -> int:
        return 2

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        taken = self.steps[:, :, None] == self.owners
        if self.cumulative:
            taken = np.logical_xor.accumulate(taken, axis=1)
        starts, donors = self.values[self.pairs[:, :1]], self.values[self.pairs[:, 1:]]
        return np.where(taken, donors, starts).reshape(self.steps.size, len(self.owners))

    def apply(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The slow way, for a model without a formula: write the mixtures out, some at a time."""
        size = max(1, _CELLS_AT_ONCE // (self.steps.shape[1] * len(self.owners)))
        parts = (replace(self, pairs=self.pairs[p], steps=self.steps[p]) for p in row_blocks(len(self.pairs), size))
        return np.vstack([function(np.asarray(part)) for part in parts])

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        from nldacli.explain.formulas.kernel import mixed_sums

        sums = np.empty((weights.shape[1], self.steps.size))
        mixed_sums(self._for_kernel(weights, 0.0), sums)
        return sums.T

    def through_networks(self, shape: Shape, weights: np.ndarray, readouts: np.ndarray) -> np.ndarray:
        """Σ hidden(weights[n]) @ readouts[n], for networks of one shape. The units are in single precision."""
        fan_in, units = shape.widths[:2]
        first = weights[:, : units * (fan_in + 1)].reshape(len(weights), units, fan_in + 1)
        # One more unit, always on, is the next layer's input for its biases.
        always_on = np.broadcast_to(np.append(np.zeros(fan_in), _SATURATING), (len(weights), 1, fan_in + 1))
        stacked = np.concatenate([first, always_on], axis=1).reshape(-1, fan_in + 1)
        problem = self._for_kernel(stacked[:, :-1].T, stacked[:, -1])
        return self._read_out(problem, shape.gain, False, shape.widths[1:], weights[:, first[0].size :], readouts)

    def through_bumps(self, centres: np.ndarray, precisions: np.ndarray, readout: np.ndarray) -> np.ndarray:
        """exp(−Σ precisions · (x − centres)²) @ readout. The bumps are in single precision."""
        both = replace(self, values=np.hstack([self.values, self.values**2]), owners=np.tile(self.owners, 2))
        pulls = precisions * centres
        problem = both._for_kernel(np.vstack([2 * pulls.T, -precisions.T]), -(pulls * centres).sum(axis=1))
        return self._read_out(problem, GAINS["logistic"], True, (len(centres),), np.empty((1, 0)), readout[None])

    def _read_out(
        self,
        problem: tuple[Any, ...],
        gain: float,
        exponential: bool,
        widths: tuple[int, ...],
        later: np.ndarray,
        readouts: np.ndarray,
    ) -> np.ndarray:
        from nldacli.explain.formulas.kernel import BLOCK, mixed_networks

        outputs = np.zeros((readouts.shape[2], self.steps.size))
        scratch = np.ones((sum(widths[1:]) + len(widths), BLOCK)), np.ones((len(outputs), BLOCK))
        arrays = (np.array(part, np.float32, order="C") for part in (later, readouts.swapaxes(1, 2), *scratch))
        mixed_networks(problem, (gain, exponential, np.array(widths), *arrays), outputs)
        return outputs.T

    def through_products(self, factors: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """terms @ slopes, where term t is the product of the columns factors[t]. The last column is 1, a filler.

        The factors of a term that come from one input change together, so they are multiplied into one entry.
        """
        from nldacli.explain.formulas.kernel import mixed_products

        owners = np.append(self.owners[:-1], -1)[factors]
        leaders = (owners[:, :, None] == owners[:, None]).argmax(axis=2)  # the first factor from the same input
        terms, places = np.nonzero((leaders == np.arange(factors.shape[1])) & (owners >= 0))
        order = np.argsort(owners[terms, places], kind="stable")
        terms, places = terms[order], places[order]
        entry_of = np.full(factors.shape, len(terms), np.uint32)
        entry_of[terms, places] = np.arange(len(terms))
        entries = self.values.take(np.append(factors[terms, places], -1), axis=1)
        for place in range(1, factors.shape[1]):
            later = np.flatnonzero((leaders[:, place] < place) & (owners[:, place] >= 0))
            entries[:, entry_of[later, leaders[later, place]]] *= self.values[:, factors[later, place]]
        partners = entry_of[terms, (places + np.arange(1, factors.shape[1])[:, None]) % factors.shape[1]]
        bounds, outputs = self._bounds(owners[terms, places]), np.empty((slopes.shape[1], self.steps.size))
        arrays = (entries, partners, entry_of, slopes, slopes[terms].T, bounds, self.pairs, self.steps)
        scratch = np.empty((2, entries.shape[1]))
        mixed_products(tuple(map(np.ascontiguousarray, arrays)), self.cumulative, scratch, outputs)
        return outputs.T

    def _bounds(self, sorted_owners: np.ndarray) -> np.ndarray:
        return np.searchsorted(sorted_owners, np.arange(self.steps.max() + 2))

    def _for_kernel(self, weights: np.ndarray, biases: np.ndarray | float) -> tuple[Any, ...]:
        order = np.argsort(self.owners, kind="stable")
        bounds = self._bounds(self.owners[order])
        arrays = (self.values[:, order], weights[order], self.values @ weights + biases, bounds, self.pairs, self.steps)
        return *map(np.ascontiguousarray, arrays), self.cumulative
