"""The estimate of a dry run."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import write

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.experiment.execution import forecast
from nldacli.experiment.execution.forecast import Cost, extrapolate, sample_rows


def test_a_fixed_cost_is_not_multiplied_by_the_rows():
    trials = [Cost(rows, 2 + rows / 1000, 5e6 + 80 * rows) for rows in (100, 1000, 10_000)]
    assert extrapolate(trials, 10**6) == pytest.approx((10**6, 1002, 85e6))
    assert extrapolate(trials[:1], 200).seconds == pytest.approx(4.2)
    assert extrapolate([Cost(100, 3, 0), Cost(1000, 2, 0)], 10**6).seconds == 2


def test_a_sample_keeps_a_rare_class_and_its_own_test_rows():
    rows = np.arange(10_000)
    target = (rows % 2000 == 0).astype(int)
    data = Dataset("", rows[:, None], (Column("x"),), target, ("y",), ("a", "b"), test_start=8000, cases=Cases(rows))
    sample = sample_rows(data, 100)
    assert 100 <= len(sample.inputs) <= 105
    assert sample.target.sum() == 5
    assert sample.cases.groups.tolist() == sample.inputs[:, 0].tolist()
    assert sample.cases.groups[sample.test_start - 1] < 8000 <= sample.cases.groups[sample.test_start]


def test_a_dry_run_estimates_time_and_memory_and_writes_nothing(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.cli.common.dry_run.forecast", forecast.forecast)
    x = np.random.default_rng(0).normal(size=(3000, 2))
    pd.DataFrame(x, columns=["a", "b"]).assign(state=x.sum(axis=1) > 0).to_csv("t.csv", index=False)
    shown = nlda("train", write("s.yaml", "data: t.csv\nmodels: [{kind: fisher}]"), "--dry-run", "--jobs", "1").stdout
    assert re.search(r"fisher +5 +0 +[\d.]+ s", shown)
    assert re.search(r"Estimate: about [\d.]+ s on 1 core, and about [\d.]+ GB of memory", shown)
    assert sorted(path.name for path in Path().iterdir()) == ["s.yaml", "t.csv"]
    nlda("train", "s.yaml", "--jobs", "1")
    assert "All runs are done." in nlda("train", "s.yaml", "--dry-run").stdout


def test_a_trial_that_overruns_is_stopped_and_not_taken_for_a_whole_run(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.cli.common.dry_run.forecast", forecast.forecast)
    monkeypatch.setattr(forecast, "SECONDS", 0.1)
    endless = "models=[{optimizer: gradient, epochs: 10000000, tolerance: 0, schedule: constant}]"
    shown = nlda("train", "pima", "--set", endless, "--dry-run").stdout
    assert re.search(r"Estimate: (at least|about [\d.]+ (min|h))", shown)
