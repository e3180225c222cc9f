from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = ("--jobs", 1, "--set", "evaluation.folds=2")


def write_genes(shift=1.5, inputs=40, **outcomes):
    rng, ill = np.random.default_rng(0), np.arange(60) % 2
    x = rng.normal(size=(60, inputs))
    x[:, :3] += shift * ill[:, None]
    table = pd.DataFrame(x.round(3)).add_prefix("g")
    noise = rng.exponential(size=60)
    columns = {name: make(x[:, :3].sum(axis=1), noise) for name, make in outcomes.items()}
    table.assign(**columns or {"class": np.where(ill, "ill", "well")}).to_csv("genes.csv", index=False)
    return table


def selected(folder="out"):
    verdicts = pd.read_csv(f"{folder}/verdicts.csv")
    return verdicts[verdicts.selected].input.tolist()


def test_a_signature_is_tested_on_every_row_saved_and_trained_again(nlda):
    table = write_genes()
    screen = nlda("select-architecture", "genes.csv", "--size", 3, "--out", "out", *QUICK).output
    assert sorted(selected()) == ["g0", "g1", "g2"] and "3: selected" in screen
    predictions = pd.read_csv("out/predictions.csv").query("model == 'selected'")
    assert sorted(predictions.row) == list(range(1, 61))
    curve = pd.read_csv("out/sizes.csv").query("metric == 'roc_auc'").set_index("size").estimate
    stated = pd.read_csv("out/intervals.csv").query("model == 'selected' and metric == 'roc_auc'").estimate.item()
    assert curve.index.tolist() == [1, 2, 3, 5, 8] and curve[3] == stated > curve[1]

    table[selected()].to_csv("few.csv", index=False)
    nlda("train", "out/selected.yaml", "--out", "again", "--jobs", 1)
    for folder in "out", "again":
        nlda("predict", f"{folder}/models/selected.npz", "few.csv", "-o", f"{folder}.csv")
    assert Path("out.csv").read_text() == Path("again.csv").read_text()
    again = pd.read_csv("again/predictions.csv")
    assert again.p_ill.tolist() == predictions.p_ill.tolist()


def test_on_noise_the_figure_is_chance_also_when_train_is_given_the_size(nlda):
    write_genes(shift=0, inputs=400)
    nlda("train", "genes.csv", "--set", "selection.size=5", "--set", "models=[{kind: fisher}]", "--out", "out", *QUICK)
    assert set(pd.read_csv("out/runs.csv").inputs) == {5}
    assert pd.read_csv("out/summary.csv").roc_auc_mean.item() < 0.68


def test_ordered_classes_get_a_signature_with_directions_and_a_roc_area(nlda):
    write_genes(grade=lambda risk, noise: np.array(["low", "mid", "high"])[np.digitize(risk + noise, [1.5, 5])])
    nlda(
        "select-architecture", "genes.csv", "--set", "data.order=[low, mid, high]", "--size", 3, "--out", "out", *QUICK
    )
    leading = pd.read_csv("out/verdicts.csv")[:3]
    assert set(leading.input) == {"g0", "g1", "g2"} and set(leading.direction) == {"up"}
    assert pd.read_csv("out/sizes.csv").query("size == 3 and metric == 'roc_auc'").estimate.item() > 0.8


def test_a_time_to_an_event_gets_a_signature(nlda):
    write_genes(time=lambda risk, noise: noise * np.exp(-risk), event=lambda risk, noise: (noise < 1.5).astype(int))
    options = ("--target", "time", "--set", "data.event=event", "--size", 3, "--out", "out")
    nlda("select-architecture", "genes.csv", *options, *QUICK)
    assert len({"g0", "g1", "g2"} & set(selected())) >= 2
    assert pd.read_csv("out/sizes.csv").query("size == 3 and metric == 'concordance'").estimate.item() > 0.7


@pytest.mark.parametrize(("size", "message"), [(0, "selection.size"), (11, "only 10 inputs")])
def test_an_impossible_size_is_refused(nlda, size, message):
    write_genes(inputs=10)
    assert message in nlda("select-architecture", "genes.csv", "--size", size, status=2).output
