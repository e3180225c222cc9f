"""A saved model's answers for a table, as CSV."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from nldacli.data.new_rows import NewRows
from nldacli.models.archive import SavedModel
from nldacli.models.network.shape import row_blocks
from nldacli.results.columns import Coded, CsvColumn, Texts, csv_lines, csv_parts
from nldacli.results.predictions import free_name

_ROWS_AT_ONCE = 16_384
_MOST_THREADS = 4  # more would wait for the interpreter


def answers_as_csv(
    model: SavedModel, new: NewRows, transform: bool, level: float, reasons: Mapping[str, np.ndarray]
) -> Iterator[bytes]:
    """The id and the kept columns come first, as typed. A row with no known input has only those."""
    inputs, kept = new.inputs, new.texts
    predictor, outcome, classes = model.predictor, model.outcome, model.classes or ()
    if transform:
        header = [f"y{number + 1}" for number in range(predictor.transform(inputs[:1]).shape[1])]
    else:
        bounds = outcome.interval_columns(model.target_names) if predictor.spreads else []
        header = [*outcome.prediction_columns(model.target_names), *bounds, *outcome.probability_columns(classes)]
    labels = Texts([*classes, ""])

    def answers(part: slice) -> list[CsvColumn]:
        rows, is_unknown = inputs[part], ~new.has_input[part]
        if transform:
            return list(np.where(is_unknown, np.nan, predictor.transform(rows).T))
        values, probabilities = predictor.predict(rows, level=level)
        shares = [] if probabilities is None else list(np.where(is_unknown, np.nan, probabilities.T))
        if outcome.has_classes:
            return [Coded(labels, np.where(is_unknown, len(classes), values)), *shares]
        return [*np.where(is_unknown, np.nan, values.T), *shares]

    def lines(part: slice) -> bytes:
        first, last = ([cells[part] for cells in columns.values()] for columns in (kept, reasons))
        return b"".join(csv_lines([*first, *answers(part), *last]))

    header += reasons
    yield from csv_parts([*(free_name(name, header) for name in kept), *header], ())
    yield from _in_threads(lines, row_blocks(len(inputs), _ROWS_AT_ONCE))


def _in_threads(make: Callable[[slice], bytes], parts: Iterable[slice]) -> Iterator[bytes]:
    """In order, and only a few ahead, so that a slow reader of a pipe does not fill the memory."""
    threads, ahead = min(os.cpu_count() or 1, _MOST_THREADS), deque[Future[bytes]]()
    with ThreadPoolExecutor(threads) as pool:
        for part in parts:
            ahead.append(pool.submit(make, part))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
