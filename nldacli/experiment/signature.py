"""The work of `nlda select-architecture` under `selection.size`: a signature, and its choice repeated in every fold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from nldacli.data.dataset import Dataset, Row
from nldacli.experiment.choosing import Chooser
from nldacli.experiment.definition import USUAL_REPEATS, Experiment
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.running import resolved_spec, write_folder
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import Result, comparison_of, results_of, score_tables
from nldacli.experiment.selection_run import SignatureRun
from nldacli.results.folder import FULL, SELECTED, SELECTED_SPEC
from nldacli.results.store import RunResult
from nldacli.selection.options import ROWS_AN_INPUT, Choice

_SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
_REACH, _LEAST_REACH = 2.5, 8  # the curve goes on to this multiple of the size, or to this size
_MOST_FOLDS, _FEW_CASES = 20, 300


@dataclass(frozen=True)
class SignatureSelecting:
    COMMAND: ClassVar[str] = "select-architecture"

    experiment: Experiment
    chooser: Chooser
    repeats: int
    tests: list[SignatureRun]
    final: SignatureRun

    @classmethod
    def plan(cls, experiment: Experiment) -> Self:
        experiment = _with_enough_folds(experiment)
        chooser, settings = Chooser.of(experiment), experiment.evaluation
        repeats = settings.repeats or (USUAL_REPEATS if experiment.split == "holdout" else 1)
        experiment.check_size(2 * repeats * experiment.folds)
        size = chooser.options.size or 0
        reach = min(max(_REACH * size, _LEAST_REACH), len(experiment.data.columns))
        sizes = {size, *(other for other in _SIZES if len(chooser.options.keep) <= other <= reach)}

        def signature_run(run: Run) -> SignatureRun:
            return SignatureRun(run, chooser.options, tuple(sorted(sizes)))

        draws = experiment.draws(repeats)
        tests = [signature_run(Run(chooser.model, draw, None, draw == experiment.final_draw)) for draw in draws]
        final = signature_run(Run(chooser.model, experiment.final_draw, None, True, experiment.final_draw in draws))
        return cls(experiment, chooser, repeats, tests, final)

    @property
    def notices(self) -> list[str]:
        return []

    @property
    def runs_by_model(self) -> dict[str, Sequence[Job]]:
        return {FULL: [replace(test.run, is_final=False) for test in self.tests], SELECTED: self.tests}

    @property
    def jobs(self) -> list[Job]:
        return [self.final, *self.tests, *self.runs_by_model[FULL]]

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        experiment, (final, *run_results) = self.experiment, execution.run_results(self.jobs)
        tested, of_full = run_results[: len(self.tests)], run_results[len(self.tests) :]
        results = [
            result
            for name, own in ((FULL, of_full), (SELECTED, tested))
            for test, run_result in zip(self.tests, own, strict=True)
            for result in results_of(name, test.draw, run_result)
        ]
        failures = [f"{model}: {scores['error']}" for model, _, scores in results if "error" in scores]
        tables = score_tables(results, experiment.data)
        tables["sizes"] = list(_size_rows(self.tests, tested, experiment.data))
        files, choice = {}, final.record.get("choice")
        if choice is None:
            failures.append(f"{SELECTED}, on all rows: {final.error}")
        else:
            tables["verdicts"] = _verdicts(final.record["answer"], tested)
            files[SELECTED_SPEC] = self.chooser.spec_text(folder, Choice(inputs=choice["inputs"]))
        spec = resolved_spec(experiment, folder, self.repeats) | {"selection": self.chooser.resolved}
        details: dict[str, Any] = {"command": self.COMMAND, "spec": spec, "choice": choice}
        execution.note(write_folder(folder, experiment, tables, {SELECTED: final.model}, details, files))
        return failures


def _with_enough_folds(experiment: Experiment) -> Experiment:
    """A choice among many inputs gains so much from each case that five folds would understate how good it is."""
    data, settings = experiment.data, experiment.evaluation
    rows = np.arange(data.training_count)
    is_short = ROWS_AN_INPUT * len(data.columns) > len(rows) and data.cases.count(rows) <= _FEW_CASES
    if experiment.split != "cv" or "folds" in settings.model_fields_set or not is_short:
        return experiment
    strata = data.outcome.split_strata(data.target[rows])
    # Each fold should hold every class, and a few cases to compare with each other.
    rarest = min(data.cases.count(rows[strata == label]) for label in np.unique(strata))
    folds = max(settings.folds, min(_MOST_FOLDS, rarest, data.cases.count(rows) // 4))
    return replace(experiment, evaluation=settings.model_copy(update={"folds": folds}))


def _verdicts(answer: Sequence[Row], tested: Sequence[RunResult]) -> list[Row]:
    """The signature first, and then the inputs that came nearest to it."""
    choices = [run_result.record["choice"]["inputs"] for run_result in tested if not run_result.error]
    votes = Counter(name for inputs in choices for name in inputs)
    rows = [{**row, "survived": votes[row["input"]] / len(choices) if choices else None} for row in answer]
    return sorted(rows, key=lambda row: (row["rank"] or np.inf, -row["stability"]))


def _size_rows(tests: Sequence[SignatureRun], tested: Sequence[RunResult], data: Dataset) -> Iterator[Row]:
    finished = [
        (test.draw, run_result.record) for test, run_result in zip(tests, tested, strict=True) if not run_result.error
    ]
    for place, size in enumerate(tests[0].sizes if finished else ()):
        runs = [Result(SELECTED, draw, record["by_size"][place]) for draw, record in finished]
        for (metric, event), found in comparison_of({SELECTED: runs}, data).assessment(SELECTED).intervals.items():
            if metric in (*data.outcome.headlines, "roc_auc") and event is None:
                yield {"size": size, "metric": metric, **found._asdict()}
