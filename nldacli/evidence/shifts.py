"""Whether new rows, and a model's answers for them, differ from those of training. Both are taken as samples."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column
from nldacli.evidence.intervals import t_quantile, wilson
from nldacli.models.provenance import BINS, AnswerSummary, TrainingRows, bins_of, count_bins, design_effects_of_bins

_CHANCE_OF_FALSE_ALARM = 0.02  # of naming any input of a table
_CHANCE_FOR_ANSWERS = 0.005
# A smaller change is not worth a warning, however certain it is.
_LEAST_SHARE, _LEAST_SHARE_OF_GAPS = 0.05, 0.02
_LEAST_STANDARD_DEVIATIONS = 0.1


class InputShift(NamedTuple):
    moved_share: float  # the share of the rows that would have to change bins to undo the difference
    p_value: float  # allowing for this input's several tests
    has_moved: bool  # by more than chance, and by enough to matter
    change: str  # how, in a few words


class _Test(NamedTuple):
    """Each field has a value for each input."""

    p_values: np.ndarray
    is_large: np.ndarray
    words: np.ndarray


class _Samples(NamedTuple):
    """For each input, what a row of each table is worth in independent rows."""

    old_worth: np.ndarray
    new_worth: np.ndarray

    def test(self, old: np.ndarray, new: np.ndarray, least: float, words: np.ndarray | str) -> _Test:
        """The counts are (inputs, bins)."""
        p_values = likelihood_ratio_test(old * self.old_worth[:, None], new * self.new_worth[:, None])
        return _Test(p_values, _moved_shares(old, new) >= least, np.broadcast_to(words, len(old)))

    def test_share(self, old: np.ndarray, new: np.ndarray, among: np.ndarray, least: float, words: np.ndarray) -> _Test:
        """Of the rows in the bins `among`. `words` are (inputs, 2), for a fall and for a rise."""
        old, new = (np.column_stack([(each * among).sum(axis=1), (each * ~among).sum(axis=1)]) for each in (old, new))
        has_risen = _shares(new)[:, 0] > _shares(old)[:, 0]
        return self.test(old, new, least, np.where(has_risen, words[..., 1], words[..., 0]))


def input_shifts(
    training: TrainingRows, inputs: np.ndarray, columns: tuple[Column, ...], cases: Cases, table_rows: int
) -> list[InputShift]:
    """`inputs` are a sample of a table's rows, in which a new level is one position past a column's categories.

    Each input has tests of its gaps, its new levels, its level, its spread and its whole distribution. Those that aim
    at one change find it with fewer rows than the last does. Bonferroni's correction covers them all.
    """
    levels = np.array([np.nan if column.categories is None else len(column.categories) for column in columns])
    is_number, new_levels = np.isnan(levels), np.count_nonzero(inputs == levels, axis=0)
    bins = bins_of(np.where(inputs == levels, np.nan, inputs), columns, training.cuts, training.has_even_bins)
    old, new = training.bin_counts, count_bins(bins)
    new[:, BINS] -= new_levels
    of_level, of_spread, of_gaps = _samples(training, bins, cases, table_rows)
    samples = _Samples(*np.minimum(of_level, of_spread))
    old_known, new_known, places = old[:, :BINS], new[:, :BINS], np.arange(BINS)
    lone = np.zeros(len(columns), int) if training.lone_rows is None else training.lone_rows
    old_all, new_all = np.column_stack([old, np.zeros_like(lone)]), np.column_stack([new, new_levels])

    def test_gaps() -> _Test:
        words = np.array(["fewer gaps", "more gaps"])
        return of_gaps.test_share(old_all, new_all, np.arange(BINS + 2) == BINS, _LEAST_SHARE_OF_GAPS, words)

    def test_new_levels() -> _Test:
        usual = np.column_stack([lone, old_known.sum(axis=1) - lone])
        found = np.column_stack([new_levels, new_known.sum(axis=1)])
        worth = np.where(lone > 0, 0.4, 1)[:, None]  # the expected share is less sure than a plain count would be
        test = samples.test(worth * usual, worth * found, _LEAST_SHARE_OF_GAPS, "new levels")
        return test._replace(p_values=np.where(_shares(found)[:, 0] > _shares(usual)[:, 0], test.p_values, 1))

    def test_numbers(samples: _Samples, among: np.ndarray, words: np.ndarray) -> _Test:
        return samples.test_share(old_known * is_number[:, None], new_known, among, _LEAST_SHARE, words)

    middles = abs(np.cumsum(_shares(old_known), axis=1) - 0.5).argmin(axis=1)
    tails = (_shares(new_known) - _shares(old_known))[:, [0, -1]]
    # A mere move also fills one tail, and is called by its own name.
    widths = np.where((tails.prod(axis=1) > 0)[:, None], ["narrower", "wider"], "")
    aimed = [
        test_numbers(of_level, places > middles[:, None], np.array(["lower", "higher"])),
        test_numbers(of_spread, (places == 0) | (places == BINS - 1), widths),
    ]
    tests = [*aimed, samples.test(old_known, new_known, _LEAST_SHARE, ""), test_new_levels(), test_gaps()]
    p_values = np.minimum(np.where(is_number, 4, 3) * np.array([test.p_values for test in tests]), 1)
    is_found = (p_values * len(columns) < _CHANCE_OF_FALSE_ALARM) & [test.is_large for test in tests]
    shifts = []
    for index, share in enumerate(_moved_shares(old_all, new_all).tolist()):
        words = [str(test.words[index]) for test, found in zip(tests, is_found[:, index], strict=True) if found]
        if is_found[:3, index].any() and not any(words[: is_found[:3, index].sum()]):
            words.insert(0, "other shape" if is_number[index] else "other shares")
        shifts.append(InputShift(share, float(p_values[:, index].min()), bool(words), ", ".join(filter(None, words))))
    return shifts


def _samples(training: TrainingRows, bins: np.ndarray, cases: Cases, table_rows: int) -> list[_Samples]:
    """Where one table does not say which of its rows belong together, they are as alike as the other's."""
    old, new = training.design_effects, design_effects_of_bins(bins, cases)
    if old is None:
        old = new
    elif cases.units is None:  # a sample holds fewer rows of each case than its table does
        new = 1 + (old - 1) * training.count / training.bin_counts[0].sum() * len(bins) / table_rows
    return list(map(_Samples, 1 / old, 1 / new))


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)


