"""A list under `data`: its folders, its ranks, its failures and its report."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from folders import NLDA, read, stored_runs, write
from scipy import stats
from sklearn.exceptions import FitFailedWarning

import nldacli
from nldacli.cli.main import commands
from nldacli.data.dataset import Dataset
from nldacli.errors import InputError
from nldacli.experiment.execution.forecast import Forecast, extend_to_study
from nldacli.experiment.spec.studies import load_study
from nldacli.report.figures.canvas import Picture

REST = """
evaluation: {folds: 2}
models:
- {kind: fisher}
- {kind: majority}
- {name: bayes, kind: sklearn, estimator: GaussianNB}
"""
TABLES = ["data-a", "data-b", "007"]
TRAIN = ("train", "s.yaml", "--out", "out", "--jobs", "1")
FRAGILE = """
import os, signal
from sklearn.naive_bayes import GaussianNB

class Fragile(GaussianNB):
    def fit(self, X, y):
        if X.shape[1] == 3 and "DIE" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
        if X.shape[1] == 4:
            raise ValueError("too wide")
        return super().fit(X, y)
"""


def write_table(path, inputs, is_quantity=False):
    rng = np.random.default_rng(inputs)
    table = pd.DataFrame(rng.normal(size=(60, inputs))).add_prefix("x")
    signal = table.x0 + table.x1**2 + rng.normal(size=60)
    Path(path).parent.mkdir(exist_ok=True)
    table.assign(y=signal if is_quantity else np.where(signal > 1, "ill", "well")).to_csv(path, index=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for inputs, name in enumerate(["a/data.csv", "b/data.csv", "007.csv"], 2):
        write_table(folder / name, inputs)
    write(folder / "s.yaml", "data: ['*/data.csv', 007.csv]" + REST)
    result = CliRunner().invoke(commands, ["train", f"{folder}/s.yaml", "--out", f"{folder}/out", "--jobs", "1"])
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def study(trained):
    shutil.copytree(trained, Path(), dirs_exist_ok=True)


def test_ranks_and_tests_follow_from_the_subfolders(study):
    losses = pd.DataFrame(
        {
            name: read(f"out/{name}", "intervals").query("metric == 'log_loss'").set_index("model").estimate
            for name in TABLES
        }
    ).T
    ranks, pairs, friedman = (
        read("out", name).query("metric == 'log_loss'") for name in ("ranks", "pairs", "friedman")
    )
    assert dict(zip(ranks.model, ranks.mean_rank, strict=True)) == pytest.approx(losses.rank(axis=1).mean().to_dict())
    assert friedman.chi_squared_p_value.item() == pytest.approx(stats.friedmanchisquare(*losses.T.values).pvalue)
    assert len(pairs) == 6
    for pair in pairs.itertuples():
        logs = np.log(losses[pair.model] / losses[pair.baseline])
        assert (pair.wins, pair.ties, pair.losses) == ((logs < 0).sum(), 0, (logs > 0).sum())
        assert (pair.ratio, pair.p_value) == pytest.approx((np.exp(logs.mean()), stats.wilcoxon(logs).pvalue))
    assert read("out", "ranks").query("metric == 'roc_auc'").model.iloc[-1] == "majority"


def test_one_more_table_and_model_add_only_their_runs_and_a_failure_stops_nothing(nlda, study, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    write("fragile.py", FRAGILE)
    write_table("price.csv", 2, is_quantity=True)
    more = "- {name: fragile, kind: sklearn, estimator: fragile.Fragile}\n- {kind: mean}\n"
    write("s.yaml", "data: ['*/data.csv', 007.csv, price.csv, absent.csv]" + REST + more)
    edited = write("out/ranks.csv", Path("out/ranks.csv").read_text() + "mine,,,,\n")
    assert "Failed: absent:" in nlda(*TRAIN, "--dry-run", status=1).stderr and not Path("out/price").exists()
    result = nlda(*TRAIN, status=1)
    assert "24 of 33 runs were already done" in result.stderr
    assert "price: Not run where the target is a quantity: fisher, majority, bayes, fragile" in result.stderr
    assert "mine" in Path("out/earlier-1/ranks.csv").read_text() and "mine" not in Path(edited).read_text()
    assert read("out", "datasets").status.tolist() == ["ok"] * 4 + ["failed"]
    assert read("out", "scores").query("model == 'fragile' and metric == 'seconds'").status.tolist()[-1] == "failed"
    ranks = read("out", "ranks").query("metric == 'log_loss'").set_index("model").mean_rank
    assert ranks.fragile - ranks.bayes >= 1 / 3 - 1e-9  # they are one model, but for the failure
    for output in result.stdout, nlda("report", "out").stdout, nlda("report", ".").stdout:
        assert "absent failed, and is left out" in output and "Runs of fragile failed on 007" in output
        assert output.count("MSE on each data set") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_killed_study_resumes_on_a_cluster_with_the_same_figures(nlda, study, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    write("fragile.py", FRAGILE)
    train = ("train", "s.yaml", "--out", "new", "--set", "models.bayes.estimator=fragile.Fragile")
    train += ("--set", "data=[a/data.csv, b/data.csv]")
    assert subprocess.run([*NLDA, *train, "--jobs", "1"], env=os.environ | {"DIE": "1"}).returncode == -9
    assert stored_runs("new") == 14
    next(Path("new/.runs").glob("*.json")).unlink()
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster:
        assert "13 of 16 runs were already done" in nlda(*train, "--scheduler", cluster.scheduler_address).stderr
    for name in TABLES[:2]:
        pd.testing.assert_frame_equal(read(f"new/{name}", "intervals"), read(f"out/{name}", "intervals"))


def test_the_page_has_the_diagram_and_each_part_names_its_table(nlda, study, monkeypatch):
    titles = {}

    def render(plot):
        titles[plot.caption] = plot.figure.get_suptitle()
        return Picture(plot.name, plot.caption, b"", {})

    monkeypatch.setattr("nldacli.report.sections.render", render)
    shutil.rmtree("out/data-a")
    shutil.rmtree("out/data-b")
    assert "against majority" in nlda("report", "out", "--html", "--baseline", "majority").stdout
    diagram, *others = titles.items()
    assert "Wilcoxon" in diagram[0] and others and all(text.startswith("007") for pair in others for text in pair)
    latex = Path("out/report-files/tables/out-scores-log_loss.tex").read_text()
    assert all(f"\n{name} & 0." in latex for name in TABLES)
    captions = [path.read_text().partition(r"\caption{")[2] for path in Path("out/report-files").rglob("007-*.tex")]
    assert any(captions) and all(caption.startswith("007") for caption in captions if caption)
    assert "Mean rank" not in nlda("report", "out/007").stdout


def test_python_gets_the_studys_tables_and_hears_of_a_failure(study):
    with pytest.warns(FitFailedWarning, match="absent"), pytest.warns(UserWarning, match="another experiment"):
        tables = nldacli.run("s.yaml", "out", settings={"data": ["007.csv", "absent.csv"]}, jobs=1)
    assert tables.datasets.dataset.tolist() == ["007", "absent"] and set(tables.ranks.tables) == {1}
    assert tables.friedman.empty and Path("out/earlier-1/ranks.csv").exists() and Path("out/data-a/runs.csv").exists()


def test_mixed_outcomes_are_ranked_together_and_a_lone_table_is_not(nlda):
    data = "data: [iris, {path: q.csv, target: y}]\n"
    pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"]).to_csv("q.csv", index=False)
    models = "models: [{kind: additive}, {kind: nlda, parts: [linear]}]\nevaluation: {folds: 2}"
    shown = nlda("train", write("s.yaml", data + models), "--jobs", 1).stdout
    assert "leading metric over 2 data sets" in shown and "over 1 data set" not in shown


def test_select_architecture_takes_a_list(nlda, study):
    settings = (
        "data=[a/data.csv, 007.csv]",
        "models=[{kind: fisher}]",
        "selection.inputs=wilks",
        "evaluation.repeats=2",
    )
    result = nlda("select-architecture", "s.yaml", "--jobs", "1", *(f"--set={setting}" for setting in settings))
    assert "Inputs selected" in result.stdout and Path("results/s/007/selected.yaml").exists()


def test_settings_reach_all_tables_or_one_and_names_never_clash():
    def tables(data, *settings):
        return {
            spec.name: spec.data for spec in load_study(Path(write("s.yaml", f"data: {data}")), None, settings).tables
        }

    found = tables("[iris, t.csv, pima]", "data.independent=true", "data.t.target=u", "data.0.drop=[v]")
    assert [(data.independent, data.target, data.drop) for data in found.values()] == [
        (True, (), ("v",)),
        (True, ("u",), ()),
        (True, (), ()),
    ]
    listed = "[{path: t.csv, target: u}, {path: t.csv, target: v}, x.csv, X.tsv, x.csv, models.csv, ranks.csv.csv]"
    assert list(tables(listed)) == ["t-u", "t-v", "x", "X-2", "models-table", "ranks.csv-table"]
    write("p.csv.gz", ""), write("q.csv.gz", "")
    found = tables("[{path: elsewhere/*.gz, independent: true}]", "data.path=./*.gz")
    assert list(found) == ["p", "q"] and found["q"].independent
    with pytest.raises(InputError, match="no table 'irsi'"):
        tables("[iris]", "data.irsi.target=u")
    with pytest.raises(InputError, match="line 3: unknown key 'targt'"):
        tables("\n- iris\n- {path: t.csv, targt: u}")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("data: []", "from 1 to"),
        ("data: [one.csv, other.csv]", "No table of the study can be used"),
        ("data: [iris, scores.csv]", "is an input of this command"),
        ("data: [iris]\nmodels: [{kind: fisher}, {kind: mean}]", "predicts a quantity"),
        ("data: [iris]\nmodels: [{kind: sklearn, estimator: absent.Model}]", "not installed"),
    ],
)
def test_a_fault_of_the_whole_study_is_refused_before_any_run(nlda, spec, message):
    write("scores.csv", "mine")
    assert message in nlda("train", write("s.yaml", spec), "--out", ".", status=2).stderr
    assert sorted(os.listdir()) == ["s.yaml", "scores.csv"]


def test_the_time_of_an_untimed_table_lies_between_those_of_the_timed():
    tables = [(Dataset("", np.zeros((rows, 1)), (), np.zeros(rows), (), None), 2) for rows in (10, 100, 1000)]
    timed = {0: Forecast({}, 2.0, 2, 1, False), 2: Forecast({}, 200.0, 2, 1, False)}
    assert extend_to_study(timed, tables).seconds == pytest.approx(222)
