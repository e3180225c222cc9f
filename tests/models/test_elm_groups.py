"""Copies of a row, and the rows of a group, never validate each other."""

import numpy as np
import pytest
from tables import sample_of

from nldacli import CommitteeRegressor, OPELMRegressor
from nldacli.models import kinds
from nldacli.models.elm.groups import fit_without_group, independent_rows, merge_copies
from nldacli.models.elm.model import fit_elm
from nldacli.targets.classes import softmax


def fit(kind, sample, seed=0, **options):
    return fit_elm(kinds.KINDS[kind].options(kind=kind, **options), sample, np.random.default_rng(seed))


def visits(patients, each, seed):
    """Rows that are close to their patient's other rows, and each row's patient."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(patients), each))
    return rng.normal(size=(patients, 5))[groups] + 0.05 * rng.normal(size=(len(groups), 5)), groups


@pytest.mark.parametrize("classes", [None, 2])
@pytest.mark.parametrize("kind", ["elm", "op-elm", "committee"])
def test_five_copies_of_every_row_give_the_model_of_one(kind, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 4))
    target = x[:, :1] + rng.normal(size=(150, 1))
    if classes:
        target = (target[:, 0] > 0).astype(int)
    rows = np.tile(np.arange(150), 5)
    once, copied = (
        fit(kind, sample_of(x, target, classes)),
        fit(kind, sample_of(x[rows], target[rows], classes, None, rows)),
    )
    assert copied.details == pytest.approx(once.details)
    np.testing.assert_allclose(copied.scores(x), once.scores(x), atol=1e-9)


def test_only_identical_rows_of_one_group_are_merged_and_their_weights_add_up():
    x, target = np.array([[1.0], [1], [1], [2], [1]]), np.array([0, 0, 1, 0, 0])
    merged = merge_copies(sample_of(x, target, 2, np.array([1.0, 2, 1, 1, 3]), np.array([7, 7, 7, 7, 9])))
    assert merged.x.ravel().tolist() == [1, 1, 2, 1]
    assert merged.target.tolist() == [0, 1, 0, 0]
    assert merged.weights.tolist() == [1.5, 0.5, 0.5, 1.5]
    assert merged.groups.tolist() == [0, 0, 0, 1]


def test_a_single_group_cannot_be_left_out_so_its_rows_are():
    x, _ = visits(60, 1, seed=0)
    grouped = fit("op-elm", sample_of(x, x[:, :1] ** 2, None, None, np.zeros(60, int)))
    assert grouped.details == fit("op-elm", sample_of(x, x[:, :1] ** 2, None)).details


def test_a_group_with_one_value_of_the_target_counts_as_one_row():
    groups = np.repeat([0, 1], 4)
    assert independent_rows(np.array([[1.0] * 4 + [-1.0] * 4]), groups) == 2
    assert independent_rows(np.array([[1.0, -1.0] * 4]), groups) == 8


@pytest.mark.parametrize("each", [4, 25])
@pytest.mark.parametrize("kind", ["op-elm", "committee"])
def test_a_random_value_for_each_patient_is_not_learnt_from_the_patients_other_visits(kind, each):
    x, groups = visits(80, each, seed=1)
    fresh, _ = visits(500, 1, seed=2)
    noise = np.random.default_rng(3).normal(size=(80, 1))[groups]
    labels = (noise[:, 0] > 0).astype(int)
    options = {"members": 5} if kind == "committee" else {}

    def scores(rows, groups):
        regressor = fit(kind, sample_of(x[rows], noise[rows], None, None, groups), **options)
        classifier = fit(kind, sample_of(x[rows], labels[rows], 2, None, groups), **options)
        return regressor.details["loo_mse"] / noise.var(), -np.log(softmax(classifier.scores(fresh))).mean()

    error, log_loss = scores(slice(None), groups)
    leaked_error, leaked_log_loss = scores(slice(None), None)
    _, log_loss_of_one_visit = scores(np.unique(groups, return_index=True)[1], None)
    assert leaked_error < 0.4 < 0.7 < error
    assert log_loss < 1.25 * log_loss_of_one_visit < 0.8 * leaked_log_loss


def test_a_column_that_is_zero_outside_a_group_goes_unused_when_the_group_is_left_out():
    basis, target = np.array([[0.6, 0.0], [0.0, 1.0]]), np.array([[1.0, 5.0]])
    inverse, coordinates = fit_without_group([(slice(2), basis, target)], np.array([[2.2], [5.0]]))
    np.testing.assert_allclose(inverse.T @ coordinates, [[1.6 / 0.64], [0]])


@pytest.mark.parametrize("estimator", [OPELMRegressor, CommitteeRegressor])
def test_a_sample_weight_of_five_on_every_row_leaves_the_test_error_as_it_is(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2150, 5))
    y = x[:, 0] + rng.normal(size=2150)

    def error_with(weights):
        model = estimator(random_state=0).fit(x[:150], y[:150], sample_weight=weights)
        return np.mean((model.predict(x[150:]) - y[150:]) ** 2)

    assert error_with(np.full(150, 5)) == pytest.approx(error_with(None), rel=0.02)
    assert error_with(np.full(150, 5)) < 1.3
