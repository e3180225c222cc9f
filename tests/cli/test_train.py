import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read, write
from tables import rings

EXAMPLES = Path(__file__).parents[2] / "experiments"
FISHER, NET = "- {name: linear, kind: fisher}\n", "- {name: net, hidden: [3], penalty: 0, epochs: 20}\n"
SPEC = "data: iris\nevaluation: {folds: 3, repeats: 2}\nmodels:\n"


def test_the_thyroid_example_beats_fisher_offline_and_says_what_stands_in(nlda):
    result = nlda("train", EXAMPLES / "examples/thyroid.yaml", "--set", "evaluation.repeats=1")
    accuracy = read("results/thyroid", "summary").set_index("model").accuracy_mean
    assert accuracy["net"] >= 0.98 > 0.95 > accuracy["linear"]
    assert f"{100 * accuracy['net']:.2f}" in result.stdout
    assert "thyroid-redrawn, the same patients in another split, stands in" in result.stderr
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_a_results_folder_has_the_promised_columns_and_they_agree(nlda):
    nlda("train", write("s.yaml", SPEC + FISHER + NET))
    runs, summary, confusion = (read("results/s", table) for table in ("runs", "summary", "confusion"))
    assert list(runs.columns[:5]) == ["model", "repeat", "fold", "seed", "status"]
    assert {"criterion_value", "accuracy", "balanced_accuracy", "seconds"} <= set(runs)
    assert "mse" not in runs
    by_model = runs.groupby("model", sort=False).accuracy
    np.testing.assert_allclose(summary[["accuracy_mean", "accuracy_sd"]], by_model.agg(["mean", "std"]))
    hits = confusion[confusion.actual == confusion.predicted].groupby("model")["count"].sum()
    np.testing.assert_allclose(hits / 150, summary.accuracy_mean)
    assert runs.groupby(["repeat", "fold"]).seed.nunique().eq(1).all()
    last = read("results/s", "history").groupby(["repeat", "fold"]).criterion_value.last()
    np.testing.assert_allclose(last, runs[runs.model == "net"].criterion_value)
    assert json.loads(Path("results/s/manifest.json").read_text())["format_version"] == 2


def test_exactly_the_affected_runs_are_redone(nlda):
    nlda("train", write("s.yaml", SPEC + FISHER + NET))
    first = read("results/s", "runs").set_index(["model", "repeat", "fold"]).sort_index()
    assert "14 of 14 runs were already done" in nlda("train", write("s.yaml", SPEC + NET + FISHER)).stderr
    assert read("results/s", "runs").set_index(["model", "repeat", "fold"]).sort_index()[first.columns].equals(first)
    assert "7 of 14 runs" in nlda("train", "s.yaml", "--set", "models.net.epochs=21").stderr
    assert "14 of 20 runs" in nlda("train", "s.yaml", "--set", "evaluation.repeats=3").stderr
    assert "already done" not in nlda("train", "s.yaml", "--force").stderr


def test_a_changed_table_is_trained_anew(nlda):
    spec, table = write("s.yaml", "data: t.csv\nmodels:\n" + FISHER), pd.DataFrame(np.column_stack(rings(60)))
    table.to_csv("t.csv", index=False, header=["a", "b", "class"])
    nlda("train", spec)
    table.iloc[0, 0] += 1
    table.to_csv("t.csv", index=False, header=["a", "b", "class"])
    assert "already done" not in nlda("train", spec).stderr


def test_a_failed_run_is_recorded_stops_nothing_and_is_tried_again(nlda):
    spec = write("s.yaml", SPEC + FISHER + "- {name: wild, optimizer: gradient, learning_rate: 1e12}")
    assert "learning_rate" in nlda("train", spec, status=1).stderr
    assert read("results/s", "runs").groupby("model").status.agg(set).to_dict() == {
        "linear": {"ok"},
        "wild": {"failed"},
    }
    assert "7 of 14 runs were already done" in nlda("train", spec, status=1).stderr


def test_a_dry_run_lists_the_runs_and_writes_nothing(nlda):
    assert "12 runs" in nlda("train", write("s.yaml", SPEC + FISHER + NET), "--dry-run").stdout
    assert not Path("results").exists()


def test_every_spec_of_the_project_is_valid(nlda):
    specs = sorted(EXAMPLES.glob("*/*.yaml"))
    assert len(specs) > 30
    for spec in specs:
        command = "select-architecture" if "\nselection:" in spec.read_text("utf-8") else "train"
        is_downloaded = spec.stem in ("elevators", "stock", "bank")
        result = nlda(command, spec, "--dry-run", status=2 * is_downloaded)
        assert ("is not available" in result.stderr) == is_downloaded
        assert "no effect" not in result.stderr


def test_a_bare_table_is_run_beside_fisher_and_the_majority(nlda):
    x, labels = rings()
    pd.DataFrame({"diagnosis": np.where(labels, "ill", "well"), "a": x[:, 0], "b": x[:, 1]}).to_csv("patients.csv")
    result = nlda("train", "patients.csv", "--target", "diagnosis")
    accuracy = read("results/patients", "summary").set_index("model").accuracy_mean
    assert accuracy["nlda"] > 0.85 > 0.65 > max(accuracy["fisher"], accuracy["majority"])
    assert "Left out" in result.stderr


def test_regression_reports_a_committee_beside_its_best_member(nlda):
    models = "models=[{name: linear, kind: elm, neuron_types: [linear]}, {kind: committee}, {kind: mean}]"
    nlda("train", "sines", "--set", "evaluation.repeats=1", "--set", models)
    runs = read("results/sines", "runs").set_index("model")
    assert list(runs.index) == ["linear", "committee", "committee-best-member", "mean"]
    assert runs.mse["committee"] < 0.2 * runs.mse["linear"]
    assert 1 <= runs.members_kept["committee"] <= 20


def test_a_scikit_learn_model_stands_on_the_same_splits(nlda):
    peer = "- {name: lda, kind: sklearn, estimator: LinearDiscriminantAnalysis, params: {solver: lsqr, tol: 1e-4}}"
    nlda("train", write("s.yaml", SPEC + FISHER + peer))
    runs = read("results/s", "runs").groupby("model")
    np.testing.assert_allclose(runs.get_group("lda").log_loss, runs.get_group("linear").log_loss, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "there is no such file"),
        (["iris", "--target", "specis"], "Did you mean 'species'"),
        (["sines", "--set", "models=[{kind: fisher}]"], "Use one of nlda"),
    ],
)
def test_bad_input_is_one_message_and_status_2(nlda, arguments, message):
    assert message in nlda("train", *arguments, status=2).stderr


def test_datasets_lists_where_each_set_comes_from(nlda):
    lines = {line.split()[0]: line for line in nlda("datasets").stdout.splitlines() if line.strip()}
    assert "bundled" in lines["iris"]
    assert "download" in lines["bank"]
