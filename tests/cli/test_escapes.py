"""Control characters in a table's text never reach a terminal."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import write

ESCAPE = "\x1b]0;title\x07\x9b2J\u202e"
SPELT_OUT = r"\x1b]0;title\x07\x9b2J\u202e"
MODEL = "results/s/models/m.npz"


@pytest.fixture(autouse=True)
def table(workspace):
    x = np.random.default_rng(0).normal(size=(60, 3)) + np.arange(60)[:, None] % 2
    frame = pd.DataFrame(x, columns=[f"{name}{ESCAPE}" for name in "xyz"])
    frame.assign(site=[f"p{ESCAPE}", "q", "r"] * 20, state=[f"a{ESCAPE}", f"b{ESCAPE}"] * 30).to_csv(
        "t.csv", index=False
    )
    write("s.yaml", "data: t.csv\nevaluation: {folds: 2, repeats: 1}\nmodels: [{name: m, kind: fisher}]")


def assert_text_only(result):
    assert SPELT_OUT in re.sub(r"\s", "", result.output)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", result.output)


def test_every_command_spells_them_out(nlda):
    assert_text_only(nlda("train", "s.yaml", "--jobs", "1"))
    assert_text_only(nlda("report", "--details"))
    assert_text_only(nlda("evaluate", MODEL, "t.csv", "--set", "data.independent=true"))
    assert_text_only(nlda("predict", MODEL, "t.csv"))
    assert_text_only(nlda("predict", MODEL, write("other.csv", "x,site\n1,q\n"), status=2))
    assert_text_only(nlda("select-architecture", "s.yaml", "--jobs", "1"))


def test_a_file_of_predictions_has_the_labels_as_they_are(nlda):
    nlda("train", "s.yaml", "--jobs", "1")
    nlda("predict", MODEL, "t.csv", "-o", "answers.csv")
    assert set(pd.read_csv("answers.csv").prediction) == {f"a{ESCAPE}", f"b{ESCAPE}"}


def test_the_names_of_several_targets_are_spelt_out(nlda):
    pd.read_csv("t.csv").iloc[:, :3].to_csv("t.csv", index=False)
    targets = '["y\\e]0;title\\a\\x9b2J\\u202e", "z\\e]0;title\\a\\x9b2J\\u202e"]'
    write("s.yaml", f"data: {{path: t.csv, target: {targets}}}\nmodels: [{{name: m, kind: mean}}]")
    assert_text_only(nlda("train", "s.yaml", "--jobs", "1"))
    assert Path(MODEL).exists()
    assert_text_only(nlda("predict", MODEL, "t.csv"))
