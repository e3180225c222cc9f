"""Wide tables, categories of many levels, many classes and sparse matrices."""

import gc
import pickle
import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from tables import accuracy, fit, table_of

from nldacli import NLDAClassifier
from nldacli.data.dataset import Column
from nldacli.models.network.shape import Shape, on_inputs, row_basis
from nldacli.models.predictor import encoded_sample


def with_category(rows, levels, spread, seed=0):
    """Twice that many rows, of which the second half are for testing, and their true probabilities."""
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(size=2 * rows), rng.integers(levels, size=2 * rows)
    truth = expit(x + spread * rng.normal(size=levels)[codes])
    data = table_of(np.c_[x, codes], (rng.random(2 * rows) < truth).astype(int), test_start=rows)
    return replace(data, columns=(Column("x"), Column("site", tuple(map(str, range(levels)))))), truth


def test_a_network_in_the_span_of_the_rows_is_the_same_network_on_the_inputs():
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(2, 10, 40))
    x[1] = x[0]
    basis, shape = row_basis(x), Shape((9, 3, 2))
    np.testing.assert_allclose(x @ basis @ basis.T, x, atol=1e-12)
    wide, weights = on_inputs(shape, narrow := shape.first_weights(rng), basis)
    np.testing.assert_allclose(wide.hidden(weights, fresh), shape.hidden(narrow, fresh @ basis))


@pytest.mark.parametrize("options", [{}, {"hidden": [4]}])
def test_a_wide_table_is_learnt(options):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    data = table_of(rng.normal(size=(400, 1200)) + np.outer(labels, np.arange(1200) < 80), labels, test_start=60)
    assert accuracy(fit(data, **options).model, data) > 0.9


def test_the_effects_of_many_levels_are_learnt_and_a_new_level_has_none():
    data, truth = with_category(6000, 300, spread=1.5)
    model = fit(data, parts=["linear", "additive"]).model
    assert len(model.encoder.spans[1]) == 1
    loss = log_loss(data.target[6000:], model.predict(data.inputs[6000:]).probabilities)
    assert loss < log_loss(data.target[6000:], truth[6000:]) + 0.03
    assert model.predict(np.array([[0.0, np.nan]])).probabilities[0, 1] == pytest.approx(0.5, abs=0.1)


def test_a_training_rows_score_does_not_hold_its_own_class():
    data, _ = with_category(4000, 2000, spread=0)
    sample = encoded_sample(data, np.arange(4000), "auto")[1]
    assert roc_auc_score(sample.target, sample.x[:, 1]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("kind", ["fisher", "logistic", "op-elm"])
def test_every_kind_takes_a_hundred_thousand_levels_in_little_memory(kind):
    data, _ = with_category(3000, 100_000, spread=0)
    fit(with_category(100, 5, 0)[0], kind)  # compiles
    tracemalloc.start()
    try:
        model = fit(data, kind).model
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    assert accuracy(model, data) > 0.64


def test_the_blend_tells_more_classes_apart_than_its_networks_have_units():
    rng, labels = np.random.default_rng(0), np.arange(900) % 30
    data = table_of(rng.normal(size=(900, 5)) + 4 * rng.normal(size=(30, 5))[labels], labels, test_start=600)
    model = fit(data, parts=["network", "linear"], hidden=[8]).model
    assert accuracy(model, data) > 0.9
    assert model.transform(data.inputs).shape == (900, 29)


def test_a_large_sparse_matrix_stays_sparse_and_its_model_survives_a_pickle():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    words = np.c_[rng.integers(30_000, size=(3000, 10)), 100 * labels[:, None] + rng.integers(140, size=(3000, 4))]
    x = sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(3000), 14), words.ravel())), (3000, 30_000))
    NLDAClassifier(parts=["linear"]).fit(np.arange(20)[:, None], np.arange(20) % 2)  # compiles
    tracemalloc.start()
    try:
        model = NLDAClassifier(parts=["linear"], random_state=0).fit(x[:2000], labels[:2000])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 30_000 * 8 / 8
    assert model.n_features_in_ == 30_000
    assert model.score(x[2000:], labels[2000:]) > 0.95
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).predict_proba(x[:5].toarray()), model.predict_proba(x[:5])
    )


@pytest.mark.parametrize("options", [{}, {"hidden": [4]}, {"kind": "logistic"}, {"kind": "committee"}])
def test_a_fit_frees_its_copy_of_the_table_without_waiting_for_the_collector(options, monkeypatch):
    copies = []

    def watched(*arguments):
        encoder, sample = encoded_sample(*arguments)
        copies.append(weakref.ref(sample.x))
        return encoder, sample

    data = with_category(100, 3, 1.0)[0]
    fit(data, **options)  # compiling leaves cycles of its own
    monkeypatch.setattr("nldacli.models.predictor.encoded_sample", watched)
    gc.disable()
    try:
        fitted = fit(data, **options)
        assert [copy() for copy in copies] == [None]
    finally:
        gc.enable()
    assert accuracy(fitted.model, data) > 0.55
