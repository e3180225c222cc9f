"""Estimators by their dotted names: the three boosting libraries, a user's own class, and all that is refused."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from nldacli.data.dataset import Column, Dataset
from nldacli.errors import InputError
from nldacli.experiment.definition import open_experiment
from nldacli.experiment.spec.parsing import load_spec
from nldacli.models import importing
from nldacli.models.baselines import SklearnOptions
from nldacli.models.predictor import fit_predictor

RNG = np.random.default_rng(0)
LEVELS, DOSES = RNG.integers(0, 8, 400), np.where(RNG.random(400) < 0.2, np.nan, RNG.normal(size=400))
SIGNAL = LEVELS % 2 + np.isnan(DOSES) + RNG.normal(0, 0.3, 400)
INPUTS, COLUMNS = np.column_stack([DOSES, LEVELS]), (Column("dose"), Column("ward", tuple("abcdefghz")))
INPUTS[-1, 1] = 8  # a level that training has not seen
TRAIN, TEST = np.arange(300), np.arange(300, 399)
FRAME = pd.DataFrame({"dose": DOSES, "ward": pd.Categorical(LEVELS)})
OWN = """
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    def __init__(self, n_jobs=-1, note=None, log_file=None):
        super().__init__()
        self.n_jobs, self.note, self.log_file = n_jobs, note, log_file
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)
    importing.import_estimator.cache_clear()
    importing.package_digest.cache_clear()


def experiment(models, *settings):
    Path("s.yaml").write_text(f"data: iris\nmodels: [{models}]")
    return open_experiment(load_spec(Path("s.yaml"), None, settings))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("role", ["Classifier", "Regressor"])
@pytest.mark.parametrize(
    ("package", "prefix", "told", "threads"),
    [
        ("lightgbm", "LGBM", {"verbose": -1}, "n_jobs"),
        ("xgboost", "XGB", {"enable_categorical": True}, "n_jobs"),
        (
            "catboost",
            "CatBoost",
            {"cat_features": ["ward"], "verbose": 0, "allow_writing_files": False},
            "thread_count",
        ),
    ],
)
def test_a_booster_answers_as_it_does_on_a_frame_and_leaves_no_trace(package, prefix, told, threads, role, capfd):
    library = pytest.importorskip(package, reason=f"{package} is not installed")
    classes, weights = ("no", "yes") if role == "Classifier" else None, 1.0 + np.arange(400) % 2
    target = (SIGNAL > 0.6).astype(int) if classes else SIGNAL
    data = Dataset("", INPUTS, COLUMNS, target if classes else target[:, None], ("y",), classes, weights=weights)
    params = {"n_estimators": 8, "random_state": 1}
    options = SklearnOptions(kind="sklearn", estimator=f"{package}.{prefix}{role}", params=params | {threads: 64})
    fit = fit_predictor(options, data, TRAIN, 2**32 - 1)
    values, probabilities = fit.model.predict(INPUTS, np.arange(300, 400))
    assert (capfd.readouterr(), os.listdir()) == (("", ""), [])
    assert fit.model.model.estimator.estimator.get_params()[threads] == 1 and threads in options.notices[0]
    assert fit.details == {"package": f"{package} {library.__version__}"}

    direct = getattr(library, prefix + role)(**params, **told, **{threads: 1})
    direct.fit(FRAME.iloc[TRAIN], target[TRAIN], sample_weight=weights[TRAIN] / 1.5)
    assert values[:-1].ravel() == pytest.approx(direct.predict(FRAME.iloc[TEST]), abs=1e-5)
    if classes:
        assert probabilities[:-1] == pytest.approx(direct.predict_proba(FRAME.iloc[TEST]), abs=1e-5)


def test_a_grid_varies_parameters_beside_the_fixed_ones():
    entry = "{name: g, kind: sklearn, estimator: lightgbm.LGBMClassifier, params: {max_bin: 9}, grid: {%s: [3, 7]}}"
    found = {model.name: model.options.params for model in experiment(entry % "params.num_leaves").models}
    assert found == {f"g-num_leaves={n}": {"max_bin": 9, "num_leaves": n} for n in (3, 7)}
    (model,) = experiment(entry % "params.num_leaves", "models.g.params.num_leaves=5").models
    assert (model.name, model.options.params) == ("g", {"max_bin": 9, "num_leaves": 5})
    for key, message in ("params.max_bin", "set twice"), ("num_leaves", "is params.num_leaves"):
        with pytest.raises(InputError, match=message):
            experiment(entry % key)


def test_a_class_of_ones_own_gets_our_threads_and_its_runs_follow_its_code():
    Path("mine.py").write_text(OWN)
    opened = experiment("{kind: sklearn, estimator: mine.Mine}")
    options = opened.models[0].options
    assert fit_predictor(options, opened.data, np.arange(150), 0).model.model.estimator.n_jobs == 1
    before = options.foreign_code
    Path("mine.py").write_text(OWN + "# edited")
    importing.package_digest.cache_clear()
    assert options.foreign_code != before


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("absent_package.Classifier", "line 2: .* absent_package is not installed"),
        ("lightgbm.LGBMClasifier", "defines no class"),
        ("LGBMClassifier", "needs its module"),
        ("lightgbm.train", "defines no class"),
        ("lightgbm.Dataset", "not an estimator class"),
        ("subprocess.Popen", "not an estimator class"),
        ("program.__main__.Mine", "not an estimator class"),
        ("program.script.DummyClassifier", "defines no class"),
        ("program.script.Mine", "defines no class"),
        ("mine.Mine.fit", "no module mine.Mine"),
        ("sklearn.cluster.KMeans", "neither a classifier nor a regressor"),
        ("sklearn.ensemble.VotingClassifier", "wraps other estimators"),
        ("lightgbm.LGBMRegressor", "needs a classifier"),
        ("lightgbm.LGBMClassifier, params: {num_leafs: 3}", "Did you mean 'num_leaves'"),
        ("mine.Mine, params: {log_file: notes}", "cannot set log_file"),
        ("mine.Mine, params: {note: {class: mine.Mine}}", "cannot set class"),
    ],
)
def test_anything_else_is_refused_and_no_program_runs(entry, message):
    Path("mine.py").write_text(OWN)
    Path("program").mkdir()
    Path("program/__init__.py").touch()
    Path("program/__main__.py").write_text(f"open('ran', 'w')\n{OWN}")
    Path("program/script.py").write_text("open('ran', 'w')\nfrom sklearn.dummy import DummyClassifier")
    with pytest.raises(InputError, match=message):
        experiment(f"{{kind: sklearn, estimator: {entry}}}")
    assert not Path("ran").exists()


@pytest.mark.parametrize(("target", "splitter"), [("species", StratifiedKFold), ("petal_width", KFold)])
def test_the_folds_can_be_scikit_learns(target, splitter):
    settings = [f"data.target={target}", "evaluation={splitter: sklearn, folds: 3, seed: 4}"]
    opened = experiment("{kind: elm}", *settings, "data.independent=true")
    expected = splitter(3, shuffle=True, random_state=4).split(opened.data.inputs, opened.data.target)
    for fold, (train, test) in enumerate(expected):
        split = opened.draw(0, fold).split(opened.data)
        assert (split.train.tolist(), split.test.tolist()) == (train.tolist(), test.tolist())
    assert opened.draw(1, 2).split(opened.data).test.tolist() != test.tolist()
    with pytest.raises(InputError, match="would part the rows of one case"):
        experiment("{kind: elm}", *settings, "data.group=sepal_width")
