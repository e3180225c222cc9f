"""Training rows laid out for the kernels, and the passes over them on one thread or several."""

import copy
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from nldacli.kernels.criteria import merge_moments
from nldacli.kernels.layers import BLOCK
from nldacli.kernels.passes import sum_gradient, sum_moments
from nldacli.kernels.tiles import ROW_MULTIPLE
from nldacli.models.network.shape import Shape, row_blocks

_BLOCKS_PER_THREAD = 32  # less than this is not worth handing to a thread
_BLOCKS_PER_CHUNK = 12  # small, so that threads finish together
_MOST_CHUNKS = 64
_MOST_KEPT_BYTES = 64 * 2**20  # for the rows beyond this, the backward pass computes the units again


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def class_scores(priors: np.ndarray) -> np.ndarray:
    """(C, C−1) scores with mean 0 and covariance Id over rows drawn with these priors."""
    roots = np.sqrt(priors)[:, None]
    return np.ascontiguousarray(np.linalg.qr(roots, mode="complete")[0][:, 1:] / roots)


@dataclass(frozen=True)
class Batch:
    """Rows sorted by class, in blocks of (inputs + 1, BLOCK) that end in a row of ones."""

    inputs: np.ndarray
    roots: np.ndarray  # square roots of the rows' weights, which sum to 1
    bounds: np.ndarray  # where each class starts; the last also takes the padding
    priors: np.ndarray
    rows: int
    shares: np.ndarray  # see kernels/passes.py

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        subset: np.ndarray | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Self:
        """Lay out x[subset] without copying it first. Every class up to the largest label must have a row.

        `labels` can also be (rows, classes) memberships, which sum to 1 in each row.
        """
        subset = np.arange(len(x)) if subset is None else subset
        order = subset[np.argsort(labels[subset], kind="stable")] if labels.ndim == 1 else subset
        rows, blocks = len(order), -(-len(order) // BLOCK)
        inputs = aligned_zeros((blocks, x.shape[1] + 1, BLOCK), dtype)
        inputs[:, -1] = 1
        for block, part in enumerate(row_blocks(rows, BLOCK)):
            inputs[block, :-1, : len(order[part])] = x[order[part]].T
        weights = np.full(rows, 1 / rows) if weights is None else weights[order] / weights[order].sum()
        roots = aligned_zeros((blocks, BLOCK), dtype)
        roots.reshape(-1)[:rows] = np.sqrt(weights)
        if labels.ndim == 1:
            ends, priors = np.cumsum(np.bincount(labels[order])), np.bincount(labels[order], weights)
            shares = np.empty((blocks, 0, BLOCK), dtype)
        else:
            ends, priors = np.full(labels.shape[1], rows), weights @ labels[order]
            others = np.pad(labels[order, 1:], ((0, -rows % BLOCK), (0, 0))).reshape(blocks, BLOCK, -1)
            shares = np.ascontiguousarray(others.swapaxes(1, 2) * roots[:, None], dtype)
        ends[-1] += -rows % ROW_MULTIPLE
        return cls(inputs, roots, np.append(0, ends), priors, rows, shares)

    def block(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One block as ordinary rows: inputs, labels and weights."""
        rows = np.arange(index * BLOCK, min((index + 1) * BLOCK, self.rows))
        labels = np.searchsorted(self.bounds, rows, side="right") - 1
        return (
            self.inputs[index, :-1, : len(rows)].T.astype(float),
            labels,
            self.roots[index, : len(rows)].astype(float) ** 2,
        )


class Passes:
    """One network's working memory over a batch. Results do not depend on the number of threads."""

    def __init__(self, batch: Batch, shape: Shape, threads: int = 1) -> None:
        self.batch, self.shape, self.dtype = batch, shape, batch.inputs.dtype
        blocks, classes, width = len(batch.inputs), len(batch.priors), shape.widths[-1]
        most_threads = max(1, min(blocks // _BLOCKS_PER_THREAD, _MOST_CHUNKS))
        self.chunks = min(blocks // _BLOCKS_PER_CHUNK, _MOST_CHUNKS) if most_threads > 1 else 1
        self._threads = min(threads, most_threads)
        self._pool = ThreadPoolExecutor(self._threads - 1) if self._threads > 1 else None
        ones = np.cumsum(np.array(shape.widths[1:]) + 1) - 1
        stacked = int(ones[-1]) + 1
        kept_blocks = min(blocks, _MOST_KEPT_BYTES // (stacked * BLOCK * self.dtype.itemsize))
        self.kept = aligned_zeros((kept_blocks, stacked, BLOCK), self.dtype)
        self.work = aligned_zeros((self._threads, 4, max(stacked, classes), BLOCK), self.dtype)
        self.kept[:, ones] = self.work[:, :, ones] = 1
        self.centred = aligned_zeros((self._threads, width, BLOCK), self.dtype)
        self.moment_sums = np.zeros((self.chunks, width + classes + 1, width))
        self._gradient_sums = np.zeros((self.chunks, shape.size))
        self.table = (np.array(shape.widths), shape.gain, batch.inputs, batch.roots, batch.bounds)
        self.weights = np.zeros(shape.size, self.dtype)

    def over(self, batch: Batch) -> Self:
        """The same memory and threads, for another batch of about this size."""
        other = copy.copy(self)
        other.batch, other.table = batch, (*self.table[:2], batch.inputs, batch.roots, batch.bounds)
        return other

    def moments(self, weights: np.ndarray) -> np.ndarray:
        """S_T, the centred class means and the mean of the last hidden layer, stacked. `gradient` follows on."""
        self.weights = weights.astype(self.dtype, copy=False)
        self._share(self._sum_moments)
        return merge_moments(self.moment_sums, self.batch.priors)

    def gradient(self, readout: np.ndarray, aims: np.ndarray, back: np.ndarray) -> np.ndarray:
        """The mean back-propagation of back @ (readout @ h − aims[class])."""

        def task(taken: np.ndarray, thread: int) -> None:
            memory, sums = (self.batch.shares, self.kept, self.work[thread]), self._gradient_sums
            sum_gradient(self.weights, *self.table, *memory, readout, aims, back, sums, taken, thread)

        self._share(task)
        return self._gradient_sums.sum(axis=0) if self.chunks > 1 else self._gradient_sums[0].copy()

    def _sum_moments(self, taken: np.ndarray, thread: int) -> None:
        memory = self.batch.shares, self.kept, self.work[thread], self.centred[thread]
        sum_moments(self.weights, *self.table, *memory, self.moment_sums, taken, thread)

    def _share(self, task: Callable[[np.ndarray, int], None]) -> None:
        taken = np.zeros(self._threads, np.intp)
        if self._pool is None:
            return task(taken, 0)
        others = [self._pool.submit(task, taken, thread) for thread in range(1, self._threads)]
        task(taken, 0)
        for other in others:
            other.result()
