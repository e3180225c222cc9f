"""Exact Shapley values of the terms whose features each depend on a few inputs, such as trees.

A feature of k factors is a game of its own, with 2ᵏ subsets. The worth of a subset is the feature's mean over the
reference rows when the factors in it are the row's.
"""

from collections.abc import Callable
from math import comb
from typing import Any, NamedTuple

import numpy as np

from nldacli.models.terms import Line, Ramps, Trees


class Games(NamedTuple):
    columns: np.ndarray  # (features, factors) of the encoded inputs
    credits: Callable[[np.ndarray], np.ndarray]  # from encoded rows to (rows, features, factors)


def _subset_weights(inputs: np.ndarray) -> np.ndarray:
    """(features, factors, subsets): a factor's credit from the subsets' worths. Subset s has factor k if bit k is set.

    `inputs` are those of the factors. Factors of one input come and go together, and the first is credited.
    """
    count = inputs.shape[1]
    has = (np.arange(2**count) >> np.arange(count)[:, None] & 1).astype(bool)
    leaders = (inputs[:, :, None] == inputs[:, None]).argmax(axis=2)
    patterns, places = np.unique(leaders, axis=0, return_inverse=True)
    weights = np.zeros((len(patterns), count, 2**count))
    for pattern, own in zip(patterns, weights, strict=True):
        players = np.unique(pattern)
        chances = np.array([1 / (len(players) * comb(len(players) - 1, size)) for size in range(len(players))] + [0])
        sizes, is_whole = has[players].sum(axis=0), (has[pattern] == has).all(axis=0)
        own[players] = is_whole * np.where(has[players], chances[sizes - 1], -chances[sizes])
    return weights[places.ravel()]


def _of_line(term: Line, reference: np.ndarray, owners: np.ndarray) -> Games:
    centre = reference.mean(axis=0)
    return Games(np.arange(len(owners))[:, None], lambda x: (x - centre)[:, :, None] * term.slopes)


def _of_ramps(term: Ramps, reference: np.ndarray, owners: np.ndarray) -> Games:
    columns = np.append(term.columns, 0)[term.factors]

    def products(x: np.ndarray) -> np.ndarray:
        """(features, subsets, rows)."""
        ramps = np.vstack([((x[:, term.columns] - term.starts) / term.lengths).clip(0, 1).T, np.ones(len(x))])
        found = np.ones((len(columns), 2 ** columns.shape[1], len(x)))
        for bit, factor in enumerate(term.factors.T):
            np.multiply(found[:, : 2**bit], ramps[factor, None], out=found[:, 2**bit : 2 ** (bit + 1)])
        return found

    of_the_rest = products(reference).mean(axis=2)[:, None, ::-1]
    weights = _subset_weights(owners[columns]) * of_the_rest * term.slopes[:, None]
    return Games(columns, lambda x: (weights @ products(x)).transpose(2, 0, 1))


def _of_trees(term: Trees, reference: np.ndarray, owners: np.ndarray) -> Games:
    """A row's credits in a tree depend only on its leaf, so they are looked up."""
    count, depth = term.columns.shape
    trees, levels, by_bit = np.arange(count), np.arange(depth), (*[2] * depth, count)  # the highest bit comes first

    def leaves_of(x: np.ndarray) -> np.ndarray:
        return (x[:, term.columns] > term.cuts) @ (1 << levels)

    values = np.ascontiguousarray((term.leaves @ term.slopes)[:, :, 0].T).reshape(by_bit)
    visits = np.bincount((leaves_of(reference) * count + trees).ravel(), minlength=values.size).reshape(by_bit)
    table = np.zeros((depth, *by_bit))
    for subset, weights in enumerate(_subset_weights(owners[term.columns]).T.copy()):
        is_own = (subset >> levels[::-1] & 1).astype(bool)
        shares = visits.sum(axis=tuple(levels[is_own]), keepdims=True) / len(reference)
        worth = (values * shares).sum(axis=tuple(levels[~is_own]), keepdims=True)
        table += weights.reshape(depth, *[1] * depth, count) * worth
    table = table.reshape(depth, -1, count).T.copy()
    return Games(term.columns, lambda x: table[trees, leaves_of(x)])


# From a term of one score, the encoded reference rows, and each column's input.
GAMES: dict[type, Callable[[Any, np.ndarray, np.ndarray], Games]] = {Line: _of_line, Ramps: _of_ramps, Trees: _of_trees}
