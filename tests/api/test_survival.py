import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from nldacli import InputSelector, NLDASurvival, SpecSurvival, load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 3))
HAZARDS = np.exp(X[:, 0] ** 2 - 1.5 + 0.5 * X[:, 1])
EVENTS, LEAVING = RNG.exponential(1 / HAZARDS), RNG.uniform(0, 6, 900)
Y = pd.DataFrame({"time": np.minimum(EVENTS, LEAVING), "event": EVENTS <= LEAVING})


@pytest.fixture(scope="module")
def model():
    return NLDASurvival(horizons=[1, 2], random_state=0).fit(X[:600], Y[:600])


def test_the_blend_learns_a_curve_that_cox_misses(model):
    truth = -np.expm1(-np.outer(HAZARDS[600:], [0.5, 1, 3]))
    cox = SpecSurvival(random_state=0).fit(X[:600], Y[:600])
    own, other = (abs(each.predict_risk(X[600:], [0.5, 1, 3]) - truth).mean() for each in (model, cox))
    assert own < 0.06 < 0.15 < other
    harrell = concordance_index_censored(Y["event"][600:], Y["time"][600:], model.predict(X[600:]), tied_tol=0)[0]
    assert model.score(X[600:], Y[600:]) == pytest.approx(harrell)


def test_risks_start_at_0_and_never_fall(model):
    risks = model.predict_risk(X[:20], np.linspace(0, 5, 30))
    assert not risks[:, 0].any()
    assert (np.diff(risks) >= 0).all()
    with pytest.raises(ValueError, match="past the follow-up"):
        model.predict_risk(X[:1], [7])


def test_a_saved_or_pickled_model_comes_back_as_it_was(model, tmp_path):
    model.save(tmp_path / "model.npz")
    for twin in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert repr(twin.set_params(horizons=[1, 2])) == repr(model)
        np.testing.assert_array_equal(twin.predict_risk(X, [0.3, 4]), model.predict_risk(X, [0.3, 4]))
    assert set(model.explain(X[:2])["class"]) == {"risk_2"}


def test_every_form_of_y_gives_the_same_model():
    worded = Y.assign(event=np.where(Y["event"], "dead", "alive"))[["event", "time"]]
    forms = Y, worded, Y.assign(event=Y["event"] + 1), Surv.from_arrays(Y["event"], Y["time"], "died", "days")
    first, *others = (cross_val_score(SpecSurvival(random_state=0), X[:200], y[:200], cv=2) for y in forms)
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.to_numpy(), "a frame with the columns time and event"),
        (Y.assign(time=Y["time"] - 1), "negative"),
        (Y.assign(time=Y["time"].mask(Y.index == 4)), "missing at position 4"),
        (Y.assign(event=False), "No row has the event"),
        (Y.assign(event=Y.index % 3), "competing risks"),
    ],
)
def test_a_bad_y_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        NLDASurvival().fit(X, y)


def test_the_selector_takes_a_time_to_an_event():
    assert InputSelector(test="marginal", random_state=0).fit(X, Y).get_support().tolist() == [True, True, False]


class OnPlainTargets(NLDASurvival):
    """scikit-learn's checks make up a y of one column, which is taken for uncensored times here."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_follow_up(y), sample_weight)

    def score(self, X, y):
        return super().score(X, as_follow_up(y))


def as_follow_up(y):
    return None if y is None else pd.DataFrame({"time": 1 + abs(np.asarray(y, float).ravel()), "event": True})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:Casting complex")
def test_scikit_learns_own_checks():
    checks = check_estimator(OnPlainTargets(parts=["linear"]), on_fail=None)
    assert [(check["check_name"], check["exception"]) for check in checks if check["status"] == "failed"] == []
