"""A results folder holds one experiment, changes all at once, and loses nothing."""

import errno
import shutil
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from folders import read, stored_runs, write

from nldacli.errors import InputError
from nldacli.results.predictions import read_predictions
from nldacli.results.reading import find_results
from nldacli.results.replacing import write_output
from nldacli.results.store import RunResult, Store
from nldacli.results.writing import write_results

SPEC = "data: {path: t.csv}\nevaluation: {folds: 2}\nmodels: [{name: a, kind: fisher}, {name: b, kind: fisher}]\n"
TRAIN = ("train", "s.yaml", "--out", "out", "--jobs", "1")
SELECT = ("select-architecture", *TRAIN[1:], "--set", "selection.inputs=wilks", "--set", "evaluation.repeats=1")


@pytest.fixture(autouse=True)
def table(workspace):
    x = np.random.default_rng(0).normal(size=(60, 2)) + 3 * (np.arange(60)[:, None] % 2)
    frame = pd.DataFrame(x, columns=["u", "v"]).assign(site=["p", "q", "r"] * 20, state=["ill", "well"] * 30)
    frame.to_csv("t.csv", index=False)
    write("s.yaml", SPEC)


def contents(folder):
    """The files that a user sees, without those that were set aside."""
    names = [path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()]
    return {name: Path(folder, name).read_bytes() for name in names if not name.startswith((".runs", "earlier-"))}


def add_report(folder):
    Path(folder, "report-files/tables").mkdir(parents=True)
    for name in ("report.html", "report-files/tables/summary.md"):
        write(Path(folder, name), "of the results as they were")


@pytest.mark.parametrize(
    "other",
    [
        (*TRAIN, "--target", "site"),
        (*TRAIN, "--set", "models=[{name: a, kind: fisher}]"),
        (*TRAIN, "--set", "models.a.rule=balanced"),
        (*TRAIN, "--set", "evaluation.seed=1"),
        SELECT,
    ],
    ids=["target", "fewer models", "option", "seed", "command"],
)
def test_another_experiment_sets_the_earlier_one_aside_whole(nlda, other):
    printed = nlda(*TRAIN).stdout
    add_report("out")
    before = contents("out")
    write("out/notes.txt", "mine")
    second = nlda(*other)
    assert f"They are now in {Path('out/earlier-1')}." in second.stderr
    assert contents("out/earlier-1") == before
    nlda(*other, "--out", "fresh")
    assert contents("out").keys() == contents("fresh").keys() | {"notes.txt"}
    assert nlda("report", "out/earlier-1").stdout.partition("Next:")[0] == printed.partition("Next:")[0]
    assert [found.folder for found in find_results([Path()])] == [Path("fresh"), Path("out")]


def test_a_rerun_with_more_models_or_repeats_removes_only_what_it_outdates(nlda):
    nlda(*TRAIN, "--set", "models=[{name: b, kind: fisher}]")
    write_output(Path("out/report.html"), {"report.html": "page", "report-files/tables/summary.md": "table"})
    assert "earlier" not in nlda(*TRAIN, "--set", "models=[{name: b, kind: fisher}]").stderr
    assert Path("out/report.html").exists()
    assert "earlier" not in nlda(*TRAIN, "--set", "evaluation.repeats=2").stderr
    assert len(read("out", "runs")) == 8
    assert not [*Path("out").glob("*report*"), *Path("out").glob("earlier*")]


def test_a_spec_that_was_set_aside_still_finds_its_table(nlda):
    nlda(*SELECT)
    nlda(*TRAIN)
    assert "60 rows" in nlda("train", "out/earlier-1/selected.yaml", "--dry-run").stderr


def test_the_selected_spec_can_be_trained_into_its_own_folder(nlda):
    nlda(*SELECT)
    assert "earlier-1" in nlda("train", "out/selected.yaml", "--out", "out").stderr
    assert Path("out/earlier-1/selected.yaml").exists()
    assert set(read("out", "runs").model) == {"selected"}


