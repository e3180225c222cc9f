"""From scikit-learn's X, y, weights and groups to a Dataset, through the readers and checks that files go through."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_X_y, validate_data

from nldacli.data.cases.finding import CaseSearch
from nldacli.data.cases.structure import Cases
from nldacli.data.cases.tags import Tags
from nldacli.data.columns.events import event_codes
from nldacli.data.columns.gap_codes import find_gap_codes, without_gap_codes
from nldacli.data.columns.matching import respelt
from nldacli.data.columns.ranges import bounded, with_ranges
from nldacli.data.dataset import Column, Dataset
from nldacli.data.loading import choose_inputs
from nldacli.data.new_rows import known_inputs
from nldacli.data.notation import cell_text, is_number
from nldacli.data.readers.frames import read_frame
from nldacli.data.source import DataSource
from nldacli.errors import DataWarning, InputError, counted, quoted, suggest
from nldacli.models.archive import SavedModel
from nldacli.targets.interface import Outcome

_MOST_MEAN_REPEATS = 20  # larger whole-number weights stay weights, to spare memory
_AS_MATRIX: dict[str, Any] = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}
# Messages name the keys of a spec. This is what takes their place in Python.
_IN_PYTHON = {
    "data.group": "pass the column to fit as groups",
    "data.drop": "drop the column from X",
    "data.missing": "replace the value with NaN",
    "data.keep": "pass an array to keep it",
    "data.independent": "pass groups='independent' to fit",
    "data.recode": "replace the labels in X",
    "data.detection_limit": "replace such values with numbers",
}
# The default `na_values` of pandas.read_csv and read_excel, but for the empty cell.
_READ_AS_GAPS = frozenset(
    "#N/A|#N/A N/A|#NA|-1.#IND|-1.#QNAN|-NaN|-nan|1.#IND|1.#QNAN|<NA>|N/A|NA|NULL|NaN|None|n/a|nan|null".split("|")  # noqa: SIM905
)
_KEEP_NA = "Read the table with keep_default_na=False, and write a true gap as an empty string."


@dataclass(frozen=True)
class FitArguments:
    """The checked arguments of `fit`, without the rows of weight 0."""

    names: tuple[str, ...]  # of all of X's columns
    columns: tuple[Column, ...]  # those that are inputs
    inputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    tags: Tags
    are_independent: bool
    is_frame: bool
    outcome_of: Callable[[np.ndarray], Outcome | None] = lambda target: None  # where the target alone does not tell it

    def dataset(
        self, target: np.ndarray, classes: tuple[str, ...] | None, positive: int | None = None
    ) -> tuple[Dataset, np.ndarray]:
        """The checked table, and its rows to fit on. A row with a whole-number weight is among them that often."""
        if not np.isfinite(target).all():  # scikit-learn checks a y of objects before it makes numbers of them
            raise InputError("y contains infinity or NaN. Correct it, or drop the row.")
        columns = with_ranges(self.columns, self.inputs)
        cases = Cases(self.groups)
        data = Dataset("X", self.inputs, columns, target, ("y",), classes, weights=self.weights, cases=cases)
        data = self._with_cases(
            replace(data, positive=positive, file_columns=self.names, stated_outcome=self.outcome_of(target))
        )
        rows, groups, weights = _canonical_order(data.inputs, data.target), data.cases.units, data.weights
        if weights is not None and (weights == weights.round()).all() and weights.mean() <= _MOST_MEAN_REPEATS:
            if groups is None and weights.max() > 1:
                groups = np.arange(len(rows))  # or a row's repeats would validate each other
            rows, weights = np.repeat(rows, weights[rows].astype(int)), None
        if groups is not None:  # numbered in the canonical order too
            numbers = np.empty(len(groups), np.int64)
            numbers[rows] = pd.factorize(groups[rows])[0]
            groups = numbers
        cases = Cases(groups) if data.cases.blocks is None else data.cases  # blocks are in order of time already
        return replace(data, weights=weights, cases=cases, stated_outcome=self.outcome_of(data.target[rows])), rows

    def _with_cases(self, data: Dataset) -> Dataset:
        """As a command finds them. Nothing stops a fit, since it reports no figure that could mislead."""
        chosen = () if self.is_frame else self.names  # whoever builds an array has chosen its columns
        search = CaseSearch(data, self.tags, DataSource(name="X", independent=self.are_independent, numeric=chosen))
        search.find_cases()
        search.leave_out_running_numbers()
        found = search.data
        _warn(found.notices)
        if copies := search.target_copies():
            _warn([f"{quoted(copies)} restates y. Unless it is known before the outcome, drop the column from X."])
        if len(found.inputs) == len(data.inputs):
            return found
        # The real rows take over the weight of those that oversampling made up, which keeps the intended balance.
        wanted, left = (np.bincount(each.target, each.weights) for each in (data, found))
        weights = (wanted / left)[found.target] * (1 if found.weights is None else found.weights)
        return replace(found, weights=weights)


def training_rows(estimator: BaseEstimator, X: Any, y: Any, weights: Any, groups: Any, **about_y: bool) -> FitArguments:
    """Also sets the estimator's `n_features_in_` and `feature_names_in_`."""
    frame, y = as_pandas(X), _known_target(y)
    tags: Tags = {}
    if frame is None or frame.empty:
        inputs, y = check_X_y(X, y, **_AS_MATRIX, **about_y, estimator=estimator)
        validate_data(estimator, inputs, skip_check_array=True)
        names = tuple(str(number + 1) for number in range(inputs.shape[1]))
        inputs, columns, notices = find_gap_codes(inputs, tuple(map(Column, names)))
        _warn(notices)
    else:
        validate_data(estimator, frame, skip_check_array=True)
        table = read_frame("X", frame)
        with _errors_with_remedies():
            inputs, (columns, _, notices), tags = choose_inputs(table)
        inputs, y = check_X_y(inputs, y, **_AS_MATRIX, **about_y, estimator=estimator)
        names = table.names
        _warn(notice for notice in notices if notice.startswith(("Left out", "Far from")))
    kept: Any = slice(None)
    if weights is not None:
        weights = checked_weights(weights, len(y))
        kept = weights > 0
        weights = weights[kept]
    are_independent = isinstance(groups, str) and groups == "independent"
    groups = None if groups is None or are_independent else _group_numbers(groups, len(y))[kept]
    tags = {name: values[kept] for name, values in tags.items()}
    return FitArguments(
        names, columns, inputs[kept], y[kept], weights, groups, tags, are_independent, frame is not None
    )


