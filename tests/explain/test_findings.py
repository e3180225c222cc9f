"""Effects, interactions, importance and coefficients, on tables whose truth is known."""

from dataclasses import dataclass

import numpy as np
import pytest
from explained import fitted, log_odds
from scipy.special import expit
from sklearn.metrics import log_loss
from tables import fit, table_of

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Column
from nldacli.data.notation import GAP
from nldacli.explain.coefficients import coefficients_of
from nldacli.explain.effects import effects_of
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.importance import importance_of, interactions_of
from nldacli.models.predictor import Predictor
from nldacli.targets.quantities import Quantities


@dataclass
class Known:
    scores: object


def known(function, x):
    """A scorer of this function of the centred inputs, and the columns."""
    columns = tuple(Column(str(index)) for index in range(x.shape[1]))
    encoder = Encoder.fit(x, columns, np.arange(len(x)), "none")
    return Scorer(
        Predictor(encoder, Known(lambda rows: function(*np.asarray(rows).T)[:, None]), Quantities(1))
    ), columns


def simulated(rows, seed):
    """A line, a bowl, a product of two inputs, and two of noise, one of which follows the first input."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    x[:, 5] = 0.6 * x[:, 0] + 0.8 * x[:, 5]
    logits = 1.5 * x[:, 0] + (x[:, 1] ** 2 - 1) + 1.2 * x[:, 2] * x[:, 3]
    return table_of(x, (rng.random(rows) < expit(logits)).astype(int))


@pytest.fixture(scope="module")
def learnt():
    return Scorer(fit(simulated(2000, 0)).model), simulated(1500, 1)


def test_the_default_model_shows_the_true_shapes(learnt):
    scorer, new = learnt
    line, bowl, *_, noise, follower = effects_of(scorer, new.inputs, new.columns)
    for effect, truth in (line, 1.5 * line.values), (bowl, bowl.values**2 - 1):
        np.testing.assert_allclose(effect.effects[3:-3, 1], truth[3:-3], atol=0.45)
    assert max(noise.spread, follower.spread) < 0.2 * line.spread


def test_the_default_model_ranks_the_true_interaction_first(learnt):
    scorer, new = learnt
    first, second, *_ = interactions_of(scorer, new.inputs)
    assert first[:2] == (2, 3) and first.strength > 1.5 * second.strength


def test_noise_has_little_importance_and_real_inputs_have_intervals_above_zero(learnt):
    scorer, new = learnt
    found = importance_of(scorer, new.inputs, new.target)
    assert abs(found.estimate[4:]).max() < 0.05 * found.estimate.max() and (found.low[:4] > 0).all()


def test_effects_do_not_follow_a_correlated_input_or_leave_the_data():
    """The last term is 0 on the data and large away from it, where partial dependence would look."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2000, 1)) + 0.02 * rng.normal(size=(2000, 2))
    x -= x.mean(axis=0)
    scorer, columns = known(lambda a, b: a**2 + 50 * np.maximum(abs(a - b) - 0.5, 0), x)
    first, second = effects_of(scorer, x, columns)
    np.testing.assert_allclose(first.effects[:, 0], first.values**2 - np.mean(x[:, 0] ** 2), atol=0.005)
    np.testing.assert_allclose(second.effects, 0, atol=1e-12)


def test_the_strength_of_a_product_is_its_standard_deviation():
    x = np.random.default_rng(0).uniform(-1, 1, (5000, 30)) * 3**0.5
    scorer, _ = known(lambda *inputs: 2 * inputs[7] * inputs[28] + np.sin(inputs[0]) + sum(inputs[1:25]) / 4, x)
    (only,) = interactions_of(scorer, x)
    assert only[:2] == (7, 28) and only.strength == pytest.approx(2, rel=0.08)


def test_a_linear_model_of_three_classes_has_no_interaction():
    saved, new = fitted("logistic-3")
    assert interactions_of(Scorer(saved.predictor), new.inputs) == []


def test_importance_is_the_rise_in_loss_over_all_pairs_of_rows():
    saved, new = fitted("logistic-3")
    weights = np.random.default_rng(0).uniform(0.2, 3, 60)
    found = importance_of(Scorer(saved.predictor), new.inputs, new.target, weights)
    own, donor = np.nonzero(1 - np.eye(60))
    swapped = new.inputs[own]
    swapped[:, 0] = new.inputs[donor, 0]
    pairs = weights[own] * weights[donor]
    shuffled = log_loss(new.target[own], saved.predictor.predict(swapped).probabilities, sample_weight=pairs)
    plain = log_loss(new.target, saved.predictor.predict(new.inputs).probabilities, sample_weight=weights)
    assert found.loss == pytest.approx(plain) and found.estimate[0] == pytest.approx(shuffled - plain, rel=0.08)


@pytest.mark.parametrize("copies", [1, 4])
def test_intervals_of_importance_cover_the_truth(copies, monkeypatch):
    """Shuffling an input of variance 1 and slope 1 raises the squared error by 2. Copies come as groups."""
    monkeypatch.setattr("nldacli.explain.importance._MOST_SHUFFLES", 6)
    rng, covered = np.random.default_rng(0), []
    scorer, _ = known(lambda a, b: a + b, np.array([[-1.0, -1.0], [1.0, 1.0]]))
    for _ in range(100):
        x, groups = rng.uniform(-1, 1, (120, 2)) * 3**0.5, np.arange(120).repeat(copies)
        target = x.sum(axis=1, keepdims=True) + rng.normal(size=(120, 1))
        found = importance_of(scorer, x[groups], target[groups], groups=groups)
        covered += list((found.low < 2) & (found.high > 2))
    assert 0.91 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("case", ["fisher", "fisher-3", "logistic", "logistic-wards"])
def test_coefficients_in_the_tables_units_give_the_models_own_answers(case):
    saved, new = fitted(case)
    rows, found = (
        new.inputs[~np.isnan(new.inputs[:, [1, 3]]).any(axis=1)],
        coefficients_of(saved.predictor, new.columns),
    )
    places = {column.name: (index, column.categories) for index, column in enumerate(new.columns)}

    def values(term):
        index, categories = places[term.input]
        if categories:
            return rows[:, index] == categories.index(term.value)
        gaps = np.isnan(rows[:, index])
        return gaps if term.value == GAP else np.where(gaps, saved.predictor.encoder.codes[index].fill, rows[:, index])

    scores = np.column_stack([values(term) for term in found.terms]) @ found.slopes + found.intercepts
    expected = np.log(saved.predictor.predict(rows).probabilities)
    np.testing.assert_allclose(np.diff(scores), np.diff(expected), atol=1e-3)  # one input is near 1e12


def test_a_linear_models_effects_are_its_coefficients_for_levels_and_gaps_too():
    saved, new = fitted("fisher")
    dose, ward, *_, constant = effects_of(Scorer(saved.predictor), new.inputs, new.columns)
    for index, effect in (0, dose), (1, ward):
        rows = np.tile(new.inputs[0], (len(effect.values), 1))
        rows[:, index] = effect.values
        assert np.isnan(effect.values[-1]) and effect.rows.sum() == 60
        np.testing.assert_allclose(np.diff(effect.effects, axis=0), np.diff(log_odds(saved.predictor, rows), axis=0))
    assert ward.rows @ ward.effects[:, 1] == pytest.approx(0, abs=1e-9) and constant.spread == 0