def test_a_folder_of_the_first_release_is_set_aside_whole(nlda):
    stored = next(Path(__file__).parents[1].glob("stored/format-1/*/selected.yaml")).parent
    shutil.copytree(stored, "out")
    nlda(*TRAIN)
    assert contents("out/earlier-1").keys() == contents(stored).keys() | {"selected-moved.yaml"}
    assert {path.name for path in Path("out/models").iterdir()} == {"a.npz", "b.npz"}


def test_an_edited_table_is_set_aside_and_not_overwritten(nlda):
    nlda(*TRAIN)
    original = contents("out")
    write("out/summary.csv", "with my remarks")
    assert "has been changed" in nlda(*TRAIN).stderr
    assert contents("out/earlier-1") == {"summary.csv": b"with my remarks"}
    assert contents("out") == original


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "out/runs.csv"),
        ("train", "out/../out/runs.csv"),
        ("train", "link.csv"),
        ("train", "s.yaml", "--set", "data.test_path=out/runs.csv"),
    ],
)
def test_an_input_under_the_name_of_a_result_is_refused(nlda, arguments):
    nlda(*TRAIN)
    shutil.copy("t.csv", "out/runs.csv")
    Path("link.csv").symlink_to("out/runs.csv")
    before = contents("out")
    assert "is an input of this command" in nlda(*arguments, "--out", "out", status=2).stderr
    assert contents("out") == before


def test_an_input_is_safe_from_a_table_of_any_name():
    with pytest.raises(InputError, match="is an input"):
        write_results(Path(), {"command": "x"}, {"t": [{"a": 1}]}, inputs=[Path("t.csv")])
    assert len(read(".", "t")) == 60


def test_a_folder_of_other_files_is_left_alone(nlda):
    write("summary.csv", "mine")
    assert "would replace its summary.csv" in nlda("train", "iris", "--out", ".", status=2).stderr
    assert Path("summary.csv").read_text() == "mine"


def test_a_users_file_under_a_lesser_tables_name_is_set_aside_only_if_that_table_is_written(nlda):
    for name in ("predictions.csv", "shifts.csv"):
        write(name, "mine")
    assert f"It is now {Path('earlier-1/predictions.csv')}" in nlda(*TRAIN, "--out", ".").stderr
    assert contents("earlier-1") == {"predictions.csv": b"mine"}
    assert Path("shifts.csv").read_text() == "mine"


def test_a_second_command_on_one_folder_is_refused(nlda):
    Path("out/.runs").mkdir(parents=True)
    with FileLock("out/.runs/lock"):
        assert "Another nlda command" in nlda(*TRAIN, status=2).stderr
    assert stored_runs("out") == 0


def write_experiment(folder, value):
    tables = {"one": [{"value": value}], "two": [{"value": value}]}
    write_results(folder, {"command": "x", "value": value}, tables, {f"models/{value}.npz": b"model"})


def test_a_kill_at_any_point_of_the_last_writes_mixes_and_loses_nothing(monkeypatch):
    write_experiment(Path("old"), "old")
    write_experiment(Path("new"), "new")
    for allowed in count():
        folder, moves, move = shutil.copytree("old", Path(f"out-{allowed}")), count(), shutil.move

        def move_until_killed(*paths, moves=moves, allowed=allowed, move=move):
            if next(moves) == allowed:
                raise SystemExit
            move(*paths)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(shutil, "move", move_until_killed)
                write_experiment(folder, "new")
            break
        except SystemExit:
            with pytest.raises(InputError, match="unfinished"):
                find_results([folder])
        write_experiment(folder, "new")
        assert (contents(folder), contents(folder / "earlier-1")) == (contents("new"), contents("old"))
        assert not (folder / "earlier-2").exists()
    assert allowed == 8


