"""`nlda update`, and `nlda evaluate` on rows without the outcome: a model's life after training."""

import hashlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from folders import read
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from nldacli import load
from nldacli.cli.main import commands
from nldacli.models.archive import load_model

STORED = Path(__file__).parents[1] / "stored"
MODEL = "out/models/m.npz"


def patients(name, rows, seed, intercept=-1.5, slope=1.0, **columns):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"patient": [f"P{seed}-{row}" for row in range(rows)], "ward": rng.choice(["a", "b"], rows)})
    table = table.assign(age=rng.normal(60, 10, rows), marker=rng.normal(size=rows))
    risk = expit(intercept + slope * (1.5 * table.marker + (table.age - 60) / 20))
    table = table.assign(y=np.where(rng.random(rows) < risk, "yes", "no")).assign(**columns)
    table.to_csv(name, index=False)
    return table


def training(table, options, *settings):
    keys = [f"models=[{{name: m, {options}}}]", "evaluation={split: cv, folds: 3, repeats: 1}", "data.target=y"]
    return ["train", table, "--jobs", "1", *(part for key in (*keys, *settings) for part in ("--set", key))]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    patients(folder / "old.csv", 600, 0)
    patients(folder / "new.csv", 1200, 1, intercept=-0.7, slope=0.6)
    command = training(str(folder / "old.csv"), "kind: fisher, sensitivity: 0.9")
    assert CliRunner().invoke(commands, [*command, "--out", str(folder / "out")]).exit_code == 0
    return folder


