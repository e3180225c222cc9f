"""The work of `nlda select-architecture`: the choice, and repeats of it on splits that show how well it holds up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, ClassVar, Self

import numpy as np

from nldacli.data.dataset import Row
from nldacli.experiment.choosing import Chooser
from nldacli.experiment.definition import USUAL_REPEATS, Experiment
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.running import Tables, resolved_spec, write_folder
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import Result, results_of, score_tables
from nldacli.experiment.selection_run import PruningRun, SelectionRun
from nldacli.experiment.shifts import with_held_out_answers
from nldacli.experiment.signature import SignatureSelecting
from nldacli.results.folder import PRUNED, SELECTED, SELECTED_SPEC
from nldacli.results.reading import grouped
from nldacli.selection.architecture import knee
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import Choice, SelectionOptions

_TABLES = ("inputs", "units", "steps", "widths", "weights", "survival", "verdicts", "findings")
_FEWEST_CASES_TO_REPEAT = 4


@dataclass(frozen=True)
class Selecting:
    COMMAND: ClassVar[str] = "select-architecture"

    experiment: Experiment
    chooser: Chooser
    repeats: list[SelectionRun]
    deciding: SelectionRun | None  # the run on all training rows, for a test that has one

    @classmethod
    def plan(cls, experiment: Experiment) -> Self | SignatureSelecting:
        if experiment.spec.section("selection", SelectionOptions).size is not None:
            return SignatureSelecting.plan(experiment)
        chooser = Chooser.of(experiment)
        model, options = chooser.model, chooser.options
        count = experiment.evaluation.repeats or USUAL_REPEATS
        experiment.check_size(count)
        folds = _tested_folds(experiment)
        draws = [experiment.draw(repeat, folds[repeat % len(folds)]) for repeat in range(count)]
        repeats = [SelectionRun(model, options, draw, chooser.sets_width) for draw in draws]
        deciding = None
        if options.inputs in METHODS and not METHODS[options.inputs].is_stepwise:
            on_all_rows = SelectionRun(model, options, experiment.final_draw, sets_width=False, compares=False)
            deciding = repeats[0] if repeats[0].draw == experiment.final_draw else on_all_rows
        return cls(experiment, chooser, repeats, deciding)

    @property
    def notices(self) -> list[str]:
        return self.chooser.notices

    @property
    def jobs(self) -> list[SelectionRun]:
        if self.deciding is None or self.deciding in self.repeats:
            return self.repeats
        return [*self.repeats, self.deciding]

    @property
    def runs_by_model(self) -> dict[str, Sequence[Job]]:
        return {self.chooser.name: self.repeats}

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        experiment, run_results = self.experiment, list(execution.run_results(self.jobs))
        failures = [f"{self.chooser.name}: {run_result.error}" for run_result in run_results if run_result.error]
        results: list[Result] = []
        found: Tables = {name: [] for name in _TABLES}
        choices = []
        for job, run_result in zip(self.repeats, run_results, strict=False):
            results += results_of(SELECTED if run_result.error else "", job.draw, run_result)
            choices += [] if run_result.error else [run_result.record["choice"]]
            for name, rows in run_result.record.get("tables", {}).items():
                found[name] += [{"repeat": job.draw.repeat} | row for row in rows]
        decided = run_results[self.jobs.index(self.deciding)].record if self.deciding else {}
        models, files, choice = {}, {}, None
        if choices and "error" not in decided:
            inputs = decided["choice"]["inputs"] if decided else _most_typical(choices)
            hidden, sets_width = _median_widths(choices, found["widths"]), self.chooser.sets_width
            choice = {"inputs": inputs, "hidden": hidden, "sets_width": sets_width}
            found["survival"] = _survival(experiment, choices, set(inputs), found["inputs"])
            found["verdicts"] = _verdicts(decided.get("answer", []), found["survival"])
            found["findings"] = [_findings(choice, found["widths"])]
            chosen = Choice(inputs=tuple(inputs), hidden=tuple(hidden) if sets_width and inputs else ())
            finals = self._final_jobs(chosen)
            for name, run_result in zip(finals, execution.run_results(list(finals.values())), strict=True):
                models[name] = run_result.model
                failures += [f"{name}, on all rows: {run_result.error}"] if run_result.error else []
            files[SELECTED_SPEC] = self.chooser.spec_text(folder, chosen)
        spec = resolved_spec(experiment, folder, len(self.repeats)) | {"selection": self.chooser.resolved}
        models = with_held_out_answers(models, results, experiment.data)
        details = {"command": self.COMMAND, "spec": spec, "choice": choice}
        execution.note(
            write_folder(folder, experiment, score_tables(results, experiment.data) | found, models, details, files)
        )
        return failures

    def _final_jobs(self, choice: Choice) -> dict[str, Job]:
        chooser, draw = self.chooser, self.experiment.final_draw
        runs: dict[str, Run | PruningRun] = {SELECTED: Run(chooser.model, draw, None, True)}
        if chooser.options.weights != "none" and choice.inputs:
            runs[PRUNED] = PruningRun(chooser.model, chooser.options, draw, True)
        return {name: chooser.after_choice(chooser.name, run, choice) for name, run in runs.items()}


def _tested_folds(experiment: Experiment) -> list[int]:
    """Each repeat tests one of these. Windows in time never change, so they take turns, latest first."""
    if experiment.split != "time":
        return [0]
    data, (last, *earlier) = experiment.data, reversed(range(experiment.evaluation.folds))
    cases = {fold: data.cases.count(experiment.draw(0, fold).split(data).train) for fold in earlier}
    return [last, *(fold for fold in earlier if cases[fold] >= _FEWEST_CASES_TO_REPEAT)]


def _most_typical(choices: Sequence[dict[str, Any]]) -> list[str]:
    """The inputs of the repeat that differs least from the rest. A vote could lose all of several near-copies."""
    votes = Counter(name for choice in choices for name in choice["inputs"])
    sets = [choice["inputs"] for choice in choices]
    return min(sets, key=lambda kept: (sum(len(sets) - 2 * votes[name] for name in kept), len(kept)))


def _median_widths(choices: Sequence[dict[str, Any]], curve: Sequence[Row]) -> list[int]:
    """With an R curve, the last width is the knee of its mean over the repeats."""
    found = [choice["hidden"] for choice in choices if choice["hidden"]]
    if not found:
        return []
    layers = Counter(map(len, found)).most_common(1)[0][0]
    widths = [hidden for hidden in found if len(hidden) == layers]
    hidden = [int(np.ceil(np.median(layer))) for layer in zip(*widths, strict=True)]
    if ratios := _means_by_width(curve, "r"):
        hidden[-1] = int(knee(list(ratios), list(ratios.values())))
    return hidden


def _means_by_width(curve: Sequence[Row], column: str) -> dict[int, float]:
    widths = sorted(grouped(curve, "width").items())
    return {width: float(np.mean([row[column] for row in rows])) for width, rows in widths}


def _findings(choice: dict[str, Any], curve: Sequence[Row]) -> Row:
    """The most accurate width is read off the test rows: it is reported, and decides nothing."""
    accuracies = _means_by_width(curve, "accuracy")
    return {
        "inputs": len(choice["inputs"]),
        "last_width": choice["hidden"][-1] if choice["hidden"] else None,
        "most_accurate_width": max(accuracies, key=accuracies.__getitem__, default=None),
    }


def _survival(
    experiment: Experiment, choices: Sequence[dict[str, Any]], selected: set[str], tests: Sequence[Row]
) -> list[Row]:
    votes, by_input = Counter(name for choice in choices for name in choice["inputs"]), grouped(tests, "input")
    rows: list[Row] = []
    for name in (column.name for column in experiment.data.columns):
        own = by_input.get(name, [])
        first = [test for test in own if test["step"] == 1]
        last_steps = list({test["repeat"]: test["step"] for test in own}.values())
        rows.append(
            {
                "input": name,
                "survived": votes[name] / len(choices),
                "selected": name in selected,
                "first_p_value": median(test["p_value"] for test in first) if first else None,
                "last_step_mean": fmean(last_steps) if first else None,
                "last_step_median": float(median(last_steps)) if first else None,
                "first_q_value": median(test["q_value"] for test in first) if first else None,
                "cluster": first[0]["cluster"] if first else None,
            }
        )
    return rows


def _verdicts(answer: Sequence[Row], survival: Sequence[Row]) -> list[Row]:
    """The clearest finding first."""
    rows = [{**row, "survived": own["survived"]} for row, own in zip(answer, survival, strict=False)]
    return sorted(rows, key=lambda row: (row["p_value"], row["cluster"] or ""))
