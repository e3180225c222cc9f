"""The canonical analysis, from the commands and from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import read
from scipy import linalg, stats
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from nldacli import FisherDiscriminant, NLDAClassifier, run

FISHER = {"models": [{"kind": "fisher"}]}
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iris")
    return folder, run("iris", folder, settings=FISHER, jobs=1)


def noise(rows, inputs, classes=3, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, inputs)), np.arange(rows) % classes


def test_iris_has_the_textbook_values(iris):
    axes = iris[1].axes.query("rows == 'training'")
    expected = {"eigenvalue": [32.192, 0.2854], "share": [0.9912, 0.0088], "wilks_lambda": [0.02344, 0.7780]}
    expected |= {"canonical_correlation": [0.9848, 0.4712], "chi_square": [546.115, 36.530], "f": [199.15, 13.794]}
    for name, values in (expected | {"axis": [1, 2], "df1": [8, 3], "df2": [288, 145]}).items():
        assert list(axes[name]) == pytest.approx(values, rel=1e-4, abs=5e-5), name
    assert list(iris[1].centroids.query("axis == 1").training) == pytest.approx([-7.608, 1.825, 5.783], abs=1e-3)
    first = iris[1].loadings.query("axis == 'y1'")
    assert list(first.raw) == pytest.approx([-0.829, -1.534, 2.201, 2.810], abs=1e-3)
    assert list(first.standardised) == pytest.approx([-0.427, -0.521, 0.947, 0.575], abs=1e-3)
    assert list(first.structure) == pytest.approx([0.223, -0.119, 0.706, 0.633], abs=1e-3)


def test_held_out_rows_have_unit_variance_about_their_centroids(iris):
    points, held_out = iris[1].projection, iris[1].axes.query("rows == 'held-out'")
    by_class = points.groupby("class")[["y1", "y2"]]
    assert len(points) == 150 and list(by_class.var().mean()) == pytest.approx([1, 1], abs=1e-5)
    np.testing.assert_allclose(by_class.mean().to_numpy().ravel(), iris[1].centroids.held_out, atol=1e-5)
    assert (held_out.low < [0.9848, 0.4712]).all() and (held_out.high > [0.9848, 0.4712]).all()
    assert (held_out.eigenvalue < [32.19, 0.2854]).all() and (held_out.p_value < 0.01).all()


def test_wine_agrees_with_scikit_learn_and_scipy():
    X, y = load_wine(return_X_y=True)
    found, peer = FisherDiscriminant().fit(X, y).canonical_analysis(X, y), LinearDiscriminantAnalysis().fit(X, y)
    residuals = X - peer.means_[y]
    within = residuals.T @ residuals
    eigenvalues, vectors = linalg.eigh(177 * np.cov(X.T) - within, within / 175)
    assert list(found.axes.eigenvalue) == pytest.approx(eigenvalues[:-3:-1] / 175)
    assert list(found.axes.share) == pytest.approx(peer.explained_variance_ratio_)
    raw = found.loadings.raw.to_numpy().reshape(2, -1).T
    np.testing.assert_allclose(abs(raw), abs(vectors[:, :-3:-1]), rtol=1e-6)
    np.testing.assert_allclose(found.centroids.training, ((peer.means_ - X.mean(axis=0)) @ raw).ravel())
    for name, rows in ("structure", residuals), ("loading", X):
        np.testing.assert_allclose(found.loadings[name][:13], np.corrcoef(rows.T, rows @ raw[:, 0])[-1, :-1])


def test_of_one_input_wilks_test_is_the_analysis_of_variance():
    X, y = noise(90, 1)
    axes = FisherDiscriminant().fit(X, y).canonical_analysis(X, y).axes
    assert (axes.f[0], axes.p_value[0]) == pytest.approx(tuple(stats.f_oneway(*(X[y == c, 0] for c in range(3)))))


@pytest.mark.parametrize("fault", ["groups", "weights", "spread", "network"])
def test_wilks_test_is_left_out_where_it_would_not_hold(fault):
    X, y = noise(200, 4, classes=5)
    y, extra = (
        np.minimum(y, 1),
        {"groups": {"groups": np.arange(200) % 50}, "weights": {"sample_weight": 1 + X[:, 0] ** 2}},
    )
    X[y == 0] *= 2 if fault == "spread" else 1
    model = NLDAClassifier(hidden=[2], penalty=0.1, epochs=5) if fault == "network" else FisherDiscriminant()
    axes = model.fit(X, y, **extra.get(fault, {})).canonical_analysis(X, y, **extra.get(fault, {})).axes
    assert list(axes.rows) == ["training"] and "p_value" not in axes


def test_inputs_that_were_selected_on_the_training_rows_get_no_test_there(nlda):
    nlda("select-architecture", "iris", "--set", "models=[{kind: fisher}]", "--jobs", 1, "--out", "chosen")
    axes = run("chosen/selected.yaml", "out", jobs=1).axes
    assert list(axes.dropna(subset="p_value").rows) == ["held-out"] * 2


def test_whole_weights_are_repeated_rows_and_other_rows_are_held_out():
    X, y = load_iris(return_X_y=True)
    weights = np.arange(150) % 3
    weighted = FisherDiscriminant().fit(X, y, weights).canonical_analysis(X, y, weights)
    rows = np.repeat(np.arange(150), weights)
    model = FisherDiscriminant().fit(X[rows], y[rows])
    assert list(weighted.axes.eigenvalue) == pytest.approx(model.canonical_analysis(X[rows], y[rows]).axes.eigenvalue)
    assert not weights[weighted.projection.row - 1].min() < 1
    new = model.canonical_analysis(X[::3], y[::3])
    assert set(new.axes.rows) == {"held-out"} and set(new.centroids.dropna()["class"]) == {0, 1, 2}
    with pytest.raises(ValueError, match="class 7"):
        model.canonical_analysis(X, y + 5 * (y == 2))


def test_noise_parts_the_training_rows_and_not_the_held_out_ones():
    X, y = noise(90, 40)
    pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("abc"))[y]).to_csv("t.csv", index=False)
    tables = run("t.csv", "out", settings=FISHER, jobs=1)
    training, held_out = (tables.axes.query("rows == @which") for which in ("training", "held-out"))
    assert (training.canonical_correlation > 0.55).all() and (held_out.low < 0).all()
    assert tables.centroids.held_out.abs().max() < 0.5 < tables.centroids.training.abs().max()
    tested_on_training = run("t.csv", "same", settings=FISHER | {"evaluation.split": "train"}, jobs=1)
    assert set(tested_on_training.axes.rows) == {"training"}


@pytest.mark.for_print
def test_the_report_shows_the_tables_and_any_pair_of_axes(nlda, iris, monkeypatch):
    monkeypatch.setattr("nldacli.report.sections.curve_plots", lambda results: ())
    shown = nlda("report", iris[0], "--details").stdout
    assert all(text in shown for text in ("32.19", "199.15 (8, 288)", "-7.61", "0.706", "0.947"))
    assert "two different axes" in nlda("report", iris[0], "--axes", 1, 1, status=2).stderr
    assert "has an axis 3" in nlda("report", iris[0], "--axes", 1, 3, status=2).stderr
    nlda("report", iris[0], "--html", "page.html", "--axes", 2, 1)
    assert Path("page-files/figures/axes-2-1.svg").exists() and Path("page-files/tables/centroids-fisher.tex").exists()


def test_explain_and_evaluate_measure_the_axes_on_unseen_rows(nlda, monkeypatch):
    table = load_iris(as_frame=True).frame
    table[::2].to_csv("old.csv", index=False)
    table[1::2].to_csv("new.csv", index=False)
    trained = run("old.csv", "r", settings=FISHER, jobs=1)
    nlda("evaluate", "r/models/fisher.npz", "new.csv", "--out", "new")
    assert set(read("new", "axes").rows) == {"held-out"} and read("new", "axes").canonical_correlation[0] > 0.97
    monkeypatch.setattr("nldacli.report.sections.explanation_plots", lambda results: ())
    nlda("explain", "r/models/fisher.npz", "old.csv", "--out", "why", "--jobs", 1)
    assert list(read("why", "axes").eigenvalue[:2]) == pytest.approx(trained.axes.eigenvalue[:2])
    assert len(read("why", "projection")) < 30
    page = Path("why/report.html").read_text("utf-8")
    assert page.index("Discriminant axes of the held-out third") < page.index("<table")


@pytest.mark.parametrize("folder", ["format-1/classes", "format-2/classes"])
def test_an_older_folder_is_drawn_as_training_rows(folder):
    from nldacli.report.figures.axes import axis_plots
    from nldacli.results.reading import find_results

    (plot,) = axis_plots(*find_results([STORED / folder]))
    assert "of the training rows, not held out" in plot.caption