@pytest.fixture
def new(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return pd.read_csv("new.csv")


def answers(nlda, model, table="new.csv"):
    return pd.read_csv(io.StringIO(nlda("predict", model, table).stdout))


def flat(result):
    return " ".join(result.output.split())


def test_a_recalibration_is_the_logistic_fit_and_meets_the_models_goal_again(nlda, new):
    before, content = answers(nlda, MODEL), Path(MODEL).read_bytes()
    shown = flat(nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate"))
    after, log_odds = answers(nlda, "u.npz"), logit(before[["p_yes"]])
    line = LogisticRegression(C=1e12, tol=1e-10).fit(log_odds, new.y)
    np.testing.assert_allclose(after.p_yes, line.predict_proba(log_odds)[:, 1], atol=1e-5)
    assert f"intercept {line.intercept_[0]:.3g}, slope {line.coef_[0, 0]:.3g}" in shown
    assert f"Observed/expected {(new.y == 'yes').sum() / before.p_yes.sum():.2f}" in shown
    assert np.mean(after.prediction[new.y == "yes"] == "yes") == pytest.approx(0.9, abs=0.005)
    assert Path(MODEL).read_bytes() == content
    (update,) = load_model(Path("u.npz")).updates
    assert (update.parent, update.parent_sha256) == ("m.npz", hashlib.sha256(content).hexdigest())
    np.testing.assert_allclose(load("u.npz").predict_proba(new)[:, 1], after.p_yes)


def test_the_export_follows_an_update(nlda, new):
    onnxruntime = pytest.importorskip("onnxruntime")
    nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate", "--set", "alert_share=0.1")
    nlda("export", "u.npz", "-o", "u.onnx")
    session, after = onnxruntime.InferenceSession("u.onnx"), answers(nlda, "u.npz")
    probabilities, labels = session.run(None, {name: new[name].to_numpy() for name in ("ward", "age", "marker")})
    np.testing.assert_allclose(probabilities[:, 1], after.p_yes)
    assert list(labels) == list(after.prediction)
    assert np.mean(labels == "yes") == pytest.approx(0.1, abs=0.002)
    (update,) = json.loads(session.get_modelmeta().custom_metadata_map["updates"])
    assert update["changes"] == {"recalibrate": True, "alert_share": 0.1}
    assert (load("u.npz").alert_share, load("u.npz").sensitivity) == (0.1, None)


def test_with_few_events_the_intercept_alone_is_fitted_and_the_same_rows_stay_flagged(nlda, new):
    few = patients("few.csv", 60, 2, intercept=-0.5)
    assert "the intercept alone" in flat(nlda("update", MODEL, "few.csv", "-o", "u.npz", "--recalibrate"))
    before, after = answers(nlda, MODEL), answers(nlda, "u.npz")
    assert np.ptp(logit(after.p_yes) - logit(before.p_yes)) < 1e-9
    assert list(after.prediction) == list(before.prediction)
    assert answers(nlda, "u.npz", "few.csv").p_yes.sum() == pytest.approx((few.y == "yes").sum(), abs=1e-3)
    few[few.y == "no"].to_csv("none.csv", index=False)
    assert "needs 5" in flat(nlda("update", MODEL, "none.csv", "-o", "v.npz", "--recalibrate", status=2))


def test_new_priors_and_costs_give_the_model_that_training_with_them_gives(nlda, new):
    options = ["priors={yes: 0.05, no: 0.95}", "costs={yes: {no: 9}}"]
    nlda(*training("old.csv", "kind: fisher, " + ", ".join(options).replace("=", ": ")), "--out", "direct")
    shown = flat(nlda("update", MODEL, "old.csv", "-o", "u.npz", "--set", options[0], "--set", options[1]))
    assert "no figures, since no row is a new case" in shown
    pd.testing.assert_frame_equal(answers(nlda, "u.npz"), answers(nlda, "direct/models/m.npz"))
    nlda("update", "u.npz", "new.csv", "-o", "v.npz", "--set", "priors=null")
    np.testing.assert_allclose(answers(nlda, "v.npz").p_yes, answers(nlda, MODEL).p_yes)
    # Rows that are sampled as the training rows were keep the priors, and a cohort replaces them.
    nlda("update", "u.npz", "new.csv", "-o", "v.npz", "--recalibrate")
    shares = answers(nlda, "v.npz").p_yes.groupby(new.y).mean()
    assert 0.05 * shares["yes"] + 0.95 * shares["no"] == pytest.approx(0.05, abs=0.005)
    cohort = patients("cohort.csv", 800, 3, intercept=-3.2)
    assert "taken for a cohort" in flat(nlda("update", "u.npz", "cohort.csv", "-o", "v.npz", "--recalibrate"))
    assert answers(nlda, "v.npz", "cohort.csv").p_yes.mean() == pytest.approx((cohort.y == "yes").mean())


def test_no_later_command_takes_the_rows_of_training_or_of_an_update_for_new(nlda, new):
    nlda("update", MODEL, "new.csv", "-o", "first/u.npz", "--recalibrate")
    second = patients("second.csv", 200, 4)
    nlda("update", "first/u.npz", "second.csv", "-o", "later/v.npz", "--set", "sensitivity=0.8")
    for path in "out", "first":
        shutil.rmtree(path)
    Path("later/v.npz").rename("later/w.npz")
    visits = new[50:60].assign(marker=0.123)
    mixed = [pd.read_csv("old.csv")[:30], new[:40], visits, second[:20], patients("third.csv", 150, 5)]
    pd.concat(mixed).to_csv("mixed.csv", index=False)
    shown = flat(nlda("evaluate", "later/w.npz", "mixed.csv", "--out", "e"))
    assert "30 are training rows, and 40 are rows of update 1 (new.csv)" in shown
    assert list(read("e", "predictions").row) == list(range(101, 251))
    shutil.copy("later/w.npz", "out.npz")
    assert "none of the 200 rows" in flat(nlda("evaluate", "out.npz", "second.csv", status=2))
    assert "is fitted to new cases" in flat(
        nlda("update", "out.npz", "new.csv", "-o", "x.npz", "--recalibrate", status=2)
    )


def test_two_updates_on_the_same_rows_are_judged_as_one(nlda, new):
    both = nlda("update", MODEL, "new.csv", "-o", "both.npz", "--recalibrate", "--set", "sensitivity=0.8")
    nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate")
    assert nlda("update", "u.npz", "new.csv", "-o", "v.npz", "--set", "sensitivity=0.8").stdout == both.stdout
    pd.testing.assert_frame_equal(answers(nlda, "v.npz"), answers(nlda, "both.npz"))


def test_the_figures_after_come_from_rows_that_the_recalibration_has_not_seen(nlda, new):
    """On rows of the training population there is nothing to mend, so an honest figure cannot show a sure gain."""
    patients("same.csv", 60, 6)
    printed = nlda("update", MODEL, "same.csv", "-o", "u.npz", "--recalibrate").stdout
    (line,) = (line for line in printed.splitlines() if line.split()[:2] == ["Log", "loss"] and "changes" not in line)
    after = answers(nlda, "u.npz", "same.csv")
    apparent = -np.log(np.where(pd.read_csv("same.csv").y == "yes", after.p_yes, after.p_no)).mean()
    assert float(line.split()[4]) > apparent + 0.001


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"-o {MODEL} --recalibrate", "which is an input"),
        ("-o link.npz --recalibrate", "which is an input"),
        ("-o hard.npz --recalibrate", "which is an input"),
        ("-o u.onnx --recalibrate", "End it in .npz"),
        ("-o u.npz", "Say what to change"),
        ("-o u.npz --set hidden=3", "cannot change hidden"),
        ("-o u.npz --set sensitivity=80", "less than 1"),
        ("-o u.npz --set sensitivity=0.9999", "the new rows hold"),
        ("-o u.npz --set threshold=0.2 --set rule=balanced", "Give one of them"),
        ("-o u.npz --set costs.ill.no=2", "no class 'ill'"),
        ("-o u.npz --set priors.yes=0.2", "one for every class"),
    ],
)
def test_an_unclear_or_harmful_update_is_refused_and_writes_nothing(nlda, new, arguments, message):
    Path("link.npz").symlink_to(MODEL)
    Path("hard.npz").hardlink_to(MODEL)
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert message in flat(nlda("update", MODEL, "new.csv", *arguments.split(), status=2))
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


