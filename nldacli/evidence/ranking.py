"""How well probabilities put the rows of one class above the rest."""

import numpy as np

from nldacli.evidence.tested import Estimate, OneClass


def roc_auc(rows: OneClass) -> Estimate | None:
    """The chance that a row of the class scores above a row of the rest, with ties counting half.

    A row's influence is its placement value less the area, as in DeLong, DeLong and Clarke-Pearson (1988).
    """
    if (ranking := rows.ranking) is None:
        return None
    own_total, other_total = ranking.found[-1], ranking.false_alarms[-1]
    recall, false_rate = np.append(0, ranking.found / own_total), np.append(0, ranking.false_alarms / other_total)
    area = min(float((false_rate[1:] - false_rate[:-1]) @ (recall[1:] + recall[:-1]) / 2), 1.0)
    own_rows = int(np.count_nonzero(rows.actual))
    other_rows = len(rows.actual) - own_rows

    def influence() -> np.ndarray:
        others_below = 1 - (false_rate[1:] + false_rate[:-1]) / 2
        own_above = (recall[1:] + recall[:-1]) / 2
        # DeLong's two variances divide by one row fewer than each side has.
        own = (others_below - area) * (np.sqrt(own_rows / max(own_rows - 1, 1)) / own_total)
        other = (own_above - area) * (np.sqrt(other_rows / max(other_rows - 1, 1)) / other_total)
        return rows.weights * np.where(rows.actual, ranking.by_row(own), ranking.by_row(other))

    return Estimate(area, influence, rows.actual if own_rows <= other_rows else ~rows.actual)


def average_precision(rows: OneClass) -> Estimate | None:
    """The mean, over the rows of the class, of the precision at each one's own score."""
    if (ranking := rows.ranking) is None:
        return None
    flagged, own_total = ranking.found + ranking.false_alarms, ranking.found[-1]
    precision, gains = ranking.found / flagged, np.diff(ranking.found / own_total, prepend=0)
    mean = min(float(gains @ precision), 1.0)

    def influence() -> np.ndarray:
        # A row moves the precision at every cut-off from its own score down.
        pull = gains / flagged
        other = -np.cumsum((pull * precision)[::-1])[::-1]
        own = other + np.cumsum(pull[::-1])[::-1] + (precision - mean) / own_total
        return rows.weights * np.where(rows.actual, ranking.by_row(own), ranking.by_row(other))

    return Estimate(mean, influence, rows.actual)
