from dataclasses import replace
from itertools import product
from math import comb

import numpy as np
import pytest
from explained import every_case, fitted, log_odds
from tables import fit, rings, table_of

from nldacli.data.dataset import Column
from nldacli.data.reference import reference_rows
from nldacli.explain import reasons
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.reasons import reasons_for
from nldacli.models.predictor import Predictor
from nldacli.models.terms import Blend, Line, Trees


def shapley(predictor, row, output, reference):
    """By the definition, from `predict`."""
    count = len(row)
    subsets = list(product([False, True], repeat=count))
    mixed = np.where(np.array(subsets)[:, None], row, reference).reshape(-1, count)
    worth = dict(zip(subsets, log_odds(predictor, mixed)[:, output].reshape(len(subsets), -1).mean(1), strict=True))
    return [
        sum(
            (worth[(*subset[:index], True, *subset[index + 1 :])] - worth[subset]) / comb(count - 1, sum(subset))
            for subset in subsets
            if not subset[index]
        )
        / count
        for index in range(count)
    ]


def check_against_the_definition(case):
    saved, new = fitted(case)
    scorer, rows, reference = Scorer(saved.predictor), new.inputs[:4], new.inputs[40:]
    outputs = np.arange(4) % scorer.outputs
    found = reasons_for(scorer, rows, outputs, reference)
    expected = [shapley(saved.predictor, *pair, reference) for pair in zip(rows, outputs, strict=True)]
    np.testing.assert_allclose(found.values, expected, atol=2e-4)
    totals = log_odds(saved.predictor, rows)[np.arange(4), outputs]
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), totals, rtol=0, atol=1e-9)


@every_case
def test_with_few_inputs_the_reasons_are_the_shapley_values_and_add_up(case):
    check_against_the_definition(case)


@pytest.mark.parametrize("case", ["network", "committee"])
def test_a_model_without_a_formula_is_explained_too(case, monkeypatch):
    monkeypatch.setattr(Predictor, "has_formula", False)
    monkeypatch.setattr(Predictor, "expected", lambda self, x: self.outcome.expected(self.scores(x)))
    check_against_the_definition(case)


@pytest.fixture(scope="module")
def nine_inputs():
    x, labels = rings(noise_inputs=7)
    return fit(table_of(x, labels), hidden=[8], penalty=1, members=2, epochs=30).model, x


def test_sampled_orders_come_close_to_the_shapley_values(nine_inputs):
    predictor, x = nine_inputs
    found = reasons_for(Scorer(predictor), x[:4], np.ones(4, int), x[200:])
    expected = np.array([shapley(predictor, row, 1, x[200:]) for row in x[:4]])
    assert found.walks and np.linalg.norm(found.values - expected) < 0.03 * np.linalg.norm(expected)
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), log_odds(predictor, x[:4])[:, 1], atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3, 18])
def test_trees_beside_other_terms_get_the_shapley_values_which_with_two_classes_are_exact(classes):
    rng = np.random.default_rng(0)
    x, columns = rng.normal(size=(60, 8)), rng.integers(8, size=(30, 4))  # some trees split twice on one input
    trees = Trees(np.eye(classes), columns, rng.normal(size=(30, 4)), 0.1 * rng.normal(size=(30, 16, classes)))
    predictor = fit(table_of(x, np.arange(60) % classes), "logistic").model
    predictor = replace(predictor, model=Blend(np.zeros(classes), (Line(rng.normal(size=(8, classes))), trees)))
    found = reasons_for(Scorer(predictor), x[:3], np.arange(3) % classes, x[30:])
    expected = np.array([shapley(predictor, x[row], row % classes, x[30:]) for row in range(3)])
    assert np.linalg.norm(found.values - expected) < (1e-9 if classes == 2 else 0.02) * np.linalg.norm(expected)


def test_a_row_has_the_same_reasons_alone_in_a_batch_and_from_threads(nine_inputs):
    predictor, x = nine_inputs
    outputs = np.arange(20) % 2
    batch = reasons_for(Scorer(predictor), x[:20], outputs, x[290:], threads=2).values
    alone = reasons_for(Scorer(predictor), x[13:14], outputs[13:14], x[290:]).values
    np.testing.assert_allclose(alone[0], batch[13], atol=1e-7)


@pytest.mark.parametrize("is_known_to_be_linear", [True, False])
def test_a_wide_linear_model_gets_the_closed_form_even_from_fewer_walks_than_references(
    is_known_to_be_linear, monkeypatch
):
    x, labels = rings(120, noise_inputs=88)
    predictor = fit(table_of(x, labels), "logistic").model
    if not is_known_to_be_linear:
        monkeypatch.setattr(reasons, "_directions", lambda *_: None)
    slopes = log_odds(predictor, np.eye(90))[:, 1] - log_odds(predictor, np.zeros((1, 90)))[:, 1]
    reference = reference_rows(x, table_of(x, labels).columns)
    found = reasons_for(Scorer(predictor), x[:5], np.ones(5, int), reference)
    np.testing.assert_allclose(found.values, (x[:5] - x.mean(axis=0)) * slopes, atol=1e-10)


def test_one_input_gets_all_the_credit():
    x, labels = rings()
    predictor = fit(table_of(x[:, :1], labels), "op-elm", neurons=10).model
    found = reasons_for(Scorer(predictor), x[:3, :1], np.ones(3, int), x[:, :1][-50:])
    np.testing.assert_allclose(found.base + found.values[:, 0], log_odds(predictor, x[:3, :1])[:, 1])


def test_log_odds_beyond_what_a_probability_can_hold_still_add_up():
    saved, new = fitted("fisher")
    rows = np.tile(np.nan_to_num(new.inputs[0]), (3, 1))
    rows[:, 0] = [1.0, 2.0, 1e4]
    found = reasons_for(Scorer(saved.predictor), rows, np.ones(3, int), saved.reference)
    first, second = log_odds(saved.predictor, rows[:2])[:, 1]
    assert found.base[2] + found.values[2].sum() == pytest.approx(first + 9999 * (second - first))


def test_reference_rows_keep_the_means_shares_and_dependence_but_no_row():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1234, 4))
    gappy = np.where(z[:, 3] > 0.84, np.nan, z[:, 3])
    inputs = np.column_stack([z[:, 0], z[:, 0] + 0.5 * z[:, 1], 1e12 + z[:, 2], rng.choice(3, 1234, p=[0.7, 0.2, 0.1])])
    inputs = np.column_stack([inputs, gappy, np.full(1234, np.nan)])
    columns = (*map(Column, "abc"), Column("d", ("x", "y", "z")), *map(Column, "ef"))
    reference = reference_rows(inputs, columns)
    np.testing.assert_allclose(reference[:, :2].mean(axis=0), inputs[:, :2].mean(axis=0), atol=1e-12)
    assert (reference[:, 2] - 1e12).mean() == pytest.approx(z[:, 2].mean(), abs=1e-4)
    shares = [np.bincount(rows[:, 3].astype(int)) / len(rows) for rows in (reference, inputs)]
    np.testing.assert_allclose(*shares, atol=0.01)
    np.testing.assert_allclose(np.isnan(reference).mean(axis=0), np.isnan(inputs).mean(axis=0), atol=0.005)
    assert np.corrcoef(reference[:, :2].T)[0, 1] > 0.6 and abs(np.corrcoef(reference[:, 1:3].T)[0, 1]) < 0.25
    assert not np.isin(reference[:, :2], inputs).any()
