"""How good a prediction is. Row weights enter every figure but the confusion counts."""

from typing import Any

import numpy as np

from nldacli.models.predictor import Prediction

_LEAST_PROBABILITY = 1e-15
# A rare class's false alarms all lie near 0, so the ROC curve is read more finely there.
CURVE_POINTS = {"roc": np.linspace(0, 1, 61) ** 2, "precision-recall": np.linspace(0, 1, 51)}


def regression_scores(prediction: Prediction, actual: np.ndarray, weights: np.ndarray | None) -> dict[str, Any]:
    """Means over the outputs."""
    errors = np.average((prediction.values - actual) ** 2, axis=0, weights=weights)
    variances = np.average((actual - np.average(actual, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    r2 = float(np.mean(1 - errors / variances)) if variances.all() else None
    return {"figures": {"mse": float(errors.mean()), "rmse": float(np.sqrt(errors.mean())), "r2": r2}}


def classification_scores(
    prediction: Prediction, actual: np.ndarray, weights: np.ndarray | None, classes: int, with_curves: bool
) -> dict[str, Any]:
    """Means over classes take those that the rows have."""
    weights = np.ones(len(actual)) if weights is None else weights
    cells = actual * classes + prediction.values
    confusion = np.bincount(cells, weights, classes**2).reshape(classes, classes)
    hits, totals = np.diag(confusion), confusion.sum(axis=1)
    present = np.flatnonzero(totals)
    figures = {
        "accuracy": float(hits.sum() / totals.sum()),
        "balanced_accuracy": float(np.mean(hits[present] / totals[present])),
    }
    rankings = {}
    if (probabilities := prediction.probabilities) is not None:
        if len(present) > 1:
            rankings = {int(c): _ranking(probabilities[:, c], actual == c, weights, with_curves) for c in present}
            for name in ("roc_auc", "average_precision"):
                figures[name] = float(np.mean([ranking[name] for ranking in rankings.values()]))
        likelihoods = probabilities[np.arange(len(actual)), actual].clip(_LEAST_PROBABILITY)
        figures["log_loss"] = float(np.average(-np.log(likelihoods), weights=weights))
    return {
        "figures": figures,
        "confusion": np.column_stack(np.unique(cells, return_counts=True)).tolist(),
        "tallies": [hits.tolist(), totals.tolist(), confusion.sum(axis=0).tolist()],
        "rankings": [{"class": label, **ranking} for label, ranking in rankings.items()],
    }


def _ranking(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray, with_curves: bool) -> dict[str, Any]:
    """One class against the rest, with a threshold at every distinct score."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    found, alarms = (np.cumsum((weights * side)[order])[ends] for side in (positive, ~positive))
    precision = found / (found + alarms)
    recall, false_rate = np.append(0, found / found[-1]), np.append(0, alarms / alarms[-1])
    ranking: dict[str, Any] = {
        "roc_auc": float(np.trapezoid(recall, false_rate)),
        "average_precision": float(np.diff(recall) @ precision),
    }
    if with_curves:
        reached = np.searchsorted(recall[1:], CURVE_POINTS["precision-recall"].clip(1e-12))
        ranking["roc"] = np.interp(CURVE_POINTS["roc"], false_rate, recall).round(4).tolist()
        ranking["precision-recall"] = precision[reached].round(4).tolist()
    return ranking
