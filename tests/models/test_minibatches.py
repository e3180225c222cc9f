"""The networks of a large table, with the batches made small enough for a test."""

import numpy as np
import pytest

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Column
from nldacli.models.blend import fitting
from nldacli.models.interface import FitContext, Sample
from nldacli.models.network import minibatches
from nldacli.models.network.history import History, HistoryOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.recipe import BATCHING
from nldacli.targets.classes import Classes


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in (fitting, minibatches):
        monkeypatch.setattr(module, "BATCHING", BATCHING._replace(least_table=3000, rows=500, steps_per_epoch=3))


def test_the_batches_share_out_every_class_and_together_weigh_as_the_table_does():
    rng = np.random.default_rng(0)
    labels, weights = np.repeat([0, 1, 2], [2400, 700, 3]), rng.uniform(0.5, 2, 3103)
    sample = Sample(np.arange(3103.0)[:, None], labels, Classes(3), weights)
    batches = minibatches.deal_batches(sample, np.arange(100, 3103), "float64", rng)
    seen = [batch.inputs[:, 0].ravel()[: batch.rows].astype(int) for batch in batches]
    assert np.bincount(np.concatenate(seen)).tolist() == [0] * 100 + [1] * 3000 + [6] * 3
    shares = np.bincount(labels[100:], weights[100:]) / weights[100:].sum()
    assert np.mean([batch.priors for batch in batches], axis=0) == pytest.approx(shares, rel=0.01)


def test_batches_learn_an_interaction_as_well_as_all_rows_do_and_given_epochs_turn_them_off():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 4))
    labels = (3 * x[:, 0] * x[:, 1] + rng.logistic(size=len(x)) > 0).astype(int)
    sample, losses = Sample(x[:4000], labels[:4000], Classes(2)), {}
    for epochs in (None, 30):
        options, history = (
            NldaOptions(kind="nlda", parts=["linear", "network"], epochs=epochs),
            History(HistoryOptions()),
        )
        fit = fitting.fit_blend(options, sample, FitContext(0, history=history))
        assert ("batch_rows" in fit.details["recipe"]) == (epochs is None)
        assert [row["epoch"] for row in history.rows] == list(range(len(history.rows)))
        assert history.rows[-1]["criterion_value"] < history.rows[0]["criterion_value"]
        probabilities = sample.outcome.expected(fit.model.scores(x[4000:]))
        losses[epochs] = -np.log(probabilities[np.arange(5000), labels[4000:]]).mean()
    assert losses[None] < 1.02 * losses[30] < 0.55


def test_a_large_table_is_centred_before_it_is_rounded_and_threads_change_nothing():
    inputs = np.random.default_rng(0).normal(size=(140_000, 3)) + np.array([0, 1e9, 0])
    inputs[::7, 2] = np.nan
    columns, rows = tuple(map(Column, "abc")), np.arange(5, len(inputs))
    exact = Encoder.fit(inputs, columns, rows, "auto").encode(inputs, rows)
    dtype = NldaOptions(kind="nlda").encoded_precision(len(rows))
    rounded = Encoder.fit(inputs, columns, rows, "auto", threads=2).encode(inputs, rows, 2, dtype)
    assert rounded.dtype == np.float32
    assert np.array_equal(rounded, exact.astype(np.float32))