def classes_of(y: np.ndarray, user: str = "a classifier") -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y has one class, {classes[0]}, and {user} needs two or more.")
    return classes, labels


def new_inputs(
    estimator: BaseEstimator,
    X: Any,
    columns: Sequence[Column],
    positions: list[int] | None,
    missing: Sequence[str] = (),
) -> np.ndarray:
    """A fitted model's inputs. `positions` are those of its columns in X, if it does not use them all.

    `missing` are the marks for a gap that the model was trained with.
    """
    frame = as_pandas(X)
    if frame is None or frame.empty:
        levels = (level for column in columns for level in column.categories or ())
        if frame is None and not all(is_number(level) or level.lower() in ("true", "false") for level in levels):
            raise InputError("The model was fitted on a DataFrame with categories, and so needs a DataFrame.")
        inputs = validate_data(estimator, X, reset=False, **_AS_MATRIX)
        inputs = inputs if positions is None else inputs[:, positions]
        frame = pd.DataFrame(inputs) if missing or any(column.categories for column in columns) else None
    else:
        trained = list(getattr(estimator, "feature_names_in_", ()))
        if frame is not X and set(trained) == set(frame.columns):
            frame = frame[trained]  # scikit-learn's conventions refuse another order in pandas only
        validate_data(estimator, frame, reset=False, skip_check_array=True)
        frame = frame if positions is None else frame.iloc[:, positions]
    notices: list[str] = []
    if frame is not None:
        table = read_frame("X", frame.set_axis([column.name for column in columns], axis=1))
        with _errors_with_remedies():
            inputs, notices = known_inputs(table, columns, missing)
    else:
        inputs = without_gap_codes(inputs, columns)
    inputs, far = bounded(inputs, columns, "X")
    _warn([*notices, *far])
    return inputs


def follow_up_target(y: Any) -> np.ndarray | None:
    """(rows, 2) times and events, from a frame that names them or scikit-survival's array. None for any other y."""
    frame = as_pandas(y)
    if isinstance(y, np.ndarray) and y.dtype.names:
        frame = pd.DataFrame(y)
        if [y.dtype[name].kind == "b" for name in y.dtype.names] == [True, False]:
            frame.columns = ["event", "time"]
    if frame is None or not {"time", "event"} <= set(frame.columns):
        return None
    if frame["time"].dtype.kind not in "iuf":
        raise InputError("The time in y must be numbers: how long each row was followed, in one unit.")
    times, (places, labels) = frame["time"].to_numpy(float, na_value=np.nan), pd.factorize(frame["event"])
    problems = "The time in y is missing", "The time in y is negative", "The event in y is missing"
    for faults, problem in zip((~np.isfinite(times), times < 0, places < 0), problems, strict=True):
        if faults.any():
            raise InputError(f"{problem} at position {faults.argmax()}. Correct it, or drop the row.")
    try:
        codes = event_codes([cell_text(label) for label in labels.tolist()], "event")
    except InputError as error:
        raise InputError(f"{error} In Python, give the event as True or False.") from None
    return np.column_stack([times, np.array(list(codes.values()))[places]])


