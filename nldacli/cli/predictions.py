"""A saved model's answers for a table, as CSV."""

from typing import IO

import numpy as np

from nldacli.models.archive import SavedModel
from nldacli.models.network.shape import row_blocks
from nldacli.results.files import csv_writer, guarded

_ROWS_AT_ONCE = 65_536


def write_predictions(file: IO[str], model: SavedModel, inputs: np.ndarray, transform: bool) -> None:
    predictor, writer = model.predictor, csv_writer(file)
    classes = model.classes or ()
    if transform:
        writer.writerow(f"y{number + 1}" for number in range(predictor.model.vectors.shape[1]))
    elif classes or len(model.target_names) == 1:
        writer.writerow(["prediction", *(f"p_{name}" for name in classes)])
    else:
        writer.writerow(f"prediction_{name}" for name in model.target_names)
    labels = [guarded(name) for name in classes]
    for part in row_blocks(len(inputs), _ROWS_AT_ONCE):
        if transform:
            writer.writerows(predictor.transform(inputs[part]).tolist())
            continue
        values, probabilities = predictor.predict(inputs[part])
        if probabilities is None:
            writer.writerows(values.tolist())
        else:
            rows = zip(values.tolist(), probabilities.tolist(), strict=True)
            writer.writerows([labels[label], *shares] for label, shares in rows)
