"""What a fit learns from its own held-out rows is about new cases."""

import numpy as np
import pytest
from tables import sample_of

from nldacli.models.interface import FitContext
from nldacli.models.kinds import KINDS
from nldacli.targets.classes import softmax


def fit(sample, kind, **options):
    return KINDS[kind].fit(KINDS[kind].options(kind=kind, **options), sample, FitContext(0))


def test_a_committee_of_a_small_table_of_noise_is_not_confident():
    rng, losses = np.random.default_rng(0), []
    for _ in range(4):
        fitted = fit(sample_of(rng.normal(size=(100, 20)), np.arange(100) % 2, 2), "committee", members=8)
        losses.append(-np.log(softmax(fitted.scores(rng.normal(size=(500, 20))))).mean())
    assert np.mean(losses) < np.log(2) + 0.03


def test_a_class_that_cannot_be_held_out_stays_rare():
    rng, labels = np.random.default_rng(0), np.append(np.arange(99) % 2, 2)
    fitted = fit(sample_of(rng.normal(size=(100, 5)), labels, 3), "op-elm")
    assert 0.001 < softmax(fitted.scores(rng.normal(size=(500, 5))))[:, 2].mean() < 0.05


@pytest.mark.parametrize("count", [2, 3, 7])
def test_few_groups_stay_whole(count):
    rng, groups = np.random.default_rng(count), np.arange(120) * count // 120
    labels = np.where(np.arange(120) < (3 if count > 2 else 0), 2, np.arange(120) % 2)  # a class within one group
    sample = sample_of(rng.normal(size=(120, 3)), labels, labels.max() + 1, None, groups)
    held_out, folds = fit(sample, "op-elm").held_out, np.full(120, -1)
    folds[held_out.rows] = held_out.folds
    assert len(set(zip(groups, folds, strict=True))) == count
    quantity = sample_of(sample.x, sample.x[:, :1], None, None, groups)
    splits = list(fit(quantity, "sklearn", estimator="LassoCV").model.estimator.cv.split())
    assert len(splits) == min(count, 5)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splits)


def test_boosting_stops_early_on_new_groups():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    sample = sample_of(rng.normal(size=(100, 5))[groups], groups % 2, 2, None, groups)
    peer = fit(sample, "sklearn", estimator="HistGradientBoostingClassifier", params={"early_stopping": True}).model
    assert peer.estimator.n_iter_ < 30  # validated on copies of its rows, it would use all 100
