"""The held-out predictions, what is computed from them, and what the summary and the page say."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohort import LINEAR, by_scikit_learn, estimates, patients, train
from folders import flat, read
from sklearn import metrics

from nldacli.report.figures.canvas import Picture

CASES = Path(__file__).parents[1] / "cases"
BAYES = "{name: bayes, kind: sklearn, estimator: QuadraticDiscriminantAnalysis}"


@pytest.mark.parametrize(("evaluation", "data"), [("{repeats: 2}", ""), ("{split: holdout}", ", weight: w")])
def test_every_figure_of_the_summary_can_be_recomputed_from_the_predictions(nlda, evaluation, data):
    patients().assign(w=np.arange(400) % 3 + 0.5).to_csv("t.csv", index=False)
    shown = flat(train(nlda, f"evaluation: {evaluation}\n{LINEAR}", data))
    rows = read("results/s", "predictions").query("model == 'fisher'")
    expected = pd.DataFrame([by_scikit_learn(repeat) for _, repeat in rows.groupby("repeat")]).mean()
    assert estimates("results/s", "fisher") == pytest.approx(expected.to_dict())
    shares = " ".join(f"{100 * share:.2f}" for share in expected.iloc[:4])
    assert f"fisher {shares} {expected.log_loss:.3f}" in shown
    assert f"sensitivity {100 * expected.sensitivity:.1f} %" in shown
    assert f"Calibration slope {expected.calibration_slope:.2f}" in shown
    folds = pd.DataFrame([by_scikit_learn(fold) for _, fold in rows.groupby(["repeat", "fold"])]).mean()
    summary = read("results/s", "summary").iloc[0]
    for name in ("accuracy", "roc_auc", "log_loss", "brier", "calibration_slope"):
        assert summary[f"{name}_mean"] == pytest.approx(folds[name])


def test_a_prediction_names_its_row_of_the_file_even_after_rows_were_left_out(nlda):
    table = patients(rows=60)
    table.loc[[0, 7], "state"], table.loc[1, "case"], table.loc[2, "case"] = None, 'a,"b"', "=1+1"
    table.to_csv("t.csv", index=False)
    train(nlda, "models: [{kind: fisher}, {kind: sklearn, estimator: RidgeClassifier}]")
    rows = pd.read_csv("results/s/predictions.csv", dtype={"case": str})
    assert list(rows.columns) == ["case", "model", "repeat", "fold", "row", "actual", "prediction", "p_ill", "p_well"]
    assert list(rows.case) == list(table.case.replace("=1+1", "'=1+1")[rows.row - 1])
    assert list(rows.actual) == list(table.state[rows.row - 1])
    assert rows.groupby("model").p_ill.count().to_dict() == {"fisher": 58, "sklearn": 0}


def test_a_fold_without_an_event_neither_spoils_a_figure_nor_drops_out(nlda):
    table = patients(rows=100)
    table.assign(state=np.where(table.marker.rank().isin([70, 90, 99]), "ill", "well")).to_csv("t.csv", index=False)
    train(nlda, "models: [{kind: fisher, threshold: 0.02}]")
    assert read("results/s", "runs").roc_auc.count() == 3
    expected, summary = by_scikit_learn(read("results/s", "predictions")), read("results/s", "summary").iloc[0]
    for name in ("roc_auc", "balanced_accuracy", "specificity"):
        assert [summary[f"{name}_mean"], estimates("results/s", "fisher")[name]] == pytest.approx([expected[name]] * 2)


@pytest.mark.parametrize(
    ("risk", "verdict"),
    [
        (lambda t: 1.5 * t.marker - 1, "is a simpler model, and as good as bayes"),
        (lambda t: 2 * t.marker**2 - 3, "bayes is clearly the best"),
        (lambda t: 0 * t.marker, "No model is clearly better than majority"),
    ],
)
def test_the_summary_fits_one_screen_and_gives_a_verdict(nlda, risk, verdict):
    patients(risk=risk)
    result = train(nlda, f"models: [{{kind: fisher}}, {{name: same, kind: fisher}}, {BAYES}, {{kind: majority}}]")
    lines = result.stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert verdict in flat(result)
    assert "Next: nlda report results/s --html" in lines


def test_a_bare_run_fits_one_screen_and_recommends_curves_where_they_are_enough(nlda):
    patients(risk=lambda t: 2 * t.marker**2 - 3)
    result = train(nlda, "evaluation: {folds: 3}")
    assert len(result.stdout.splitlines()) <= 23
    assert "additive is a simpler model, and" in flat(result)
    assert "Sample size: enough at 400 cases" in flat(result)
    sizes = read("results/s", "sample_size")
    assert set(zip(sizes.parameters, sizes.model.isna(), strict=True)) == {(2, True)}  # no line beats a constant


def test_centres_and_subgroups_still_fit_one_screen(nlda):
    table = patients(rows=480)
    table.assign(centre=table.index % 6, sex=table.index // 6 % 2, arm=table.index // 12 % 2).to_csv(
        "t.csv", index=False
    )
    models = "models: [{kind: fisher}, {kind: logistic}, {kind: additive}, {name: b, kind: fisher}, {kind: majority}]"
    result = train(nlda, f"{models}\nevaluation: {{folds: 3}}", ", group: centre, subgroups: [sex, arm]")
    assert len(result.stdout.splitlines()) <= 23
    assert all(text in result.stdout for text in ("By sex", "By arm", "In a new centre", "Verdict", "Next"))


def test_the_sample_size_counts_cases_and_takes_the_r2_of_a_line(nlda):
    patients(rows=300).assign(ward=np.arange(300) // 3).to_csv("t.csv", index=False)
    assert "cases. There are 100, of 300 rows." in flat(train(nlda, data=", group: ward"))
    rows, r2 = read("results/s", "predictions").query("model == 'fisher'"), read("results/s", "sample_size").r2[0]
    is_ill = rows.actual == "ill"
    gain = metrics.log_loss(is_ill, np.full(300, is_ill.mean())) - metrics.log_loss(is_ill, rows.p_ill)
    assert r2 == pytest.approx(1 - np.exp(-2 * gain))


@pytest.mark.parametrize(("table", "key"), [("falling-share", "time=week"), ("sites", "group=site")])
def test_folds_with_different_shares_of_events_show_no_skill(nlda, table, key):
    settings = ("--set", f"data.{key}", "--set", "models=[{kind: logistic}]")
    shown = flat(nlda("train", CASES / f"{table}.csv", *settings, "--out", "out", "--jobs", 1))
    area = read("out", "intervals").query("metric == 'roc_auc'").iloc[0]
    assert area.low < 0.5 < area.high
    assert "No model is clearly better than a constant" in shown
    assert "nlda evaluate" not in shown


def test_leaving_one_out_gives_no_figure_of_ranking_and_says_so(nlda):
    patients(rows=20, risk=lambda t: t.marker)
    assert "No fold holds both classes" in flat(train(nlda, "evaluation: {folds: 20}\nmodels: [{kind: fisher}]"))
    assert {"roc_auc", "calibration_slope", "log_loss"} & set(estimates("results/s", "fisher")) == {"log_loss"}
    assert "A case is a row, and there are 20." in nlda("report", "results/s", "--html", "--details").output
    page = Path("results/s/report.html").read_text("utf-8")
    assert "A case is a row, and there are 20." in page
    assert "A case was a row, and there were 20." in page


def test_four_groups_get_no_recommendation(nlda):
    patients().assign(site=np.arange(400) // 100).to_csv("t.csv", index=False)
    shown = flat(train(nlda, "evaluation: {folds: 4}\n" + LINEAR, ", group: site"))
    assert "with 4 groups tested, no model can be recommended for other groups" in shown
    assert "nlda evaluate" not in shown


def test_a_case_control_sample_with_priors_gets_the_figures_of_the_population(nlda):
    cohort = patients("cohort.csv", rows=20_000, risk=lambda t: 1.5 * t.marker - 4)
    cohort.groupby("state").head(600).to_csv("t.csv", index=False)
    share = (cohort.state == "ill").mean()
    priors = f"priors: {{ill: {share}, well: {1 - share}}}, threshold: 0.1"
    models = f"models: [{{kind: fisher, {priors}}}, {{name: plain, kind: fisher}}]"
    shown = flat(train(nlda, models, ", positive: ill"))
    assert "Not compared, for having other priors or none: plain" in shown
    assert set(read("results/s", "differences").metric) == {"roc_auc"}
    rows, found = read("results/s", "predictions").query("model == 'fisher'"), estimates("results/s", "fisher")
    assert found == pytest.approx(by_scikit_learn(rows.assign(weight=np.where(rows.actual == "ill", share, 1 - share))))
    nlda("predict", "results/s/models/fisher.npz", "cohort.csv", "-o", "p.csv")
    truth = by_scikit_learn(read(".", "p").assign(actual=cohort.state, fold=0))
    intervals = read("results/s", "intervals").query("model == 'fisher'").set_index("metric")
    for name in ("ppv", "observed_expected", "brier"):
        assert intervals.low[name] < truth[name] < intervals.high[name] < 1.6 * intervals.low[name]
    new = patients("new-cohort.csv", rows=4000, seed=1, risk=lambda t: 1.5 * t.marker - 4)
    new.groupby("state").head(150).to_csv("new-sample.csv", index=False)
    for table, is_weighted in (("new-cohort.csv", False), ("new-sample.csv", True)):
        shown = flat(nlda("evaluate", "results/s/models/fisher.npz", table, "--out", "new"))
        assert ("weighted to the population" in shown) == is_weighted
        assert estimates("new", "fisher")["observed_expected"] == pytest.approx(1, abs=0.25)


def test_models_that_differ_only_in_their_rule_do_not_differ(nlda):
    patients()
    train(nlda, "models: [{kind: fisher}, {name: keen, kind: fisher, rule: balanced}]")
    assert estimates("results/s", "keen")["balanced_accuracy"] > estimates("results/s", "fisher")["balanced_accuracy"]
    assert not read("results/s", "differences").estimate.any()


def test_models_tested_on_other_rows_with_the_same_outcomes_are_not_compared(nlda):
    patients()
    train(nlda)
    for seed in (1, 2):
        table = patients("new.csv", seed=seed).sort_values("state").groupby("state").head(30)
        table.drop(columns="case").to_csv("new.csv", index=False)
        for out in (f"new{seed}", f"again{seed}"):
            nlda("evaluate", "results/s/models/fisher.npz", "new.csv", "--out", out)
    assert "Difference from" in nlda("report", "new1", "again1", "--details").stdout
    assert "Difference from" not in nlda("report", "new1", "new2", "--details").stdout


def test_differences_from_the_predictions_file_are_those_that_training_stored(nlda):
    patients().assign(home=np.arange(400) // 4, w=np.arange(400) % 3 + 1).to_csv("t.csv", index=False)
    rest, data = "evaluation: {split: holdout, repeats: 2, baseline: %s}\n" + LINEAR, ", group: home, weight: w"
    train(nlda, rest % "fisher", data)
    assert set(read("results/s", "differences").baseline) == {"fisher"}
    computed = nlda("report", "--baseline", "majority").stdout
    train(nlda, rest % "majority", data)
    assert "Difference from majority" in computed
    assert nlda("report", "--baseline", "majority").stdout == computed
    assert read("results/s", "intervals").method.str.endswith("by group").all()
    assert "sampling of the tested groups" in computed


def test_warnings_are_repeated_beside_the_results(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.report.sections.render", lambda plot: Picture(plot.name, "", b"", {}))  # for speed
    patients()
    train(nlda)
    patients("older.csv", seed=2, age=72)
    nlda("evaluate", "results/s/models/fisher.npz", "older.csv", "--out", "new")
    (warning,) = json.loads(Path("new/manifest.json").read_text("utf-8"))["data"]["warnings"]
    assert "'age'" in warning
    assert f"Warning: {warning}" in flat(nlda("report", "new", "--html"))
    assert re.search('class="warning">Warning: .*age', Path("new/report.html").read_text("utf-8"))


def test_the_cut_off_is_saved_reported_and_used_by_predict(nlda):
    patients(rows=1500)
    shown = flat(train(nlda, "models: [{kind: fisher, sensitivity: 0.9}]"))
    cutoff = json.loads(Path("results/s/manifest.json").read_text("utf-8"))["final_models"]["fisher"]["threshold"]
    assert f"flags a probability above {cutoff:.3g}, for sensitivity 0.9" in shown
    assert 0.86 < estimates("results/s", "fisher")["sensitivity"] < 0.94
    held_out = read("results/s", "predictions").merge(read("results/s", "runs")[["fold", "threshold"]])
    assert held_out.threshold.nunique() == 5
    assert ((held_out.p_ill > held_out.threshold) == (held_out.prediction == "ill")).all()
    new = patients("new.csv", seed=1)
    printed = nlda("predict", "results/s/models/fisher.npz", "new.csv", "--keep", "state").stdout
    rows = pd.read_csv(io.StringIO(printed), dtype={"case": str})
    assert list(rows.columns) == ["case", "state", "prediction", "p_ill", "p_well"]
    assert rows[["case", "state"]].equals(new[["case", "state"]])
    assert ((rows.p_ill > cutoff) == (rows.prediction == "ill")).all()


def test_the_characteristics_are_those_that_pandas_finds(nlda):
    table = patients().assign(ward=lambda t: np.where(t.age > 65, "old", "young"))
    table.loc[:19, "marker"] = np.nan
    table.to_csv("t.csv", index=False)
    train(nlda)
    found, ill = (
        read("results/s", "characteristics").set_index(["class", "input"]).loc["ill"],
        table.query("state == 'ill'"),
    )
    assert list(found.loc["marker", ["lower_quartile", "median", "upper_quartile"]]) == pytest.approx(
        list(ill.marker.quantile([0.25, 0.5, 0.75]))
    )
    assert found.missing["marker"] == ill.marker.isna().sum()
    assert found.loc["ward"].set_index("level")["count"].to_dict() == ill.ward.value_counts().to_dict()


def test_a_split_by_time_with_an_alert_budget_reports_each_window(nlda):
    days = pd.date_range("2024-01-01", periods=1200).strftime("%d/%m/%Y")
    patients(rows=1200).assign(day=days).sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    train(nlda, "evaluation: {split: time, folds: 3}\nmodels: [{kind: fisher, alert_share: 0.1}]", ", time: day")
    rows = read("results/s", "predictions")
    assert rows.groupby("fold").case.agg(["min", "max"]).to_numpy().tolist() == [[300, 599], [600, 899], [900, 1199]]
    assert 0.07 < estimates("results/s", "fisher")["alert_share"] < 0.13
    last = by_scikit_learn(rows.query("fold == 2"))
    expected = (
        f"fisher 2026-06-19 to 2027-04-14 900 300 {100 * last['roc_auc']:.2f} {100 * last['average_precision']:.2f}"
    )
    assert expected in flat(nlda("report", "--details"))


def test_many_classes_get_their_own_intervals_and_a_short_summary(nlda):
    rng, labels = np.random.default_rng(0), np.arange(400) % 40
    table = pd.DataFrame(rng.normal(size=(400, 4)) + 2 * rng.normal(size=(40, 4))[labels]).add_prefix("x")
    table.assign(case=[f"r{number}" for number in range(400)], state=[f"c{n:02d}" for n in labels]).to_csv(
        "t.csv", index=False
    )
    assert len(train(nlda).stdout.splitlines()) <= 24
    rows, intervals = (read("results/s", name).query("model == 'fisher'") for name in ("predictions", "intervals"))
    folds = [(pd.get_dummies(fold.actual), fold.filter(like="p_")) for _, fold in rows.groupby("fold")]
    areas = np.mean([metrics.roc_auc_score(*fold, average=None) for fold in folds], axis=0)
    assert list(intervals.query("metric == 'roc_auc'").estimate) == pytest.approx([*areas, areas.mean()])
    assert "the commonest errors" in nlda("report", "--details").stdout


def test_the_summary_says_how_the_default_weighs_its_parts(nlda):
    patients(rows=150)
    shown = flat(train(nlda, "evaluation: {split: holdout, repeats: 1}\nmodels: [{parts: [additive, linear]}]"))
    weights = read("results/s", "runs").iloc[0]
    assert "Weights in nlda, %:" in shown
    assert f"additive {100 * weights.weight_additive:.0f}, linear {100 * weights.weight_linear:.0f}." in shown


def test_a_model_that_ranks_well_with_poor_probabilities_is_not_called_useless(nlda):
    patients()
    overconfident = "{name: tree, kind: sklearn, estimator: DecisionTreeClassifier}"
    assert "tree ranks rows better than chance, but" in flat(
        train(nlda, f"models: [{overconfident}, {{kind: majority}}]")
    )
