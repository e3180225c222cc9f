from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from folders import assert_same_results, read, write
from tables import rings

SMALL = "models: [{hidden: [6], penalty: 1, members: 1}]\nevaluation: {repeats: 2}\n"


def save_rings(name="t.csv", seed=0):
    x, labels = rings(300, noise_inputs=2, seed=seed)
    pd.DataFrame(x, columns=["a", "b", "c", "d"]).assign(state=labels).to_csv(name, index=False)
    return name


def test_a_bare_table_gives_its_useful_inputs_and_a_spec_that_trains(nlda):
    result = nlda("select-architecture", save_rings(), "--target", "state", "--set", "evaluation.repeats=3")
    assert yaml.safe_load(Path("results/t/selected.yaml").read_text())["data"]["features"] == ["a", "b"]
    inputs, units = read("results/t", "inputs"), read("results/t", "units")
    assert list(inputs.columns[:6]) == ["repeat", "step", "input", "statistic", "p_value", "dropped"]
    assert list(units.columns[:7]) == ["repeat", "step", "layer", "unit", "statistic", "p_value", "dropped"]
    assert inputs.wald_statistic.notna().all()
    assert (inputs[inputs.dropped].p_value > 0.05).all()
    assert list(read("results/t", "summary").model) == ["full", "selected"]
    assert "Inputs, step 1" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    nlda("train", "results/t/selected.yaml")
    assert read("results/t-selected", "summary").accuracy_mean[0] > 0.85
    nlda("predict", "results/t/models/selected.npz", write("new.csv", "a,b\n0,0\n"))


def test_the_test_rows_decide_nothing(nlda):
    for name in ("one", "other"):
        data = f"data: {{path: {save_rings()}, test_path: {save_rings(name + '.csv', len(name))}}}\n"
        nlda("select-architecture", write("s.yaml", data + SMALL), "--out", name)
    assert_same_results("one", "other", ("inputs", "units", "survival"))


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
