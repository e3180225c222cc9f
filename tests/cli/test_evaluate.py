"""A saved model on new rows whose outcome is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohort import by_scikit_learn, estimates, patients, train
from folders import flat, read


def test_evaluate_scores_the_saved_model_and_writes_a_folder_that_report_opens(nlda):
    patients()
    train(nlda, "models: [{kind: fisher, threshold: 0.2}]")
    patients("new.csv", seed=1)
    result = nlda("evaluate", "results/s/models/fisher.npz", "new.csv", "--out", "new")
    assert "Warning" not in result.output
    rows = read("new", "predictions")
    nlda("predict", "results/s/models/fisher.npz", "new.csv", "-o", "p.csv")
    pd.testing.assert_frame_equal(rows[read(".", "p").columns], read(".", "p"))
    assert estimates("new", "fisher") == pytest.approx(by_scikit_learn(rows))
    assert nlda("report", "new", "--html").stdout == result.stdout
    page = Path("new/report.html").read_text("utf-8")
    for text in ("Net benefit", "The flow of the rows", "Characteristics", "with no refitting", "TRIPOD+AI"):
        assert text in page
    assert "The outcome beside that of the training rows" in page
    rows, table = read("new", "predictions"), read("new", "cutoffs").set_index(["cutoff", "metric"]).estimate
    assert table[0.2, "alert_share"] == pytest.approx((rows[f"p_{read('new', 'cutoffs')['class'][0]}"] > 0.2).mean())
    latex = next(Path("new").glob("*/*/cutoffs-*.tex")).read_text()
    assert f"0.2 {{*}} & {100 * table[0.2, 'sensitivity']:.1f}" in latex and "\n0.2 & " not in latex
    assert "Dots are the models&#39; own decisions, at a cut-off of 0." in page
    assert "own cut-off" in nlda("report", "new", "--details").stdout
    overview = nlda("report", "results/s", "new").stdout
    assert ("Sensitivity" in overview, "Observed/expected" in overview, "Accuracy" in overview) == (True, True, False)
    assert {path.stem for path in Path("new/report-files/figures").glob("*.png")} >= {
        "curves",
        "calibration",
        "decision",
    }


def test_evaluate_names_one_of_several_classes_whose_probabilities_are_wrong(nlda):
    def written(name, seed, shares):
        rng = np.random.default_rng(seed)
        kinds = rng.choice(3, 600, p=shares)
        pd.DataFrame({"x": kinds + rng.normal(size=600), "kind": np.array([*"abc"])[kinds]}).to_csv(name, index=False)
        return name

    nlda("train", written("t.csv", 0, [0.35, 0.35, 0.3]), "--set", "models=[{kind: fisher}]", "--out", "out")
    same, other = (
        flat(nlda("evaluate", "out/models/fisher.npz", written(f"{seed}.csv", seed, shares)))
        for seed, shares in ((1, [0.35, 0.35, 0.3]), (2, [0.1, 0.45, 0.45]))
    )
    assert "The probabilities of 'a' are too high" in other and "nlda update" in other
    assert "The probabilities of" not in same


def test_evaluate_warns_of_moved_inputs_and_wrong_probabilities(nlda):
    patients()
    train(nlda)

    def evaluated(name):
        return flat(nlda("evaluate", "results/s/models/fisher.npz", name))

    patients("older.csv", seed=2, age=72, risk=lambda t: 1.2 * t.marker - 3)
    shown = evaluated("older.csv")
    assert "The distribution of 'age' has moved" in shown
    assert "The probabilities are too high" in shown
    patients("well.csv", seed=3).query("state == 'well'").to_csv("well.csv", index=False)
    assert "No row is of the class 'ill'" in evaluated("well.csv")