@pytest.mark.parametrize("model", sorted(STORED.glob("format-[12]*/*/models/*.npz")), ids=lambda path: str(path)[-40:])
def test_a_stored_model_can_be_updated(nlda, model):
    rows, saved = model.parents[2] / "rows.csv", load_model(model)
    nlda("update", model, rows, "-o", "u.npz", "--recalibrate", "--set", "data.independent=true")
    table, after = pd.read_csv(rows), answers(nlda, "u.npz", rows)
    actual = table[saved.target_names[0]]
    if saved.classes is None:
        assert after.prediction[actual.notna()].mean() == pytest.approx(actual.mean())
    elif not load("u.npz").priors:
        assert after[f"p_{saved.classes[0]}"].mean() == pytest.approx(
            np.mean(actual.astype(str) == saved.classes[0]), abs=0.01
        )


def test_a_quantity_gets_the_least_squares_line_and_new_intervals(nlda):
    def noise(size):
        return size * np.random.default_rng(size).normal(size=500)

    patients("old.csv", 500, 0, y=lambda table: 100 + 10 * table.marker + noise(2))
    new = patients("new.csv", 500, 1, y=lambda table: 20 + 30 * table.marker + noise(9))
    nlda(*training("old.csv", "kind: elm, neuron_types: [linear]"), "--out", "out")
    assert "miss too many rows" in (shown := flat(nlda("evaluate", MODEL, "new.csv"))) and "nlda update" in shown
    nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate")
    before, after = answers(nlda, MODEL), answers(nlda, "u.npz")
    line = np.polyfit(before.prediction, new.y, 1)
    np.testing.assert_allclose(after.prediction, np.polyval(line, before.prediction), atol=0.05)
    assert new.y.between(after.low, after.high).mean() == pytest.approx(0.9, abs=0.015)
    patients("flat.csv", 100, 2, y=7.5)
    assert "same in every new row" in flat(nlda("update", MODEL, "flat.csv", "-o", "v.npz", "--recalibrate", status=2))
    assert "no class to decide on" in flat(
        nlda("update", MODEL, "new.csv", "-o", "v.npz", "--set", "rule=bayes", status=2)
    )


def test_each_ordered_class_gets_its_new_share(nlda):
    def grades(shift):
        return lambda table: np.digitize(table.marker + shift + np.random.default_rng(9).logistic(size=600), [-1, 1])

    patients("old.csv", 600, 0, y=grades(0))
    new = patients("new.csv", 600, 1, y=grades(1))
    nlda(*training("old.csv", "kind: logistic", "data.order=[0, 1, 2]"), "--out", "out")
    assert "RPS changes by -" in nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate").stdout
    shares = answers(nlda, "u.npz")[["p_0", "p_1", "p_2"]].mean()
    np.testing.assert_allclose(shares, np.bincount(new.y) / 600, atol=0.003)


