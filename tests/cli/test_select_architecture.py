from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from folders import assert_same_results, read, write
from selections import classes_from
from tables import rings

LINEAR = ("--set", "models=[{kind: logistic}]", "--set", "evaluation.repeats=2")
SMALL = "models: [{hidden: [6], penalty: 1, members: 1}]\nevaluation: {repeats: 2}\n"


def save_rings(name="t.csv", seed=0):
    x, labels = rings(300, noise_inputs=2, seed=seed)
    pd.DataFrame(x, columns=["a", "b", "c", "d"]).assign(state=labels).to_csv(name, index=False)
    return name


def chosen(folder):
    return yaml.safe_load(Path(folder, "selected.yaml").read_text())["selection"]["chosen"]


def test_a_bare_table_gives_its_useful_inputs_and_a_spec_that_trains(nlda):
    result = nlda("select-architecture", save_rings(), "--target", "state", "--set", "evaluation.repeats=2")
    assert chosen("results/t")["inputs"] == ["a", "b"]
    inputs, units = read("results/t", "inputs"), read("results/t", "units")
    assert list(inputs.columns[:6]) == ["repeat", "step", "input", "statistic", "p_value", "dropped"]
    assert list(units.columns[:7]) == ["repeat", "step", "layer", "unit", "statistic", "p_value", "dropped"]
    assert {"q_value", "cluster", "loss_rise"} <= set(inputs.columns)
    assert units.p_value.notna().any()
    assert (inputs[inputs.dropped].p_value > 0.05).all()
    assert list(read("results/t", "summary").model) == ["full", "selected"]
    assert "hidden" not in chosen("results/t")
    verdicts = read("results/t", "verdicts").set_index("input")
    assert list(verdicts.verdict[["a", "b"]]) == ["matters"] * 2
    assert (verdicts.loss_rise_low[["a", "b"]] > 0).all()
    assert len(result.stdout.splitlines()) <= 24
    assert max(map(len, result.stdout.splitlines())) <= 80
    nlda("train", "results/t/selected.yaml", "--set", "evaluation={split: holdout, repeats: 1}")
    assert read("results/t-selected", "summary").accuracy_mean[0] > 0.85
    nlda("predict", "results/t/models/selected.npz", write("new.csv", "a,b\n0,0\n"))


def test_the_test_rows_decide_nothing(nlda):
    for name in ("one", "other"):
        data = f"data: {{path: {save_rings()}, test_path: {save_rings(name + '.csv', len(name))}}}\n"
        nlda("select-architecture", write("s.yaml", data + SMALL), "--out", name)
    assert_same_results("one", "other", ("inputs", "units", "survival", "verdicts"))


@pytest.mark.parametrize(
    ("selection", "table"),
    [
        ("inputs: wald, units: none, exhaustive: true", "inputs"),
        ("inputs: none, units: wilks", "units"),
        ("inputs: none, units: r-curve, widths: [2, 3, 4, 6]", "widths"),
        ("inputs: none, units: none, weights: obs", "weights"),
    ],
)
def test_the_published_methods_say_that_they_rank(nlda, selection, table):
    spec = write("s.yaml", f"data: {save_rings()}\n{SMALL}selection: {{{selection}}}")
    assert "do not test" in " ".join(nlda("select-architecture", spec).stdout.split())
    assert set(read("results/s", table)["repeat"]) == {0, 1}
    nlda("report", "--html", "page.html")
    assert Path("page-files/tables/survival.tex").exists()


def test_wilks_on_linear_iris_gives_the_published_statistics(nlda):
    spec = write("s.yaml", "data: iris\nevaluation: {split: train, repeats: 1}\nselection: {inputs: wilks}")
    nlda("select-architecture", spec)
    found = read("results/s", "inputs").statistic
    np.testing.assert_allclose(found, [4.721152, 21.935928, 35.590175, 24.904333], atol=1e-6)


def test_an_unknown_input_to_keep_is_refused(nlda):
    assert "'glu'" in nlda("select-architecture", "pima", "--set", "selection.keep=gluc", status=2).stderr


