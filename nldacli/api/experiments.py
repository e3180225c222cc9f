"""A whole experiment from Python, as `nlda train` runs it."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

from nldacli.api.loading import typed_labels
from nldacli.errors import DataWarning, InputError
from nldacli.experiment.execution.progress import Display
from nldacli.experiment.running import plan_experiment, run_plan
from nldacli.experiment.spec.studies import load_study
from nldacli.experiment.studies import plan_study, run_study
from nldacli.experiment.training import Training
from nldacli.results.columns import unguarded
from nldacli.results.folder import LABEL_COLUMNS, NAME_COLUMNS, read_manifest


class _Warnings(Display):
    def notify(self, text: str) -> None:
        if text.startswith("Note: "):
            warnings.warn(text.removeprefix("Note: "), UserWarning, stacklevel=2)


def run(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    target: str | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    force: bool = False,
) -> Bunch:
    """Train and test models as `nlda train` does, write the same results folder, and return its tables.

    Parameters
    ----------
    source : str or path-like
        A spec, a table, or the name of a built-in data set.
    out : str or path-like, optional
        The results folder; by default results/NAME. Runs that are already in it are not repeated.
    target : str, optional
        The column to predict; by default the last.
    settings : mapping, optional
        Changes to the spec, by the keys of `--set`, such as `{"evaluation.repeats": 3}`.
    jobs : int, optional
        The number of cores to use; by default all.
    force : bool, default=False
        Whether to redo the runs that are already done.

    Returns
    -------
    sklearn.utils.Bunch
        A dict with a pandas DataFrame for each CSV file of the folder, such as "summary", "runs", "intervals" and
        "predictions". Its keys are also attributes. A study gives its own tables, such as "scores" and "ranks".

    Warns
    -----
    DataWarning
        For each note on the table.
    sklearn.exceptions.FitFailedWarning
        For a run that failed. The other runs go on, and "runs" lists it. Likewise for a table of a study.

    Examples
    --------
    >>> from nldacli import load, run
    >>> tables = run("iris", out="results", settings={"models": [{"kind": "fisher"}]}, jobs=1)
    >>> tables["summary"][["model", "runs"]]
        model  runs
    0  fisher     5
    >>> load("results/models/fisher.npz").coef_.shape
    (3, 4)
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}. Give a number of cores from 1, or None for all.")
    changes = [
        f"{key}={json.dumps(value, ensure_ascii=False, default=_plain)}" for key, value in (settings or {}).items()
    ]
    out = None if out is None else Path(out)
    if (spec := load_study(Path(source), target, changes)) is not None:
        study = plan_study(Training, spec, out, _Warnings())
        doubts = [f"{name}: {text}" for name, plan in study.plans.items() for text in plan.experiment.data.warnings]
        for notice in [*study.notices, *doubts]:
            warnings.warn(notice, DataWarning, stacklevel=2)
        with threadpool_limits(1):
            failures = run_study(study, _Warnings(), jobs=jobs, force=force)
        return _finished(study.folder, [*failures, *(f"{name}: {error}" for name, error in study.errors.items())])
    plan, folder = plan_experiment(Training, Path(source), target, out, changes)
    data = plan.experiment.data
    for notice in dict.fromkeys([*plan.experiment.notices, *plan.notices, *data.warnings]):
        warnings.warn(notice, DataWarning, stacklevel=2)
    with threadpool_limits(1):  # as in the command, where results do not depend on the number of cores
        failures = run_plan(plan, folder, _Warnings(), jobs=jobs, force=force)
    return _finished(folder, failures, data.classes, data.id_name)


def _finished(
    folder: Path, failures: list[str], classes: tuple[str, ...] | None = None, id_name: str | None = None
) -> Bunch:
    for failure in dict.fromkeys(failures):
        warnings.warn(f"Failed: {failure.rstrip('.')}.", FitFailedWarning, stacklevel=3)
    return Bunch(**{name: _read(folder / f"{name}.csv", classes, id_name) for name in read_manifest(folder)["tables"]})


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _read(path: Path, classes: tuple[str, ...] | None, id_name: str | None) -> pd.DataFrame:
    """Names and ids stay as typed, and classes get the type that `load` gives them."""
    texts = dict.fromkeys([*NAME_COLUMNS, *(LABEL_COLUMNS if classes else ()), id_name], str)
    table = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
    for name, column in table.items():
        if pd.api.types.is_string_dtype(column):
            column = column.map(unguarded, na_action="ignore")
            if classes and name in LABEL_COLUMNS and column.dropna().isin(classes).all():
                column = column.map(dict(zip(classes, typed_labels(classes).tolist(), strict=True)))
            table[name] = column
    return table.rename(columns=unguarded)
