"""A saved model's answers for a table, as CSV."""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from nldacli.models.archive import SavedModel
from nldacli.models.network.shape import row_blocks
from nldacli.results.files import csv_writer, guarded
from nldacli.results.predictions import answer_columns, free_name

_ROWS_AT_ONCE = 65_536


def write_predictions(
    file: IO[str], model: SavedModel, inputs: np.ndarray, kept: Mapping[str, np.ndarray], transform: bool
) -> None:
    """`kept` are columns of the table, as typed. They come first."""
    predictor, writer, classes = model.predictor, csv_writer(file), model.classes or ()
    if transform:
        header = [f"y{number + 1}" for number in range(predictor.transform(inputs[:1]).shape[1])]
    else:
        header = [*answer_columns("prediction", model.target_names), *(f"p_{name}" for name in classes)]
    writer.writerow([*(guarded(free_name(name, header)) for name in kept), *header])
    labels = np.array([guarded(name) for name in classes], object)
    for part in row_blocks(len(inputs), _ROWS_AT_ONCE):
        columns: list[Any] = [map(guarded, cells[part]) for cells in kept.values()]
        if transform:
            columns += predictor.transform(inputs[part]).T.tolist()
        else:
            values, probabilities = predictor.predict(inputs[part])
            columns += values.T.tolist() if probabilities is None else [labels[values], *probabilities.T.tolist()]
        writer.writerows(zip(*columns, strict=True))
