"""Comparing models over several tables, each of which counts once (Demšar, 2006; Benavoli et al., 2016).

`losses` is always (tables, models), with the lower value the better. A model that failed on a table has infinity there.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
_MOST_TABLES_EXACT = 200  # beyond that, the normal approximation of the signed ranks is as good
_MOST_TABLES_PERMUTED, _MOST_STEPS = 30, 35_000  # for Friedman's exact p
_DIGITS = 12  # figures that differ only beyond these differ by rounding


class Friedman(NamedTuple):
    chi_squared: float
    chi_squared_p_value: float
    f_statistic: float  # Iman and Davenport's
    p_value: float


class Pair(NamedTuple):
    """One model against another, by their positions."""

    first: int
    second: int
    wins: int
    ties: int
    losses: int
    p_value: float
    holm_p_value: float


def ranks_within_tables(losses: np.ndarray) -> np.ndarray:
    """1 is best, and models that tie share the mean of their ranks."""
    from scipy.stats import rankdata

    return rankdata(_rounded(losses), axis=1)


def friedman_test(losses: np.ndarray) -> Friedman | None:
    """Whether some models rank better than others. None with one table, or where every table is a tie."""
    from scipy.stats import chi2, f

    tables, models = losses.shape
    centred = ranks_within_tables(losses) - (models + 1) / 2
    total, between = float((centred**2).sum()), float((centred.sum(axis=0) ** 2).sum()) / tables
    if tables < 2 or total == 0:
        return None
    chi_squared = tables * (models - 1) * between / total
    statistic = (tables - 1) * between / (total - between) if total > between else np.inf
    if is_friedman_exact(tables, models):
        p_value = _permutation_p_value(centred)
    else:
        # Where few tables agree, F grows without bound, but no p is below the chance that all tables rank alike.
        unanimous = math.exp(-(tables - 1) * math.lgamma(models + 1))
        p_value = max(float(f.sf(statistic, models - 1, (models - 1) * (tables - 1))), unanimous)
    return Friedman(chi_squared, float(chi2.sf(chi_squared, models - 1)), statistic, p_value)


def is_friedman_exact(tables: int, models: int) -> bool:
    """In a small study F is too bold: with three models on three tables, it rejects 19 % of true nulls at 5 %."""
    return tables <= _MOST_TABLES_PERMUTED and math.factorial(models) * tables ** (models - 1) <= _MOST_STEPS


def _permutation_p_value(centred: np.ndarray) -> float:
    """The chance of sums of ranks that lie as far apart, if each table deals out its ranks at random."""
    sums: np.ndarray = np.zeros((1, centred.shape[1]))
    chances: np.ndarray = np.ones(1)
    for ranks in centred:
        orders = np.array(list(permutations(ranks)))
        reached = np.sort(sums[:, None] + orders).reshape(-1, len(ranks))  # which model has which sum does not matter
        sums, places = np.unique(reached, axis=0, return_inverse=True)
        chances = np.bincount(places.ravel(), np.repeat(chances / len(orders), len(orders)))
    return min(1.0, float(chances[(sums**2).sum(axis=1) >= (centred.sum(axis=0) ** 2).sum()].sum()))


def signed_rank_p_value(differences: np.ndarray) -> float:
    """Wilcoxon's two-sided test, without the zeros. It is exact with tied sizes too, which SciPy's is not for long."""
    from scipy.stats import norm, rankdata

    differences = differences[differences != 0]
    doubled = (2 * rankdata(np.abs(_rounded(differences)))).astype(int)  # a shared rank can end in a half
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    if len(doubled) > _MOST_TABLES_EXACT:
        return float(2 * norm.cdf((2 * smaller - doubled.sum()) / np.linalg.norm(doubled)))
    chances = np.zeros(smaller + 1)  # of each sum up to the observed one, if every sign is a toss of a coin
    chances[0] = 1
    for rank in doubled:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def holm_adjusted(p_values: Sequence[float]) -> np.ndarray:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def compare_pairs(losses: np.ndarray, baseline: int | None = None) -> list[Pair]:
    """Every pair once, or only those with the baseline, with Holm's adjustment over the pairs that are compared."""
    rounded, models, found = _rounded(losses), range(losses.shape[1]), []
    pairs = combinations(models, 2) if baseline is None else ((each, baseline) for each in models if each != baseline)
    for first, second in pairs:
        differ = rounded[:, first] != rounded[:, second]
        gaps = losses[differ, first] - losses[differ, second]
        record = int((gaps < 0).sum()), int((~differ).sum()), int((gaps > 0).sum())
        found.append(Pair(first, second, *record, signed_rank_p_value(gaps), 1.0))
    adjusted = holm_adjusted([pair.p_value for pair in found])
    return [pair._replace(holm_p_value=p_value) for pair, p_value in zip(found, adjusted.tolist(), strict=True)]


def runs_without_difference(differs: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first and last position of each longest run of neighbours among which no two differ.

    `differs` is (models, models), in the order of their mean ranks.
    """
    reached = 0
    for start in range(len(differs)):
        end = max(start, reached)
        while end + 1 < len(differs) and not differs[start : end + 1, end + 1].any():
            end += 1
        if end > max(start, reached):
            yield start, end
        reached = end


def tables_needed(models: int) -> int:
    """The fewest tables with which any pair can differ: one model must then win on all of them."""
    return 1 + int(np.log2(models * (models - 1) / LEVEL))


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{value:.{_DIGITS}g}") for value in values.flat]).reshape(values.shape)
