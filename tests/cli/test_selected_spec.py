"""`nlda train` on the spec that select-architecture writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from folders import read, write
from tables import rings

TESTS = Path(__file__).parents[1]


def answers(nlda, model, table):
    nlda("predict", model, table, "-o", out := f"{len(list(Path().glob('*.csv')))}.csv")
    return pd.read_csv(out)


@pytest.fixture
def noise(nlda):
    """A table whose inputs say nothing, after a selection that keeps about twenty of them."""
    shutil.copy(TESTS / "cases/wide-noise.csv", "t.csv")
    spec = "data: t.csv\nmodels: [{kind: logistic}]\nevaluation: {repeats: 1}\nselection: {alpha: 0.05}"
    nlda("select-architecture", write("s.yaml", spec), "--out", "chosen")
    return yaml.safe_load(Path("chosen/selected.yaml").read_text())


def test_a_choice_among_noise_is_no_better_than_chance_and_its_model_is_saved(nlda, noise):
    assert len(noise["selection"]["chosen"]["inputs"]) > 10
    verdicts = read("chosen", "verdicts")
    assert set(verdicts.verdict[verdicts.selected]) == {"may be chance"}
    result = nlda("train", "chosen/selected.yaml", "--out", "out", "--set", "models.selected.threshold=0.5")
    assert "anew" not in result.stderr
    area = read("out", "intervals").query("metric == 'roc_auc'").iloc[0]
    assert area.low < 0.5 < area.high
    assert read("out", "runs").inputs.nunique() > 1
    first, second = (answers(nlda, f"{folder}/models/selected.npz", "t.csv") for folder in ("chosen", "out"))
    pd.testing.assert_frame_equal(first, second)


def test_a_choice_is_made_anew_when_its_settings_change(nlda, noise):
    result = nlda("train", "chosen/selected.yaml", "--out", "out", "--set", "selection.keep=[g90]")
    assert "chosen anew" in " ".join(result.stderr.split())
    assert "g90" in json.loads(Path("out/manifest.json").read_text())["choice"]["inputs"]


def test_train_ignores_a_selection_that_records_no_choice(nlda):
    nlda("train", write("s.yaml", "data: iris\nmodels: [{kind: fisher}]\nselection: {alpha: 0.01}"), "--out", "out")
    assert "inputs" not in read("out", "runs")


def test_width_and_pruning_are_repeated_too(nlda):
    x, labels = rings(200, noise_inputs=1)
    pd.DataFrame(x, columns=["a", "b", "c"]).assign(state=labels).to_csv("t.csv", index=False)
    spec = (
        "data: t.csv\nmodels: [{hidden: [6], penalty: 1, members: 1}]\nevaluation: {repeats: 1, folds: 2}\n"
        "selection: {weights: obs}"
    )
    nlda("select-architecture", write("s.yaml", spec), "--out", "chosen")
    written = yaml.safe_load(Path("chosen/selected.yaml").read_text())
    assert written["selection"]["chosen"]["hidden"][0] < written["models"][0]["hidden"][0]
    nlda("train", "chosen/selected.yaml", "--out", "out")
    assert list(read("out", "runs").model) == ["selected"] * 2 + ["pruned"] * 2
    for name in ("selected", "pruned"):
        first, second = (answers(nlda, f"{folder}/models/{name}.npz", "t.csv") for folder in ("chosen", "out"))
        pd.testing.assert_frame_equal(first, second)
    nlda("report", "out", "--html", "page.html")


@pytest.mark.parametrize("sample", ["format-1", "format-2", "format-2-release"])
def test_a_stored_spec_repeats_its_choice_and_keeps_its_inputs(nlda, sample):
    shutil.copytree(TESTS / "stored" / sample / "selection", "chosen")
    shutil.copy(TESTS / "stored" / sample / "rows.csv", ".")
    inputs = yaml.safe_load(Path("chosen/selected.yaml").read_text())["data"]["features"]
    said = " ".join(nlda("train", "chosen/selected.yaml", "--out", "out").stdout.split())
    assert f"inputs: {', '.join(inputs)}." in said
    assert np.isfinite(read("out", "runs").inputs).all()


def test_a_short_series_is_selected_for_and_trained_window_by_window(nlda):
    spec = f"data: {{path: '{TESTS / 'cases/series.csv'}', time: date}}\nmodels: [{{kind: logistic}}]"
    nlda("select-architecture", write("s.yaml", spec), "--out", "chosen")
    assert "matters" not in set(read("chosen", "verdicts").verdict)
    assert read("chosen", "runs").fold.nunique() > 1
    nlda("train", "chosen/selected.yaml", "--out", "out")
    area = read("out", "intervals").query("metric == 'roc_auc'").iloc[0]
    assert area.low < 0.5 < area.high


def test_flags_of_several_answers_are_chosen_by_name(nlda):
    shutil.copy(TESTS / "cases/several-answers.csv", "t.csv")
    column = next(name for name, cells in pd.read_csv("t.csv").items() if cells.astype(str).str.contains(",").any())
    spec = "data: t.csv\nmodels: [{kind: logistic}]\nevaluation: {repeats: 1}\n"
    nlda("select-architecture", write("s.yaml", f"{spec}selection: {{keep: {column}}}"), "--out", "chosen")
    assert f"{column}=Gout" in yaml.safe_load(Path("chosen/selected.yaml").read_text())["selection"]["chosen"]["inputs"]
    assert "anew" not in nlda("train", "chosen/selected.yaml", "--out", "out").stderr
    first, second = (answers(nlda, f"{folder}/models/selected.npz", "t.csv") for folder in ("chosen", "out"))
    pd.testing.assert_frame_equal(first, second)
