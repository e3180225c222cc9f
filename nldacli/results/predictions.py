"""predictions.csv: a line for each model, repeat and tested row. Every figure can be computed again from it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.evidence.comparison import RESAMPLED_SPLITS, Answers, Comparison, Place, Population, Truth, pool
from nldacli.results.columns import Coded, CsvColumn, Texts, unguarded, write_columns
from nldacli.results.folder import RUN_AGAIN, DamagedResultsError
from nldacli.results.reading import Results, grouped, number

_PLACE = ("model", "repeat", "fold", "row")


def free_name(name: str, taken: Sequence[str]) -> str:
    """The name for a column of the user's, which yields to one of ours."""
    while name in taken:
        name = f"input_{name}"
    return name


def write_predictions(data: Dataset, models: Mapping[str, Mapping[Place, Answers]], path: Path) -> None:
    extras = {"weight": data.weights, "group": None if data.cases.units is None else data.cases.units + 1}
    given = {name: values for name, values in extras.items() if values is not None}
    outcome, targets = data.outcome, data.target_names
    shares = outcome.probability_columns(data.classes or ())
    answers = [*outcome.prediction_columns(targets), *outcome.interval_columns(targets)]
    header = [*_PLACE, *outcome.target_columns(targets), *answers, *shares, *given]
    ids = None if data.ids is None else Texts(data.ids)
    if ids is not None:
        header.insert(0, free_name(str(data.id_name), [*header, *extras]))
    names, classes = Texts(models), Texts(data.classes or ())

    def blocks() -> Iterator[list[CsvColumn]]:
        for position, splits in enumerate(models.values()):
            for repeat, (folds, (rows, predicted, probabilities)) in pool(splits).items():
                block: list[CsvColumn] = [] if ids is None else [Coded(ids, rows)]
                block += [Coded(names, position), repeat, folds, data.row_numbers[rows]]
                for values in data.target[rows], predicted:
                    block += [Coded(classes, values)] if outcome.has_classes else list(values.T)
                block += [None] * (len(answers) - predicted[0].size)  # for a model without intervals
                block += [None] * len(shares) if probabilities is None else list(probabilities.T)
                yield [*block, *(values[rows] for values in given.values())]

    write_columns(path, header, blocks())


def read_populations(results: Results) -> dict[str, Population]:
    """For each model whose test rows were weighted to its priors, the shares of the classes."""
    rows = [row for row in results.table("flow") if row["part"] == "population"]
    return {model: tuple(number(row, "share") for row in own) for model, own in grouped(rows, "model").items()}


def _row_keys(row_numbers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """One key for each case: under `data.count` a row stands for several, which each repeat lists one after another."""
    lines = np.arange(len(row_numbers))
    is_new_row = np.ones(len(lines), bool)
    is_new_row[1:] = (np.diff(row_numbers) != 0) | np.diff(places[:, :2], axis=0).any(axis=1)
    occurrences = lines - np.maximum.accumulate(np.where(is_new_row, lines, 0))
    return row_numbers * (occurrences.max(initial=0) + 1) + occurrences


def read_predictions(results: Results) -> Comparison:
    """The table of the result is made of the rows that were tested."""
    import pyarrow as pa
    from pyarrow import csv

    path, outcome, classes = results.path_of("predictions"), results.outcome, results.classes
    actual_columns = outcome.target_columns(results.targets)
    predicted_columns = [*outcome.prediction_columns(results.targets), *outcome.interval_columns(results.targets)]
    shares = outcome.probability_columns(classes)
    types = dict.fromkeys([*actual_columns, *predicted_columns], pa.string() if outcome.has_classes else pa.float64())
    types |= dict.fromkeys([*shares, "weight", "group"], pa.float64())
    types |= dict.fromkeys(_PLACE, pa.int64()) | {"model": pa.string()}
    wanted = csv.ConvertOptions(column_types=types, include_columns=list(types), include_missing_columns=True)
    try:
        table = csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=wanted)

        def positions(column: str, known: Sequence[str]) -> np.ndarray:
            coded = table[column].combine_chunks().dictionary_encode()
            found = [known.index(unguarded(name)) for name in coded.dictionary.to_pylist()]
            return np.array(found, int)[coded.indices.to_numpy()]

        def numbers(columns: Sequence[str]) -> np.ndarray:
            return np.array([table[column].to_numpy() for column in columns]).reshape(len(columns), len(table)).T

        actual, predicted = (
            positions(names[0], classes) if outcome.has_classes else numbers(names)
            for names in (actual_columns, predicted_columns)
        )
        places = np.column_stack([positions("model", results.models), numbers(["repeat", "fold"])])
        if len(places) != sum(run["test_rows"] for run in results.table("runs") if run["status"] == "ok"):
            raise ValueError
    except (OSError, ValueError, pa.ArrowException):
        raise DamagedResultsError(f"{path} is missing, is cut short or has been changed. {RUN_AGAIN}") from None
    row_numbers = table["row"].to_numpy()
    _, first, rows = np.unique(_row_keys(row_numbers, places), return_index=True, return_inverse=True)
    weights, groups = (None if table[name].null_count else numbers([name])[first, 0] for name in ("weight", "group"))
    probabilities = numbers(shares) if shares else None
    models: dict[str, dict[Place, Answers]] = {}
    order = np.lexsort((rows, *places.T[::-1]))
    for lines in filter(len, np.split(order, np.flatnonzero(np.diff(places[order], axis=0).any(axis=1)) + 1)):
        model, repeat, fold = places[lines[0]].tolist()
        own = None if probabilities is None or np.isnan(probabilities[lines[0], 0]) else probabilities[lines]
        models.setdefault(results.models[model], {})[repeat, fold] = Answers(rows[lines], predicted[lines], own)
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    positive = None if results.positive is None else classes.index(results.positive)
    truth = Truth(outcome, actual[first], weights, groups, positive, row_numbers[first])
    is_resampled = results.evaluation["split"] in RESAMPLED_SPLITS
    resampled_rows = results.data["resampled_rows"] if is_resampled else 0
    return Comparison(truth, models, read_populations(results), resampled_rows)
