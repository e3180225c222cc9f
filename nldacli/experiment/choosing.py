"""A choice of inputs and widths as a fitted step: made on a run's training rows, before its model is fitted."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml

from nldacli.data.dataset import Dataset
from nldacli.errors import suggest
from nldacli.experiment.definition import Experiment
from nldacli.experiment.runs import Draw, Run
from nldacli.experiment.selection_run import PruningRun, SelectionRun, SignatureRun, selected_model
from nldacli.experiment.spec.parsing import Model
from nldacli.models.kinds import kind_of
from nldacli.models.network.options import NldaOptions
from nldacli.models.options import DecisionOptions, ModelOptions
from nldacli.results.folder import SELECTED
from nldacli.results.store import RunResult
from nldacli.selection.checks import SelectionError, settle_options
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import Choice, SelectionOptions

_DECISION_KEYS = set(DecisionOptions.model_fields) - {"kind"}
_SPEC_NOTE = (
    "# selection.chosen is what nlda select-architecture chose on all training rows. nlda train saves the model of\n"
    "# that choice, and tests it by choosing anew in each split. To steer it, use selection.keep or data.drop.\n"
)


@dataclass(frozen=True)
class RunAfterChoice:
    """A run on the inputs, and perhaps at the widths, that are chosen on its own training rows."""

    choice: Choice | SelectionRun  # as it was made, or how to make it
    run: Run | PruningRun
    takes_width: bool

    @property
    def options(self) -> ModelOptions:
        return self.run.options

    @property
    def draw(self) -> Draw:
        return self.run.draw

    def settings(self) -> Any:
        choice = self.choice.model_dump() if isinstance(self.choice, Choice) else self.choice.settings()
        return [choice, type(self.run).__name__, self.run.settings(), self.takes_width]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        choice = self.choice if isinstance(self.choice, Choice) else self.choice.choose(data, threads)
        options = selected_model(self.options, data, len(choice.inputs), choice.hidden if self.takes_width else ())
        table = data.keeping(set(choice.inputs)) if choice.inputs else data  # a constant model ignores its inputs
        run_result = replace(self.run, options=options).perform(table, threads)
        for result in run_result.record["results"].values():
            result["figures"]["inputs"] = len(choice.inputs)
        run_result.record["choice"] = choice.model_dump(mode="json", exclude={"digest"})
        return run_result


@dataclass(frozen=True)
class Chooser:
    """How a spec says to choose, checked against its table."""

    experiment: Experiment
    name: str  # of the model that the tests use
    model: ModelOptions
    given: SelectionOptions
    options: SelectionOptions  # with all that depends on the table filled in, and without `chosen`

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        given = experiment.spec.section("selection", SelectionOptions)
        name, model, _ = _subject(experiment, given)
        try:
            options = settle_options(given, experiment.data, model)
        except SelectionError as error:
            raise experiment.spec.document.error(("selection", error.key), str(error)) from None
        return cls(experiment, name, model, given, options.model_copy(update={"chosen": None}))

    @property
    def sets_width(self) -> bool:
        given = self.given
        if given.size is not None:
            return False
        asks_for_network = given.weights != "none" or ("units" in given.model_fields_set and given.units != "none")
        return isinstance(self.model, NldaOptions) and (asks_for_network or not self.model.is_blend)

    @property
    def notices(self) -> list[str]:
        return _notices(self.experiment, self.name, self.model, self.given, self.options)

    @property
    def resolved(self) -> dict[str, Any]:
        """For the manifest."""
        return self.options.model_dump(mode="json", exclude={"chosen"}) | {"model": self.name}

    @property
    def recorded_choice(self) -> Choice | None:
        """The spec's own, unless it or anything that it depends on has changed since it was made."""
        choice, names = self.given.chosen, {column.name for column in self.experiment.data.columns}
        if choice is None or not names.issuperset(choice.inputs):
            return None
        return choice if choice.digest in (None, self._digest(choice)) else None

    def after_choice(self, name: str, run: Run | PruningRun, choice: Choice | None) -> RunAfterChoice | SignatureRun:
        """The run of the model `name`. `choice` is of all training rows, so a run on fewer makes its own."""
        is_by_hand = choice is not None and choice.digest is None and run.draw == self.experiment.final_draw
        if self.options.size is not None and name == self.name and isinstance(run, Run) and not is_by_hand:
            return SignatureRun(run, self.options)  # its model needs the whole search, which gives the same choice
        takes_width = name == self.name or isinstance(run, PruningRun)
        if choice is not None and run.draw == self.experiment.final_draw:
            return RunAfterChoice(choice, run, takes_width)
        options = self.options.model_copy(update={"weights": "none", "exhaustive": False})
        choosing = SelectionRun(self.model, options, run.draw, self.sets_width, compares=False)
        return RunAfterChoice(choosing, run, takes_width)

    def spec_text(self, folder: Path, choice: Choice) -> str:
        """selected.yaml."""
        experiment = self.experiment
        chosen: dict[str, Any] = {"inputs": list(choice.inputs)}
        if choice.hidden:
            chosen["hidden"] = list(choice.hidden)
        how = self.given.model_dump(mode="json", exclude_unset=True, exclude={"model", "chosen"}, warnings=False)
        spec = {
            "name": f"{experiment.spec.name}-selected",
            "selection": how | {"chosen": chosen | {"digest": self._digest(choice)}},
            "data": experiment.data_mapping(folder) | {"task": experiment.data.outcome.task},
            "evaluation": experiment.evaluation.model_dump(exclude_unset=True, exclude={"baseline"}),
            "models": [{"name": SELECTED} | self.model.model_dump(mode="json", exclude_unset=True)],
        }
        text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        return _SPEC_NOTE + text

    def _digest(self, choice: Choice) -> str:
        """A cut-off, costs or priors can be set afterwards: they decide on a model's answers, and test no input."""
        model = self.model.model_dump(mode="json", exclude_defaults=True, exclude=_DECISION_KEYS)
        options = self.options.model_dump(mode="json", exclude_defaults=True, exclude={"model"}, warnings=False)
        facts = [self.experiment.data_hash, model, options, choice.inputs, choice.hidden]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _subject(experiment: Experiment, options: SelectionOptions) -> Model:
    """The model that is named. Otherwise the first network or committee or, if there is none, the first other one."""
    document, names = experiment.spec.document, [model.name for model in experiment.models]
    if options.model is not None and options.model not in names:
        message = f"there is no model '{options.model}'. {suggest(options.model, names)}"
        raise document.error(("selection", "model"), message)
    wanted = METHODS[options.inputs].family if options.inputs in METHODS else None

    def preference(model: Model) -> list[bool]:
        kind = kind_of(model.options)
        made_the_choice = options.chosen is not None and model.name == SELECTED
        suits_the_test = kind.selection == (wanted or "network")
        return [made_the_choice, suits_the_test, kind.selection is not None, kind.has_best_member]

    usable = [
        model
        for model in experiment.models
        if options.model in (None, model.name) and not kind_of(model.options).is_constant
    ]
    if not usable:
        raise document.error(("models",), "a selection needs a model that uses its inputs, such as kind nlda.")
    return max(usable, key=preference)


def _notices(
    experiment: Experiment, name: str, model: ModelOptions, given: SelectionOptions, options: SelectionOptions
) -> list[str]:
    data, notices = experiment.data, []
    if kind_of(model).selection == "linear":
        notices.append(f"The selection is for '{name}', Fisher's linear discriminant, and not for a network.")
    if options.inputs == "marginal" and given.inputs == "auto":
        rate = f", at a false discovery rate of {options.fdr:g} (selection.fdr)" if options.fdr != given.fdr else ""
        notices.append(f"The table is wide, so each of its {len(data.columns)} inputs is tested alone{rate}.")
    return notices
