"""The work of `nlda select-architecture`: a selection on each of several splits, and the one that they agree on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import yaml

from nldacli.data.dataset import Task
from nldacli.errors import InputError, suggest
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import Result, results_of, score_tables
from nldacli.experiment.selection_run import OnInputs, Selectable, SelectionRun, with_hidden
from nldacli.experiment.spec.parsing import Model
from nldacli.experiment.study import USUAL_REPEATS, Study
from nldacli.experiment.tables import Tables, resolved_spec, write_folder
from nldacli.models.kinds import kind_of
from nldacli.models.linear.fisher import FisherOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.sizing import MOST_MATRIX_WEIGHTS
from nldacli.results.files import Row
from nldacli.results.folder import SELECTED_SPEC
from nldacli.selection.knee import knee
from nldacli.selection.options import SelectionOptions

MOST_INPUTS = 500

_SPEC_NOTE = (
    "# The inputs and widths that nlda select-architecture chose. The choice has seen the training rows, so a split\n"
    "# of those rows flatters this model: the fair figures are in summary.csv, beside this file.\n"
)


@dataclass(frozen=True)
class Selecting:
    COMMAND: ClassVar[str] = "select-architecture"
    USUAL_TASK: ClassVar[Task | None] = "classification"

    study: Study
    name: str
    model: Selectable
    options: SelectionOptions
    jobs: list[SelectionRun]

    @classmethod
    def plan(cls, study: Study) -> Self:
        options = study.spec.section("selection", SelectionOptions)
        name, model, _ = _subject(study, options)
        assert isinstance(model, Selectable)
        if isinstance(model, FisherOptions):
            unset = {"inputs": "wilks", "units": "none"}
            options = options.model_copy(update={k: v for k, v in unset.items() if k not in options.model_fields_set})
        _check(study, model, options)
        repeats = study.evaluation.repeats or USUAL_REPEATS
        study.check_size(repeats)
        return cls(
            study, name, model, options, [SelectionRun(model, options, study.draw(r, 0)) for r in range(repeats)]
        )

    @property
    def notices(self) -> tuple[str, ...]:
        if isinstance(self.model, FisherOptions):
            return (f"The selection is for '{self.name}', Fisher's linear discriminant, and not for a network.",)
        return ()

    @property
    def runs_by_model(self) -> dict[str, Sequence[Job]]:
        return {self.name: self.jobs}

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        study, outcomes = self.study, list(execution.outcomes(self.jobs))
        results: list[Result] = []
        found: Tables = {name: [] for name in ("inputs", "units", "steps", "widths", "weights", "survival", "findings")}
        for job, outcome in zip(self.jobs, outcomes, strict=True):
            results += results_of("selected" if outcome.error else "", job.draw, outcome)
            for name, rows in outcome.record.get("tables", {}).items():
                found[name] += [{"repeat": job.draw.repeat} | row for row in rows]
        failures = [f"{self.name}: {outcome.error}" for outcome in outcomes if outcome.error]
        models, files, choice = {}, {}, None
        if choices := [outcome.record["choice"] for outcome in outcomes if not outcome.error]:
            choice = self._agreed(choices, found["widths"])
            found["survival"] = _survival(study, choices, choice["inputs"], found["inputs"])
            found["findings"] = [_findings(choice, found["widths"])]
            chosen = with_hidden(self.model, choice["hidden"])
            finals = self._final_jobs(chosen, tuple(choice["inputs"]))
            for name, outcome in zip(finals, execution.outcomes(list(finals.values())), strict=True):
                models[name] = outcome.model
                failures += [f"{name}, on all rows: {outcome.error}"] if outcome.error else []
            files[SELECTED_SPEC] = self._selected_spec(folder, chosen, choice["inputs"])
        selection = self.options.model_dump(mode="json") | {"model": self.name}
        spec = resolved_spec(study, folder, len(self.jobs)) | {"selection": selection}
        details = {"command": self.COMMAND, "spec": spec, "choice": choice}
        execution.note(write_folder(folder, study, score_tables(results, study.data) | found, models, details, files))
        return failures

    def _agreed(self, choices: Sequence[dict[str, Any]], curve: Sequence[Row]) -> dict[str, Any]:
        """The inputs of the most typical repeat, and the median widths. A vote on each input could lose all of
        several near-copies."""
        sets = [set(choice["inputs"]) for choice in choices]
        votes = Counter(name for kept in sets for name in kept)
        typical = min(sets, key=lambda kept: (sum(len(sets) - 2 * votes[name] for name in kept), len(kept)))
        layers = Counter(len(choice["hidden"]) for choice in choices).most_common(1)[0][0]
        widths = [choice["hidden"] for choice in choices if len(choice["hidden"]) == layers]
        hidden = [int(np.ceil(np.median(layer))) for layer in zip(*widths, strict=True)]
        if ratios := _means_by_width(curve, "r"):
            hidden[-1] = int(knee(list(ratios), list(ratios.values())))
        return {
            "inputs": [column.name for column in self.study.data.columns if column.name in typical],
            "hidden": hidden,
        }

    def _final_jobs(self, chosen: Selectable, inputs: tuple[str, ...]) -> dict[str, Job]:
        draw = self.study.final_draw
        jobs: dict[str, Job] = {"selected": OnInputs(inputs, Run(chosen, draw, None, True))}
        if self.options.weights != "none":
            only_weights = self.options.model_copy(update={"inputs": "none", "units": "none", "keep": ()})
            jobs["pruned"] = OnInputs(inputs, SelectionRun(chosen, only_weights, draw, keeps_pruned=True))
        return jobs

    def _selected_spec(self, folder: Path, chosen: Selectable, inputs: list[str]) -> str:
        data = self.study.data_mapping(folder) | {"features": inputs, "task": "classification"}
        data.pop("drop", None)
        if categorical := [name for name in data.pop("categorical", ()) if name in inputs]:
            data["categorical"] = categorical
        spec = {
            "name": f"{self.study.spec.name}-selected",
            "data": data,
            "evaluation": self.study.evaluation.model_dump(exclude_unset=True, exclude={"baseline"}),
            "models": [{"name": "selected"} | chosen.model_dump(mode="json", exclude_unset=True)],
        }
        return _SPEC_NOTE + yaml.safe_dump(
            spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
        )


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


def _survival(
    study: Study, choices: Sequence[dict[str, Any]], selected: list[str], verdicts: Sequence[Row]
) -> list[Row]:
    rows: list[Row] = []
    for name in (column.name for column in study.data.columns):
        own = [row for row in verdicts if row["input"] == name]
        first_p = [row["p_value"] for row in own if row["step"] == 1]
        last_steps = list({row["repeat"]: row["step"] for row in own}.values())
        rows.append(
            {
                "input": name,
                "survived": sum(name in choice["inputs"] for choice in choices) / len(choices),
                "selected": name in selected,
                "first_p_value": float(np.median(first_p)) if own else None,
                "last_step_mean": float(np.mean(last_steps)) if own else None,
                "last_step_median": float(np.median(last_steps)) if own else None,
            }
        )
    return rows


def _subject(study: Study, options: SelectionOptions) -> Model:
    """The model that is named or else the first network, or the first of Fisher's for a test that needs it."""
    document, names = study.spec.document, [model.name for model in study.models]
    if study.data.classes is None:
        raise InputError(
            f"select-architecture tests discriminants of classes, and '{', '.join(study.data.target_names)}' is a "
            "quantity. If its values are classes, set data.task to classification."
        )
    if options.model is not None and options.model not in names:
        raise document.error(
            ("selection", "model"), f"there is no model '{options.model}'. {suggest(options.model, names)}"
        )
    for family in ("linear", "network") if options.inputs == "wilks" else ("network", "linear"):
        for model in study.models:
            if kind_of(model.options).selection == family and options.model in (None, model.name):
                return model
    raise document.error(("models",), "select-architecture needs a model of kind nlda or fisher. Add one.")


