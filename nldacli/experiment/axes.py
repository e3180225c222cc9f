"""The canonical analysis of a model: what each run records of its axes, and the tables that are made of the records.

Every fold has axes of its own, and a held-out row is placed on those of the model that did not see it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.encoding import ScoreEncoding
from nldacli.data.dataset import Dataset, Row
from nldacli.evidence.canonical import (
    CanonicalAxes,
    ClassPoints,
    axis_figures,
    centroid_margins,
    held_out_correlations,
    matching_turn,
    wilks_tests,
)
from nldacli.evidence.intervals import Difference
from nldacli.evidence.sampling import mutual_training
from nldacli.experiment.loadings import loading_rows
from nldacli.models.predictor import Predictor
from nldacli.results.predictions import free_name

AxisTables = dict[str, list[Row]]

MOST_AXES = 30
_ROWS_OF_A_FOLD = 10_000  # on each side of its split
_ROWS_OF_THE_SAVED_MODEL = 50_000
_CELLS_DESCRIBED = 2_000_000
_FEWEST_ROWS_DESCRIBED = 500
_MOST_INPUTS_TESTED = 300
_MOST_COPIES = 0.03  # the share by which a few rows that are one case may raise a variance, under Wilks's test
_POINTS_DRAWN = 1500
_FEWEST_POINTS_A_CLASS = 60


class FoldAxes(NamedTuple):
    """The held-out rows of one split on its model's axes."""

    rows: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    centroids: np.ndarray  # of the training rows
    split_size: int  # the number of held-out rows, of which `rows` may be a sample
    is_held_out: bool  # not where a model is tested on its training rows


class SavedAxes(NamedTuple):
    """The saved model's axes, on its own training rows."""

    correlations: np.ndarray
    centroids: np.ndarray
    within_sd: np.ndarray
    tests: list[Row]
    loadings: list[Row]


def has_axes(predictor: Predictor) -> bool:
    return predictor.outcome.has_classes and predictor.projects


