"""The `selection:` mapping of a spec."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nldacli.data.settings import NonNegative, Settings, Share
from nldacli.data.source import Names
from nldacli.models.network.options import MOST_UNITS
from nldacli.selection.methods.table import METHODS


class SelectionOptions(Settings):
    model: str | None = None
    inputs: Literal[(*METHODS, "none")] = "resampling"  # type: ignore[valid-type]
    units: Literal["holdout-wilks", "wilks", "r-curve", "none"] = "holdout-wilks"
    weights: Literal["obd", "obs", "none"] = "none"
    alpha: Share = 0.05
    keep: Names = ()
    exhaustive: bool = False
    widths: Annotated[tuple[Annotated[int, Field(ge=2, le=MOST_UNITS)], ...], Field(max_length=100)] = ()
    weights_tolerance: NonNegative = 0.05

    @model_validator(mode="after")
    def _curve_has_widths(self) -> Self:
        if self.units == "r-curve" and len(set(self.widths)) < 3:
            raise ValueError("units: r-curve needs three or more widths, as in widths: [2, 3, 4, 5, 6, 8]")
        if self.units != "r-curve" and self.widths:
            raise ValueError("widths is read only by units: r-curve")
        return self