def _moved_shares(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return abs(_shares(new) - _shares(old)).sum(axis=1) / 2


def likelihood_ratio_test(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each row of counts, the p-value of one distribution in both, with Yates's correction.

    Pearson's statistic would let two rows in a rare bin decide.
    """
    from scipy.special import chdtrc, kl_div

    pooled, statistics = _shares(old + new), np.zeros(len(old))
    for counts in old, new:
        expected = pooled * counts.sum(axis=1, keepdims=True)
        statistics += 2 * kl_div(counts - (counts - expected).clip(-0.5, 0.5), expected).sum(axis=1)
    return chdtrc(np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1), statistics.clip(0))


def interval_of_mean(answers: AnswerSummary) -> tuple[float, float]:

    if answers.deciles is None:
        return wilson(answers.mean, answers.cases)
    if answers.cases < 2:
        return math.nan, math.nan
    margin = t_quantile(answers.cases - 1) * answers.sd / math.sqrt(answers.cases - 1)
    return answers.mean - margin, answers.mean + margin


def answer_shift(old: AnswerSummary, new: AnswerSummary, compared: int) -> tuple[float, bool]:
    """The p-value of equal means, and whether this one of so many columns has moved.

    Only means are tested: the models of the folds differ from the saved one in the spread of their answers. They also
    differ in how often they choose a class that is nearly tied, which the slack allows for.
    """
    old = replace(old, mean=float(np.clip(new.mean, old.mean - old.slack, old.mean + old.slack)))
    spread, gap = max(old.sd, new.sd), abs(new.mean - old.mean)
    if new.deciles is None:
        counts = (each.cases * np.array([[each.mean, 1 - each.mean]]) for each in (old, new))
        p_value = float(likelihood_ratio_test(*counts)[0])
    else:
        error = spread * math.sqrt(1 / old.cases + 1 / new.cases)
        p_value = math.erfc(gap / error / math.sqrt(2)) if error > 1e-12 * abs(old.mean) else 1.0
    return p_value, p_value * compared < _CHANCE_FOR_ANSWERS and gap >= _LEAST_STANDARD_DEVIATIONS * spread