def test_a_disk_that_fills_during_the_last_writes_leaves_the_old_results():
    def fill(path):
        raise OSError(errno.ENOSPC, "full")

    write_experiment(Path("out"), "old")
    before = contents("out")
    with pytest.raises(OSError, match="full"):
        write_results(Path("out"), {"command": "x"}, {"one": [{"value": "new"}]}, {"large": fill})
    assert contents("out") == before
    assert find_results([Path("out")])[0].table("one") == [{"value": "old"}]


DAMAGE = {
    "empty": lambda content: b"",
    "zeros": lambda content: bytes(len(content)),
    "cut in a line": lambda content: content[:-4],
    "cut after a line": lambda content: content[: content.rindex(b"\n", 0, -1) + 1],
    "another object": lambda content: b"{}\n",
}


@pytest.mark.parametrize("name", ["manifest.json", "summary.csv", "runs.csv"])
def test_a_damaged_result_is_a_message_and_the_command_restores_it(nlda, name):
    printed, path = nlda(*TRAIN).stdout, Path("out", name)
    whole = path.read_bytes()
    for damage in DAMAGE.values():
        path.write_bytes(damage(whole))
        assert f"{path} is " in nlda("report", "out", status=2).stderr
    nlda(*TRAIN)
    assert nlda("report", "out").stdout == printed


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_a_damaged_stored_run_is_redone(nlda, suffix):
    nlda(*TRAIN)
    expected = nlda("predict", "out/models/a.npz", "t.csv").stdout
    path = next(Path("out/.runs").glob("*.npz")).with_suffix(f".{suffix}")
    for damage in ("zeros", "another object"):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
        assert "2 of 3 runs were already done" in nlda(*TRAIN).stderr
        assert nlda("predict", "out/models/a.npz", "t.csv").stdout == expected


def test_a_table_on_another_windows_drive_is_recorded_by_its_full_path(nlda, monkeypatch):
    def relpath(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr("os.path.relpath", relpath)
        nlda(*TRAIN)
    assert find_results([Path("out")])[0].manifest["spec"]["data"]["path"] == Path("t.csv").resolve().as_posix()


def test_a_stored_run_keeps_its_arrays_exactly():
    rows, shares = np.arange(3, dtype=np.int32), np.array([[0.1, np.nan]])
    Store(Path("out")).save("key", RunResult({"a": {"rows": rows, "more": [shares, 0.1]}}))
    np.testing.assert_equal(Store(Path("out")).load("key").record, {"a": {"rows": rows, "more": [shares, 0.1]}})


def test_runs_of_another_positive_class_or_of_other_code_are_not_reused(nlda, monkeypatch):
    nlda(*TRAIN)
    assert "already done" not in nlda(*TRAIN, "--set", "data.positive=ill").stderr
    assert stored_runs("out") == 6
    monkeypatch.setattr("nldacli.experiment.definition.code_digest", lambda: "0" * 64)
    assert "already done" not in nlda(*TRAIN).stderr
    assert stored_runs("out") == 3


def test_predict_replaces_no_result(nlda):
    nlda(*TRAIN)
    before, predict = contents("out"), ("predict", "out/models/a.npz", "t.csv", "-o")
    for name in ("out/predictions.csv", "out/manifest.json", "out/models/b.npz", "out/models/a.npz", "./t.csv"):
        assert "would replace" in nlda(*predict, name, status=2).stderr
    assert contents("out") == before


def test_a_released_folder_whose_predictions_were_displaced_opens_and_is_set_aside_whole(nlda):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-2/classes", "out")
    Path("out/predictions.csv").rename("out/held-out-predictions.csv")
    write("out/predictions.csv", "prediction\nill\n")
    assert len(read_predictions(find_results([Path("out")])[0]).models) == 3
    before = contents("out")
    nlda(*TRAIN)
    assert contents("out/earlier-1") == before


def test_a_model_named_like_a_windows_device_is_refused_there(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.experiment.spec.parsing.sys", SimpleNamespace(platform="win32"))
    assert "for a device" in nlda(*TRAIN, "--set", "models.a.name=Aux", status=2).stderr
    nlda(*TRAIN, "--set", "models.a.name=auxiliary")
