"""The work of `nlda select-architecture`: the choice, and repeats of it on splits that show how well it holds up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, ClassVar, Self

import numpy as np
import yaml

from nldacli.data.dataset import Task
from nldacli.errors import suggest
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import Result, results_of, score_tables
from nldacli.experiment.selection_run import OnInputs, SelectionRun, selected_model
from nldacli.experiment.spec.parsing import Model
from nldacli.experiment.study import USUAL_REPEATS, Study
from nldacli.experiment.tables import Tables, resolved_spec, write_folder
from nldacli.models.kinds import kind_of
from nldacli.models.network.options import NldaOptions
from nldacli.models.options import ModelOptions
from nldacli.results.files import Row
from nldacli.results.folder import SELECTED_SPEC
from nldacli.selection.checks import SelectionError, settled
from nldacli.selection.methods.table import METHODS
from nldacli.selection.network.knee import knee
from nldacli.selection.options import SelectionOptions

_TABLES = ("inputs", "units", "steps", "widths", "weights", "survival", "verdicts", "findings")
_MOST_LIKELY_CLASSES = 20
_SPEC_NOTE = (
    "# What nlda select-architecture chose. The choice has seen the training rows, so a split of those rows\n"
    "# flatters this model: the fair figures are in summary.csv, beside this file.\n"
)


@dataclass(frozen=True)
class Selecting:
    COMMAND: ClassVar[str] = "select-architecture"
    USUAL_TASK: ClassVar[Task | None] = "classification"

    study: Study
    name: str
    model: ModelOptions
    options: SelectionOptions
    repeats: list[SelectionRun]
    deciding: SelectionRun | None  # the run on all training rows, for a test that has one
    notices: list[str]

    @classmethod
    def plan(cls, study: Study) -> Self:
        given = study.spec.section("selection", SelectionOptions)
        name, model, _ = _subject(study, given)
        try:
            options = settled(given, study.data, model)
        except SelectionError as error:
            raise study.spec.document.error(("selection", error.key), str(error)) from None
        asks_for_network = given.weights != "none" or ("units" in given.model_fields_set and given.units != "none")
        sets_width = isinstance(model, NldaOptions) and (asks_for_network or not model.is_committee)
        count = study.evaluation.repeats or USUAL_REPEATS
        study.check_size(count)
        fold = study.evaluation.folds - 1 if study.split == "time" else 0  # the last window has the most rows
        repeats = [SelectionRun(model, options, study.draw(repeat, fold), sets_width) for repeat in range(count)]
        deciding = None
        if options.inputs in METHODS and not METHODS[options.inputs].is_stepwise:
            on_all_rows = SelectionRun(model, options, study.final_draw, compares=False)
            deciding = repeats[0] if repeats[0].draw == study.final_draw else on_all_rows
        return cls(study, name, model, options, repeats, deciding, _notices(study, name, model, given, options))

    @property
    def jobs(self) -> list[SelectionRun]:
        if self.deciding is None or self.deciding in self.repeats:
            return self.repeats
        return [*self.repeats, self.deciding]

    @property
    def runs_by_model(self) -> dict[str, Sequence[Job]]:
        return {self.name: self.repeats}

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        study, outcomes = self.study, list(execution.outcomes(self.jobs))
        failures = [f"{self.name}: {outcome.error}" for outcome in outcomes if outcome.error]
        results: list[Result] = []
        found: Tables = {name: [] for name in _TABLES}
        choices = []
        for job, outcome in zip(self.repeats, outcomes, strict=False):
            results += results_of("selected" if outcome.error else "", job.draw, outcome)
            choices += [] if outcome.error else [outcome.record["choice"]]
            for name, rows in outcome.record.get("tables", {}).items():
                found[name] += [{"repeat": job.draw.repeat} | row for row in rows]
        decided = outcomes[self.jobs.index(self.deciding)].record if self.deciding else {}
        models, files, choice = {}, {}, None
        if choices and "error" not in decided:
            inputs = decided["choice"]["inputs"] if decided else _most_typical(choices)
            hidden, sets_width = _median_widths(choices, found["widths"]), self.repeats[0].sets_width
            choice = {"inputs": inputs, "hidden": hidden, "sets_width": sets_width}
            found["survival"] = _survival(study, choices, set(inputs), found["inputs"])
            found["verdicts"] = _verdicts(decided.get("answer", []), found["survival"])
            found["findings"] = [_findings(choice, found["widths"])]
            chosen = selected_model(self.model, study.data, len(inputs), hidden if sets_width else ())
            finals = self._final_jobs(chosen, tuple(inputs))
            for name, outcome in zip(finals, execution.outcomes(list(finals.values())), strict=True):
                models[name] = outcome.model
                failures += [f"{name}, on all rows: {outcome.error}"] if outcome.error else []
            files[SELECTED_SPEC] = self._selected_spec(folder, chosen, inputs)
        selection = self.options.model_dump(mode="json") | {"model": self.name}
        spec = resolved_spec(study, folder, len(self.repeats)) | {"selection": selection}
        details = {"command": self.COMMAND, "spec": spec, "choice": choice}
        execution.note(write_folder(folder, study, score_tables(results, study.data) | found, models, details, files))
        return failures

    def _final_jobs(self, chosen: ModelOptions, inputs: tuple[str, ...]) -> dict[str, Job]:
        draw = self.study.final_draw
        jobs: dict[str, Job] = {"selected": OnInputs(inputs, Run(chosen, draw, None, True))}
        if self.options.weights != "none" and inputs:
            only_weights = {"inputs": "none", "units": "none", "keep": (), "clusters": "none"}
            options = self.options.model_copy(update=only_weights)
            jobs["pruned"] = OnInputs(inputs, SelectionRun(chosen, options, draw, keeps_pruned=True))
        return jobs

    def _selected_spec(self, folder: Path, chosen: ModelOptions, inputs: list[str]) -> str:
        data = self.study.data_mapping(folder) | {"features": inputs, "task": self.study.data.task}
        if inputs:
            data.pop("drop", None)
            if categorical := [name for name in data.pop("categorical", ()) if name in inputs]:
                data["categorical"] = categorical
        spec = {
            "name": f"{self.study.spec.name}-selected",
            "data": data,
            "evaluation": self.study.evaluation.model_dump(exclude_unset=True, exclude={"baseline"}),
            "models": [{"name": "selected"} | chosen.model_dump(mode="json", exclude_unset=True)],
        }
        note = _SPEC_NOTE if inputs else "# No input was selected, so this model gives every row the same answer.\n"
        return note + yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _subject(study: Study, options: SelectionOptions) -> Model:
    """The model that is named. Otherwise the first network or committee or, if there is none, the first other one."""
    document, names = study.spec.document, [model.name for model in study.models]
    if options.model is not None and options.model not in names:
        message = f"there is no model '{options.model}'. {suggest(options.model, names)}"
        raise document.error(("selection", "model"), message)
    wanted = METHODS[options.inputs].family if options.inputs in METHODS else None

    def preference(model: Model) -> list[bool]:
        kind = kind_of(model.options)
        return [kind.selection == (wanted or "network"), kind.selection is not None, kind.has_best_member]

    usable = [
        model
        for model in study.models
        if options.model in (None, model.name) and not kind_of(model.options).is_constant
    ]
    if not usable:
        raise document.error(("models",), "select-architecture needs a model that uses its inputs, such as kind nlda.")
    return max(usable, key=preference)


def _notices(
    study: Study, name: str, model: ModelOptions, given: SelectionOptions, options: SelectionOptions
) -> list[str]:
    data, notices = study.data, []
    if kind_of(model).selection == "linear":
        notices.append(f"The selection is for '{name}', Fisher's linear discriminant, and not for a network.")
    if options.inputs == "marginal" and given.inputs == "auto":
        rate = f", at a false discovery rate of {options.fdr:g} (selection.fdr)" if options.fdr != given.fdr else ""
        notices.append(f"The table is wide, so each of its {len(data.columns)} inputs is tested alone{rate}.")
    classes = data.classes or ()
    if len(classes) > _MOST_LIKELY_CLASSES and not study.spec.data.task and all(map(str.isdigit, classes)):
        notices.append(f"The target is read as {len(classes)} classes. For a quantity, set data.task to regression.")
    return notices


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
    widths = sorted({row["width"] for row in curve})
    return {width: float(np.mean([row[column] for row in curve if row["width"] == width])) for width in widths}


def _findings(choice: dict[str, Any], curve: Sequence[Row]) -> Row:
    """The most accurate width is read off the test rows: it is reported, and decides nothing."""
    accuracies = _means_by_width(curve, "accuracy")
    return {
        "inputs": len(choice["inputs"]),
        "last_width": choice["hidden"][-1] if choice["hidden"] else None,
        "most_accurate_width": max(accuracies, key=accuracies.__getitem__, default=None),
    }


def _survival(study: Study, choices: Sequence[dict[str, Any]], selected: set[str], tests: Sequence[Row]) -> list[Row]:
    votes, by_input = Counter(name for choice in choices for name in choice["inputs"]), defaultdict(list)
    for row in tests:
        by_input[row["input"]].append(row)
    rows: list[Row] = []
    for name in (column.name for column in study.data.columns):
        row = {"input": name, "survived": votes[name] / len(choices), "selected": name in selected}
        first = [test for test in by_input[name] if test["step"] == 1]
        last_steps = list({test["repeat"]: test["step"] for test in by_input[name]}.values())
        rows.append(
            row
            | {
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
