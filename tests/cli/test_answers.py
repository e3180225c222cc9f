"""What `predict` writes beside an answer, how it writes a long table, and what it leaves unloaded."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read

from nldacli import load

MODEL = "out/models/m.npz"


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=90), "b": rng.normal(size=90), "=ward": rng.choice(["+A1", "b"], 90)})
    level = frame.a + (frame["=ward"] == "b") + rng.normal(size=90)
    return frame, level.round(3)


def train(nlda, frame, kind, *settings):
    frame.to_csv("t.csv", index=False)
    keys = [f"models=[{{name: m, kind: {kind}}}]", "evaluation={split: train, repeats: 1}", "data.target=y", *settings]
    nlda("train", "t.csv", "--jobs", 1, "--out", "out", *(part for key in keys for part in ("--set", key)))


def test_the_top_reasons_are_the_largest_of_those_that_explain_finds(nlda, table):
    frame, level = table
    train(nlda, frame.assign(y=np.where(level > 0.5, "yes", "no")), "logistic")
    frame.loc[3] = np.nan
    frame.assign(effect_1="mine").to_csv("new.csv", index=False)
    result = nlda("predict", MODEL, "new.csv", "--reasons", 2, "--keep", "effect_1")
    assert "log-odds of yes" in result.stderr
    answers = pd.read_csv(io.StringIO(result.stdout))
    assert list(answers)[:7] == ["input_effect_1", "prediction", "p_no", "p_yes", "reason_1", "value_1", "effect_1"]
    assert answers.iloc[3, 1:].isna().all()
    every = load(MODEL).explain(frame.drop(3))[list(frame)]
    answers, largest = answers.drop(3), abs(every).to_numpy().argsort(axis=1)[:, ::-1]
    np.testing.assert_allclose(
        answers[["effect_1", "effect_2"]], np.take_along_axis(every.to_numpy(), largest[:, :2], 1)
    )
    assert list(answers.reason_1) == [("a", "b", "'=ward")[index] for index in largest[:, 0]]
    of_a = answers[answers.reason_1 == "a"]
    np.testing.assert_allclose(of_a.value_1.astype(float), frame.a[of_a.index])
    assert set(answers.value_1[answers.reason_1 == "'=ward"]) <= {"'+A1", "b"}


def test_blocks_that_are_read_and_answered_in_threads_keep_their_order(nlda, table, monkeypatch):
    frame, level = table
    train(nlda, frame.assign(y=np.where(level > 0.5, "yes", "no")), "fisher")
    long = pd.concat([frame] * 30, ignore_index=True).assign(note="plain")
    long.loc[[900, 1500, 1501], "note"] = "a comma, and\n" + "many lines\n" * 700  # beyond the end of a block
    long.to_csv("long.csv", index=False)
    whole = nlda("predict", MODEL, "long.csv", "--keep", "note", "-o", "whole.csv")
    monkeypatch.setattr("nldacli.data.readers.text.BLOCK_BYTES", 4096)
    monkeypatch.setattr("nldacli.results.answers._ROWS_AT_ONCE", 100)
    assert nlda("predict", MODEL, "long.csv", "--keep", "note", "-o", "parts.csv").stderr == whole.stderr
    pd.testing.assert_frame_equal(read(".", "parts"), read(".", "whole"))
    assert list(read(".", "parts").note) == list(long.note.str.strip())
    long.astype(object).assign(a=[*long.a[:2000], "oops", *long.a[2001:]]).to_csv("long.csv", index=False)
    assert f"line {2002 + 3 * 701}" in nlda("predict", MODEL, "long.csv", status=2).stderr


def test_ten_rows_of_any_outcome_need_neither_scikit_learn_nor_a_compiler(nlda, table):
    frame, level = table
    outcomes = {
        "classes": (frame.assign(y=np.where(level > 0.5, "yes", "no")),),
        "ordered": (frame.assign(y=np.digitize(level, [0, 1])), "data.order=[0, 1, 2]"),
        "quantity": (frame.assign(y=level),),
        "survival": (frame.assign(y=np.exp(level), died=frame.index % 4 > 0), "data.event=died"),
    }
    for name, (rows, *settings) in outcomes.items():
        train(nlda, rows, "nlda", *settings)
        Path(MODEL).rename(f"{name}.npz")
    frame[:10].to_csv("ten.csv", index=False)
    code = f"""
import sys
from nldacli.cli.main import commands
for name in {list(outcomes)}:
    commands(["predict", name + ".npz", "ten.csv", "-o", name + ".csv"], standalone_mode=False)
print(sorted({{"sklearn", "scipy", "numba", "pandas"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
    assert [len(read(".", name)) for name in outcomes] == [10] * 4
