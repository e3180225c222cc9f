"""No command deletes or overwrites a byte that it did not write."""

import errno
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import write

import nldacli
from nldacli.report.figures.canvas import Picture
from nldacli.report.sections import Section
from nldacli.report.tables.sheets import Sheet
from nldacli.results.replacing import write_output
from nldacli.results.writing import write_results

SPEC = "data: {path: t.csv}\nevaluation: {folds: 2}\nmodels: [{name: a, kind: fisher}]\n"
MODEL = "model.npz"
TRAIN = "train s.yaml --out work/trained --jobs 1"
SELECT = "select-architecture s.yaml --out work/chosen --jobs 1 --set selection.inputs=wilks --set evaluation.repeats=1"
COMMANDS = [
    TRAIN,
    SELECT,
    f"evaluate {MODEL} new.csv --out work/evaluated",
    f"explain {MODEL} new.csv --out work/explained --jobs 1",
    "report work/trained --html --published published.csv",
    "report work/chosen --html work/paper.html",
    f"predict {MODEL} new.csv -o work/answers.csv",
    f"export {MODEL} -o work/model.onnx",
]


@pytest.fixture(autouse=True)
def tables(workspace, monkeypatch):
    def section(results, *_, **__):  # drawing is slow, and is tested elsewhere
        return Section(
            "",
            [Sheet.prose("summary", "", [results.label])],
            [Picture("curves", "", b"", {"png": b"png", "pdf": b"pdf"})],
        )

    monkeypatch.setattr("nldacli.report.page.folder_section", section)
    for seed, name in enumerate(["t.csv", "new.csv"]):
        x = np.random.default_rng(seed).normal(size=(60, 2)) + np.arange(60)[:, None] % 2
        pd.DataFrame(x, columns=["u", "v"]).assign(state=["ill", "well"] * 30).to_csv(name, index=False)
    write("s.yaml", SPEC)
    write("published.csv", "model,metric,published\na,accuracy,0.9\n")


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def contents(folder):
    return {path.read_bytes() for path in files_in(folder)}


def meddle(folder, mark):
    """Edit every file, and add some to every subfolder. Returns the contents that must survive."""
    for path in files_in(folder):
        path.write_bytes(path.read_bytes() + f"\n# {mark} {path}\n".encode())
    for subfolder in [Path(folder), *filter(Path.is_dir, Path(folder).rglob("*"))]:
        for name in (f"{mark}.png", f"{mark}.md", f"{mark}.npz", f"{mark}.csv", f"{'0' * 64}.json"):
            write(subfolder / name, f"{mark} {subfolder / name}")
    return contents(folder)


def test_every_command_replaces_its_own_files_and_keeps_all_that_were_edited_or_added(nlda):
    nlda(*TRAIN.split())
    shutil.copy("work/trained/models/a.npz", MODEL)
    for command in COMMANDS * 2:
        lines = [line for line in nlda(*command.split()).output.splitlines() if line.startswith(("Note", "Warning"))]
        assert len(lines) == len(set(lines))
    assert not [*Path("work").rglob("earlier-*"), *Path("work").rglob("*draft*")]
    mine = meddle("work", "first")
    for command in COMMANDS:
        assert "now" in nlda(*command.split()).stderr
        assert mine <= contents("work"), command
    mine = meddle("work", "second")
    with pytest.warns(UserWarning, match="earlier-"):
        nldacli.run("s.yaml", "work/chosen", jobs=1, force=True)
    assert mine <= contents("work")


def test_a_rerun_sets_aside_just_the_edited_files_and_leaves_added_ones_in_place(nlda):
    nlda(*TRAIN.split())
    nlda("report", "work/trained", "--html")
    folder, added = Path("work/trained"), ["report-files/figures/mine.png", "models/mine.npz"]
    for name in added:
        write(folder / name, "mine")
    write(folder / "report-files/tables/summary.md", "edited")
    assert "summary.md has been changed" in nlda("report", folder, "--html").stderr
    assert contents(folder / "earlier-1") == {b"edited"}
    write(folder / "report.html", "edited page")
    manifest = (folder / "manifest.json").read_bytes().replace(b"{", b'{"remark": "mine",', 1)
    (folder / "manifest.json").write_bytes(manifest)
    nlda(*TRAIN.split(), "--set", "evaluation.repeats=2")
    assert contents(folder / "earlier-2") == {b"edited page", manifest}
    assert [(folder / name).read_text() for name in added] == ["mine", "mine"]
    assert files_in(folder / "report-files") == [folder / added[0]]


