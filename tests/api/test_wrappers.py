"""The estimators inside scikit-learn's wrappers, many of which recode the labels."""

import pickle

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_val_predict
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from nldacli import FisherDiscriminant, LogisticClassifier, NLDAClassifier, OPELMRegressor, load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4))
CODES = (X[:, 1] - X[:, 3] + RNG.logistic(size=200) > -1).astype(int)  # the first class is the rarer
LABELS = [np.array([1, 2]), np.array(["ill", "well"])]


def about_the_first_class(labels):
    first, second = labels.tolist()
    return [
        {"positive": first, "threshold": 0.1},
        {"threshold": 0.1},
        {"priors": {first: 0.9, second: 0.1}},
        {"costs": {first: {second: 9}}},
    ]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: VotingClassifier([("only", model)]),
        lambda model: VotingClassifier([("only", GridSearchCV(make_pipeline(model), {}, cv=2))]),
        lambda model: pickle.loads(pickle.dumps(VotingClassifier([("only", model)]))),
    ],
)
def test_options_keep_their_class_where_a_wrapper_recodes_the_labels(wrap, labels):
    y = labels[CODES]
    for options in about_the_first_class(labels):
        alone = FisherDiscriminant(**options).fit(X, y).predict(X)
        assert np.mean(alone == labels[0]) > 0.6
        np.testing.assert_array_equal(wrap(FisherDiscriminant(**options)).fit(X, y).predict(X), alone)


def test_a_wrapper_that_was_fitted_before_lends_no_labels():
    voting = VotingClassifier([("only", FisherDiscriminant(positive=1, threshold=0.1))]).fit(X, CODES + 1)
    assert cross_val_predict(voting, X, CODES, cv=2).mean() > 0.9
    assert voting.fit(X, CODES).predict(X).mean() > 0.9


def test_a_member_is_saved_with_the_users_labels(tmp_path):
    voting = VotingClassifier([("only", FisherDiscriminant(positive="ill", threshold=0.1))]).fit(X, LABELS[1][CODES])
    pickle.loads(pickle.dumps(voting)).estimators_[0].save(tmp_path / "member.npz")
    np.testing.assert_array_equal(load(tmp_path / "member.npz").predict(X), voting.predict(X))


@pytest.mark.parametrize("jobs", [1, 2])
def test_cross_validated_probabilities_follow_named_priors(jobs):
    named = FisherDiscriminant(positive="ill", priors={"ill": 0.9, "well": 0.1})
    with parallel_config("threading"):  # which makes the later folds' clones in another thread
        found = cross_val_predict(named, X, LABELS[1][CODES], cv=10, method="predict_proba", n_jobs=jobs)
    expected = cross_val_predict(FisherDiscriminant(priors=[0.9, 0.1]), X, CODES, cv=10, method="predict_proba")
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
        lambda model: StackingClassifier([("only", model)], cv=2),
        lambda model: BaggingClassifier(model, 3, random_state=0),
        lambda model: AdaBoostClassifier(model, n_estimators=2),
        lambda model: TunedThresholdClassifierCV(model, cv=2),
        OneVsRestClassifier,
        OneVsOneClassifier,
    ],
)
def test_a_named_positive_class_works_in_the_usual_wrappers(wrap):
    y = LABELS[1][CODES]
    assert wrap(FisherDiscriminant(positive="ill", threshold=0.4)).fit(X, y).score(X, y) > 0.65


def test_a_positive_class_is_refused_where_the_classes_are_split_into_pairs():
    with pytest.raises(ValueError, match="many problems of two classes"):
        OneVsOneClassifier(FisherDiscriminant(positive=1, threshold=0.1)).fit(X, np.arange(200) % 3)


def test_selectors_find_the_inputs_that_a_model_uses():
    quick = NLDAClassifier(parts=["linear", "additive"], random_state=0)
    assert RFE(quick, n_features_to_select=2).fit(X, CODES).support_.tolist() == [False, True, False, True]
    bent = SelectFromModel(OPELMRegressor(random_state=0)).fit(X, X[:, 2] ** 2)
    assert bent.get_support(indices=True).tolist() == [2]


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("rare", ["mild", "grave", "worst"])
def test_an_order_holds_in_a_fold_that_lacks_a_class(rare):
    order = ["none", "mild", "grave", "worst"]
    common = [label for label in order if label != rare]
    y = np.array(common, object)[np.digitize(X[:, 0] + X[:, 1], [-1, 1])]
    y[0] = rare
    alone = LogisticClassifier(order=common, random_state=0).fit(X[100:], y[100:])
    model = LogisticClassifier(order=order, random_state=0)
    found = cross_val_predict(model, X, y, cv=KFold(2), method="predict_proba")[:100]
    np.testing.assert_allclose(found[:, np.unique(y) != rare], alone.predict_proba(X[:100]))
    assert model.fit(X[100:], y[100:]).order_.tolist() == common
