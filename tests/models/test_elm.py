import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import softmax
from sklearn.datasets import make_friedman1
from tables import sample_of

from nldacli.models import kinds
from nldacli.models.elm import pruning as elm_pruning
from nldacli.models.elm.model import fit_elm

KINDS = ["elm", "op-elm", "committee"]
every_model = pytest.mark.parametrize(
    "options",
    [{"kind": kind, "preset": preset} for kind in KINDS for preset in ("default", "paper")]
    + [{"kind": "committee", "preset": "toolbox"}],
    ids=lambda options: "-".join(options.values()),
)


def options_of(**given):
    return kinds.KINDS[given["kind"]].options(**given)


def fit(x, target, classes=None, weights=None, seed=0, **options):
    result = fit_elm(options_of(**options), sample_of(x, target, classes, weights), np.random.default_rng(seed))
    return result if classes else result.model, result.details


def wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.sin(2 * x[:, :1]) + x[:, 1:2] + 0.1 * rng.normal(size=(rows, 1))


def blobs(rows, seed=0, shares=(0.6, 0.3, 0.1)):
    """Unit Gaussians, with each row's true class probabilities."""
    rng = np.random.default_rng(seed)
    centres = np.array([[-0.7, 0.0], [1.0, -0.5], [0.5, 1.5]])
    labels = rng.choice(3, rows, p=shares)
    x = centres[labels] + rng.normal(size=(rows, 2))
    return x, labels, softmax(np.log(shares) - ((x[:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)


def error(model, x, target):
    return np.mean((model.scores(x) - target) ** 2)


def test_options_are_read_from_text_and_from_their_own_dump():
    options = options_of(kind="op-elm", neurons="30")
    assert options.neurons == 30
    assert options_of(**options.model_dump()) == options
    assert options_of(kind="committee", members=3).model_dump()["members"] == 3


@pytest.mark.parametrize(
    "bad", [{"members": 5}, {"neurons": 0}, {"neurons": 10**6}, {"neuron_types": []}, {"neuron_types": ["relu"]}]
)
def test_bad_options_are_refused(bad):
    with pytest.raises(ValidationError, match=next(iter(bad))):
        options_of(kind="op-elm", **bad)


def test_prediction_needs_neither_numba_nor_scipy():
    code = "import sys, nldacli.models.elm.model; sys.exit('numba' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("types", [None, ["logistic"], ["gaussian"], ["linear", "logistic", "gaussian"]])
@pytest.mark.parametrize("kind", KINDS)
def test_a_curve_is_learnt_and_the_leave_one_out_error_foretells_the_test_error(kind, types):
    model, details = fit(*wave(1500), kind=kind, neuron_types=types)
    x, target = wave(2000, seed=1)
    inside = np.abs(x).max(axis=1) < 2.5
    assert error(model, x[inside], target[inside]) < 0.02
    assert error(model, x[inside], target[inside]) == pytest.approx(details["loo_mse"], rel=0.5)
    assert details["neurons_kept"] == len(model.layer) == len(model.output_weights)
    keeps_random_neurons = details.get("tuned_share") != 1
    assert (len(model.layer.gaussian_centres) > 0) == ("gaussian" in (types or []) and keeps_random_neurons)


def test_linear_neurons_alone_give_linear_regression():
    x, target = wave(200)
    design = np.c_[np.ones(200), x]
    model, _ = fit(x, target, kind="elm", neuron_types=["linear"])
    np.testing.assert_allclose(model.scores(x), design @ np.linalg.lstsq(design, target)[0], atol=1e-4)


@pytest.mark.parametrize(("preset", "limit"), [("default", 1.7), ("paper", 7.5), ("toolbox", 7.5)])
def test_a_committee_beats_its_best_member_on_friedman(preset, limit):
    x, target = make_friedman1(6000, noise=1, random_state=0)
    x, target = (x - 0.5) * 12**0.5, target[:, None]
    options, rng = options_of(kind="committee", preset=preset), np.random.default_rng(0)
    whole = fit_elm(options, sample_of(x[:3000], target[:3000], None), rng)
    best = whole.best_member
    assert error(whole.model, x[3000:], target[3000:]) < min(limit, error(best.model, x[3000:], target[3000:]))
    assert 1 < whole.details["members_kept"] <= 20
    assert best.details["neurons_kept"] < 100 < whole.details["neurons_kept"]


def test_the_best_member_is_the_one_of_least_leave_one_out_error():
    x, target = wave(200)
    rng = np.random.default_rng(0)
    alone = [fit_elm(options_of(kind="op-elm", neurons=20), sample_of(x, target, None), rng) for _ in range(5)]
    options, rng = options_of(kind="committee", members=5, neurons=20), np.random.default_rng(0)
    best = fit_elm(options, sample_of(x, target, None), rng).best_member
    assert best.details == min((member.details for member in alone), key=lambda details: details["loo_mse"])
    assert alone[0].best_member is None


def test_outputs_on_unlike_scales_are_all_learnt():
    x, target = wave(1000)
    target = np.c_[1e6 * target, 1e-6 * x[:, 2] ** 2]
    model, _ = fit(x, target, kind="committee")
    assert np.all(np.mean((model.scores(x) - target) ** 2, axis=0) < 0.02 * target.var(axis=0))


@pytest.mark.parametrize("kind", KINDS)
def test_heavy_rows_prevail(kind):
    x, target = wave(500)
    model, _ = fit(np.r_[x, x], np.r_[target, target + 1], weights=np.repeat([9.0, 1.0], 500), kind=kind)
    assert np.mean(model.scores(x) - target) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("kind", ["op-elm", "committee"])
def test_probabilities_are_near_the_true_ones(kind):
    model, _ = fit(*blobs(3000)[:2], classes=3, kind=kind)
    x, _, truth = blobs(2000, seed=1)
    probabilities = softmax(model.scores(x), axis=1)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.abs(probabilities - truth).mean() < 0.03


@pytest.mark.parametrize("kind", ["op-elm", "committee"])
def test_noise_is_only_slightly_overfitted(kind):
    results = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, fresh = rng.normal(size=(2, 200, 5))
        regressor, details = fit(x, rng.normal(size=(200, 1)), seed=seed, kind=kind)
        classifier, _ = fit(x, np.arange(200) % 2, classes=2, seed=seed, kind=kind)
        log_loss = -np.log(softmax(classifier.scores(fresh), axis=1)).mean()
        results.append((details["loo_mse"], regressor.scores(fresh).var(), log_loss))
    loo_mse, variance, log_loss = np.mean(results, axis=0)
    assert loo_mse > 0.7
    assert variance < 0.2
    assert log_loss < np.log(2) + 0.1


@every_model
def test_constant_and_duplicated_inputs_change_nothing(options):
    x, target = wave(150)
    odd = np.c_[np.zeros(150), x, x[:, 1]]
    np.testing.assert_allclose(fit(odd, target, **options)[0].scores(odd), fit(x, target, **options)[0].scores(x))


@every_model
@pytest.mark.parametrize(("scale", "shift"), [(1e12, 0), (1e-7, 0), (1e3, 1e12)])
def test_the_units_of_the_target_change_nothing(options, scale, shift):
    x, target = wave(150)
    outputs = fit(x, target * scale + shift, **options)[0].scores(x)
    model, details = fit(x, target, **options)
    tolerance = 0.01 if "tuned_share" in details else 1e-5  # a descent magnifies the rounding of the target
    np.testing.assert_allclose((outputs - shift) / scale, model.scores(x), atol=tolerance)


@every_model
def test_a_constant_target_is_predicted_exactly(options):
    x, _ = wave(30)
    model, details = fit(x, np.full((30, 1), 0.1), **options)
    assert np.all(model.scores(x) == 0.1)
    assert details["loo_mse"] == 0


@every_model
def test_with_only_constant_inputs_the_mean_or_the_class_shares_are_predicted(options):
    x, labels = np.zeros((400, 2)), (np.arange(400) % 4 == 0).astype(int)
    np.testing.assert_allclose(fit(x, labels[:, None] * 4.0, **options)[0].scores(x), 1)
    np.testing.assert_allclose(
        softmax(fit(x, labels, classes=2, **options)[0].scores(x), axis=1)[0], [0.75, 0.25], atol=0.01
    )


@every_model
@pytest.mark.parametrize(("rows", "inputs"), [(1, 2), (2, 1), (3, 2), (5, 300)])
def test_a_handful_of_rows_gives_finite_results(options, rows, inputs):
    x, fresh = np.random.default_rng(0).normal(size=(2, rows, inputs))
    model, details = fit(x, x[:, :1], **options)
    assert np.isfinite([*model.scores(fresh).ravel(), *details.values()]).all()
    assert np.all(softmax(fit(x, np.arange(rows) % 2, classes=2, **options)[0].scores(fresh), axis=1) > 0)


def test_a_useful_input_is_found_among_more_inputs_than_rows_or_neurons():
    x, fresh = np.random.default_rng(0).normal(size=(2, 60, 500))
    assert error(fit(x, x[:, 77:78], kind="op-elm")[0], fresh, fresh[:, 77:78]) < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_an_input_that_equals_the_class_beside_a_class_of_one_row_and_one_of_none(kind):
    labels = np.repeat([0, 2, 3], [50, 50, 1])
    x = (labels[:, None] - labels.mean()) / labels.std()
    probabilities = softmax(fit(x, labels, classes=4, kind=kind)[0].scores(x), axis=1)
    assert probabilities[np.arange(100), labels[:100]].min() > 0.9
    assert 0 < probabilities[:, 1].min() <= probabilities[:, 1].max() < 1e-12


@every_model
def test_a_row_alone_gives_the_same_as_in_a_batch_and_a_far_one_stays_finite(options):
    model, _ = fit(*wave(150), neuron_types=["linear", "logistic", "gaussian"], **options)
    x, _ = wave(3000, seed=1)
    np.testing.assert_allclose(model.scores(x[-1:]), model.scores(x)[-1:], atol=1e-9)
    assert np.isfinite(model.scores(np.array([[1e12, -1e12, 0.0]]))).all()


def test_the_hidden_layer_is_never_held_whole_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(elm_pruning, "KEPT_VALUES", 0)
    x, target = wave(50_000)
    fit(x[:100], target[:100], kind="op-elm")  # compiles
    tracemalloc.start()
    try:
        fit(x, target, kind="op-elm")[0].scores(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50_000 * 100 * 8 / 5