@pytest.mark.parametrize(("rows", "end", "tolerance"), [(1500, 0.7, 0.15), (60, 0.4, 0.4)])
def test_a_time_to_an_event_gets_the_new_hazard_though_its_follow_up_is_shorter(nlda, rows, end, tolerance):
    def cohort(name, rows, seed, rate, end):
        table = patients(name, rows, seed)
        rates = rate * np.exp(table.marker)
        times = np.random.default_rng(seed + 10).exponential(1 / rates)
        table.assign(y=times.clip(max=end), died=1 * (times < end)).to_csv(name, index=False)
        return rates

    cohort("old.csv", 800, 0, 0.2, 10)
    rates = cohort("new.csv", rows, 1, 0.5, end)
    nlda(*training("old.csv", "kind: cox", "data.event=died", "data.horizons=[0.3, 5]"), "--out", "out")
    assert "The probabilities are too low" in nlda("evaluate", MODEL, "new.csv").stdout
    assert "before the horizon 5" in flat(nlda("update", MODEL, "new.csv", "-o", "u.npz", "--recalibrate"))
    assert answers(nlda, "u.npz")["risk_0.3"].mean() == pytest.approx(np.mean(1 - np.exp(-0.3 * rates)), rel=tolerance)
    cohort("early.csv", 200, 2, 0.5, 0.2)
    refused = nlda("update", MODEL, "early.csv", "-o", "v.npz", "--recalibrate", status=2)
    assert "before the first horizon" in flat(refused)


def test_rows_without_the_outcome_are_compared_with_training(nlda, new):
    new.drop(columns="y").to_csv("same.csv", index=False)
    shown = nlda("evaluate", MODEL, "same.csv", "--out", "same").stdout
    assert "No input has moved" in shown
    assert "Warning" not in shown
    found = read("same", "answer_shifts").set_index(["answer", "part"]).estimate
    held_out, here = read("out", "predictions"), answers(nlda, MODEL)
    for part, rows in ("training", held_out), ("new", here):
        assert found["p_yes", part] == pytest.approx(rows.p_yes.mean())
        assert found["called yes", part] == pytest.approx(np.mean(rows.prediction == "yes"))
    moved = new.assign(y="", age=60 + 1.5 * (new.age - 60), ward=new.ward.mask(new.index < 120, "icu"))
    moved.assign(marker=(new.marker + 1).mask(new.index % 10 == 0)).to_csv("moved.csv", index=False)
    result = nlda("evaluate", MODEL, "moved.csv", "--out", "moved")
    assert list(read("moved", "shifts").change) == ["new levels", "wider", "higher, more gaps"]
    assert "New levels of 'ward', in 10.0 %: 'icu'. Warning: The answers have moved" in flat(result)
    assert nlda("report", "moved", "--html").stdout == result.stdout
    assert {path.stem for path in Path("moved/report-files/figures").glob("*.png")} == {"shifts", "answers"}


def test_a_model_without_a_record_of_training_says_so(nlda):
    model = STORED / "format-1/classes/models/fisher.npz"
    pd.read_csv(STORED / "format-1/rows.csv").drop(columns=list(load_model(model).target_names)).to_csv("new.csv")
    assert "no record of its training rows" in flat(nlda("evaluate", model, "new.csv", "--out", "e"))
    assert read("e", "shifts").has_moved.isna().all()


def test_evaluate_points_to_an_update_whose_model_then_takes_the_new_site(nlda):
    patients("a.csv", 300, 0, site=["north", "south"] * 150)
    patients("b.csv", 300, 1, intercept=0.5, site="east")
    nlda(*training("a.csv", "kind: fisher"))
    read_as = ("results/a/models/m.npz", "b.csv", "--set", "data.new_levels=site")
    assert "nlda update results/a/models/m.npz TABLE --recalibrate" in nlda("evaluate", *read_as).stdout
    assert "ROC AUC" not in nlda("update", *read_as, "--recalibrate", "-o", "east.npz").stdout
    assert len(nlda("predict", "east.npz", "b.csv").stdout.splitlines()) == 301
