"""The rows of a labelled table on which a saved model may be judged: those of cases that it never saw."""

import io
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nldacli.data.cases.finding import CaseSearch
from nldacli.data.cases.overlap import SeenRows, lasting_hashes, without_seen_rows
from nldacli.data.dataset import Dataset
from nldacli.data.new_rows import read_labelled
from nldacli.data.source import DataSource
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model

SEEN_ROWS = "training-rows.npz"  # in a results folder, and not in its models/, which people send on


def seen_rows_file(data: Dataset, first_model: bytes) -> bytes:
    """Of the inputs that the folder's models use, which after a selection are all that a later table need have."""
    names = {column.name for column in load_model(io.BytesIO(first_model)).columns}
    data = data if len(names) == len(data.columns) else data.keeping(names)
    return SeenRows.of(data if data.test_start is None else data.of_rows(np.arange(data.test_start))).to_bytes()


def load_new_cases(table: Path, model_path: Path, saved: SavedModel, given: DataSource | None) -> Dataset:
    data, tags, source = read_labelled(table, saved, given)
    if source.independent:
        return data
    search = CaseSearch(data, tags, source.model_copy(update={"features": [column.name for column in data.columns]}))
    search.find_cases()
    seen = _seen_rows(model_path, saved, data)
    if seen is not None:
        return without_seen_rows(search.data, search.tags, seen)
    notice = (
        f"{model_path.name} holds no training rows, and {SEEN_ROWS} is not in a results folder around it. So these "
        "rows are taken for new cases."
    )
    return replace(search.data, notices=(*search.data.notices, notice))


def _seen_rows(model_path: Path, saved: SavedModel, data: Dataset) -> SeenRows | None:
    """From the model's results folder or, failing that, from the little that its file says."""
    training, path = saved.training, model_path.resolve().parent.parent / SEEN_ROWS
    if training is None:
        return None
    if path.is_file():
        try:
            seen = SeenRows.read(path)
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise InputError(f"{path} is damaged. Run the training command again, which writes it anew.") from None
        if training.is_of(seen.hashes):
            return seen
    if training.is_of(hashes := lasting_hashes(data.inputs)):
        return SeenRows.of_hashes(hashes)
    return None if training.hashes is None else SeenRows.of_hashes(training.hashes)
