"""From the tables and models of an experiment to the files of its results folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.experiment.description import data_facts
from nldacli.experiment.new_cases import SEEN_ROWS, seen_rows_file
from nldacli.experiment.runs import shown_rows
from nldacli.experiment.scoring import split_tables
from nldacli.experiment.study import Study
from nldacli.results.files import Row
from nldacli.results.folder import MODELS
from nldacli.results.writing import Content, write_results

_MOST_INPUTS_DRAWN = 3

Tables = dict[str, list[Row]]


def scatter_table(study: Study) -> list[Row]:
    """Some of the rows themselves, where there are so few inputs that they can be drawn."""
    data = study.data
    if len(data.columns) > _MOST_INPUTS_DRAWN or any(column.categories for column in data.columns):
        return []
    rows = shown_rows(data, study.final_draw.split(data).test)
    targets = data.target[rows, 0] if data.classes is None else np.array(data.classes)[data.target[rows]]
    return [
        {"row": int(data.row_numbers[row]), "target": target}
        | {f"x{number}": value for number, value in enumerate(values, 1)}
        for row, target, values in zip(rows.tolist(), targets.tolist(), data.inputs[rows].tolist(), strict=True)
    ]


def write_folder(
    folder: Path,
    study: Study,
    tables: Mapping[str, Any],
    models: Mapping[str, bytes | None],
    details: Mapping[str, Any],
    files: Mapping[str, Content] | None = None,
) -> list[str]:
    """`details` go into the manifest. A model of None has no file. Returns the notes to show to the user."""
    manifest = {"data_hash": study.data_hash, "rows_hash": study.rows_hash, "data": data_facts(study.data), **details}
    short, long = split_tables(tables)
    saved = {f"{MODELS}/{name}.npz": content for name, content in models.items() if content}
    contents = long | saved | dict(files or {})
    if saved:
        contents[SEEN_ROWS] = seen_rows_file(study.data, next(iter(saved.values())))
    return write_results(
        folder, manifest, short, contents, inputs=study.spec.files, experiment=study.facts(details["spec"])
    )


def resolved_spec(study: Study, folder: Path, repeats: int) -> dict[str, Any]:
    return {
        "name": study.spec.name,
        "data": study.data_mapping(folder),
        "evaluation": study.evaluation.model_dump(exclude_none=True) | {"split": study.split, "repeats": repeats},
        "models": [
            {"name": name} | options.model_dump(mode="json", exclude_unset=True) for name, options, _ in study.models
        ],
    }
