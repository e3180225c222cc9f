import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read, write
from tables import rings

MODEL = "out/models/m.npz"


@pytest.fixture
def table():
    x, labels = rings(120)
    frame = pd.DataFrame({"a": np.exp(2 * x[:, 0]), "b": x[:, 1], "ward": np.where(x[:, 1] > 0, "east", "west")})
    frame.loc[:4, "b"] = np.nan
    frame.assign(state=np.where(labels, "NA", "01")).to_csv("t.csv", index=False)
    return frame


def train(nlda, options="kind: fisher"):
    spec = f"data: t.csv\nevaluation: {{split: train, repeats: 1}}\nmodels: [{{name: m, {options}}}]"
    nlda("train", write("s.yaml", spec), "--out", "out")


def parsed(text):
    return pd.read_csv(io.StringIO(text), dtype={"prediction": str}, keep_default_na=False)


@pytest.mark.parametrize(
    "options",
    ["kind: fisher, rule: nearest-mean", "kind: nlda", "kind: mlp, penalty: 0", "kind: committee", "kind: majority"],
)
def test_a_saved_model_gives_the_figures_of_its_run(nlda, table, options):
    train(nlda, options)
    table.assign(extra=1).iloc[:, ::-1].to_csv("new.csv", index=False)
    answers = parsed(nlda("predict", MODEL, "new.csv").stdout)
    actual = pd.read_csv("t.csv", dtype=str, keep_default_na=False).state
    assert list(answers.columns) == ["prediction", "p_01", "p_NA"]
    run = read("out", "runs").iloc[0]
    assert np.mean(answers.prediction == actual) == pytest.approx(run.accuracy)
    assert -np.log(np.where(actual == "01", answers.p_01, answers.p_NA).clip(1e-15)).mean() == pytest.approx(
        run.log_loss
    )


def test_transform_writes_the_projection(nlda, table):
    train(nlda)
    nlda("predict", MODEL, "t.csv", "--transform", "-o", "y.csv")
    assert pd.read_csv("y.csv").y1.corr(read("out", "projection").y1) == pytest.approx(1)


def test_a_regression_predicts_in_the_targets_units(nlda):
    x = np.linspace(0, 1, 200)
    pd.DataFrame({"x": x, "y": 1000 + 50 * np.sin(5 * x)}).to_csv("t.csv", index=False)
    train(nlda, "kind: op-elm")
    found = pd.read_csv(io.StringIO(nlda("predict", MODEL, "t.csv").stdout)).prediction
    np.testing.assert_allclose(found, 1000 + 50 * np.sin(5 * x), atol=3)


def test_a_new_category_is_noticed_and_a_missing_input_refused(nlda, table):
    train(nlda)
    assert "'north'" in nlda("predict", MODEL, write("new.csv", "a,b,ward\n1,2,north\n")).stderr
    assert "'b'" in nlda("predict", MODEL, write("new.csv", "a,ward\n1,east\n"), status=2).stderr


def test_predictions_never_replace_their_table(nlda, table):
    train(nlda)
    assert "would replace" in nlda("predict", MODEL, "t.csv", "-o", "t.csv", status=2).stderr


def test_a_truncated_or_newer_model_says_so(nlda, table):
    train(nlda)
    Path("cut.npz").write_bytes(Path(MODEL).read_bytes()[:-40])
    assert "truncated" in nlda("predict", "cut.npz", "t.csv", status=2).stderr
    np.savez("newer.npz", **(dict(np.load(MODEL)) | {"format_version": 99}))
    assert "newer format" in nlda("predict", "newer.npz", "t.csv", status=2).stderr


def test_set_says_how_to_read_the_new_table(nlda, table):
    train(nlda)
    table.assign(b=table.b.astype(object).fillna("lost")).to_csv("new.csv", index=False, encoding="utf-16-le")
    assert "data.encoding" in nlda("predict", MODEL, "new.csv", status=2).stderr
    answers = nlda("predict", MODEL, "new.csv", "--set", "data.encoding=utf-16-le", "--set", "data.missing=lost").stdout
    assert answers == nlda("predict", MODEL, "t.csv").stdout
    assert "only set how to read" in nlda("predict", MODEL, "t.csv", "--set", "data.drop=a", status=2).stderr


def test_csv_is_not_written_under_another_formats_name(nlda, table):
    train(nlda)
    assert "written as CSV" in nlda("predict", MODEL, "t.csv", "-o", "answers.xlsx", status=2).stderr
    assert not Path("answers.xlsx").exists()


def test_a_row_with_no_known_input_keeps_its_line_and_gets_no_answer(nlda, table):
    train(nlda)
    write("new.csv", "name,a,b,ward\nunits,-,-,-\nP1,1,,\n")
    for flags, expected in ([], "units,,,"), (["--transform"], "units,"):
        _, unknown, known = nlda("predict", MODEL, "new.csv", "--keep", "name", *flags).stdout.splitlines()
        assert unknown == expected
        assert all(known.split(","))