def _sample(data: Dataset, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their weights. Of too many, a common class is thinned and weighted up, and a rare one is kept whole."""
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if len(rows) <= most:
        return rows, weights
    labels = data.target[rows]
    sizes = np.bincount(labels)
    chances = np.minimum(most / np.count_nonzero(sizes) / sizes.clip(1), 1)[labels]
    is_kept = np.random.default_rng(0).random(len(rows)) < chances
    return rows[is_kept], weights[is_kept] / chances[is_kept]


def _points(data: Dataset, rows: np.ndarray, weights: np.ndarray, values: np.ndarray) -> ClassPoints:
    return ClassPoints(values, data.target[rows], weights, len(data.classes or ()))


def _projected(predictor: Predictor, data: Dataset, rows: np.ndarray, most: int) -> tuple[np.ndarray, ClassPoints]:
    rows, weights = _sample(data, rows, most)
    return rows, _points(data, rows, weights, predictor.transform(data.inputs, rows))


def fold_axes(predictor: Predictor, data: Dataset, train: np.ndarray, test: np.ndarray) -> FoldAxes:
    """Without training rows, the axes and the centroids are those that the model has kept."""
    rows, held_out = _projected(predictor, data, test, _ROWS_OF_A_FOLD)
    if len(train):
        training = _projected(predictor, data, train, _ROWS_OF_A_FOLD)[1]
        axes = CanonicalAxes.of(training)
        values, centroids = axes.project(held_out).values, axes.project(training).centroids
    else:
        values, centroids = held_out.values - held_out.mean, predictor.model.class_means - held_out.mean
    is_held_out = not np.isin(test[:1], train).any()
    return FoldAxes(rows, held_out.weights, values[:, :MOST_AXES], centroids[:, :MOST_AXES], len(test), is_held_out)


def saved_axes(predictor: Predictor, data: Dataset, train: np.ndarray, kind: str) -> SavedAxes:
    training = _projected(predictor, data, train, _ROWS_OF_THE_SAVED_MODEL)[1]
    axes = CanonicalAxes.of(training)
    shown = training.on(axes.project(training).values[:, :MOST_AXES])
    if not len(axes.correlations):  # the model gives every row the same place
        return SavedAxes(axes.correlations, shown.centroids, shown.within_sd, [], [])
    rows, described = _projected(predictor, data, train, _most_described(data))
    described = described.on(axes.project(described).values[:, :MOST_AXES])
    tests: list[Row] = []
    # Thinned rows would not give the statistic exactly.
    if kind == "fisher" and len(training.labels) == len(train) and _suits_wilks_test(predictor, data, train):
        lambdas = axis_figures(axes.correlations)["wilks_lambda"][:MOST_AXES].tolist()
        tests += wilks_tests(described.on(predictor.encoder.encode(data.inputs, rows)), lambdas, len(train))
    loadings = list(loading_rows(data.inputs[rows], data.columns, described))
    return SavedAxes(axes.correlations, shown.centroids, shown.within_sd, tests, loadings)


def _most_described(data: Dataset) -> int:
    return min(max(_CELLS_DESCRIBED // len(data.columns), _FEWEST_ROWS_DESCRIBED), _ROWS_OF_THE_SAVED_MODEL)


def _suits_wilks_test(predictor: Predictor, data: Dataset, train: np.ndarray) -> bool:
    """It needs independent rows of equal weight, and inputs that were not made from the classes."""
    codes, units = predictor.encoder.codes, data.cases.units
    if data.weights is not None or data.cases.times is not None or any(isinstance(c, ScoreEncoding) for c in codes):
        return False
    if sum(code.width for code in codes) > min(_MOST_INPUTS_TESTED, len(train) / 2):
        return False
    return units is None or (np.bincount(units[train]) ** 2).sum() <= (1 + _MOST_COPIES) * len(train)


class _HeldOutAxes(NamedTuple):
    rows: np.ndarray
    points: ClassPoints  # of all folds in one frame, with unit variance within the classes
    correlations: list[Difference]
    margins: np.ndarray  # of the centroids


def _held_out(data: Dataset, folds: Sequence[FoldAxes], frame: np.ndarray, resampled_rows: int) -> _HeldOutAxes:
    """`frame` has the centroids that each fold's own are laid on."""

    def widened(table: np.ndarray) -> np.ndarray:
        """A fold can have more or fewer axes than the saved model."""
        return np.pad(table, ((0, 0), (0, frame.shape[1])))[:, : frame.shape[1]]

    folds = [fold._replace(values=widened(fold.values), centroids=widened(fold.centroids)) for fold in folds]
    rows, weights, values = (np.concatenate(parts) for parts in list(zip(*folds, strict=True))[:3])
    points, groups = _points(data, rows, weights, values), None if data.cases.units is None else data.cases.units[rows]
    mutual = mutual_training([[fold.split_size for fold in folds]], resampled_rows) if resampled_rows else 0.0
    expected = np.concatenate([fold.centroids[data.target[fold.rows]] for fold in folds])
    correlations = held_out_correlations(points, expected, groups, mutual)
    real_axes = int(np.cumprod([correlation.low > 0 for correlation in correlations]).sum())
    turned = [fold.values @ matching_turn(fold.centroids, frame, points.priors, real_axes) for fold in folds]
    points = points.on(np.concatenate(turned))
    points = points.on((points.values - points.mean) / np.nan_to_num(points.within_sd, nan=1.0))
    return _HeldOutAxes(rows, points, correlations, centroid_margins(points, groups))


def axis_tables(
    model: str, data: Dataset, saved: SavedAxes | None, folds: Sequence[FoldAxes], resampled_rows: int = 0
) -> AxisTables:
    """axes, centroids, loadings and projection, as far as there are rows for them. `folds` are of one repeat."""
    frame = saved.centroids if saved is not None else folds[0].centroids if folds else np.empty((0, 0))
    if not frame.size:
        return {}
    tested = _held_out(data, folds, frame, resampled_rows) if folds else None
    is_telling = tested is not None and folds[0].is_held_out and np.count_nonzero(tested.points.priors) > 1
    held_out = tested if is_telling else None
    tables = {
        "axes": list(_axis_rows(saved, held_out)),
        "centroids": list(_centroid_rows(data, frame.shape[1], saved, held_out)),
        "loadings": [] if saved is None else saved.loadings,
    }
    named: AxisTables = {name: [{"model": model, **row} for row in rows] for name, rows in tables.items() if rows}
    return named if tested is None else named | {"projection": _point_rows(model, data, tested.rows, tested.points)}


def new_row_tables(model: str, predictor: Predictor, data: Dataset, rows: np.ndarray) -> AxisTables:
    """For rows that the model has never seen."""
    described, points = _projected(predictor, data, rows, _most_described(data))
    tables = axis_tables(model, data, None, [fold_axes(predictor, data, rows[:0], rows)])
    return description_tables(model, data, described, points) | tables


def description_tables(model: str, data: Dataset, rows: np.ndarray, points: ClassPoints) -> AxisTables:
    """The loadings and a sample of points, which say nothing of how well the axes do."""
    points = points.on(points.values[:, :MOST_AXES])
    loadings = loading_rows(data.inputs[rows], data.columns, points)
    return {
        "loadings": [{"model": model, **row} for row in loadings],
        "projection": _point_rows(model, data, rows, points),
    }


def _axis_rows(saved: SavedAxes | None, held_out: _HeldOutAxes | None) -> Iterator[Row]:
    def rows_of(which: str, correlations: np.ndarray, tests: Sequence[Row]) -> Iterator[Row]:
        figures = axis_figures(correlations)
        for axis in range(min(len(correlations), MOST_AXES)):
            own = {name: float(values[axis]) for name, values in figures.items()}
            yield {"axis": axis + 1, "rows": which, **own, **(tests[axis] if axis < len(tests) else {})}

    if saved is not None:
        yield from rows_of("training", saved.correlations, saved.tests)
    if held_out is not None:
        tests = [{"low": low, "high": high, "p_value": p_value} for _, low, high, p_value in held_out.correlations]
        yield from rows_of("held-out", np.array([each.estimate for each in held_out.correlations]), tests)


def _centroid_rows(data: Dataset, axes: int, saved: SavedAxes | None, held_out: _HeldOutAxes | None) -> Iterator[Row]:
    columns = {} if saved is None else {"training": saved.centroids / saved.within_sd}
    if held_out is not None:
        centroids = np.where(held_out.points.priors[:, None] > 0, held_out.points.centroids, np.nan)
        columns |= {"held_out": centroids, "low": centroids - held_out.margins, "high": centroids + held_out.margins}
    for label, name in enumerate(data.classes or ()):
        for axis in range(axes):
            yield {"class": name, "axis": axis + 1} | {key: float(table[label, axis]) for key, table in columns.items()}


def _point_rows(model: str, data: Dataset, rows: np.ndarray, points: ClassPoints) -> list[Row]:
    """Few enough to draw, with a rare class whole."""
    names, rng = data.classes or ("",), np.random.default_rng(0)
    labels = data.target[rows] if data.classes else np.zeros(len(rows), int)
    most = max(_FEWEST_POINTS_A_CLASS, _POINTS_DRAWN // len(names))
    places = np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:most] for label in range(len(names))])
    drawn: list[Row] = []
    for place in places[np.argsort(rows[places], kind="stable")]:
        row, values = rows[place], points.values[place].tolist()
        cells = {"model": model, "row": int(data.row_numbers[row]), "class": names[labels[place]]}
        cells |= {f"y{axis}": float(f"{value:.7g}") for axis, value in enumerate(values, 1)}
        cells |= {} if data.weights is None else {"weight": float(data.weights[row])}
        drawn.append(cells if data.ids is None else {free_name(str(data.id_name), list(cells)): data.ids[row], **cells})
    return drawn
