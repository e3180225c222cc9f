"""The marginal test: is an input, taken alone, related to the target? It needs no model, so it suits wide tables."""

from collections.abc import Sequence

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.problem import Problem
from nldacli.selection.scores.features import features_of, standardised
from nldacli.selection.scores.response import Response
from nldacli.selection.scores.statistic import AdjustedScores
from nldacli.selection.scores.summary import Trend, correlation_spectrum, effect_details, trend_of, verdict_of

_TREND_SHARE = 0.8  # of the level; the rest tests the input's square
_BINS = 4
_PRIOR_ROWS = 10.0  # a bin's mean is shrunk as if it had this many more rows at the overall mean
_CELLS_AT_ONCE = 2_000_000


class MarginalTest:
    """No input's test depends on another's, so one step decides everything.

    The inputs that are forced to stay are covariates, which the tests of the others allow for.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self.kept = problem, list(range(len(problem.parts)))
        data, rows, folds = problem.data, problem.rows, problem.folds()
        response, self._verdicts = Response.of(data, rows), []
        without_input = response.losses(_bin_means(response, np.zeros(len(rows), int), folds))
        covariates = [problem.parts[part] for part in sorted(problem.forced)]
        tests = _tests(data, rows, problem.parts, covariates)
        for place, test in zip(sorted(problem.forced), _tests(data, rows, covariates), strict=True):
            tests[place] = test
        for part, (trend, curve, direction) in zip(problem.parts, tests, strict=True):
            bins = _bins(data.inputs[rows, part[0]], data.columns[part[0]].categories is not None)
            falls = without_input - response.losses(_bin_means(response, bins, folds))
            # Knowing an input lowers the loss by half as much as redrawing it would raise it.
            details = effect_details(response, falls, 2.0, trend.most_rise(response, response.null_loss) / 2)
            self._verdicts.append(verdict_of(_combined(trend, curve), details | {"direction": direction}))

    def verdicts(self) -> list[Verdict]:
        return [self._verdicts[part] for part in self.kept]

    def droppable_together(self, parts: list[int]) -> list[int]:
        return parts

    def drop(self, parts: list[int]) -> None:
        self.kept = sorted(set(self.kept) - set(parts))

    def snapshot(self) -> Snapshot:
        return Snapshot(self._problem.columns_of(self.kept), (), None, None)


def rank_by_marginal_test(problem: Problem, rows: np.ndarray, parts: Sequence[int]) -> list[int]:
    """These parts, the one most clearly related to the target in these rows first."""
    found = _tests(problem.data, rows, [problem.parts[part] for part in parts])
    return [parts[place] for place in np.argsort([_combined(trend, curve) for trend, curve, _ in found], kind="stable")]


def _combined(trend: Trend, curve: Trend) -> float:
    if not curve.size:
        return trend.p_value
    return min(1.0, trend.p_value / _TREND_SHARE, curve.p_value / (1 - _TREND_SHARE))


def _tests(
    data: Dataset, rows: np.ndarray, parts: Sequence[Sequence[int]], covariates: Sequence[Sequence[int]] = ()
) -> list[tuple[Trend, Trend, str | None]]:
    """For each part, the test of its features, that of their squares, and its direction."""
    response = Response.of(data, rows)
    adjusted = AdjustedScores(response, np.hstack([np.empty((len(rows), 0)), *features_of(data, rows, covariates)]))
    spectrum = correlation_spectrum(adjusted.scores.residuals[:, response.tested_columns])
    found: list[tuple[Trend, Trend, str | None]] = []
    count = max(1, _CELLS_AT_ONCE // len(rows))
    for start in range(0, len(parts), count):
        blocks, chunk = [], parts[start : start + count]
        for features in features_of(data, rows, chunk):
            has_curve = ((features != features.min(axis=0)) & (features != features.max(axis=0))).any(axis=0)
            blocks += [features, standardised(features[:, has_curve] ** 2)]
        ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
        z = np.split(adjusted.z(np.hstack(blocks)), ends)
        trends = [trend_of(own, block, spectrum) for own, block in zip(z, blocks, strict=True)]
        directions = [_direction(data, rows, part, own, response) for part, own in zip(chunk, z[::2], strict=True)]
        found += zip(trends[::2], trends[1::2], directions, strict=True)
    return found


def _direction(data: Dataset, rows: np.ndarray, part: Sequence[int], z: np.ndarray, response: Response) -> str | None:
    """Whether a number goes up or down with the positive class, or with a single quantity."""
    if len(part) > 1 or data.columns[part[0]].categories is not None or not z.size:
        return None
    values = data.inputs[rows, part[0]]
    if not np.fmin.reduce(values) < np.fmax.reduce(values):  # its only feature is the flag for gaps
        return None
    tested = response.tested_columns.tolist()
    if data.positive in tested:
        score = z[0, tested.index(data.positive)]
    elif len(tested) == 1 and (not response.is_class or data.outcome.size == 2):
        score = -z[0, 0] if response.is_class else z[0, 0]
    else:
        return None
    return "up" if score > 0 else "down" if score < 0 else None


def _bins(values: np.ndarray, is_category: bool) -> np.ndarray:
    """A category's levels, or a number's quarters; bin 0 holds the gaps."""
    missing = np.isnan(values)
    if not is_category and not missing.all():
        ordered = np.sort(values[~missing])
        cuts = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
        # A cut at the largest value would leave nothing above it, as for a flag that is mostly set.
        values = np.searchsorted(np.minimum(cuts, np.nextafter(ordered[-1], -np.inf)), values)
    return np.where(missing, -1, values).astype(int) + 1


def _bin_means(response: Response, bins: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For each row, the target's mean over the rows of its bin that are in other folds."""
    size, count = bins.max() + 1, folds.max() + 2
    cells = (folds + 1) * size + bins
    columns = np.vstack([response.weights, response.values.T * response.weights])
    sums = np.array([np.bincount(cells, column, count * size) for column in columns]).reshape(-1, count, size)
    others = sums.sum(axis=1, keepdims=True) - sums
    others[:, 0] = sums.sum(axis=1)  # rows that cannot be held out
    overall = others[1:].sum(axis=2, keepdims=True) / np.maximum(others[0].sum(axis=1, keepdims=True), 1e-300)
    return ((others[1:] + _PRIOR_ROWS * overall) / (others[0] + _PRIOR_ROWS))[:, folds + 1, bins].T