def test_a_note_says_that_the_model_is_fishers(nlda):
    linear = ("select-architecture", save_rings(), "--set", "selection.inputs=wilks")
    assert "Fisher's linear discriminant" in nlda(*linear).stderr


def test_a_comparison_with_training_says_how_few_splits_they_share(nlda):
    nlda("select-architecture", save_rings(), "--set", "selection.inputs=wilks", "--out", "chosen")
    nlda("train", "t.csv", "--set", "models=[{kind: fisher}]", "--out", "trained")
    assert "1 of 5 for trained/fisher" in " ".join(nlda("report", "chosen", "trained").stdout.split())


def save(x, y, name="t.csv"):
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(name, index=False)
    return name


def said(result):
    return " ".join(result.output.split())


def test_a_stepwise_test_prints_its_steps(nlda):
    spec = write("s.yaml", f"data: {save_rings()}\n{SMALL}selection: {{inputs: wald, units: none}}")
    assert "Inputs, step 1" in nlda("select-architecture", spec).stdout


def test_a_wide_table_gives_a_list_with_its_false_discovery_rate(nlda):
    rng = np.random.default_rng(0)
    y, x = np.arange(60) % 2, rng.normal(size=(60, 100))
    x[:, :3] += 2 * y[:, None]
    result = nlda("select-architecture", save(x, y), *LINEAR)
    assert "tested alone, at a false discovery rate of 0.05" in said(result)
    assert len(result.stdout.splitlines()) <= 40
    verdicts = read("results/t", "verdicts")
    assert set(verdicts.input[:3]) == {"x0", "x1", "x2"}
    assert list(verdicts.selected) == list(verdicts.q_value <= 0.05)
    assert list(verdicts.direction[:3]) == ["up"] * 3
    nlda("report", "--html", "page.html")
    method = Path("page-files/tables/method.md").read_text()
    assert "its own association with the outcome" in method
    assert "false discovery rate of 0.05, by the procedure of Benjamini" in method
    assert "on all inputs (full)" in method


def test_with_no_discovery_nothing_is_selected(nlda):
    table = save(np.random.default_rng(0).normal(size=(80, 4)), np.arange(80) % 2)
    assert "Selected: 0 of 4" in nlda("select-architecture", table, *LINEAR, "--set", "selection.fdr=0.01").stdout
    assert chosen("results/t")["inputs"] == []
    nlda("train", "results/t/selected.yaml")
    nlda("report", "results/t-selected", "--html", "page.html")


def test_a_quantity_is_selected_for(nlda):
    x = np.random.default_rng(0).normal(size=(150, 4))
    table = save(x[:, :3], x[:, 0] ** 2 + 0.5 * x[:, 3])
    small = (
        "--set",
        "models=[{kind: op-elm, neurons: 30}]",
        "--set",
        "evaluation.repeats=1",
    )
    nlda("select-architecture", table, *small, "--set", "selection.alpha=0.01")
    assert chosen("results/t")["inputs"] == ["x0"]
    nlda("report", "--html", "page.html")


def test_a_selected_model_that_is_clearly_worse_is_called_so(nlda):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 6))
    table = save(x, classes_from(0.6 * x.sum(axis=1), rng))
    assert "clearly worse" in said(nlda("select-architecture", table, *LINEAR, "--set", "selection.alpha=1.0e-12"))
    assert "clearly worse" not in said(nlda("select-architecture", table, *LINEAR))


def test_named_clusters_are_reported_by_name(nlda):
    clusters = ("--set", "selection.clusters={both: [a, c]}")
    assert "both: a, c, tested together" in said(nlda("select-architecture", save_rings(), *LINEAR, *clusters))
    assert list(read("results/t", "inputs").query("cluster == 'both' and repeat == 0").input) == ["a", "c"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("clusters={one: [glu, bmy]}", "there is no input 'bmy'"),
        ("clusters={one: [glu, bp], two: [bp, age]}", "'bp' is listed twice"),
        ("clusters=yes", "give auto, none, or named lists"),
        ("fdr=10", "less than 1"),
    ],
)
def test_bad_settings_name_their_cause(nlda, setting, message):
    assert message in said(nlda("select-architecture", "pima", "--set", f"selection.{setting}", status=2))
