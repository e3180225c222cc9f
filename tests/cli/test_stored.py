"""Folders and models as earlier releases wrote them. Add a sample for a new format; never regenerate one."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import flat, read

from nldacli.models import archive
from nldacli.results import folder

STORED = Path(__file__).parents[1] / "stored"
FORMAT_1 = STORED / "format-1"


def labelled(paths):
    return [pytest.param(path, id=path.relative_to(STORED).as_posix()) for path in sorted(paths)]


@pytest.mark.parametrize("version", sorted({folder.FORMAT_VERSION, archive.FORMAT_VERSION}))
def test_the_current_format_has_a_sample(version):
    assert list(STORED.glob(f"format-{version}/*/models/*.npz"))


@pytest.mark.parametrize("model", labelled(STORED.glob("*/*/models/*.npz")))
def test_a_stored_model_predicts_as_it_did(nlda, model):
    sample = model.parents[2]
    nlda("predict", model, sample / "rows.csv", "-o", "now.csv")
    pd.testing.assert_frame_equal(read(".", "now"), read(sample / "predictions", model.stem), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("summary", labelled(STORED.glob("*/*/summary.csv")))
def test_a_stored_folder_is_reported_whole(nlda, summary):
    shutil.copytree(summary.parent, "old")
    shown, page = nlda("report", "old", "--html", "--details").stdout, Path("old/report.html").read_text("utf-8")
    for _, row in read("old", "summary").iterrows():
        if pd.isna(row.get("accuracy_mean")):
            figure = f"{row.get('mse_mean', row.get('brier_mean')):.3f}"
        else:
            figure = f"{100 * row.accuracy_mean:.2f}"
        assert any(row.model in line and figure in line for line in shown.splitlines())
        # Of a single run, the page gives the figures with intervals, which have digits of their own.
        assert figure in page or (row.runs == 1 and row.model in page and "95 % intervals" in page)
    assert list(Path("old/report-files/figures").glob("*.png"))


def test_a_stored_explanation_is_reported_whole(nlda):
    shutil.copytree(STORED / "format-2-release/explained", "old")
    shown = nlda("report", "old", "--html").stdout
    assert all(name in shown for name in read("old", "importance")["input"])
    drawn = {path.stem for path in Path("old/report-files/figures").glob("*.png")}
    assert drawn >= {"axes", "effects", "importance", "interactions", "reasons"}


@pytest.mark.parametrize("spec", labelled(STORED.glob("*/**/*.yaml")))
def test_a_stored_spec_is_still_accepted(nlda, spec):
    command = "select-architecture" if spec.stem == "selection" else "train"
    assert "runs, split by holdout" in nlda(command, spec, "--dry-run").stdout


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", labelled(STORED.glob("*/pickles/*.pickle")))
def test_a_pickled_estimator_predicts_as_it_did_and_can_be_pickled_again(path):
    expected, rows = pd.read_csv(path.with_suffix(".csv")), pd.read_csv(path.with_name("rows.csv")).head(20)
    first = pickle.loads(path.read_bytes())
    again = pickle.dumps(first)
    assert b"nldacli." not in again
    for model in first, pickle.loads(again):
        assert model.get_params().keys() == type(model)().get_params().keys()
        pd.testing.assert_series_equal(pd.Series(model.predict(rows), name="prediction"), expected["prediction"])
        for method, letter in ("predict_proba", "p"), ("transform", "y"):
            if hasattr(model, method):
                np.testing.assert_allclose(getattr(model, method)(rows), expected.filter(regex=rf"^{letter}\d"), 1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(pd.__version__ < "3", reason="it holds a frame of pandas 3, which pandas 2 cannot unpickle")
def test_a_pickled_selector_keeps_its_inputs():
    selector = pickle.loads((STORED / "format-2-release/selector/InputSelector.pickle").read_bytes())
    rows = pd.read_csv(STORED / "format-2-release/pickles/rows.csv")[["dose", "age", "lab"]]
    np.testing.assert_array_equal(selector.transform(rows), rows[["dose"]])


@pytest.mark.parametrize("model", ["classes/models/fisher", "quantity/models/op-elm"])
def test_a_model_of_format_1_is_evaluated_with_a_note(nlda, model):
    assert (
        "taken for new cases"
        in nlda("evaluate", FORMAT_1 / f"{model}.npz", FORMAT_1 / "rows.csv", "--out", "new").stderr
    )
    expected = read(FORMAT_1 / "predictions", Path(model).name)
    assert list(read("new", "predictions").prediction) == pytest.approx(list(expected.prediction))


def test_a_folder_of_format_1_calls_its_spread_a_spread(nlda):
    shutil.copytree(FORMAT_1 / "classes", "old")
    shown = flat(nlda("report", "old"))
    assert "It is not the uncertainty of a figure" in shown
    assert "Difference from" in shown
