"""Which adjustment of a saved model follows from the changes that `nlda update` was asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, counted, quoted
from nldacli.evidence.comparison import Population
from nldacli.experiment.runs import population_of_new_rows
from nldacli.experiment.spec.document import Document
from nldacli.experiment.spec.parsing import check
from nldacli.models.archive import SavedModel
from nldacli.models.decisions import Rule, independent_count, priors_by_position
from nldacli.models.kinds import KINDS
from nldacli.models.options import CUTOFF_OPTIONS, DecisionOptions
from nldacli.models.updating import Adjusted, Adjustment

DECIDING_KEYS = ("rule", "costs", *CUTOFF_OPTIONS)
KEYS = ("priors", *DECIDING_KEYS)
_FEWEST_EVENTS = 5
_EVENTS_FOR_A_SLOPE = 50  # with fewer, the slope's error costs more than a typical fault in it


@dataclass(frozen=True)
class Planner:
    """Settles what follows from the changes that were asked for, and says so in `notices`."""

    saved: SavedModel
    data: Dataset
    start: Adjusted
    changes: Mapping[str, Any]
    notices: list[str]

    def plan(self, settings: Document) -> tuple[Adjustment, Population | None]:
        data, recalibration = self.data, self._recalibration() if self.changes["recalibrate"] else None
        old = self.start.predictor.decision
        if old is None:
            return Adjustment(self.start, (), None, DecisionOptions(kind=""), recalibration), None
        options, population = self._with_population(self._options(settings), recalibration is not None)
        if "priors" in self.changes and options.priors and self.start.shares is None and recalibration is None:
            self.notices.append(
                "This model, from an earlier release, does not say what shares its classes had in training. So its "
                "intercept is fitted to these rows, and then moved to the priors."
            )
            self._check_events()
            recalibration = "intercept"
        shifts_priors = bool(options.priors) if recalibration else "priors" in self.changes
        is_moved = shifts_priors or recalibration is not None
        is_told = any(key in self.changes for key in DECIDING_KEYS)
        # A file without options has only its costs to say how it decides.
        follows_options = is_moved and "kind" in (self.saved.options or {})
        if follows_options and not is_told and not options.steers_decisions:
            options = options.model_copy(update={"rule": self._earlier_rule()})
        elif is_told and not options.steers_decisions:
            options = options.model_copy(update={"rule": "bayes"})
        if options.needs_projection and not self.start.predictor.projects:
            raise InputError("The rule nearest-mean needs a projection, which this model has not. Use rule=bayes.")
        cutoff = self._cutoff(options, is_told, is_moved)
        plain = Adjustment(self.start, data.classes or (), data.positive, options, recalibration, shifts_priors)
        return replace(plain, keeps_costs=not (is_told or follows_options), cutoff=cutoff), population

    def _options(self, settings: Document) -> DecisionOptions:
        """One way to decide takes the place of another. A rule and costs go together."""
        asked = {key: value for key, value in settings.content.items() if value is not None}
        kept = {key: value for key, value in (self.saved.options or {}).items() if key in KEYS}
        replaced = set(settings.content)
        if asked.keys() & CUTOFF_OPTIONS or asked.get("rule") == "nearest-mean":
            replaced |= set(DECIDING_KEYS)
        elif asked.keys() & DECIDING_KEYS:
            replaced |= set(CUTOFF_OPTIONS)
        if asked and kept.get("rule") == "nearest-mean":
            replaced.add("rule")
        kept = {key: value for key, value in kept.items() if key not in replaced}
        options = check(DecisionOptions, {"kind": "", **kept, **asked}, settings, ())
        classes = self.data.classes or ()
        options.decision(classes, np.full(len(classes), 1 / len(classes)))  # which checks the names of the classes
        return options

    def _earlier_rule(self) -> Rule:
        """Of a model whose options no longer say, or leave it to its kind."""
        options = self.saved.options or {}
        earlier = KINDS[options["kind"]].options.model_validate(options)
        return earlier.chosen_rule if isinstance(earlier, DecisionOptions) else "bayes"

    def _with_population(
        self, options: DecisionOptions, recalibrates: bool
    ) -> tuple[DecisionOptions, Population | None]:
        """Earlier priors hold for rows that were sampled by class as the earlier ones were, and not for a cohort."""
        if not options.priors:
            return options, None
        priors = priors_by_position(options.priors, self.data.classes or ())
        shares = self.data.outcome.expected_without_inputs(self.data.target, self.data.weights)
        population = population_of_new_rows(self.saved.predictor, shares, priors.tolist())
        if "priors" in self.changes:
            return options, tuple(priors.tolist()) if shares.all() else None
        if population is None and recalibrates:
            self.notices.append(
                "These rows are taken for a cohort, so their classes' shares replace the model's priors. If they were "
                "sampled by class, set priors again."
            )
            return options.model_copy(update={"priors": None}), None
        return options, population

    def _events(self, count: int) -> str:
        return counted(count, "independent event" if self.data.outcome.events else "independent case")

    def _check_events(self) -> int:
        data = self.data
        events = independent_count(data, np.flatnonzero(data.outcome.is_informative(data.target)))
        if events < _FEWEST_EVENTS:
            raise InputError(
                f"{data.name}: a recalibration needs {self._events(_FEWEST_EVENTS)} that the model has not seen, "
                f"and has {events}. Add rows."
            )
        return events

    def _recalibration(self) -> Literal["intercept", "line"]:
        data, events = self.data, self._check_events()
        if not data.outcome.events and not np.ptp(data.target, axis=0).all():
            raise InputError(f"{data.name}: the target is the same in every new row, so no line can be fitted to it.")
        if absent := [name for label, name in enumerate(data.classes or ()) if label not in data.target]:
            self.notices.append(f"No row is of the class {quoted(absent)}, so the update makes it less likely.")
        if events >= _EVENTS_FOR_A_SLOPE:
            return "line"
        self.notices.append(
            f"With {self._events(events)}, the intercept alone is fitted. A slope needs {_EVENTS_FOR_A_SLOPE}."
        )
        return "intercept"

    def _cutoff(
        self, options: DecisionOptions, is_told: bool, is_moved: bool
    ) -> Literal["chosen", "given", "carried"] | None:
        """A threshold is a risk, and stays. A goal is met again, unless the old cut-off is surer than a new one."""
        data, goal, old = self.data, options.cutoff_goal, self.start.predictor.decision
        assert old is not None
        if goal is None:
            return "carried" if old.cutoff is not None and not is_told else None
        if data.positive is None:
            raise InputError(
                f"{goal.option} is about one class, and there are {len(data.classes or ())}. Name it with --set "
                "data.positive=CLASS."
            )
        if goal.option == "threshold":
            return "given"
        if goal.option not in self.changes and old.positive == data.positive:
            is_met = not is_moved or (goal.option == "sensitivity" and not self.changes["recalibrate"])
            if is_met or goal.counted_cases(data) < max(_EVENTS_FOR_A_SLOPE, goal.cases_needed):
                return "carried"
        goal.check(data, "the new rows")
        return "chosen"
