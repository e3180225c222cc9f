"""Prediction intervals, on noise whose true quantiles are known."""

import pickle

import numpy as np
import pytest
from scipy.stats import lognorm, norm

from nldacli import NLDARegressor, OPELMRegressor, SpecRegressor, load
from nldacli.models.spread import SizeLoss, _gain_of_averaging, conformal_quantiles

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (2, 3000, 3))


def sizes(x):
    return np.exp(1.2 * x[:, 1])  # by an input that the mean ignores


def line():
    return NLDARegressor(parts=["linear"], random_state=0)


@pytest.fixture(scope="module")
def both():
    """One output with Gaussian noise, and one with skewed noise."""
    rng = np.random.default_rng(1)
    noise = np.column_stack([rng.normal(size=len(X)), rng.lognormal(0, 0.8, len(X)) - lognorm.mean(0.8)])
    return line().fit(X, 3 * X[:, :1] + sizes(X)[:, None] * noise)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_each_tail_is_right_where_the_noise_is_small_and_where_it_is_large(both, level):
    bounds = (both.predict_interval(NEW, level) - 3 * NEW[:, :1, None]) / sizes(NEW)[:, None, None]
    below = np.stack([norm.cdf(bounds[:, 0]), lognorm.cdf(bounds[:, 1] + lognorm.mean(0.8), 0.8)], axis=1)
    for rows in NEW[:, 1] < -0.6, NEW[:, 1] > 0.6:
        np.testing.assert_allclose(below[rows].mean(axis=0), [[(1 - level) / 2, (1 + level) / 2]] * 2, atol=0.05)


def test_intervals_are_nested_and_hold_the_prediction(both):
    narrow, usual, wide = (both.predict_interval(NEW, level) for level in (0.05, 0.9, 0.99999))
    steps = [
        wide[..., 0],
        usual[..., 0],
        narrow[..., 0],
        both.predict(NEW),
        narrow[..., 1],
        usual[..., 1],
        wide[..., 1],
    ]
    assert np.isfinite(steps).all() and (np.diff(steps, axis=0) >= 0).all()


def test_intervals_survive_a_file_and_a_pickle(both, tmp_path):
    both.save(tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(both)):
        assert type(copy) is NLDARegressor
        np.testing.assert_array_equal(copy.predict_interval(NEW), both.predict_interval(NEW))


def test_the_reasons_add_up_to_each_output(both):
    totals = both.explain(NEW[:5]).drop(columns=["row", "class"]).sum(axis=1)
    np.testing.assert_allclose(np.sort(totals), np.sort(both.predict(NEW[:5]).ravel()))


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_a_level_is_a_share(both, level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        both.predict_interval(NEW, level)


def test_a_count_has_no_negative_bound():
    counts = np.random.default_rng(0).poisson(np.exp(2 * X[:500, 0]))
    model = line().fit(X[:500], counts)
    low = model.predict_interval(NEW)[:, 0]
    assert (low == 0).any() and (low[model.predict(NEW) >= 0] >= 0).all()


def test_a_pruned_elm_of_few_rows_is_not_flattered_by_its_left_out_residuals():
    rng = np.random.default_rng(0)
    fits = (OPELMRegressor(random_state=seed).fit(rng.normal(size=(80, 20)), rng.normal(size=80)) for seed in range(20))
    bounds = np.vstack([model.predict_interval(rng.normal(size=(50, 20))) for model in fits])
    assert np.diff(norm.cdf(bounds)).mean() == pytest.approx(0.9, abs=0.025)


def test_a_single_case_still_gets_intervals():
    y = X[:100, 0] + 0.1 * NEW[:100, 0]
    low, high = line().fit(X[:100], y, groups=np.zeros(100)).predict_interval(X[:100]).T
    assert 0.8 < np.mean((low < y) & (y < high)) < 1


def test_cases_that_each_have_their_own_range_of_the_quantity_are_held_out():
    x = np.linspace(0, 1, 90)[:, None]
    y = 10 * x[:, 0] + 0.1 * NEW[:90, 0]
    model = NLDARegressor(random_state=0).fit(x, y, groups=np.arange(90) // 30)
    low, high = model.predict_interval(x).T
    assert np.mean((low < y) & (y < high)) > 0.8 and np.abs(model.predict(x) - y).mean() < 0.3


def test_a_constant_has_no_width():
    np.testing.assert_allclose(line().fit(X[:50], np.full(50, 7.0)).predict_interval(NEW[:3]), 7.0)


@pytest.mark.parametrize("model", [line(), SpecRegressor("mean"), SpecRegressor("elm", {"neuron_types": ["linear"]})])
def test_the_level_holds_in_the_weighted_population(model):
    is_noisy = np.arange(len(X)) % 2 == 0
    y = np.random.default_rng(0).normal(size=len(X)) * np.where(is_noisy, 5, 1)
    bounds = model.fit(X, y, sample_weight=np.where(is_noisy, 0.05, 0.95)).predict_interval(NEW)
    assert np.diff(0.05 * norm.cdf(bounds / 5) + 0.95 * norm.cdf(bounds)).mean() == pytest.approx(0.9, abs=0.025)


def test_a_model_that_can_recognise_a_case_still_covers_new_cases():
    rng, cases = np.random.default_rng(0), np.arange(600) // 10
    x, y = X[cases] + rng.normal(0, 0.01, (600, 3)), rng.normal(size=60)[cases] + rng.normal(0, 0.1, 600)
    model = SpecRegressor("elm", {"neurons": 40}, random_state=0).fit(x, y, groups=cases)
    assert np.diff(norm.cdf(model.predict_interval(NEW))).mean() > 0.85


def test_the_quantiles_are_the_conformal_ones_and_copies_add_nothing():
    ratios = np.arange(19.0)
    np.testing.assert_allclose(1 / (1 + np.exp(-conformal_quantiles(ratios, np.ones(19), None)[1])), (ratios + 1) / 20)
    copied, log_odds = conformal_quantiles(ratios.repeat(5), np.ones(95), np.arange(19).repeat(5))
    assert 1 / (1 + np.exp(-log_odds[copied == 0].mean())) == pytest.approx(1 / 20, abs=0.003)


def test_the_gain_of_averaging_is_that_of_a_mean_of_models():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=20_000) + 0.5 * rng.normal(size=(5, 20_000))
    gain = _gain_of_averaging(errors[0], errors.std(axis=0))
    assert gain == pytest.approx(errors.mean(axis=0).std() / errors[0].std(), abs=0.01)


def test_the_gradient_of_the_size_loss():
    loss, outputs, weights = SizeLoss(np.array([[0.5, 2.0]])), np.array([[0.3, -0.2]]), np.array([1.0, 3.0])
    slope = (loss.evaluate(outputs + 1e-6, weights) - loss.evaluate(outputs - 1e-6, weights)) / 2e-6
    loss.evaluate(outputs, weights)
    assert outputs[0] @ weights == pytest.approx(slope)