def by_name(X: Any, names: Iterable[str]) -> Any:
    """These columns of a frame, whatever else it has and in whatever order. Anything else as it is."""
    if (frame := as_pandas(X)) is None:
        return X
    names = list(names)
    frame = frame.set_axis(respelt([str(name) for name in frame.columns], names), axis=1)
    if absent := [name for name in names if name not in frame]:
        raise InputError(f"X lacks {quoted(absent)}, which the model needs. {suggest(absent[0], frame.columns)}")
    return frame[names]


def as_pandas(X: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table as a pandas frame; None for anything else."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas") and hasattr(X, "schema"):
        return X.to_pandas()
    return X if isinstance(X, pd.DataFrame) else None


def _known_target(y: Any) -> Any:
    """scikit-learn's check misses None and pandas' NA, and makes floats of nullable integers and booleans."""
    if not isinstance(y, list | tuple | np.ndarray) and not hasattr(y, "to_numpy"):
        return y
    if isinstance(y, np.ndarray) and y.dtype.names:
        raise InputError("y is a structured array. For a time to an event, use NLDASurvival.")
    gaps = np.atleast_1d(pd.isna(np.asarray(y, object if isinstance(y, list | tuple) else None)))
    if gaps.any():
        position = np.nonzero(gaps)[0][0]
        raise InputError(f"y contains NaN or another gap at position {position}. Correct it, or drop the row.")
    return np.asarray(y)


def checked_weights(given: Any, rows: int) -> np.ndarray:
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows.")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight cannot be negative, nor can every weight be zero.")
    return weights


def _group_numbers(given: Any, rows: int) -> np.ndarray:
    labels = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"groups has the shape {labels.shape}, and needs one label for each of the {rows} rows.")
    numbers = pd.factorize(labels.ravel())[0]
    if numbers.min() < 0:
        raise InputError(f"groups has no label at position {numbers.argmin()}. Give every row a group.")
    return numbers


def _canonical_order(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rows sorted by their bytes, so that the inner folds do not depend on the order in which they came."""
    by_target = np.lexsort(target.reshape(len(target), -1).T)
    as_bytes = np.ascontiguousarray(inputs).view(np.dtype((np.void, inputs.itemsize * inputs.shape[1])))[:, 0]
    return by_target[np.argsort(as_bytes[by_target], kind="stable")]


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        message = message.partition(" To use it as a number")[0]  # Python has no such key, and the flag loses nothing
        warnings.warn(_with_remedies(message), DataWarning, stacklevel=5)


def _with_remedies(message: str) -> str:
    return message + "".join(f" In Python, {remedy}." for key, remedy in _IN_PYTHON.items() if key in message)


@contextmanager
def _errors_with_remedies() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (_with_remedies(str(error)),)
        raise


def restore_levels(X: Any, model: SavedModel) -> Any:
    """A pandas frame with a level, such as None or NA, in place of the NaN that pandas made of it.

    The commands read such levels as they are typed. Anything but a pandas frame is returned as it is.
    """
    if not isinstance(X, pd.DataFrame) or not X.columns.is_unique:
        return X
    for index, column in enumerate(model.columns):
        cells = (*(column.categories or column.answers), *(old for old, new in column.recoded if new))
        levels = sorted(_READ_AS_GAPS.intersection(cells))
        if not levels or column.source not in X:
            continue
        values = X[column.source]
        if not values.hasnans or values.isin(_READ_AS_GAPS).any():  # then pandas has kept the levels
            continue
        had_gaps = model.training is not None and model.training.bin_counts[index, -1] > 0
        if had_gaps and model.python is not None:  # it was fitted on a frame in which NaN was a gap
            continue
        found = f"'{column.source}' has NaN in {counted(int(values.isna().sum()), 'row')}"
        if had_gaps or len(levels) > 1:
            raise InputError(f"{found}, which may be a gap, or what pandas makes of {quoted(levels)}. {_KEEP_NA}")
        message = f"{found}, which is read as its level '{levels[0]}', since pandas makes NaN of that. {_KEEP_NA}"
        warnings.warn(message, DataWarning, stacklevel=4)
        X = X.assign(**{column.source: values.astype(object).where(values.notna(), levels[0])})
    return X
