"""Odds and hazard ratios, from a table to coefficients.csv and the report."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from folders import read, write
from statsmodels.miscmodels.ordinal_model import OrderedModel

from nldacli import DataWarning, LogisticClassifier, load

COLUMNS = ["ratio", "low", "high", "p_value"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(60, 10, 300), "sex": rng.choice(["F", "M"], 300)})
    risk = (table.age - 60) / 15 + 0.5 * (table.sex == "M")
    grade = np.digitize(risk + rng.logistic(size=300), [0, 1.5])
    time = np.ceil(10 * rng.exponential(np.exp(-risk)))
    return table.assign(grade=grade, well=np.where(grade, "ill", "well"), followed=time, died=rng.integers(0, 2, 300))


def train(nlda, table, data, model):
    table.to_csv("t.csv", index=False)
    spec = f"data: {{path: t.csv, features: [age, sex], {data}}}\nevaluation: {{folds: 2}}\nmodels: [{model}]"
    return " ".join(nlda("train", write("s.yaml", spec), "--jobs", 1).stdout.split())


def as_ratios(peer, places):
    return np.column_stack([np.exp(peer.params), np.exp(peer.conf_int()), peer.pvalues])[places]


def terms(folder):
    return read(folder, "coefficients").query("input != '(intercept)'")


def test_odds_ratios_are_those_of_statsmodels_in_training_explain_and_python(nlda, table):
    train(nlda, table, "target: well, positive: ill", "{kind: logistic, penalty: 0}, {name: ridge, kind: logistic}")
    expected = as_ratios(smf.logit("ill ~ age + sex", table.assign(ill=table.grade.clip(0, 1))).fit(disp=0), [2, 1])
    shown = nlda("explain", "results/s/models/logistic.npz", "t.csv", "--out", "why").stdout
    plain, ridge = (rows for _, rows in terms("results/s").groupby("model"))
    assert plain[COLUMNS].to_numpy() == pytest.approx(expected)
    assert terms("why")[COLUMNS].to_numpy() == pytest.approx(expected)
    assert ridge.ratio.notna().all() and ridge.low.isna().all()
    line = "sex M against F {:#.4g} ({:#.4g}–{:#.4g})".format(*expected[1])
    assert line in " ".join(shown.split())
    assert line in " ".join(nlda("report", "results/s", "--details").stdout.split())
    model = LogisticClassifier(penalty=0).fit(table[["age", "sex"]], table.grade > 0)
    assert model.ratios()[COLUMNS][1:].to_numpy() == pytest.approx(expected)


def test_proportional_odds_and_hazards(nlda, table):
    x = pd.get_dummies(table[["age", "sex"]], drop_first=True, dtype=float)
    train(nlda, table, "target: grade, order: [0, 1, 2]", "{kind: logistic, penalty: 0}")
    expected = as_ratios(OrderedModel(table.grade, x, distr="logit").fit(method="newton", disp=0), [0, 1])
    assert terms("results/s")[COLUMNS].to_numpy() == pytest.approx(expected, rel=1e-3)
    train(nlda, table, "target: followed, event: died", "{kind: cox, penalty: 0}")
    expected = as_ratios(sm.PHReg(table.followed, x, table.died, ties="efron").fit(), [0, 1])
    assert terms("results/s")[COLUMNS].to_numpy() == pytest.approx(expected)


def test_separation_is_a_message_and_no_number(nlda, table):
    table.loc[:7, ["sex", "well"]] = "X", "ill"
    assert "separation leaves no finite ratio for 'sex=X'" in train(
        nlda, table, "target: well", "{kind: logistic, penalty: 0}"
    )
    found = terms("results/s")
    assert list(found.ratio.isna()) == list(found.note == "separation") == [False, False, True]
    pd.concat(table[8:].assign(age=3 * table.age - shift) for shift in (119, 121)).to_csv("new.csv", index=False)
    nlda("update", "results/s/models/logistic.npz", "new.csv", "-o", "new.npz", "--recalibrate")
    updated = load("new.npz").ratios()[1:]
    assert list(updated.ratio.isna()) == [False, False, True] and updated.low.isna().all()
    with pytest.warns(DataWarning, match="left out 'months' as collinear"):
        LogisticClassifier(penalty=0).fit(table[["age"]].assign(months=12 * table.age), table.well)
