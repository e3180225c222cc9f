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

MOST_LANES = 128

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Mixtures(NDArrayOperatorsMixin):
    """A mixture for each path, step and lane. It behaves as their (paths × steps × lanes, columns) array in a formula.

    The last rows are the donors, one for each lane. All lanes take the same steps, which lets a kernel work on them as
    one vector.
    """

    values: np.ndarray  # (rows, columns)
    owners: np.ndarray  # (columns,) the input that each column comes from
    lanes: int  # at most MOST_LANES
    steps: np.ndarray  # (paths, steps): the input that is taken from the donor
    # With a row to start each path from, a step keeps the changes before it, and an input that is taken twice is given
    # back. Without, each lane has a row of its own among the first, and each step changes that row.
    starts: np.ndarray | None = None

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
        taken, starts = self.steps[:, :, None, None] == self.owners, self.values[: self.lanes]
        if self.starts is not None:
            taken, starts = np.logical_xor.accumulate(taken, axis=1), self.values[self.starts, None, None]
        return np.where(taken, self.values[-self.lanes :], starts).reshape(-1, len(self.owners))

    def apply(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The slow way, for a model without a formula: write the mixtures out, some at a time."""
        size = max(1, _CELLS_AT_ONCE // (self.steps.shape[1] * self.lanes * len(self.owners)))
        parts = (
            replace(self, steps=self.steps[part], starts=None if self.starts is None else self.starts[part])
            for part in row_blocks(len(self.steps), size)
        )
        return np.vstack([function(np.asarray(part)) for part in parts])

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        from nldacli.explain.formulas.kernel import mixed_sums

        return self._run(mixed_sums, weights.shape[1], *self._for_sums(weights, 0.0))

    def through_networks(self, shape: Shape, weights: np.ndarray, readouts: np.ndarray) -> np.ndarray:
        """Σ hidden(weights[n]) @ readouts[n], for networks of one shape. The units are in single precision."""
        fan_in, units = shape.widths[:2]
        first = weights[:, : units * (fan_in + 1)].reshape(-1, fan_in + 1)
        problem = self._for_sums(first[:, :-1].T, first[:, -1])
        later = weights[:, units * (fan_in + 1) :]
        return self._read_out(problem, shape.gain, False, shape.widths[1:], later, readouts)

    def through_bumps(self, centres: np.ndarray, precisions: np.ndarray, readout: np.ndarray) -> np.ndarray:
        """exp(−Σ precisions · (x − centres)²) @ readout. The bumps are in single precision."""
        both = replace(self, values=np.hstack([self.values, self.values**2]), owners=np.tile(self.owners, 2))
        pulls = precisions * centres
        problem = both._for_sums(np.vstack([2 * pulls.T, -precisions.T]), -(pulls * centres).sum(axis=1))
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

        # Each layer's units are followed by a row of ones, for the next one's biases.
        heights = (widths[0] + 1, sum(widths[1:]) + len(widths), readouts.shape[2])
        scratch = (np.ones((height, BLOCK), np.float32) for height in heights)
        arrays = (np.array(part, np.float32, order="C") for part in (later, readouts.swapaxes(1, 2)))
        return self._run(mixed_networks, heights[2], *problem, (gain, exponential, np.array(widths), *arrays, *scratch))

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
        ramps = np.array(self.values.T, np.float32, order="C")
        entries = ramps[np.append(factors[terms, places], -1)]
        for place in range(1, factors.shape[1]):
            later = np.flatnonzero((leaders[:, place] < place) & (owners[:, place] >= 0))
            entries[entry_of[later, leaders[later, place]]] *= ramps[factors[later, place]]
        partners = entry_of[terms, (places + np.arange(1, factors.shape[1])[:, None]) % factors.shape[1]]
        paths, sums = self._paths(owners[terms, places]), slopes.T @ entries[entry_of.T, : -self.lanes].prod(axis=0)
        blocks = np.split(slopes[terms].astype(np.float32), paths[2][1:-1])
        arrays = entries, partners, np.concatenate([block.T.ravel() for block in blocks]), sums
        return self._run(mixed_products, slopes.shape[1], paths, tuple(map(np.ascontiguousarray, arrays)))

    def through_trees(self, columns: np.ndarray, leaf_numbers: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """The sum of oblivious trees that split on `columns`. `leaf_numbers` (rows, trees) are those of `values`.

        An entry is an input and a tree that splits on it, with the bits of the leaf's number that those splits set.
        """
        from nldacli.explain.formulas.kernel import SPAN, mixed_trees

        count, depth = columns.shape
        entries, places = np.unique(self.owners[columns] * count + np.arange(count)[:, None], return_inverse=True)
        bits = np.bincount(places.ravel(), np.tile(1 << np.arange(depth), count)).astype(np.uint8)
        owners, trees = np.divmod(entries, count)
        flat = np.concatenate([leaves.ravel(), np.zeros(SPAN)], dtype=np.float32)
        arrays = np.array(leaf_numbers.T, np.uint8, order="C"), flat, trees, bits
        return self._run(mixed_trees, leaves.shape[2], self._paths(owners), arrays)

    def _run(self, kernel: Callable[..., None], width: int, *arguments: tuple[Any, ...]) -> np.ndarray:
        outputs = np.zeros((width, *self.steps.shape, self.lanes))
        kernel(*arguments, outputs)
        return outputs.reshape(width, -1).T

    def _paths(self, sorted_owners: np.ndarray) -> tuple[Any, ...]:
        starts = np.zeros(len(self.steps), int) if self.starts is None else np.ascontiguousarray(self.starts)
        bounds = np.searchsorted(sorted_owners, np.arange(self.steps.max() + 2))
        return starts, np.array(self.steps, order="C"), bounds, self.starts is not None

    def _for_sums(self, weights: np.ndarray, biases: np.ndarray | float) -> tuple[Any, ...]:
        order = np.argsort(self.owners, kind="stable")
        arrays = (self.values[:, order], weights[order], self.values[: -self.lanes] @ weights + biases)
        return self._paths(self.owners[order]), tuple(np.array(array.T, float, order="C") for array in arrays)
