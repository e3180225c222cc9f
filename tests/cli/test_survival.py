"""A time to an event along the whole path, on a cohort whose true risks are known."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner

from nldacli import load
from nldacli.cli.main import commands
from nldacli.report.prose.method import method_sheet
from nldacli.report.tables.data import data_sheets
from nldacli.results.reading import find_results

RISKS = ["risk_1", "risk_3"]
FOLLOW_UP = ("--target", "years", "--event", "status")
ONLY_COX = ("--set", "models=[{kind: cox}]", "--jobs", 1)


def cohort(rows, seed):
    """`entry` shortens the follow-up, and has no effect on the risk."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"marker": rng.normal(size=rows), "entry": rng.random(rows), "arm": rng.choice(["a", "b"], rows)}
    )
    hazards = 0.2 * np.exp(table["marker"] + 0.5 * (table["arm"] == "b"))
    times, leaving = rng.exponential(1 / hazards), rng.uniform(0, 8 - 6 * table["entry"])
    table = table.assign(years=np.minimum(times, leaving), status=np.where(times <= leaving, "dead", "alive"))
    return table.round(3), -np.expm1(-np.outer(hazards, [1, 3]))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survival")
    cohort(500, 0)[0].to_csv(folder / "cohort.csv", index=False)
    cohort(400, 1)[0].to_csv(folder / "new.csv", index=False)
    models = "models=[{kind: cox}, {kind: nlda, parts: [linear, additive]}, {kind: kaplan-meier}]"
    settings = ["--set", "data.horizons=[1, 3]", "--set", models, "--set", "evaluation.folds=3", "--jobs", "1"]
    arguments = ["train", str(folder / "cohort.csv"), *FOLLOW_UP, *settings, "--out", str(folder / "out")]
    done = CliRunner().invoke(commands, arguments, catch_exceptions=False, env={"COLUMNS": "80"})
    assert done.exit_code == 0, done.output
    return folder, done.output


def figures(folder, model):
    table = pd.read_csv(Path(folder) / "intervals.csv").query("model == @model")
    return table.fillna({"horizon": 0}).set_index(["metric", "horizon"]).sort_index()


def test_train_gives_every_figure_at_every_horizon_and_allows_for_censoring(trained):
    folder, output = trained
    found = figures(folder / "out", "nlda")
    for metric in "roc_auc", "brier", "observed_expected", "calibration_slope":
        own = found.loc[metric].loc[[1, 3]]
        assert ((own["low"] < own["estimate"]) & (own["estimate"] < own["high"])).all()
    assert found.loc[("observed_expected", 3), "estimate"] == pytest.approx(1, abs=0.1)
    assert found.loc[("concordance", 0), "low"] > 0.65
    assert found.loc[("brier", 0), "high"] < figures(folder / "out", "kaplan-meier").loc[("brier", 0), "estimate"]
    assert "'status' is 'dead'; 'alive' is censored" in output
    assert "3: AUC % " in output


