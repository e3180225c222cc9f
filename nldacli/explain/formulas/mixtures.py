"""Rows that take some of their inputs from another row, without ever being written out.

Every explanation asks the model about such rows. Changing one input changes a sum over the inputs by one term, so
that a mixture costs a pass over the model's units, however many inputs there are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nldacli.models.network.shape import row_blocks

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Mixtures:
    """For each pair of rows, one mixture a step. It behaves as their (pairs × steps, columns) array in a formula."""

    values: np.ndarray  # (rows, columns)
    owners: np.ndarray  # (columns,) the input that each column comes from
    pairs: np.ndarray  # (pairs, 2): the row to start from, and the donor
    steps: np.ndarray  # (pairs, steps): the input that is taken from the donor
    cumulative: bool  # whether a step keeps the changes before it; an input that is taken twice is then given back

    def __getitem__(self, index: tuple[slice, np.ndarray]) -> Self:
        return replace(self, values=self.values[index], owners=self.owners[index[1]])

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Any:
        """A function of each column alone, such as clipping, can be applied before the rows are mixed."""
        if all(operand is self or np.ndim(operand) < 2 for operand in operands):
            return replace(self, values=function(*(self.values if each is self else each for each in operands)))
        return function(*map(np.asarray, operands))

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

    def through_units(self, weights: np.ndarray, biases: np.ndarray, gain: float, readout: np.ndarray) -> np.ndarray:
        """activation(self @ weights + biases) @ readout. The activations are in single precision."""
        from nldacli.explain.formulas.kernel import mixed_units

        outputs = np.empty((readout.shape[1], self.steps.size))
        mixed_units(self._for_kernel(weights, biases), gain, np.ascontiguousarray(readout.T, np.float32), outputs)
        return outputs.T

    def _for_kernel(self, weights: np.ndarray, biases: np.ndarray | float) -> tuple[Any, ...]:
        order = np.argsort(self.owners, kind="stable")
        bounds = np.searchsorted(self.owners[order], np.arange(self.steps.max() + 2))
        arrays = (self.values[:, order], weights[order], self.values @ weights + biases, bounds, self.pairs, self.steps)
        return *map(np.ascontiguousarray, arrays), self.cumulative
