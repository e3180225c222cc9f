"""The `selection:` mapping of a spec."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, field_validator, model_validator

from nldacli.data.settings import AS_IT_IS, Count, NonNegative, Settings, Share
from nldacli.data.source import Names
from nldacli.models.network.options import MOST_UNITS
from nldacli.selection.methods.table import METHODS

ROWS_AN_INPUT = 10  # in a table with fewer, chance has a large part in the choice of a signature
_TESTS = [name for name, method in METHODS.items() if method.test]


def _word_or(value: Any, validate: Any) -> Any:
    """Let the two words through, so that any other value gets the error of a mapping."""
    if isinstance(value, str) and value in ("auto", "none"):
        return value
    if isinstance(value, list) and all(isinstance(members, list) for members in value):
        value = {f"cluster {number}": members for number, members in enumerate(value, 1)}
    if not isinstance(value, dict):
        raise ValueError("give auto, none, or named lists, as in clusters: {size: [height, weight]}")
    return validate(value)


class Choice(Settings):
    """What a selection chose on all training rows."""

    inputs: Names = ()
    hidden: tuple[Annotated[int, Field(ge=1, le=MOST_UNITS)], ...] = ()  # empty unless the width was chosen too
    digest: str | None = None  # of the choice and of all that it depends on


class SelectionOptions(Settings):
    model: str | None = None
    size: Count | None = None
    inputs: Literal[("auto", *_TESTS, "none")] = "auto"  # type: ignore[valid-type]
    units: Literal["holdout-wilks", "wilks", "r-curve", "none"] = "holdout-wilks"
    weights: Literal["obd", "obs", "none"] = "none"
    alpha: Share = 0.05
    fdr: Share | None = None
    clusters: Annotated[dict[str, Names], WrapValidator(_word_or), AS_IT_IS] | None = None
    keep: Names = ()
    exhaustive: bool = False
    widths: Annotated[tuple[Annotated[int, Field(ge=2, le=MOST_UNITS)], ...], Field(max_length=100)] = ()
    weights_tolerance: NonNegative = 0.05
    chosen: Choice | None = None  # with it, `nlda train` repeats the selection in each split

    @field_validator("clusters")
    @classmethod
    def _clusters_are_apart(cls, clusters: Any) -> Any:
        seen = set()
        for name, members in clusters.items() if isinstance(clusters, dict) else ():
            if not members:
                raise ValueError(f"the cluster '{name}' has no inputs")
            for member in members:
                if member in seen:
                    raise ValueError(f"'{member}' is listed twice, and an input can be in one cluster only")
                seen.add(member)
        return clusters

    @model_validator(mode="after")
    def _curve_has_widths(self) -> Self:
        if self.units == "r-curve" and len(set(self.widths)) < 3:
            raise ValueError("units: r-curve needs three or more widths, as in widths: [2, 3, 4, 5, 6, 8]")
        if self.units != "r-curve" and self.widths:
            raise ValueError("widths is read only by units: r-curve")
        return self
