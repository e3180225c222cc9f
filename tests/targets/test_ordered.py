"""Ordered classes: their metrics, the proportional-odds model, and the estimators' order."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from sklearn.metrics import brier_score_loss, cohen_kappa_score, log_loss
from sklearn.model_selection import cross_val_predict
from statsmodels.miscmodels.ordinal_model import OrderedModel

from nldacli import FisherDiscriminant, LogisticClassifier, NLDAClassifier, load
from nldacli.models.interface import Sample
from nldacli.models.linear.ordinal import _Likelihood, fit_proportional_odds
from nldacli.models.steps import Thresholds
from nldacli.targets.metrics.interface import AnsweredRows
from nldacli.targets.ordered import OrderedClasses, mean_step_error, ranked_probability_score, weighted_kappa

ORDER = ["low", "medium", "high", "extreme"]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)) * [1, 10, 1]
RANKS = np.digitize(X @ [2, -0.1, 0] + RNG.logistic(size=400), [-2, 0, 2.5])
Y, WEIGHTS = np.array(ORDER)[RANKS], RNG.uniform(0.5, 1.5, 400)
GUESSES = (RANKS + RNG.integers(-2, 2, 400)).clip(0, 3)
ROWS = AnsweredRows(OrderedClasses(4), RANKS, GUESSES, RNG.dirichlet(np.ones(4), 400), WEIGHTS)


def test_the_metrics_are_scikit_learns():
    kappa = cohen_kappa_score(RANKS, GUESSES, weights="quadratic", sample_weight=WEIGHTS)
    below = [ROWS.probabilities[:, :cut].sum(axis=1) for cut in (1, 2, 3)]
    briers = [brier_score_loss(cut >= RANKS, each, sample_weight=WEIGHTS) for cut, each in enumerate(below)]
    assert weighted_kappa(ROWS).value == pytest.approx(kappa)
    assert ranked_probability_score(ROWS).value == pytest.approx(np.mean(briers))
    assert mean_step_error(ROWS).value == pytest.approx(np.average(abs(RANKS - GUESSES), weights=WEIGHTS))


def test_a_rows_influence_on_kappa_is_the_derivative_by_its_weight():
    found = weighted_kappa(ROWS)
    for row in range(5):
        heavier = replace(ROWS, weights=WEIGHTS * (1 + 1e-5 * (np.arange(400) == row)))
        assert (weighted_kappa(heavier).value - found.value) / 1e-5 == pytest.approx(found.influence()[row], abs=1e-8)


def class_probabilities(log_odds_above):
    return -np.diff(expit(log_odds_above), prepend=1, append=0)


def test_proportional_odds_is_the_penalised_maximum_of_the_likelihood():
    model = LogisticClassifier(order=ORDER, random_state=0).fit(X, Y, sample_weight=WEIGHTS)

    def objective(parameters):
        likelihoods = class_probabilities((X @ parameters[:3])[:, None] + parameters[3:])[np.arange(400), RANKS]
        penalty = model.details_["penalty"] * np.sum((parameters[:3] * X.std(axis=0)) ** 2) / 2
        return penalty - WEIGHTS @ np.log(likelihoods.clip(1e-300)) / WEIGHTS.mean()

    expected = minimize(objective, [1, 0, 0, 2, 0, -2], method="Powell", tol=1e-10).x
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], expected, atol=2e-4)
    in_order = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[ORDER]
    np.testing.assert_allclose(in_order, class_probabilities(X @ model.coef_.T + model.intercept_), atol=1e-12)


def test_without_a_penalty_the_slopes_and_their_errors_are_those_of_statsmodels():
    expected = OrderedModel(RANKS, X, distr="logit").fit(method="newton", disp=False)
    fit = fit_proportional_odds(Sample(X, RANKS, OrderedClasses(4)), 0, 0)
    np.testing.assert_allclose(fit.model.terms[0].slopes[:, 0], expected.params[:3], rtol=1e-5)
    np.testing.assert_allclose(fit.model.inference.errors[:, 0], expected.bse[:3], rtol=1e-4)


def test_the_likelihoods_derivatives_agree_with_finite_differences():
    likelihood, at = _Likelihood(Sample(X, RANKS, OrderedClasses(4), WEIGHTS), X), np.array([1, 0.1, 0, -1, 0.5, 1])
    gradient, hessian = likelihood.derivatives(at)
    np.testing.assert_allclose(gradient, approx_fprime(at, likelihood.value), rtol=1e-4)
    np.testing.assert_allclose(hessian, approx_fprime(at, lambda p: likelihood.derivatives(p)[0]), atol=1e-2)
    np.testing.assert_allclose(likelihood.value_and_gradient(at)[1], gradient)


def test_thresholds_keep_their_digits_far_out():
    scores = Thresholds(np.array([0.0, 1.0])).apply(np.array([[-2000.0], [2000.0]]))
    np.testing.assert_allclose(scores[:, [0, 2]], [[0, -2001], [-2000, 0]])


@pytest.fixture(scope="module")
def blend():
    return NLDAClassifier(parts=["linear"], order=ORDER, rule="bayes", random_state=0).fit(X, Y)


def test_the_columns_of_probabilities_are_sorted_as_scikit_learn_assumes(blend):
    assert blend.order_.tolist() == ORDER and blend.classes_.tolist() == sorted(ORDER)
    assert (blend.classes_[blend.predict_proba(X).argmax(axis=1)] == blend.predict(X)).all()
    assert (blend.explain(X[:20])["class"] == blend.predict(X[:20])).all()
    assert log_loss(Y, cross_val_predict(blend, X, Y, cv=2, method="predict_proba")) < 1.05


def test_the_order_survives_a_file_and_a_pickle(blend, tmp_path):
    blend.save(tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(blend)):
        assert copy.get_params() == blend.get_params() and copy.order_.tolist() == ORDER
        assert (copy.predict_proba(X) == blend.predict_proba(X)).all() and (copy.predict(X) == blend.predict(X)).all()


def test_an_ordered_categorical_gives_the_order(blend):
    y = pd.Series(pd.Categorical(Y, [*ORDER, "unused"], ordered=True))
    model = NLDAClassifier(parts=["linear"], rule="bayes", random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), blend.predict_proba(X))
    assert FisherDiscriminant().fit(X, y.cat.as_unordered()).order_ is None


def test_an_order_changes_nothing_in_a_model_that_has_no_use_for_it():
    options = {"priors": [0.1, 0.2, 0.3, 0.4], "positive": "high", "threshold": 0.2}
    plain, ordered = (FisherDiscriminant(order=order, **options).fit(X, Y) for order in (None, ORDER))
    np.testing.assert_allclose(ordered.predict_proba(X), plain.predict_proba(X))
    np.testing.assert_allclose(ordered.coef_, plain.coef_)
    assert (ordered.predict(X) == plain.predict(X)).all()


def test_the_order_helps_the_blend_on_few_rows_of_many_grades():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2150, 15))
    grades = np.digitize(x.sum(axis=1) / 2 + rng.logistic(size=2150), [-2.5, -1, 0, 1, 2.5])
    models = (NLDAClassifier(parts=["linear"], order=order, random_state=0) for order in (None, range(6)))
    plain, ordered = (log_loss(grades[150:], each.fit(x[:150], grades[:150]).predict_proba(x[150:])) for each in models)
    assert ordered < 0.97 * plain


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (ORDER[:3], "lacks 'extreme'"),
        ([*ORDER[:3], "dead"], "'dead'"),
        (ORDER * 2, "more than once"),
        ("low", "list"),
    ],
)
def test_a_wrong_order_is_refused(order, message):
    with pytest.raises(ValueError, match=message):
        FisherDiscriminant(order=order).fit(X, Y)
