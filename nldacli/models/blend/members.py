"""What a part of the blend is given, and the members that it puts forward."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nldacli.models.interface import FitContext, FitDetails
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.linear.ridge import RidgeStage
from nldacli.models.recipe import Recipe
from nldacli.models.terms import Blend

if TYPE_CHECKING:
    from nldacli.models.network.options import NldaOptions


class Rows(NamedTuple):
    x: np.ndarray
    folds: Folds  # with the loss, which is all that a part knows of the outcome


@dataclass(frozen=True)
class PartJob:
    options: "NldaOptions"
    recipe: Recipe
    context: FitContext
    all_rows: Rows  # what the networks train on
    rows: Rows  # what everything else is fitted to: of a large table, a sample that has its held-out rows too
    leader: "Member | None" = None  # the best member of the earlier parts
    progress: Callable[[float], None] = lambda share: None  # takes the share of this part that is done

    @property
    def dispersion(self) -> float:
        """Of the loss, under the leader: for a quantity, the share of its variance that is left."""
        folds = self.rows.folds
        return 1.0 if self.leader is None else folds.dispersion(folds.held_out_loss(self.leader.held_outputs))


@dataclass(frozen=True)
class Member:
    """One setting of one part, fitted once for each trial. Its models' scores lack the loss's origin."""

    held_outputs: np.ndarray  # (outputs, held-out rows)
    models: list[Blend]
    details: FitDetails = field(default_factory=dict)
    refit: Callable[[], list[Blend]] | None = None  # shows the models the held-out rows too, where that pays

    def final_models(self) -> list[Blend]:
        return self.models if self.refit is None else self.refit()


@dataclass(frozen=True)
class Part:
    fit: Callable[[PartJob], list[Member]]
    usual_weight: float  # what the blend gives it before it has seen any held-out row
    usual_time: float
    terms: Mapping[str, type] = field(default_factory=dict)  # those of its own, by their names in a model file


def best_members(
    job: PartJob, path: Iterable[RidgeStage], as_model: Callable[[np.ndarray], Blend], patience: int = 2
) -> list[Member]:
    """The best stages of a path. `as_model` takes one trial's coefficients, (1 + features, scores)."""
    to_scores = job.rows.folds.loss.to_scores
    return [
        Member(stage.held_outputs, [as_model(to_scores(coefficients)) for coefficients in stage.coefficients])
        for stage in best_stages(path, job.recipe.stages_kept, patience)
    ]