def test_an_edited_selected_spec_keeps_its_bytes_and_can_still_be_run(nlda):
    nlda(*SELECT.split())
    spec = Path("work/chosen/selected.yaml")
    edited = write(spec, "# mine\n" + spec.read_text("utf-8")).read_bytes()
    assert "selected-moved.yaml" in nlda(*SELECT.split()).stderr
    assert Path("work/chosen/earlier-1/selected.yaml").read_bytes() == edited
    assert "60 rows" in nlda("train", "work/chosen/earlier-1/selected-moved.yaml", "--dry-run").stderr


def test_a_page_of_the_users_own_is_refused(nlda):
    nlda(*TRAIN.split())
    assert "not a page that nlda wrote" in nlda("report", "work", "--html", write("p.html", "mine"), status=2).stderr
    assert Path("p.html").read_text() == "mine"


def test_an_output_without_a_record_is_set_aside_unless_nothing_would_be_lost():
    for name, content in {"same": "new", "empty": "", "other": "mine"}.items():
        notes = write_output(Path(write(name, content)), {name: "new"})
        assert (Path(name).read_text(), len(notes)) == ("new", name == "other")
    assert files_in("earlier-1") == [Path("earlier-1/other")]


def test_a_link_is_set_aside_and_still_leads_to_its_untouched_file():
    write_output(Path("out/a.csv"), {"a.csv": "old"})
    Path("out/a.csv").rename("kept.csv")
    Path("out/a.csv").symlink_to("../kept.csv")
    write_output(Path("out/a.csv"), {"a.csv": "new"})
    assert Path("out/earlier-1/a.csv").samefile("kept.csv")
    assert (Path("kept.csv").read_text(), Path("out/a.csv").read_text()) == ("old", "new")


def test_a_manifest_cannot_reach_a_file_outside_its_folder():
    write_results(Path("out"), {"command": "x"}, {"one": [{"a": 1}]})
    write("out/manifest.json", Path("out/manifest.json").read_text().replace("one.csv", "../t.csv"))
    write_results(Path("out"), {"command": "y"}, {"one": [{"a": 1}]})
    assert Path("t.csv").exists()


def kill_at_move(patch, allowed):
    moves, move = count(), shutil.move

    def move_until_killed(*paths):
        if next(moves) == allowed:
            raise SystemExit
        move(*paths)

    patch.setattr(shutil, "move", move_until_killed)


def test_a_kill_or_a_full_disk_makes_no_output_look_edited(monkeypatch):
    def fill(path):
        raise OSError(errno.ENOSPC, "full")

    write_output(Path("out/a"), {"a": "old a", "b": "old b"})
    before = contents("out")
    with pytest.raises(OSError, match="full"):
        write_output(Path("out/a"), {"a": "new a", "b": fill})
    assert contents("out") == before
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        kill_at_move(patch, 1)
        write_output(Path("out/a"), {"a": "new a", "b": "new b"})
    assert write_output(Path("out/a"), {"a": "newer a"}) == []
    assert sorted(path.name for path in Path("out").iterdir()) == [".a.nlda", "a"]


def test_files_edited_between_a_kill_and_the_next_command_are_kept(monkeypatch):
    def write_folder(value):
        write_results(Path("out"), {"command": "x"}, {name: [{"value": value}] for name in ("one", "two")})

    write_folder("old")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        kill_at_move(patch, 1)
        write_folder("new")
    for name in ("one", "two"):
        write(f"out/{name}.csv", f"my {name}")
    write_folder("new")
    assert {b"my one", b"my two"} <= contents("out")
