"""What a part of the committee is given, and the members that it puts forward."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nldacli.models.blend.model import Blend
from nldacli.models.interface import FitContext, FitDetails
from nldacli.models.linear.folds import Folds
from nldacli.models.network.options import NldaOptions

STAGES_KEPT = 2  # held-out rows cannot tell neighbouring penalties apart, so each search gives its best two
_MOST_INPUTS_FOR_CURVES = 1000


class Rows(NamedTuple):
    x: np.ndarray
    folds: Folds


@dataclass(frozen=True)
class Job:
    options: NldaOptions
    context: FitContext
    all_rows: Rows  # what the networks train on
    rows: Rows  # what everything else is fitted to: of a large table, a sample that has its held-out rows too
    progress: Callable[[float], None]  # takes the share of this part that is done

    @property
    def is_wide(self) -> bool:
        """With so many inputs, a line for each is all that can be estimated."""
        rows, inputs = self.rows.x.shape
        return inputs > max(rows, _MOST_INPUTS_FOR_CURVES)


@dataclass(frozen=True)
class Member:
    """One setting of one part, fitted once for each trial."""

    held_odds: np.ndarray  # (outputs, held-out rows)
    models: list[Blend]
    details: FitDetails = field(default_factory=dict)
