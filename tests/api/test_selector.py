import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator, check_transformer_get_feature_names_out_pandas

from nldacli import DataWarning, InputSelector
from nldacli.errors import InputError

X = np.random.default_rng(0).normal(size=(200, 4))
Y = X[:, 0] + X[:, 3] > 0


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    selector = InputSelector(test="marginal")  # the conditional test would fit a committee in each check
    assert {check["status"] for check in check_estimator(selector)} <= {"passed", "skipped"}
    check_transformer_get_feature_names_out_pandas("InputSelector", selector)


def test_a_frame_keeps_its_names_and_its_identifier_is_never_selected():
    frame = pd.DataFrame({"patient": [f"P{i}" for i in range(200)], "dose": X[:, 0], "noise": X[:, 1]})
    frame["ward"] = np.where(X[:, 3] > 0, "east", "west")
    selector = InputSelector(kind="logistic", random_state=0).set_output(transform="pandas")
    with pytest.warns(DataWarning, match="patient"):
        assert list(selector.fit_transform(frame, np.where(Y, "ill", "well")).columns) == ["dose", "ward"]
    assert list(selector.p_values_ < 0.001) == list(selector.q_values_ < 0.001) == [False, True, False, True]
    assert list(selector.verdicts_.input) == ["dose", "noise", "ward"]


def test_groups_count_once():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 10)
    noise = rng.normal(size=(20, 50))[groups] + 0.1 * rng.normal(size=(200, 50))
    selector = InputSelector(fdr=0.1, test="marginal")
    assert selector.fit(noise, groups % 2, groups="independent").support_.sum() > 10
    assert selector.fit(noise, groups % 2).support_.sum() == 0
    assert selector.fit(noise, groups % 2, groups=groups).support_.sum() == 0


def test_a_quantity_and_clusters_by_position():
    selector = InputSelector(kind="op-elm", clusters={"pair": [0, 1]}, random_state=0).fit(X[:, :3], X[:, 0] + X[:, 3])
    assert list(selector.verdicts_.verdict[:2]) == ["one of these matters"] * 2
    assert list(selector.support_) == [True, True, False]


@pytest.mark.parametrize("wrong", [{"alpha": 5}, {"test": "wald"}, {"kind": "logit"}, {"clusters": {"a": [0, 9]}}])
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        InputSelector(**wrong).fit(X, Y)
