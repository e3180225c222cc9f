import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from tables import rings

import nldacli
from nldacli import CommitteeRegressor, FisherDiscriminant, NLDAClassifier
from nldacli.models.network.options import NldaOptions

X, Y = rings()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "name", [name for name in nldacli.__all__ if hasattr(getattr(nldacli, name), "predict") and "Survival" not in name]
)
def test_scikit_learns_own_checks(name):
    estimator = getattr(nldacli, name)(**({"members": 3, "neurons": 30} if "Committee" in name else {}))
    assert {check["status"] for check in check_estimator(estimator)} <= {"passed", "skipped"}
    check_dataframe_column_names_consistency(name, estimator)


def test_the_parameters_are_the_spec_options_with_their_defaults():
    options = NldaOptions(kind="nlda").model_dump(exclude={"kind"})
    assert NLDAClassifier().get_params() == options | {
        "positive": None,
        "order": None,
        "n_jobs": None,
        "random_state": None,
    }


@pytest.mark.parametrize(
    "given",
    [{"max_seconds": 600}, {"optimizer": "lbfgs", "hidden": "auto", "penalty": "auto", "patience": 20}],
)
def test_an_option_that_changes_nothing_leaves_the_default_as_it_is(given):
    default, changed = (NLDAClassifier(random_state=0, **options).fit(X[:100], Y[:100]) for options in ({}, given))
    np.testing.assert_array_equal(changed.predict_proba(X), default.predict_proba(X))
    assert NldaOptions(kind="nlda", **given).chosen_parts == NldaOptions(kind="nlda").chosen_parts


def test_a_network_alone_is_announced_unless_it_was_asked_for():
    with pytest.warns(nldacli.DataWarning, match="members asks for a network of your own"):
        assert "weight_additive" not in NLDAClassifier(members=1, random_state=0).fit(X, Y).details_
    assert not NldaOptions(kind="nlda", members=1, parts=["network"]).notices


def test_a_search_over_a_pipeline_survives_pickling():
    pipeline = make_pipeline(NLDAClassifier(penalty=1, members=1, random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"nldaclassifier__hidden": [np.int64(1), (6,)]}, cv=3, error_score="raise").fit(
        X, Y
    )
    assert search.best_params_ == {"nldaclassifier__hidden": (6,)}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


def test_a_frame_may_hold_text_and_gaps():
    frame = pd.DataFrame({"ward": np.where(Y, "east", "west"), "dose": X[:, 0]})
    frame.loc[:9, "dose"] = np.nan
    model = NLDAClassifier(random_state=0).set_output(transform="pandas").fit(frame, np.where(Y, "ill", "well"))
    new = pd.DataFrame({"ward": ["west", "east", "north"], "dose": [0.0, None, 1.0]})
    assert model.predict(new)[:2].tolist() == ["well", "ill"]
    assert list(model.transform(new).columns) == ["nldaclassifier0"]
    with pytest.raises(ValueError, match="needs a DataFrame"):
        model.predict(X)


def test_priors_and_costs_go_by_label_or_in_the_order_of_the_classes():
    by_label = FisherDiscriminant(priors={1: 0.3, 0: 0.7}, costs={1: {0: 2.5}}).fit(X, Y).predict(X)
    in_order = FisherDiscriminant(priors=[0.7, 0.3], costs=np.array([[0, 1], [2.5, 0]])).fit(X, Y).predict(X)
    assert (by_label == in_order).all()
    assert (by_label != FisherDiscriminant(priors=[0.7, 0.3]).fit(X, Y).predict(X)).any()


def test_fractional_weights_steer_a_regression():
    target = np.where(np.arange(300) < 150, 0.0, 1.0)
    model = CommitteeRegressor(members=2, random_state=0).fit(X, target, sample_weight=0.1 + 0.8 * target)
    assert model.predict(X).mean() == pytest.approx(0.9, abs=0.03)


def test_a_bad_parameter_is_named():
    with pytest.raises(ValueError, match="activation cannot be 'relu'"):
        NLDAClassifier(activation="relu").fit(X, Y)


def probabilities(_=None):
    return NLDAClassifier(4, penalty=1, members=1, random_state=0).fit(X, Y).predict_proba(X)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_from_threads_and_after_a_fork_agree():
    expected = probabilities()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(probabilities, range(4)))
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=lambda: queue.put(probabilities()), daemon=True).start()
    for result in (*found, queue.get(timeout=60)):
        np.testing.assert_array_equal(result, expected)


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    code = "import sys, nldacli.cli.main; print({'sklearn', 'numba', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