def _check(study: Study, model: Selectable, options: SelectionOptions) -> None:
    def refuse(key: str, message: str) -> InputError:
        return study.spec.document.error(("selection", key), message)

    names = [column.name for column in study.data.columns]
    for name in options.keep:
        if name not in names:
            raise refuse("keep", f"there is no input '{name}' to keep. {suggest(name, names)}")
    if options.inputs != "none" and len(names) > MOST_INPUTS:
        raise refuse("inputs", f"{len(names)} inputs are over the limit of {MOST_INPUTS}. Narrow data.features.")
    if not isinstance(model, NldaOptions):
        for key in ("inputs", "units", "weights"):
            if (method := getattr(options, key)) not in ("wilks", "holdout-wilks", "none"):
                remedy = "Use kind nlda, with inputs: resampling, wald or none"
                raise refuse(key, f"{key}: {method} needs a network, and this model is of kind fisher. {remedy}.")
        return
    if options.inputs == "wilks":
        raise refuse("inputs", "inputs: wilks is for kind fisher. For a network, use resampling or wald.")
    if model.widths == ():
        raise refuse("model", "this network has no hidden layer. Use kind fisher.")
    if min(options.widths, default=np.inf) < (fewest := len(study.data.classes or ()) - 1):
        raise refuse("widths", f"{fewest + 1} classes need at least {fewest} units. Raise the widths.")
    shape = model.usual_shape(study.data)
    needs_hessian = (
        options.inputs == "wald" or options.weights != "none" or (options.units == "wilks" and shape.widths[2:])
    )
    if needs_hessian and shape.size > MOST_MATRIX_WEIGHTS:
        message = f"these tests need the Hessian of all {shape.size} weights, and the limit is {MOST_MATRIX_WEIGHTS}."
        raise refuse("inputs", f"{message} Lower hidden, or use the default tests.")