def test_predict_python_and_onnx_give_the_same_true_risks(trained, nlda):
    model, table = trained[0] / "out/models/nlda.npz", trained[0] / "new.csv"
    nlda("predict", model, table, "-o", "risks.csv")
    risks, new = pd.read_csv("risks.csv"), pd.read_csv(table)
    assert list(risks) == RISKS
    assert abs(risks - cohort(400, 1)[1]).to_numpy().mean() < 0.05
    np.testing.assert_allclose(load(model).predict_risk(new, [3, 1]), risks[RISKS[::-1]])
    nlda("predict", model, table, "-o", "other.csv", "--set", "data.horizons=2.5")
    assert pd.read_csv("other.csv")["risk_2.5"].between(risks["risk_1"], risks["risk_3"]).all()
    assert "past the follow-up" in nlda("predict", model, table, "--set", "data.horizons=20", status=2).output
    nlda("export", model, "-o", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    (exported,) = session.run(None, {each.name: new[each.name].to_numpy() for each in session.get_inputs()})
    np.testing.assert_allclose(exported, risks, atol=1e-9)
    assert json.loads(session.get_modelmeta().custom_metadata_map["horizons"]) == [1, 3]


@pytest.mark.parametrize("kind", ["cox", "kaplan-meier"])
def test_the_baselines_are_exported_too(trained, nlda, kind):
    model, new = trained[0] / f"out/models/{kind}.npz", pd.read_csv(trained[0] / "new.csv")
    nlda("export", model, "-o", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    (exported,) = session.run(None, {each.name: new[each.name].to_numpy() for each in session.get_inputs()})
    np.testing.assert_allclose(exported, load(model).predict_risk(new, [1, 3]), atol=1e-9)


def test_reasons_add_up_to_the_log_cumulative_hazard_at_the_last_horizon(trained, nlda):
    model, table = trained[0] / "out/models/nlda.npz", trained[0] / "new.csv"
    nlda("explain", model, table, "--out", "why")
    reasons, risks = pd.read_csv("why/reasons.csv"), load(model).predict(pd.read_csv(table))
    assert set(reasons["class"]) == {"risk_3"}
    totals = reasons[["base", "marker", "entry", "arm"]].sum(axis=1)
    np.testing.assert_allclose(-np.expm1(-np.exp(totals)), risks, atol=1e-5)
    assert pd.read_csv("why/importance.csv")["input"][0] == "marker"


def test_evaluate_leaves_out_a_horizon_that_the_new_rows_do_not_reach(trained, nlda):
    model, new = trained[0] / "out/models/cox.npz", pd.read_csv(trained[0] / "new.csv")
    for end in 2, 0.5:
        short = new.assign(years=new["years"].clip(upper=end), status=(new["status"] == "dead") & (new["years"] <= end))
        short.to_csv(f"{end}.csv", index=False)
    assert "before the horizon 3" in " ".join(nlda("evaluate", model, "2.csv", "--out", "short").output.split())
    assert list(figures("short", "cox").loc["observed_expected"].index) == [1]
    assert "data.horizons" in nlda("evaluate", model, "0.5.csv", status=2).output
    nlda("evaluate", model, "0.5.csv", "--set", "data.horizons=0.5", "--out", "shorter")
    assert "At each horizon, on the new rows" in nlda("report", "shorter", "--details").output
    (results,) = find_results([Path("shorter")])
    assert "censored on the right" in method_sheet(results).note
    assert [sheet.rows[0][0] for sheet in data_sheets(results) if sheet.name == "outcome"] == ["Risk by 0.5"]


def test_selection_finds_the_causes_and_not_what_sets_the_censoring(trained, nlda):
    done = nlda(
        "select-architecture",
        trained[0] / "cohort.csv",
        *FOLLOW_UP,
        *ONLY_COX,
        "--set",
        "evaluation.repeats=1",
        "--out",
        "out",
    )
    verdicts = pd.read_csv("out/verdicts.csv", index_col="input")
    assert verdicts["selected"].to_dict() == {"marker": True, "arm": True, "entry": False}
    gaps = pd.read_csv("out/differences.csv").query("model == 'selected' and metric == 'roc_auc' and horizon.isna()")
    assert f"{100 * gaps['estimate'].iloc[0]:.2f}" in done.output
    assert load("out/models/selected.npz").predict_risk(cohort(5, 2)[0], 2).shape == (5, 1)


def test_counts_groups_weights_and_time_are_honoured(nlda):
    table = cohort(240, 3)[0].assign(n=np.arange(240) % 3 + 1, family=np.arange(240) // 4)
    table.to_csv("counted.csv", index=False)
    table.loc[table.index.repeat(table["n"])].to_csv("expanded.csv", index=False)
    shared = (
        *FOLLOW_UP,
        *ONLY_COX,
        "--set",
        "data.group=family",
        "--set",
        "data.horizons=2",
        "--set",
        "evaluation.folds=3",
    )
    nlda("train", "counted.csv", *shared, "--set", "data.count=n", "--out", "counted")
    nlda("train", "expanded.csv", *shared, "--set", "data.drop=n", "--out", "expanded")
    pd.testing.assert_frame_equal(figures("counted", "cox"), figures("expanded", "cox"))
    assert pd.read_csv("counted/predictions.csv").groupby("group")["fold"].nunique().max() == 1
    nlda(
        "train",
        "counted.csv",
        *shared,
        "--set",
        "data.weight=n",
        "--set",
        "data.sampling_weights=true",
        "--out",
        "weighted",
    )
    observed = [figures(name, "cox").loc[("observed_risk", 2), "estimate"] for name in ("weighted", "counted")]
    assert observed[0] == pytest.approx(observed[1])
    nlda("train", "counted.csv", *FOLLOW_UP, *ONLY_COX, "--set", "data.time=entry", "--out", "timed")
    tested = pd.read_csv("timed/predictions.csv")
    assert table["entry"][tested["row"] - 1].groupby(tested["fold"].to_numpy()).min().is_monotonic_increasing
