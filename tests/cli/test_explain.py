"""The commands explain and export, as a user runs them."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import logit

from nldacli.cli.main import commands
from nldacli.report import sections

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"
SPEC = """
data: {path: old.csv, id: patient, missing: [-999]}
evaluation: {split: train, repeats: 1}
models:
  - {kind: logistic}
  - {kind: fisher}
  - {kind: op-elm, neurons: 20}
  - {name: tree, kind: sklearn, estimator: DecisionTreeClassifier}
"""


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    dose, noise, ward = rng.normal(50, 10, rows), rng.normal(size=rows), rng.choice(["=east", "<b>", "west"], rows)
    is_ill = 0.2 * (dose - 58) + 2 * (ward == "<b>") + rng.logistic(size=rows) > 1
    columns = {"patient": [f"00{seed}{number}" for number in range(rows)], "dose [mg]": dose, "base": noise}
    table = pd.DataFrame(columns | {"ward": ward, "outcome": np.where(is_ill, "ill", "well")})
    table.loc[::9, "base"] = -999
    return table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    patients(300, 0).to_csv(folder / "old.csv", index=False)
    (folder / "spec.yaml").write_text(SPEC)
    result = CliRunner().invoke(commands, ["train", str(folder / "spec.yaml"), "--out", str(folder / "r"), "--jobs=1"])
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def models(trained):
    patients(120, 1).to_csv("new.csv", index=False)
    return trained / "r" / "models"


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(sections, "explanation_plots", lambda results: ())


def read(name):
    return pd.read_csv(f"why/{name}.csv", dtype={"patient": str})


def totals(reasons):
    return reasons.loc[:, "base":].sum(axis=1)


def test_a_labelled_table_gets_every_part_and_a_page(nlda, models):
    shown = nlda("explain", models / "op-elm.npz", "new.csv", "--out", "why", "--row", 7).stdout
    nlda("predict", models / "op-elm.npz", "new.csv", "-o", "why-not.csv")
    reasons, importance = read("reasons"), read("importance")
    assert list(reasons) == ["patient", "row", "class", "base", "dose [mg]", "base (input)", "ward"]
    assert (reasons.loc[6, "patient"], reasons.loc[6, "row"], *set(reasons["class"])) == ("0016", 7, "ill")
    np.testing.assert_allclose(totals(reasons), logit(pd.read_csv("why-not.csv")["p_ill"]), rtol=0, atol=1e-9)
    assert list(importance["input"]) == ["dose [mg]", "ward", "base"] and importance["low"][0] > 0
    assert set(read("effects").query("input == 'ward'")["value"]) == {"'=east", "<b>", "west"}
    assert set(read("loadings")["input"]) == set(importance["input"]) and read("projection").columns[0] == "patient"
    assert "highest at <b>" in shown and "rises" in shown and "0016 " in shown and "training rows" not in shown
    text = Path("why/report.html").read_text("utf-8")
    assert "highest at &lt;b&gt;" in text and "<b>" not in text
    drawn = {path.stem for path in Path("why/report-files/figures").glob("*.png")}
    assert drawn >= {"importance", "effects", "reasons", "axes"}
    assert nlda("report", "why").stdout == shown


def test_odds_ratios_are_those_of_the_predictions_and_reasons_their_closed_form(nlda, models, trained, no_figures):
    shown = nlda("explain", models / "logistic.npz", trained / "old.csv", "--out", "why").stdout
    assert "Odds ratio" in shown and "for a refit to the others" in " ".join(shown.split())
    rows = pd.DataFrame({"dose [mg]": [50, 51, 50], "base": 0, "ward": ["<b>", "<b>", "west"]})
    rows.to_csv("three.csv", index=False)
    nlda("predict", models / "logistic.npz", "three.csv", "-o", "three-p.csv")
    odds, terms = np.exp(logit(pd.read_csv("three-p.csv")["p_ill"])), read("coefficients").astype(object).fillna("")
    terms = terms.set_index(["input", "value", "against"])
    assert terms["odds_ratio"]["dose [mg]", "", ""] == pytest.approx(odds[1] / odds[0])
    assert terms["odds_ratio"]["ward", "west", "<b>"] == pytest.approx(odds[2] / odds[0])
    dose = patients(300, 0)["dose [mg]"]
    np.testing.assert_allclose(read("reasons")["dose [mg]"], np.log(odds[1] / odds[0]) * (dose - dose.mean()))


def test_importance_never_counts_what_a_model_has_memorised(nlda, no_figures):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(240, 30))).add_prefix("x").assign(y=rng.choice(["a", "b"], 240))
    for name, rows in {"old": noise[:90], "mixed": noise, "new": noise[90:], "part": noise[:60]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    nlda("train", "old.csv", "--set", "models=[{kind: fisher}]", "--out", "r", "--jobs", 1)

    def explained(name):
        return nlda("explain", "r/models/fisher.npz", f"{name}.csv", "--out", "why", "--no-reasons", "--jobs", 1).stderr

    explained("old")
    assert read("importance")["unshuffled"][0] > np.log(2)  # on its own rows, the model beats a coin
    explained("new")
    expected = read("importance")
    assert "Left out 90 of 240" in explained("mixed")
    pd.testing.assert_frame_equal(read("importance"), expected)
    assert "Importance is left out" in explained("part")
    assert not Path("why/importance.csv").exists()


def test_a_row_with_no_known_input_has_no_reasons_and_changes_nothing_else(nlda, models, no_figures):
    nlda("explain", models / "fisher.npz", "new.csv", "--out", "why")
    expected = {name: read(name) for name in ("reasons", "projection", "importance", "loadings")}
    header, _, rows = Path("new.csv").read_text().partition("\n")
    Path("new.csv").write_text(f"{header}\nunits,-,-,-,\n{rows}")
    nlda("explain", models / "fisher.npz", "new.csv", "--out", "why")
    for name, table in expected.items():
        pd.testing.assert_frame_equal(read(name), table.assign(row=table["row"] + 1) if "row" in table else table)
    assert "no answer to explain" in nlda("explain", models / "fisher.npz", "new.csv", "--row", 1, status=2).stderr


def test_one_row_without_a_target_has_the_reasons_that_it_has_in_a_table(nlda, models, no_figures):
    nlda("explain", models / "fisher.npz", "new.csv", "--out", "why")
    among = read("reasons").loc[[4], "base":]
    patients(120, 1).loc[[4]].drop(columns="outcome").to_csv("one.csv", index=False)
    assert "need a table of 10 rows" in nlda("explain", models / "fisher.npz", "one.csv", "--out", "why").stderr
    np.testing.assert_allclose(read("reasons").loc[:, "base":], among, atol=1e-12)


def test_another_reference_another_class_and_a_partly_known_target(nlda, models, no_figures):
    table = patients(120, 1)
    table.head(1).to_csv("typical.csv", index=False)
    table.assign(outcome=table["outcome"].where(table.index >= 20)).to_csv("new.csv", index=False)
    options = "--reference", "typical.csv", "--set", "data.positive=well"
    result = nlda("explain", models / "op-elm.npz", "new.csv", "--out", "why", *options)
    reasons = read("reasons")
    assert "known in 100 rows" in result.stderr and len(reasons) == 120 and set(reasons["class"]) == {"well"}
    np.testing.assert_allclose(reasons.iloc[0, 4:].astype(float), 0, atol=1e-5)


def test_without_a_target_or_reasons_the_rest_is_there_and_a_report_passes_over_it(nlda, models, trained, no_figures):
    patients(120, 1).drop(columns="outcome").to_csv("new.csv", index=False)
    assert "needs the target, 'outcome'" in nlda("explain", models / "fisher.npz", "new.csv", "--no-reasons").stderr
    written = {path.stem for path in Path("results/new-fisher-explained").glob("*.csv")}
    assert {"effects", "coefficients", "loadings"} <= written and not {"importance", "reasons"} & written
    shutil.copytree(trained / "r", "results/r")
    assert nlda("report").stdout == nlda("report", "results/r").stdout


@pytest.mark.parametrize("model", sorted(FORMAT_1.glob("*/models/*.npz")), ids=lambda path: path.stem)
def test_a_model_of_format_1_is_explained_and_exported(nlda, model, no_figures):
    shown = nlda("explain", model, FORMAT_1 / "rows.csv", "--out", "why").stdout
    assert "stand for rows.csv" in " ".join(shown.split())
    expected, reasons = pd.read_csv(FORMAT_1 / "predictions" / f"{model.stem}.csv"), read("reasons")
    nlda("export", model, "-o", "m.onnx")
    session, rows = onnxruntime.InferenceSession("m.onnx"), pd.read_csv(FORMAT_1 / "rows.csv")
    found = session.run(None, feed(session, rows))
    if shares := list(expected.filter(regex="^p_")):
        chosen = [expected.loc[row, f"p_{label}"] for row, label in enumerate(expected["prediction"])]
        np.testing.assert_allclose(totals(reasons), logit(chosen), atol=1e-6)
        np.testing.assert_allclose(found[0], expected[shares], atol=1e-9)
    else:
        np.testing.assert_allclose([totals(reasons), found[0]], [expected["prediction"]] * 2)


def feed(session, rows):
    return {
        entry.name: rows[entry.name].to_numpy(float)
        if entry.type == "tensor(double)"
        else rows[entry.name].fillna("").to_numpy(object)
        for entry in session.get_inputs()
    }


def test_the_exported_model_reads_a_raw_table_as_predict_does(nlda, models):
    table = patients(120, 1)
    table.loc[:5, "ward"], table.loc[4:9, "dose [mg]"] = ["north", None] * 3, np.nan
    table.to_csv("new.csv", index=False)
    nlda("predict", models / "op-elm.npz", "new.csv", "-o", "p.csv")
    assert "1 string" in nlda("export", models / "op-elm.npz", "-o", "m.onnx").stderr
    session, expected = onnxruntime.InferenceSession("m.onnx"), pd.read_csv("p.csv")
    probabilities, labels = session.run(["probabilities", "prediction"], feed(session, table))
    np.testing.assert_allclose(probabilities, expected[["p_ill", "p_well"]], atol=1e-9)
    assert list(labels) == list(expected["prediction"])


def test_bad_input_gets_a_message_that_names_the_cause(nlda, models):
    table, model = patients(120, 1), models / "fisher.npz"
    table.drop(columns="ward").to_csv("narrow.csv", index=False)
    table.head(0).to_csv("empty.csv", index=False)
    pd.read_csv(FORMAT_1 / "rows.csv").head(1).to_csv("one.csv", index=False)
    for arguments, cause in [
        (["explain", model, "narrow.csv"], "lacks 'ward'"),
        (["explain", model, "empty.csv"], "no rows"),
        (["explain", model, "new.csv", "--row", 121], "has 120 rows"),
        (["explain", model, "new.csv", "--set", "data.positive=sick"], "no class 'sick'"),
        (["explain", FORMAT_1 / "classes/models/nlda.npz", "one.csv"], "as --reference"),
        (["explain", models / "tree.npz", "new.csv"], "kind sklearn is not saved"),
        (["export", models / "tree.npz", "-o", "m.onnx"], "kind sklearn is not saved"),
        (["export", models.parent, "-o", "m.onnx"], "fisher.npz"),
        (["export", "new.csv", "-o", "m.onnx"], "not a model file"),
        (["export", model, "-o", "new.csv"], "End its name in .onnx"),
    ]:
        assert cause in nlda(*arguments, status=2).stderr
    assert not Path("results").exists() and not Path("m.onnx").exists()
