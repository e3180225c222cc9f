"""The growth of an oblivious tree, beside a plain search over every split and a plain recursion over its nodes."""

import numpy as np
import pytest

from nldacli.kernels.trees import choose_splits, fit_leaves

ROWS, DEPTH, PENALTY = 700, 4, 1.5
# A column, its last bin, a shift and an offset. The fifth column is constant, and the sixth is not searched.
SEARCHES = np.array([[0, 248, 3, 5], [1, 1, 0, 0], [2, 31, 0, 0], [3, 60, 1, 1], [4, 0, 0, 0]])


def problem(outputs, seed):
    rng = np.random.default_rng(seed)
    bins = rng.integers(np.append(SEARCHES[:, 1], 9)[:, None] + 1, size=(6, ROWS)).astype(np.uint8)
    signal = (bins[0] > 77) * (1 + bins[1]) + (bins[2] > 25) * (bins[3] < 20) + bins[5] / 5
    slopes = np.array([signal + rng.normal(size=(outputs, ROWS)), rng.uniform(0.1, 1, (outputs, ROWS))], np.float32)
    return bins, slopes, rng


def plain_splits(bins, gradients, curvatures):
    leaf_of, splits = np.zeros(bins.shape[1], int), []

    def gain(split):
        leaves = 2 * leaf_of + (bins[split[0]] >= split[1])
        return (np.bincount(leaves, gradients) ** 2 / (np.bincount(leaves, curvatures) + PENALTY)).sum()

    for _ in range(DEPTH):
        coarse = [
            (column, first, 2**shift // 2, last)
            for column, last, shift, offset in SEARCHES
            for first in range(2**shift - offset, last + 1, 2**shift)
        ]
        column, first, reach, last = max(coarse, key=gain)
        near = sorted(range(max(first - reach, 1), min(first + reach, last) + 1), key=lambda other: other != first)
        splits.append(max(([column, other] for other in near), key=gain))
        leaf_of = 2 * leaf_of + (bins[column] >= splits[-1][1])
    return splits


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outputs", [1, 3])
def test_each_level_has_the_best_split_of_the_drawn_rows(outputs, seed):
    bins, slopes, rng = problem(outputs, seed)
    is_drawn, contrast = rng.random(ROWS) < 0.6, rng.uniform(0.2, 1, outputs).astype(np.float32)
    splits, gains = np.empty((DEPTH, 2), np.int64), np.zeros(len(bins))
    leaf_of = choose_splits(bins, slopes, (is_drawn.view(np.uint8), contrast, SEARCHES), PENALTY, splits, gains)
    drawn = slopes[:, :, is_drawn].astype(float)
    assert splits.tolist() == plain_splits(bins[:, is_drawn], contrast @ drawn[0], contrast**2 @ drawn[1])
    np.testing.assert_array_equal(leaf_of, 2 ** np.arange(DEPTH) @ (bins[splits[:, 0]] >= splits[:, 1:]))
    assert set(np.flatnonzero(gains)) <= set(splits[:, 0]) and gains.argmax() == splits[0, 0]


def test_a_leaf_takes_newtons_step_pulled_towards_its_parents():
    _, slopes, rng = problem(2, 0)
    leaf_of = rng.integers(2**DEPTH - 3, size=ROWS).astype(np.uint8)  # the last three leaves are empty

    def step(leaf, level):
        if level < 0:
            return 0
        gradient, curvature = slopes[:, :, leaf_of % 2**level == leaf % 2**level].sum(axis=2)
        return (PENALTY * step(leaf, level - 1) - gradient) / (curvature + PENALTY)

    moved, leaves, outputs = slopes.copy(), np.empty((2**DEPTH, 2), np.float32), np.ones((2, ROWS), np.float32)
    fit_leaves(leaf_of, moved, PENALTY, 0.3, leaves, outputs)
    np.testing.assert_allclose(leaves, [0.3 * step(leaf, DEPTH) for leaf in range(2**DEPTH)], rtol=2**-7)
    np.testing.assert_allclose(outputs, 1 + leaves[leaf_of].T, atol=1e-6)
    np.testing.assert_allclose(moved[0], slopes[0] + slopes[1] * leaves[leaf_of].T, atol=1e-5)
