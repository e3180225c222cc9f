import numpy as np
import pytest
from sklearn import metrics

from nldacli.evidence.figures import figures_of
from nldacli.evidence.tested import Tested


@pytest.mark.parametrize("weighted", [False, True])
def test_classification_figures_agree_with_scikit_learn_despite_ties(weighted):
    rng = np.random.default_rng(0)
    actual, odds = rng.choice(3, 400, p=[0.8, 0.15, 0.05]), rng.integers(1, 5, (400, 3)).astype(float)
    odds[np.arange(400), actual] += 1
    probabilities, weights = (
        odds / odds.sum(axis=1, keepdims=True),
        rng.uniform(0.1, 3, 400) if weighted else np.ones(400),
    )
    predicted, indicators = probabilities.argmax(axis=1), np.eye(3)[actual]
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(indicators, probabilities, sample_weight=weights),
        "average_precision": metrics.average_precision_score(indicators, probabilities, sample_weight=weights),
        "log_loss": metrics.log_loss(actual, probabilities, sample_weight=weights),
    }
    found = figures_of(Tested(actual, predicted, probabilities, weights, 3))
    assert found.overall == pytest.approx(expected)


def test_regression_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    actual, weights = rng.normal(size=(50, 2)) * [1, 9], rng.uniform(0.1, 3, 50)
    predicted = actual + rng.normal(size=(50, 2))
    mse = metrics.mean_squared_error(actual, predicted, sample_weight=weights)
    expected = {"mse": mse, "rmse": mse**0.5, "r2": metrics.r2_score(actual, predicted, sample_weight=weights)}
    assert figures_of(Tested(actual, predicted, None, weights)).overall == pytest.approx(expected)
