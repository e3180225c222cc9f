"""A case stays whole in every inner split, and cannot be read from a model."""

import numpy as np
import pytest
from tables import fit, rings, sample_of, table_of

from nldacli.models.archive import SavedModel
from nldacli.models.centres import mixed_centres, squared_distances
from nldacli.models.linear.folds import Folds


def nearest(points, rows):
    return np.linalg.norm(points[:, None] - rows, axis=2).min()


@pytest.mark.parametrize(("noise", "is_grouped"), [(0, False), (1e-3, True)])
def test_no_centre_or_reference_row_is_anyones_row_after_copies_or_visits(noise, is_grouped):
    x, labels = rings(60, noise_inputs=10)
    person = np.arange(60).repeat(4)
    x = x[person] + noise * np.random.default_rng(0).normal(size=(240, 12))
    data = table_of(x, labels[person], person if is_grouped else None)
    elm = fit(data, "elm", neuron_types=["gaussian"], neurons=20).model
    assert nearest(elm.model.layer.gaussian_centres, elm.encoder.encode(x)) > 0.1
    predictor = fit(data, parts=["radial"]).model
    assert np.median([nearest(row[None], x) for row in SavedModel.of(predictor, data).reference]) > 1.5
    assert nearest(predictor.model.terms[0].centres, predictor.encoder.encode(x)) > 0.1


@pytest.mark.parametrize(("groups", "mixed"), [([0, 0, 1, 1, 2, 3], [0, 2, 4]), ([0, 0, 0, 0, 0, 1], [0, 2, 5])])
def test_a_centre_takes_other_groups_first_and_never_a_copy(groups, mixed):
    x = np.array([[0.0], [0], [1], [3], [9], [27]])
    centre = mixed_centres(x, np.array(groups), squared_distances(x[:1], x))
    assert centre == pytest.approx(x[mixed].mean())


@pytest.mark.parametrize("rows", [200, 12_000])
@pytest.mark.parametrize("count", [2, 3, 7, 10])
def test_few_groups_stay_whole_and_every_trial_holds_one_out(count, rows):
    groups, labels = np.arange(rows) * count // rows, np.arange(rows) % 2
    sample = sample_of(np.zeros((rows, 1)), labels, 2, None, groups)
    folds = Folds.of(sample, np.random.default_rng(0))
    assert len(set(zip(groups, folds.fold_of_row, strict=True))) == count
    assert set(folds.fold_of_row[folds.held]) == set(range(folds.trials))


def test_a_group_with_the_only_rows_of_a_class_is_never_held_out_in_part():
    groups, labels = np.arange(60) // 20, np.append(2, np.arange(59) % 2)
    folds = sample_of(np.zeros((60, 1)), labels, 3, None, groups).folds(3, np.random.default_rng(0))
    assert (folds[:20] == -1).all()
    assert (folds[20:] >= 0).all()


@pytest.mark.parametrize("options", [{}, {"kind": "logistic"}, {"hidden": [3], "epochs": 5}])
@pytest.mark.parametrize("groups_are_classes", [False, True])
def test_two_groups_are_enough_to_fit(options, groups_are_classes):
    x, labels = rings(80)
    data = table_of(x, labels, labels if groups_are_classes else np.arange(80) % 2)
    assert np.isfinite(fit(data, **options).model.predict(x).probabilities).all()
