"""The figures in each level of a column, and across centres."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read, write
from scipy.special import expit
from sklearn import metrics


def cohort(name="t.csv", rows=900, seed=0, age=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(age, 10, rows), "marker": rng.normal(size=rows)})
    table["sex"] = rng.choice(["F", "M", "X", None], rows, p=[0.45, 0.45, 0.02, 0.08])
    table["centre"] = rng.integers(1, 13, rows)
    log_odds = np.where(table.sex == "F", 2, 0.7) * table.marker + (table.age - 60) / 15 + np.sin(table.centre) - 0.7
    table["ill"] = (rng.random(rows) < expit(log_odds)).astype(int)
    table.to_csv(name, index=False)
    return table


def train(nlda, data, rest="models: [{kind: fisher}]", status=0):
    return nlda("train", write("s.yaml", f"data: {{path: t.csv, {data}}}\n{rest}"), "--jobs", 1, status=status)


def test_each_level_has_scikit_learns_figures_in_training_and_on_new_rows(nlda):
    table = cohort()
    shown = train(nlda, "drop: [sex, centre], subgroups: [sex, age]")
    assert "By sex: ROC AUC" in shown.stdout and "too few events in 'X'" in shown.stdout
    found = read("results/s", "subgroups").set_index(["column", "level", "metric"])
    assert list(found.loc["age"].index.unique("level")) == ["under 55", "55 to under 64", "64 or more"]
    tested = read("results/s", "predictions")
    for level, rows in tested.groupby(table.sex.fillna("(missing)").to_numpy()[tested.row - 1]):
        folds = [fold for _, fold in rows.groupby("fold") if fold.actual.nunique() == 2]
        areas = [metrics.roc_auc_score(fold.actual, fold.p_1) for fold in folds]
        expected = {
            "roc_auc": np.average(areas, weights=[fold.actual.var(ddof=0) * len(fold) for fold in folds]),
            "log_loss": metrics.log_loss(rows.actual, rows.p_1),
            "sensitivity": metrics.recall_score(rows.actual, rows.prediction),
            "observed_expected": rows.actual.sum() / rows.p_1.sum(),
        }
        own = found.loc["sex"].loc[level].loc[list(expected)]
        assert own.estimate.to_dict() == pytest.approx(expected)
        assert set(zip(own.rows, own.events, strict=True)) == {(len(rows), rows.actual.sum())}
        assert own.note.notna().all() == (level == "X")

    # The bands are those of training, and a level's intervals are those of its rows alone.
    new = cohort("new.csv", seed=1, age=65)
    new[new.sex == "F"].to_csv("women.csv", index=False)
    nlda("evaluate", "results/s/models/fisher.npz", "new.csv", "--out", "all")
    nlda("evaluate", "results/s/models/fisher.npz", "women.csv", "--out", "women", "--set", "data.subgroups={age: 70}")
    found, columns = read("all", "subgroups"), ["estimate", "low", "high"]
    assert found.query("level == 'under 55'").rows.iloc[0] == (new.age < 55).sum()
    women, alone = (
        rows.set_index("metric")[columns] for rows in (found.query("level == 'F'"), read("women", "intervals"))
    )
    pd.testing.assert_frame_equal(women, alone, rtol=1e-5)
    assert set(read("women", "subgroups").level) == {"under 70", "70 or more"}


def test_centres_that_are_held_out_get_their_figures_and_a_forest_plot(nlda):
    cohort()
    assert "In a new centre: ROC AUC" in train(nlda, "group: centre, drop: sex").stdout
    levels = read("results/s", "subgroups").query("metric == 'observed_expected'")
    assert list(levels.level) == list(range(1, 13)) and (levels.high > levels.low).all()
    across = read("results/s", "heterogeneity").set_index("metric")
    assert across.i_squared.observed_expected > 0.5 > across.i_squared.roc_auc  # the centres differ in risk alone
    nlda("report", "results/s", "--html")
    assert Path("results/s/report-files/figures/forest-centre.png").exists()
    checklist = Path("results/s/report-files/tables/tripod.md").read_text("utf-8")
    assert "Differences between centres | Subgroups" in checklist


def test_a_quantity_has_subgroups_and_a_code_for_a_gap_is_no_band(nlda):
    table = cohort(rows=200)
    table.assign(age=table.age.mask(table.index < 30, -999)).to_csv("t.csv", index=False)
    train(nlda, "target: marker, features: [ill], subgroups: {age: [60]}", "models: [{kind: mean}]")
    found, tested = read("results/s", "subgroups").query("metric == 'mse'"), read("results/s", "predictions")
    gaps = tested[tested.row <= 30]
    assert list(found.level) == ["under 60", "60 or more", "(missing)"] and found.events.isna().all()
    assert found.estimate.iloc[2] == pytest.approx(metrics.mean_squared_error(gaps.actual, gaps.prediction))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("subgroups: sexx", "no column 'sexx' (data.subgroups)"),
        ("subgroups: ill", "names the target"),
        ("subgroups: {age: [old]}", "as in [sex, {age: [50, 65]}]"),
        ("subgroups: {sex: [1]}", "is not a finite number"),
        ("subgroups: age, categorical: age, drop: age", "takes at most 100"),
    ],
)
def test_subgroups_that_cannot_be_formed_are_refused(nlda, data, message):
    cohort(rows=120)
    assert message in " ".join(train(nlda, data, status=2).stderr.split())


def test_a_model_of_several_centres_is_validated_on_the_patients_of_one_or_two_others(nlda):
    def visits(name, seed, age=60, centres=None):
        table = cohort(rows=400, seed=seed, age=age).assign(patient=[f"P{seed}{n}" for n in range(400)])
        table["centre"] = table.centre if centres is None else 20 + table.centre % centres
        table = pd.concat([table, table.assign(marker=table.marker + 0.1)])
        table.to_csv(name, index=False)

    visits("t.csv", 0)
    shown = train(nlda, "target: ill, group: centre")
    assert "Left out 'patient': an identifier" in shown.stderr
    assert "Sample size: 800 rows are enough, if each is a subject." in shown.stdout
    model = "results/s/models/fisher.npz"
    for centres in 1, 2:
        visits("new.csv", 1, age=70, centres=centres)
        shown = nlda("evaluate", model, "new.csv", "--out", f"new{centres}").output
        assert "too few values of 'centre'" in shown and "'patient': 400 independent cases" in shown
        assert read(f"new{centres}", "shifts").query("has_moved").input.tolist() == ["age"]
    assert set(read("new2", "subgroups").level) == {20, 21}
    nlda("evaluate", model, "new.csv", "--out", "named", "--set", "data.group=patient")
    pd.testing.assert_frame_equal(read("new2", "intervals"), read("named", "intervals"))
