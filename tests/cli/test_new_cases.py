"""`evaluate` judges a model on cases that it never saw."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read

from nldacli.data.cases.overlap import lasting_hashes

SHARED = Path(__file__).parents[1] / "cases"
MODEL = "fit/models/fisher.npz"


@pytest.fixture
def train(nlda):
    def train(table):
        table.to_csv("old.csv", index=False)
        Path("spec.yaml").write_text(
            "data: old.csv\nevaluation: {split: holdout, repeats: 1}\nmodels: [{kind: fisher}]"
        )
        nlda("train", "spec.yaml", "--out", "fit", "--jobs", 1)

    return train


@pytest.fixture
def evaluate(nlda):
    def evaluate(table, *more, model=MODEL, status=0):
        table.to_csv("new.csv", index=False)
        shown = nlda("evaluate", model, "new.csv", "--out", "judged", *more, status=status).output
        return " ".join(shown.split()) if status else table.index[read("judged", "predictions")["row"] - 1]

    return evaluate


def test_an_id_of_plain_numbers_names_rows_in_both_tables(train, evaluate):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": rng.permutation(900)[:120], "x": rng.normal(size=120), "y": np.arange(120) % 2})
    train(table[:80])
    assert list(evaluate(table[80:])) == list(range(80, 120))


@pytest.mark.parametrize("visits_trained", [1, 2])
@pytest.mark.parametrize("file", ["visits.csv", "visit-names.csv", "no names"])
def test_later_visits_of_training_patients_are_left_out(train, evaluate, file, visits_trained):
    table = pd.read_csv(SHARED / "visits.csv").iloc[:, 1:] if file == "no names" else pd.read_csv(SHARED / file)
    is_trained = (table.index < 140) & (table.index % 4 < visits_trained)
    train(table[is_trained])
    tested = evaluate(table[~is_trained])
    assert tested.min() >= 140
    assert len(tested) >= (48 if file == "no names" else 60)


@pytest.mark.parametrize("named_by", ["a plain number", "steady inputs", "a name, with a quantity"])
def test_later_visits_are_known_again_however_the_subject_is_named(nlda, evaluate, named_by):
    rng, who = np.random.default_rng(0), np.arange(240) // 4
    own = rng.normal(size=(60, 10)).round(3)[who]
    table = pd.DataFrame(own[:, :8] + rng.normal(0, 0.8, (240, 8))).round(2).add_prefix("x")
    table = {
        "a plain number": table.assign(RID=who + 1, y=own[:, 9] > 0),
        "steady inputs": table.assign(height=own[:, 8], weight=own[:, 7], y=own[:, 9] > 0),
        "a name, with a quantity": table.assign(code=[f"K{each}" for each in who], y=own[:, 9]),
    }[named_by]
    is_trained = (who < 45) & (table.index % 4 > 0)
    table[is_trained].to_csv("old.csv", index=False)
    Path("spec.yaml").write_text("data: old.csv\nevaluation: {split: train}\nmodels: [{name: m, kind: additive}]")
    nlda("train", "spec.yaml", "--out", "fit", "--jobs", 1)
    assert evaluate(table[~is_trained], model="fit/models/m.npz").tolist() == list(range(180, 240))


def test_training_rows_are_no_test(train, evaluate):
    table = pd.read_csv(SHARED / "common-event.csv")
    train(table[:200])
    tested = evaluate(table[190:])
    assert tested.min() == 200
    assert len(tested) > 395  # of two inputs with two decimals, a row or two are equal by chance
    assert "none of the 50 rows" in evaluate(table[:50], status=2)
    assert len(evaluate(table[:50], "--set", "data.independent=true")) == 50
    assert "keeps 50 training rows" in Path("judged/manifest.json").read_text()
    shutil.copy(MODEL, "sent.npz")
    assert "none of the 200 rows" in evaluate(table[:200], model="sent.npz", status=2)


def test_a_selected_model_knows_its_training_rows_too(nlda, evaluate):
    table = pd.read_csv(SHARED / "common-event.csv").assign(noise=np.sin(np.arange(600)).round(2))
    table = table.iloc[:, [3, 0, 1, 2]]
    table[:300].to_csv("old.csv", index=False)
    Path("spec.yaml").write_text("data: old.csv\nevaluation: {repeats: 1}\nmodels: [{kind: logistic}]")
    nlda("select-architecture", "spec.yaml", "--out", "fit", "--jobs", 1)
    assert "are training rows" in evaluate(table[:200], model="fit/models/selected.npz", status=2)


def test_another_cohort_may_number_its_patients_from_one_again(train, evaluate):
    table = pd.read_csv(SHARED / "visits.csv").assign(patient=np.arange(200) // 4 % 25 + 1)
    train(table[:100])
    assert len(evaluate(table[100:])) == 100


def test_days_within_the_training_series_are_left_out(train, evaluate):
    table = pd.read_csv(SHARED / "series.csv")
    train(table[:400:2])
    tested = evaluate(table[1::2])
    assert 405 < tested.min() < 470
    assert tested.max() == 599


def test_no_training_row_can_be_recognised_from_a_model_file(train):
    table = pd.read_csv(SHARED / "visits.csv")
    train(table)
    hashes = lasting_hashes(table.iloc[:, 1:-1].to_numpy())

    def contents(path):
        with zipfile.ZipFile(path) as file:
            return b"".join(map(file.read, file.namelist()))

    assert all(each.tobytes() in contents("fit/training-rows.npz") for each in hashes[:5])
    model = contents(MODEL)
    assert not any(each.tobytes() in model for each in hashes)
    assert b"P07" not in model
