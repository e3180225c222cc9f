"""What the options of every kind of model have in common."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import field_validator, model_validator

from nldacli.data.columns.encoding import MOST_FLAGGED_LEVELS, ColumnEncoding, Scaling
from nldacli.data.dataset import Dataset
from nldacli.data.settings import NonNegative, Positive, Settings, Share
from nldacli.errors import InputError
from nldacli.models.decisions import Decision, Goal, Rule, priors_by_position
from nldacli.models.steps import PriorShift, Step

CUTOFF_OPTIONS = ("threshold", "sensitivity", "alert_share")


class ModelOptions(Settings):
    """A kind's own options add fields to these, and override what differs."""

    kind: str

    @property
    def chosen_scaling(self) -> Scaling:
        return "standard"

    def encoded_precision(self, rows: int) -> str:
        """Of so many training rows, as its fit gets them."""
        return "float64"

    @property
    def most_flagged_levels(self) -> int:
        """A category of more levels gets scores instead of a flag for each level."""
        return MOST_FLAGGED_LEVELS

    @property
    def takes_plain_inputs(self) -> bool:
        """Whether the model handles gaps and categories itself, and so needs no scaling and no flags."""
        return False

    @property
    def foreign_code(self) -> str:
        """A digest of the code outside nlda that does the fitting, so that its runs are repeated when it changes."""
        return ""

    @property
    def notices(self) -> list[str]:
        """What the user should know about these options, such as that one of them has no effect."""
        return []

    @property
    def miniature(self) -> dict[str, Any] | None:
        """Options for a tiny fit that loads the same compiled code. None where there is no such code."""
        return None

    @property
    def needs_projection(self) -> bool:
        return False

    def own_encodings(self, data: Dataset, rows: np.ndarray) -> dict[int, ColumnEncoding]:
        """By column, for a model that codes all its categories in a way of its own."""
        return {}

    def check(self, data: Dataset) -> None:
        """Raise an InputError that names the remedy, unless these options suit the table."""

    def steps(self, classes: Sequence[str], shares: np.ndarray) -> tuple[Step, ...]:
        """What these options do to a fitted model's scores. `shares` are the classes' shares of the training rows."""
        return ()

    def expected_shares(self, classes: Sequence[str], shares: np.ndarray) -> np.ndarray:
        """The classes' shares where the model will be used."""
        return shares

    def decision(self, classes: Sequence[str], shares: np.ndarray) -> Decision | None:
        """None leaves the decision to the fitted model."""
        return Decision.of("bayes", classes, shares)

    @property
    def cutoff_goal(self) -> Goal | None:
        """The option that sets a cut-off on the positive class's probability, and its value."""
        return None


class DecisionOptions(ModelOptions):
    """For a kind whose user can say how probabilities become a class."""

    rule: Rule | None = None
    priors: dict[str, Positive] | None = None
    costs: dict[str, dict[str, NonNegative]] | None = None  # actual class → predicted class → cost
    threshold: Share | None = None  # call a row positive above this probability
    sensitivity: Share | None = None  # or above the cut-off that finds this share of the positive rows
    alert_share: Share | None = None  # or above the cut-off that flags this share of all rows

    @field_validator("priors", "costs", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("name the classes, as in priors: {ill: 0.1, well: 0.9} or costs: {ill: {well: 5}}")
        return value

    @model_validator(mode="after")
    def _nearest_mean_stands_alone(self) -> Self:
        if self.rule == "nearest-mean" and (self.priors or self.costs):
            raise ValueError("the rule nearest-mean takes neither priors nor costs. Use rule: bayes")
        return self

    @model_validator(mode="after")
    def _cutoff_stands_alone(self) -> Self:
        given = [name for name in (*CUTOFF_OPTIONS, "rule", "costs") if getattr(self, name)]
        if self.cutoff_goal and len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} both say when a row is called positive. Give one of them")
        return self

    @property
    def cutoff_goal(self) -> Goal | None:
        given = [name for name in CUTOFF_OPTIONS if getattr(self, name) is not None]
        return Goal(given[0], getattr(self, given[0])) if given else None

    @property
    def usual_rule(self) -> Rule:
        return "bayes"

    @property
    def chosen_rule(self) -> Rule:
        return self.rule or ("bayes" if self.priors or self.costs or self.cutoff_goal else self.usual_rule)

    @property
    def steers_decisions(self) -> bool:
        return bool(self.rule or self.priors or self.costs or self.cutoff_goal)

    @property
    def needs_projection(self) -> bool:
        return self.rule == "nearest-mean"

    def check(self, data: Dataset) -> None:
        outcome, classes = data.outcome, data.classes or ()
        if not outcome.has_classes:
            if self.steers_decisions:
                given = self.cutoff_goal.option if self.cutoff_goal else "rule, priors and costs"
                raise InputError(f"the target is {outcome.noun}, so there is no class to decide on. Remove {given}.")
            return
        counts = np.bincount(data.target[: data.test_start], minlength=len(classes))
        if not counts.all():
            raise InputError(f"the class '{classes[counts.argmin()]}' has no training rows. Add some, or drop it.")
        if self.cutoff_goal and data.positive is None:
            raise InputError(
                f"{self.cutoff_goal.option} is about one class, and there are {len(classes)}. Name it with "
                "data.positive or, in Python, with positive."
            )
        if self.cutoff_goal:
            self.cutoff_goal.check(data)
        self.decision(classes, counts / counts.sum())

    def expected_shares(self, classes: Sequence[str], shares: np.ndarray) -> np.ndarray:
        return shares if self.priors is None else priors_by_position(self.priors, classes)

    def steps(self, classes: Sequence[str], shares: np.ndarray) -> tuple[Step, ...]:
        return () if self.priors is None else (PriorShift(self.expected_shares(classes, shares) / shares),)

    def decision(self, classes: Sequence[str], shares: np.ndarray) -> Decision | None:
        return Decision.of(self.chosen_rule, classes, self.expected_shares(classes, shares), self.costs)
