"""Agreement with published figures, the test of a source's claims, and what stops the reproduction."""

import csv
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from folders import read, write

from nldacli.experiment.spec.parsing import load_spec
from nldacli.report.reproduction import Claim, judge_lead

ROOT = Path(__file__).parents[2]
EXPERIMENTS = ROOT / "experiments"
TWO_MODELS = """
data: iris
evaluation: {split: train, repeats: 1}
models: [{name: fisher, kind: fisher}, {name: majority, kind: majority}]
"""


def test_figures_are_counted_by_evidence_and_a_better_one_is_outside(nlda):
    nlda("train", write("s.yaml", TWO_MODELS))
    rows = ["fisher,accuracy,0.98,exact", "fisher,accuracy,0.9,tuned", "fisher,accuracy,1,", "net,accuracy,1,tuned"]
    shown = nlda("report", "--published", write("p.csv", "\n".join(["model,metric,published,evidence", *rows]))).stdout
    comparison = read("results", "comparison")
    assert list(comparison.verdict) == ["matches", "better", "worse", "not-run"]
    assert list(comparison.agreement.fillna("")) == ["within", "outside", "outside", ""]
    assert list(comparison.evidence) == ["exact", "tuned", "independent", "tuned"]
    lines = [line.split() for line in shown.splitlines()]
    assert ["Exact", "1", "1", "0", "0", "0"] in lines
    assert ["Tuned", "2", "0", "1", "0", "1"] in lines
    assert not Path("results/claims.csv").exists()
    unknown = write("p.csv", "model,metric,published,evidence\nfisher,accuracy,1,strong\n")
    assert "exact, independent or tuned" in nlda("report", "--published", unknown, status=2).stderr


@pytest.mark.parametrize(
    ("lead", "error", "expected"),
    [
        (3, 1, "holds"),
        (1.9, 1, "unclear"),
        (-1.9, 1, "unclear"),
        (-3, 1, "reversed"),
        (0, 0, "unclear"),
        (math.nan, 0, "not run"),
    ],
)
def test_a_case_holds_only_by_more_than_two_standard_errors(lead, error, expected):
    assert judge_lead(lead, error) == expected


def test_claims_are_measured_from_the_results(nlda):
    nlda("train", write("s.yaml", TWO_MODELS))
    wins, loses, absent = ["s/fisher", "s/majority"], ["fisher", 0.99], ["s/fisher", "elsewhere/net"]
    common = {"source": "A paper", "column": "accuracy", "first_is": "higher"}
    claims = [
        common | {"claim": "Fisher wins", "cases": {"a": wins}},
        common | {"claim": "Fisher always wins", "cases": {"a": wins, "b": loses, "c": absent}},
        common | {"claim": "Fisher wins elsewhere too", "cases": {"a": wins, "c": absent}},
        common | {"claim": "Fisher errs", "first_is": "lower", "cases": {"b": loses}},
    ]
    write("p-claims.yaml", yaml.safe_dump(claims))
    figures = write("p.csv", "model,metric,published\nfisher,accuracy,0.98\n")
    assert "2 of 4 claims hold" in nlda("report", "--published", figures).stdout
    checked = read("results", "claims")
    assert list(checked.holds) == ["yes", "no", "not-run", "yes"]
    assert checked.measured[1] == "accuracy. a: 0.98 against 0.3333, holds; b: 0.98 against 0.99, reversed; c: not run"

    write("p-claims.yaml", yaml.safe_dump([claims[0] | {"column": "acuracy"}]))
    assert "claim 1: the results have no column" in nlda("report", "--published", figures, status=2).stderr


def test_every_figure_and_claim_names_a_model_of_the_specs():
    known = {
        f"{spec.stem}/{model.name}{suffix}"
        for spec in EXPERIMENTS.glob("*/*.yaml")
        for model in load_spec(spec).models(None)
        for suffix in ("", "-best-member")
    }
    with (EXPERIMENTS / "published.csv").open(encoding="utf-8", newline="") as file:
        named = {
            f"{row['folder']}/{row['where'].partition('model=')[2] or row['model']}" for row in csv.DictReader(file)
        }
    for entry in yaml.safe_load((EXPERIMENTS / "published-claims.yaml").read_bytes()):
        sides = [side for case in Claim.model_validate(entry).cases.values() for side in case]
        named |= {side.partition(";")[0] for side in sides if isinstance(side, str)}
    assert named - known == set()


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(
    ("status", "spec", "goes_on"),
    [
        (2, "data: elevators", True),
        (2, "data: elevators\nmodels: [{kind: committee, member: 3}]", False),
        (2, "data: iris", False),
        (1, "data: elevators", False),
    ],
    ids=["no data", "invalid spec", "other bad input", "failed run"],
)
def test_make_goes_on_only_where_a_data_set_cannot_be_had(tmp_path, monkeypatch, status, spec, goes_on):
    monkeypatch.delenv("NLDA_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    path = tmp_path / write("s.yaml", spec)
    settings = [f"SPECS={path}", f"BIN={Path(sys.executable).parent}", f"NLDA=sh -c 'exit {status}'"]
    made = subprocess.run(["make", "-C", ROOT, f"run/{path}", *settings], capture_output=True, text=True)
    assert (made.returncode == 0) == goes_on, made.stderr
