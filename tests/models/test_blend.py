"""The default model: its parts, their weights, and the tables that it must not lose on."""

import itertools
import time

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from tables import built_in, fit, options_of, sample_of, table_of

from nldacli import NLDAClassifier
from nldacli.models.blend.curves import _best_discriminant
from nldacli.models.blend.fitting import PARTS, plan_job
from nldacli.models.blend.members import Rows
from nldacli.models.blend.thinning import at_most, thin_commonest_stratum
from nldacli.models.interface import FitContext
from nldacli.models.linear.folds import Folds
from nldacli.models.terms import Blend

LOG_ODDS = {
    "line": lambda x: x[:, 0] - 0.7 * x[:, 1] + 0.5 * x[:, 2],
    "curves": lambda x: 2 * np.sin(3 * x[:, 0]) + 2 * abs(x[:, 1]) - 1.6,
    "box": lambda x: np.where((x[:, 0] > -0.3) & (x[:, 1] < 0.5) & (x[:, 2] > -0.8), 4.0, -4.0),
    "product": lambda x: 5 * x[:, 0] * x[:, 1],
    "clump": lambda x: 4 - 2 * (x[:, :3] ** 2).sum(axis=1),
    "noise": lambda x: np.full(len(x), -1.0),
}


def simulated(truth, rows, inputs=6, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    return x, (rng.random(rows) < expit(LOG_ODDS[truth](x))).astype(int)


def new_loss(found, truth, inputs=6):
    x, labels = simulated(truth, 5000, inputs, seed=99)
    return log_loss(labels, found.model.predict(x).probabilities), log_loss(labels, expit(LOG_ODDS[truth](x)))


def rows_of(x, labels):
    return Rows(x, Folds.of(sample_of(x, labels, labels.max() + 1), np.random.default_rng(0)))


@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("part", PARTS)
def test_a_members_saved_form_gives_the_held_out_odds_that_it_was_judged_on(part, classes):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(400, 3)), rng.integers(2, size=400), np.zeros(400)]
    labels = (np.argsort(np.argsort(x[:, 0] * x[:, 1] + x[:, 3] * x[:, 2])) * classes) // 400
    rows = rows_of(x, labels)
    job = plan_job(options_of(parts=list(PARTS), epochs=5), rows, FitContext(0), rng)
    for member in PARTS[part].fit(job):
        for trial, model in enumerate(member.models):
            held = rows.folds.fold_of_row == trial
            merged = Blend.weighted_sum([(0.25, model), (0.75, model)])
            expected = softmax(rows.folds.loss.to_scores(member.held_outputs[:, held]), axis=1)
            np.testing.assert_allclose(softmax(merged.scores(x[held]), axis=1), expected, atol=2e-4)


@pytest.mark.parametrize(("truth", "part"), [("line", "linear"), ("box", "trees"), ("product", "network")])
def test_the_part_that_suits_the_table_gets_most_weight_and_the_fit_is_near_the_truth(truth, part):
    found = fit(table_of(*simulated(truth, 1500)))
    weights = {name: found.details[f"weight_{name}"] for name in PARTS}
    assert sum(weights.values()) == pytest.approx(1)
    assert max(weights, key=weights.get) == part
    loss, least = new_loss(found, truth)
    assert loss < least + 0.04


def test_the_additive_part_alone_learns_curves_and_no_interaction():
    loss, least = new_loss(fit(table_of(*simulated("curves", 1500)), parts=["additive"]), "curves")
    assert loss < least + 0.04
    assert new_loss(fit(table_of(*simulated("product", 1500)), parts=["additive"]), "product")[0] > 0.68


def test_the_radial_part_alone_finds_a_clump_and_stores_no_row():
    x, labels = simulated("clump", 600, inputs=3)
    found = fit(table_of(x, labels), parts=["radial"])
    loss, least = new_loss(found, "clump", 3)
    assert loss < least + 0.04
    assert not np.isclose(found.model.encoder.encode(x)[:, None], found.model.model.terms[0].centres).all(axis=2).any()


def test_a_weak_line_among_many_inputs_is_found_as_well_as_by_logistic_regression():
    data = table_of(*simulated("line", 300, inputs=30))
    assert new_loss(fit(data), "line", 30)[0] < 1.01 * new_loss(fit(data, "logistic"), "line", 30)[0]


def test_on_noise_the_probabilities_are_the_class_shares():
    data = table_of(*simulated("noise", 500))
    assert new_loss(fit(data), "noise")[0] < 1.01 * new_loss(fit(data, "majority"), "noise")[0]


def test_with_only_constant_inputs_too():
    found = fit(table_of(np.ones((40, 3)), np.arange(40) % 4 == 0))
    np.testing.assert_allclose(found.model.predict(np.ones((1, 3))).probabilities, [[0.75, 0.25]], atol=0.01)


def test_a_class_of_one_row_in_a_thousand_is_ranked_as_well_as_by_fisher_and_keeps_its_share():
    rng = np.random.default_rng(0)
    labels = (rng.random(300_000) < 0.001).astype(int)
    x = rng.normal(size=(300_000, 8)) + 1.8 * np.outer(labels, np.arange(8) < 3)
    found = fit(table_of(x, labels, test_start=120_000))
    ours = found.model.predict(x[120_000:]).probabilities[:, 1]
    fisher = LinearDiscriminantAnalysis().fit(x[:120_000], labels[:120_000]).decision_function(x[120_000:])
    assert average_precision_score(labels[120_000:], ours) > 0.95 * average_precision_score(labels[120_000:], fisher)
    assert ours.mean() == pytest.approx(labels[:120_000].mean(), rel=0.25)


