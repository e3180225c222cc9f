"""How well probabilities put the rows of one class above the rest.

Each fold has its own model, with its own intercept. So only rows of one fold are compared, and the folds are averaged.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nldacli.targets.metrics.interface import Estimate, EventRows, Fold


def pair_weight(rows: EventRows) -> float:
    """A fold's weight in the ROC curve and its area: its pairs over its rows, as in van Elteren's test."""
    own_rows = np.count_nonzero(rows.actual)
    return own_rows * (len(rows.actual) - own_rows) / len(rows.actual)


def row_weight(rows: EventRows) -> float:
    """A fold's weight in the precisions. With it, guessing gives the class's share of all rows."""
    return len(rows.actual)


def roc_auc(rows: EventRows) -> Estimate | None:
    """The chance that a row of the class scores above a row of the rest, with ties counting half.

    A row's influence is its placement value less the area, as in DeLong, DeLong and Clarke-Pearson (1988).
    """
    if (area := _within_folds(rows, _area, pair_weight)) is None:
        return None

    def influence() -> np.ndarray:
        # DeLong's two variances divide by one row fewer than each side has.
        sizes = np.bincount(rows.actual, minlength=2)
        other, own = np.sqrt(sizes / np.maximum(sizes - 1, 1))
        return area.influence() * np.where(rows.actual, own, other)

    return area._replace(influence=influence)


def average_precision(rows: EventRows) -> Estimate | None:
    """The mean, over the rows of the class, of the precision at each one's own score."""
    return _within_folds(rows, _mean_precision, row_weight)


def _within_folds(
    rows: EventRows, estimate: Callable[[EventRows], Estimate], weight: Callable[[EventRows], float]
) -> Estimate | None:
    """Folds that lack the class, or have nothing else, are left out. None if no fold is left."""
    if not (folds := [fold for fold in rows.by_fold if fold.rows.can_be_ranked]):
        return None
    if len(rows.by_fold) == 1:
        return estimate(rows)._replace(excess=0.0)  # only dividing the rows makes it large enough to matter
    estimates, weights = [estimate(fold.rows) for fold in folds], [weight(fold.rows) for fold in folds]
    return mean_of_folds(folds, estimates, weights, len(rows.actual), len(rows.by_fold))


def mean_of_folds(
    folds: Sequence[Fold], estimates: Sequence[Estimate], weights: Sequence[float], row_count: int, fold_count: int
) -> Estimate:
    """The weighted mean of a figure that each of some folds, out of `fold_count`, has for itself.

    A fold's influences add up to 0, so they miss how it differs from the other folds, which is all that can be seen
    where it has one site or one event. That difference is shared among the rows that its figure rests on.
    """
    shares = np.array(weights) / sum(weights)
    values = np.array([estimate.value for estimate in estimates])
    mean = float(values[0] + shares @ (values - values[0]))  # exact where the folds agree
    among = np.zeros(row_count, bool)
    for fold, estimate in zip(folds, estimates, strict=True):
        among[fold.positions] = True if estimate.among is None else estimate.among

    def influence() -> np.ndarray:
        influences = np.zeros(row_count)
        for fold, estimate, share in zip(folds, estimates, shares, strict=True):
            carried = fold.rows.weights * among[fold.positions]
            between = (estimate.value - mean) * carried / carried.sum()
            influences[fold.positions] = share * (estimate.influence() + between)
        return influences

    excess = float(shares @ [estimate.excess for estimate in estimates])
    some = "" if len(folds) == fold_count else f"{len(folds)} of {fold_count} "
    return Estimate(mean, influence, among, f"within {some}folds" if fold_count > 1 else "", excess)


def _area(rows: EventRows) -> Estimate:
    ranking = rows.ranking
    own_total, other_total = ranking.found[-1], ranking.false_alarms[-1]
    recall, false_rate = np.append(0, ranking.found / own_total), np.append(0, ranking.false_alarms / other_total)
    area = min(float((false_rate[1:] - false_rate[:-1]) @ (recall[1:] + recall[:-1]) / 2), 1.0)

    def influence() -> np.ndarray:
        others_below = 1 - (false_rate[1:] + false_rate[:-1]) / 2
        own_above = (recall[1:] + recall[:-1]) / 2
        own, other = (others_below - area) / own_total, (own_above - area) / other_total
        return rows.weights * np.where(rows.actual, ranking.by_row(own), ranking.by_row(other))

    is_rarer = 2 * np.count_nonzero(rows.actual) <= len(rows.actual)
    return Estimate(area, influence, rows.actual if is_rarer else ~rows.actual)


def _mean_precision(rows: EventRows) -> Estimate:
    ranking = rows.ranking
    flagged, own_total = ranking.found + ranking.false_alarms, ranking.found[-1]
    precision, gains = ranking.found / flagged, np.diff(ranking.found / own_total, prepend=0)
    mean = min(float(gains @ precision), 1.0)

    def influence() -> np.ndarray:
        # A row moves the precision at every cut-off from its own score down.
        pull = gains / flagged
        other = -np.cumsum((pull * precision)[::-1])[::-1]
        own = other + np.cumsum(pull[::-1])[::-1] + (precision - mean) / own_total
        return rows.weights * np.where(rows.actual, ranking.by_row(own), ranking.by_row(other))

    return Estimate(mean, influence, rows.actual, excess=max(mean - gains @ _precision_of_others(rows), 0.0))


def _precision_of_others(rows: EventRows) -> np.ndarray:
    """At each cut-off, without the row of the class that sets it. Counting itself lifts each row's precision."""
    ranking, own_weight = rows.ranking, rows.weights[rows.actual].mean()
    found = np.maximum(ranking.found - own_weight, 0)
    flagged = found + ranking.false_alarms
    first = np.searchsorted(flagged, 1e-9 * own_weight)  # the first to flag another row stands in for those above
    cutoffs = np.maximum(np.arange(len(found)), first)
    return found[cutoffs] / flagged[cutoffs]
