"""The commands and the Python of the tutorial and the README, run as a reader would type them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SETTING_UP = ("make ", "source ", "pip ")  # the tests run in an environment that is already set up


def test_the_tutorial_and_the_readme_run_and_give_a_good_model(tmp_path):
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for page in "docs/tutorial.md", "README.md":
        blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
        assert {language for language, _ in blocks} == {"sh", "python"}
        for language, code in blocks:
            script = "\n".join(line for line in code.splitlines() if not line.startswith(SETTING_UP))
            command = ["bash", "-ec", script] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{page}:\n{code}\n{done.stderr}"
    predicted, actual = (
        pd.read_csv(tmp_path / "predictions.csv").prediction,
        pd.read_csv(tmp_path / "others.csv")["class"],
    )
    assert (predicted == actual).mean() > 0.98
    assert (predicted[actual == "ill"] == "ill").mean() > 0.9
    assert (tmp_path / "thyroid.onnx").stat().st_size
    assert "TRIPOD" in (tmp_path / "results/others/report.html").read_text("utf-8")
    assert (tmp_path / "results/trial/report-files/figures/kaplan-meier-cox.png").stat().st_size


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_example_of_onnx_runtime_agrees_with_predict_on_a_level_called_na(nlda):
    doses, countries = [row % 7 or ("" if row % 4 < 3 else 0) for row in range(80)], ["NA", "None", "DE", ""] * 20
    rows = [f"{doses[row]},{countries[row]},{'ab'[row % 4 < 2 or row % 5 < 1]}" for row in range(80)]
    Path("new.csv").write_text("\n".join(["dose,country,class", *rows]))
    nlda("train", "new.csv", "--set", "models=[{kind: fisher}]", "--out", "out")
    nlda("export", "out/models/fisher.npz", "-o", "model.onnx")
    nlda("predict", "out/models/fisher.npz", "new.csv", "-o", "answers.csv")
    page, names = (ROOT / "docs/deploying.md").read_text("utf-8"), {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["probabilities"] == pytest.approx(pd.read_csv("answers.csv")[["p_a", "p_b"]].to_numpy(), abs=1e-9)
