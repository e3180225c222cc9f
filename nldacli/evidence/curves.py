"""Curves of one class against the rest, each read at fixed points so that repeats can be averaged."""

import numpy as np

from nldacli.evidence.tested import Ranking

# A rare class's false alarms all lie near 0, so the ROC curve is read more finely there.
CURVE_POINTS = {"roc": np.linspace(0, 1, 61) ** 2, "precision-recall": np.linspace(0, 1, 51)}


def ranking_curves(ranking: Ranking) -> dict[str, np.ndarray]:
    recall, false_rate = (np.append(0, side / side[-1]) for side in (ranking.found, ranking.false_alarms))
    reached = np.searchsorted(recall[1:], CURVE_POINTS["precision-recall"].clip(1e-12))
    return {
        "roc": np.interp(CURVE_POINTS["roc"], false_rate, recall),
        "precision-recall": ranking.found[reached] / (ranking.found[reached] + ranking.false_alarms[reached]),
    }
