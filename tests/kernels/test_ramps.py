"""The search for products of ramps, beside a plain search over every gate, column and ramp."""

import numpy as np
import pytest

from nldacli.kernels.ramps import BINS, LANES, grow_terms

ROWS, COLUMNS, VALUES, TERMS, PENALTY = 300, 3, 12, 4, 2.0


def gain(gate, ramp, curvatures, residuals):
    weights = gate * curvatures
    centred = ramp - weights @ ramp / weights.sum()
    return (((gate * centred) @ residuals) ** 2).sum() / (weights @ centred**2 + PENALTY)


def plain_terms(x, curvatures, residuals):
    """Each gate's column is that of its best step, and its ramp the best on that column."""
    gates, free, terms, features = [np.ones(ROWS)], {0}, [], []
    for _ in range(TERMS):
        steps = [(gate, column, step) for gate in free for column in range(COLUMNS) for step in range(VALUES - 1)]
        gate, column, _ = max(steps, key=lambda at: gain(gates[at[0]], x[at[1]] > at[2], curvatures, residuals))
        outer, ramps = gates[gate], {}
        for length in (1, 2, 4, 8):
            for first in range(0, VALUES - length, max(1, length // 4)):
                ramp = np.clip((x[column] - first) / length, 0, 1)
                ramps[gain(outer, ramp, curvatures, residuals) * 1.03 ** np.log2(length)] = first, first + length, ramp
        first, last, ramp = ramps[max(ramps)]
        terms.append([gate, column, first, last])
        features.append(outer * (ramp - np.average(ramp, weights=curvatures * outer**2)))
        free = free - {gate} | {len(gates), len(gates) + 1}
        gates += [outer * ramp, outer * (1 - ramp)]
    return terms, np.array(features)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_terms_are_those_of_a_plain_search(seed, outputs):
    rng = np.random.default_rng(seed)
    x = rng.integers(VALUES, size=(COLUMNS, ROWS)).astype(float)
    slopes = np.zeros((ROWS, LANES), np.float32)
    slopes[:, 0] = rng.uniform(0.1, 0.25, ROWS)
    slopes[:, 1 : 1 + outputs] = rng.normal(size=(ROWS, outputs)) + ((x[0] > 4) * x[1] / 4)[:, None]
    slopes[::5] = 0  # held out
    features, terms = np.zeros((TERMS, ROWS), np.float32), np.zeros((TERMS, 4), np.int64)
    centres, curvatures = np.zeros((2, TERMS))
    table = x, x.astype(np.uint8), np.tile(np.arange(BINS, dtype=float), (COLUMNS, 1)), np.full(COLUMNS, VALUES)
    searched = np.ones((2 * TERMS, COLUMNS), bool)
    grow_terms(*table, slopes, outputs, searched, PENALTY, TERMS, features, terms, centres, curvatures)
    expected_terms, expected = plain_terms(x, slopes[:, 0], slopes[:, 1 : 1 + outputs])
    assert terms.tolist() == expected_terms
    np.testing.assert_allclose(features, expected, atol=1e-5)
    np.testing.assert_allclose(curvatures, expected**2 @ slopes[:, 0], rtol=1e-4)