@pytest.mark.parametrize("draw", [thin_commonest_stratum, lambda rows, rng: at_most(rows, 5000, rng)])
def test_a_sample_of_a_large_table_keeps_the_rare_rows_and_its_weighted_sums(draw):
    rng = np.random.default_rng(0)
    labels = (np.arange(60_000) < 100).astype(int)
    x = rng.normal(size=(60_000, 2)) + 2 * labels[:, None]
    kept, folds = draw(rows_of(x, labels), rng)
    assert len(kept) < 10_000
    assert folds.strata[folds.held].sum() == 100
    np.testing.assert_allclose(np.bincount(folds.strata, folds.weights), [59_900, 100], rtol=0.05)
    np.testing.assert_allclose(np.average(kept, axis=0, weights=folds.weights), x.mean(axis=0), atol=0.06)


def test_the_held_out_scores_are_those_of_the_folds_models():
    x, labels = simulated("box", 300)
    found = fit(table_of(x, labels))
    held, encoded = found.held_out, found.model.encoder.encode(x)
    for fold, model in enumerate(held.models):
        own = held.folds == fold
        np.testing.assert_allclose(model.scores(encoded[held.rows[own]]), held.scores[own], atol=1e-3)


def test_the_projection_is_fishers_for_the_blend():
    iris = built_in("iris")
    points = fit(iris).model.transform(iris.inputs)
    within = sum(np.cov(points[iris.target == label].T, bias=True) for label in range(3)) / 3
    ratios = 1 - within.diagonal() / points.var(axis=0)
    assert abs(within[0, 1]) < 1e-6 * np.sqrt(within.diagonal().prod())
    assert ratios[0] > max(ratios[1], 0.95)


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        ({}, set(PARTS)),
        ({"rule": "bayes", "precision": "float64", "scaling": "standard"}, set(PARTS)),
        ({"hidden": "auto", "optimizer": "lbfgs", "max_seconds": 600, "penalty": 1, "epochs": 9}, set(PARTS)),
        ({"hidden": [4]}, {"network"}),
        ({"optimizer": "natural"}, {"network"}),
        ({"penalty": 0}, {"network"}),
        ({"parts": "linear"}, {"linear"}),
        ({"parts": ["linear", "products"]}, {"linear", "trees"}),
        ({"hidden": [4], "parts": ["network", "linear"]}, {"network", "linear"}),
    ],
)
def test_a_spec_that_describes_a_network_gets_it_alone(given, parts):
    options = options_of(**given)
    assert options.chosen_parts == parts == options_of(**options.model_dump(exclude_unset=True)).chosen_parts


def test_so_does_an_estimator():
    x, labels = simulated("line", 100)
    assert "weight_linear" in NLDAClassifier(random_state=0).fit(x, labels).details_
    assert "weight_linear" not in NLDAClassifier(members=1, random_state=0).fit(x, labels).details_
    assert NLDAClassifier(parts=["linear"], random_state=0).fit(x, labels).details_["weight_linear"] == 1


@pytest.mark.parametrize("given", [{"parts": []}, {"parts": ["forest"]}, {"parts": ["linear"], "hidden": []}])
def test_impossible_parts_are_refused(given):
    with pytest.raises(ValidationError, match="parts"):
        options_of(**given)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_agrees_with_scikit_learns_at_the_penalty_that_it_chose(classes):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(300, 4)), rng.uniform(0.5, 1.5, 300)
    labels = (x @ rng.normal(size=(4, classes)) + rng.gumbel(size=(300, classes))).argmax(axis=1)
    found = fit(table_of(x, labels, weights=weights), "logistic")
    encoded = found.model.encoder.encode(x)
    peer = LogisticRegression(C=1 / found.details["penalty"], tol=1e-10).fit(encoded, labels, weights / weights.mean())
    np.testing.assert_allclose(found.model.predict(x).probabilities, peer.predict_proba(encoded), atol=1e-5)


def test_max_seconds_is_one_limit_for_all_the_networks(monkeypatch):
    clock = itertools.count()  # each look at the clock, and so each epoch, takes a second
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    found = fit(table_of(*simulated("product", 100)), parts=["linear", "network"], max_seconds=100)
    assert found.details["stop_reason"] == "time"
    assert next(clock) < 130


def test_the_recipe_follows_the_tables_shape_and_is_recorded():
    narrow, wide = (fit(table_of(*simulated("line", 40, inputs)), epochs=2).details["recipe"] for inputs in (3, 1001))
    assert narrow.startswith("parts=linear+additive+radial+network+trees trials=5 ")
    assert wide.startswith("parts=linear+network+trees ")


def test_on_a_hundred_rows_of_iris_the_line_is_fishers_and_the_blend_beats_logistic_regression():
    iris, losses = built_in("iris"), []
    for fold in range(3):
        train, test = np.flatnonzero(np.arange(150) % 3 != fold), np.arange(fold, 150, 3)
        data = table_of(iris.inputs[train], iris.target[train])
        answers = (fit(data, kind).model.predict(iris.inputs[test]).probabilities for kind in ("nlda", "logistic"))
        losses.append([log_loss(iris.target[test], probabilities) for probabilities in answers])
    ours, logistic = np.mean(losses, axis=0)
    assert ours < logistic


@pytest.mark.parametrize("classes", [2, 3])
def test_fishers_member_agrees_with_scikit_learns_discriminant(classes):
    rng = np.random.default_rng(0)
    labels = np.arange(91) % classes
    rows = rows_of(rng.normal(size=(91, 3)) + labels[:, None] * [1, 2, 0], labels)
    train = rows.folds.fold_of_row != 0
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(rows.x[train], labels[train])
    found = _best_discriminant(rows, [0.0]).models[0].scores(rows.x)
    np.testing.assert_allclose(softmax(found, axis=1), peer.predict_proba(rows.x), atol=1e-9)
