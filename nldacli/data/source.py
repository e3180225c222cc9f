"""The `data:` mapping of a spec."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from nldacli.data.dataset import Task
from nldacli.data.settings import Positive, listed, or_advice
from nldacli.targets.survival import MOST_HORIZONS

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_FILE_KEYS = ("header", "delimiter", "decimal", "encoding", "sheet", "skip_rows", "transpose", "labels")
# These can be set for a new table.
READING_KEYS = (*_FILE_KEYS, "detection_limit", "date_order", "recode", "new_levels")
# A model applies these to new tables too. They say what columns mean, and never how one file was stored.
SAVED_KEYS = ("detection_limit", "id", "group", "weight", "count", "time", "positive")
ROLE_KEYS = ("id", "weight", "count", "group", "time")

_MISSING_ADVICE = "give values, as in [-999, lost], or values by column, as in {glucose: 0}"
_RECODE_ADVICE = "give pairs of labels by column, as in {sex: {F: Female, M: Male}}"

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
Recodings = Mapping[str, Mapping[str, str]]  # by column and cell, what it is read as; "" is a gap


class DataSource(BaseModel):
    """Where a table is, what its columns are for, and how to read it where the file leaves doubt."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str | None = None
    path: Path | None = None
    openml: Annotated[int, Field(gt=0)] | None = None
    test_path: Path | None = None

    target: Names = ()
    event: str | None = None
    horizons: Annotated[tuple[Positive, ...], BeforeValidator(listed), Field(max_length=MOST_HORIZONS)] = ()
    features: Names = ()
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    several_answers: Names = ()
    id: str | None = None
    weight: str | None = None
    sampling_weights: bool = False
    count: str | None = None
    group: str | None = None
    time: str | None = None
    subgroups: dict[str, tuple[FiniteFloat, ...]] = {}  # by column, the cuts that were given for a number
    independent: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    positive: str | None = None
    order: Names = ()
    task: Task | None = None

    header: bool | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    transpose: bool | None = None
    labels: Path | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    missing: Annotated[Names | dict[str, Names], or_advice(_MISSING_ADVICE)] = ()
    gap_codes: bool = True
    recode: Annotated[dict[str, dict[str, str | None]], or_advice(_RECODE_ADVICE)] = {}
    new_levels: Names = ()
    detection_limit: Literal["limit", "sqrt2", "half", "zero"] | None = None

    @field_validator("subgroups", mode="wrap")
    @classmethod
    def _columns_with_cuts(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """A name, a mapping from names to cuts, or a list of either."""
        given: dict[Any, Any] = {}
        try:
            for item in value if isinstance(value, list | tuple) else [value]:
                given |= item if isinstance(item, dict) else {item: None}
            listed: dict[Any, Any] = {name: [] if cuts in (None, "") else cuts for name, cuts in given.items()}
            found = validate(
                {name: cuts if isinstance(cuts, list | tuple) else [cuts] for name, cuts in listed.items()}
            )
        except (TypeError, ValidationError):
            raise ValueError("give columns, with any cuts for a number, as in [sex, {age: [50, 65]}]") from None
        return {name: tuple(sorted(set(cuts))) for name, cuts in found.items()}

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        character = {**DELIMITERS, "\\t": "\t"}.get(value, value)
        if len(character) != 1 or not character.isascii() or character in '"\r\n':
            raise ValueError(f"give one character, or one of {', '.join(DELIMITERS)}")
        return character

    @field_validator("decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: Any) -> Any:
        return "." if value == "point" else "," if value == "comma" else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"'{value}' is not a text encoding; usual ones are utf-8, cp1252 and utf-16") from None
        return value

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.name, self.path, self.openml)) != 1:
            raise ValueError("give exactly one of name, path and openml")
        if self.order and self.event is not None:
            raise ValueError("order is for classes, and event for a time to an event. Remove one of them")
        for key in ("test_path", "detection_limit", *_FILE_KEYS):
            if self.path is None and getattr(self, key) is not None:
                raise ValueError(f"{key} applies only to a file given with path")
        return self

    @property
    def marks(self) -> tuple[str, ...]:
        """What means a gap in every column."""
        return () if isinstance(self.missing, dict) else self.missing

    @property
    def missing_by_column(self) -> Mapping[str, tuple[str, ...]]:
        return self.missing if isinstance(self.missing, dict) else {}

    @property
    def recodings(self) -> Recodings:
        """`recode`, together with the gaps of single columns."""
        pairs = {name: {old: new or "" for old, new in each.items()} for name, each in self.recode.items()}
        for name, marks in self.missing_by_column.items():
            pairs[name] = pairs.get(name, {}) | dict.fromkeys(marks, "")
        return pairs

    @property
    def named_columns(self) -> tuple[str, ...]:
        inputs = (*self.features, *self.drop, *self.categorical, *self.numeric, *self.keep, *self.several_answers)
        return (*self.target, *filter(None, [self.event]), *inputs, *self.role_columns.values(), *self.subgroups)

    @property
    def role_columns(self) -> dict[str, str]:
        """The columns that describe a row, by their keys."""
        return {key: name for key in ROLE_KEYS if (name := getattr(self, key)) is not None}

    @property
    def role_kinds(self) -> dict[str, Literal["numbers", "labels"]]:
        """How to read the weights, the counts and the groups."""
        kinds: dict[str | None, Literal["numbers", "labels"]] = {
            self.weight: "numbers",
            self.count: "numbers",
            self.group: "labels",
        }
        return {name: kind for name, kind in kinds.items() if name is not None}


def table_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem
