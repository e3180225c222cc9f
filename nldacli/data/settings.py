"""The base of everything that a spec can set."""

from collections.abc import Callable
from numbers import Real
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError, WrapValidator

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
AS_IT_IS = PlainSerializer(lambda value: value)  # for a field that can hold `auto`


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def auto_or(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Let the word `auto` through, so that any other value gets the error of the field's own type."""
    return value if isinstance(value, str) and value == "auto" else validate(value)


def or_advice(advice: str) -> WrapValidator:
    """For a field whose own errors would not say what it takes."""

    def checked(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(checked)


def listed(value: Any) -> Any:
    """A lone value as a list of one."""
    return [value] if isinstance(value, str | Real) else value


def explain(error: ValidationError) -> str:
    """Its first fault, in plain words."""
    first = error.errors()[0]
    path = ".".join(str(step) for step in first["loc"] if isinstance(step, str))
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    if first["type"] == "missing":
        return f"'{path}' is missing"
    shown = "nothing" if first["input"] is None else f"'{str(first['input'])[:60]}'"
    return f"{path} cannot be {shown}: {message}" if path else message
