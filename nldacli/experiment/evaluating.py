"""The work of `nlda evaluate`: a saved model, as it is, on new labelled rows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.data.readers.table import counted, quoted
from nldacli.data.source import DataSource
from nldacli.data.splits import Split
from nldacli.errors import InputError, TrainingError
from nldacli.experiment.axes import has_axes, new_row_tables
from nldacli.experiment.description import data_facts
from nldacli.experiment.new_cases import load_new_cases
from nldacli.experiment.runs import Draw, drawn_points, score_fit
from nldacli.experiment.scoring import Result, score_tables, split_tables
from nldacli.models.archive import SavedModel
from nldacli.models.interface import Fit
from nldacli.results.files import Row
from nldacli.results.writing import write_results

_FEW_EVENTS = 100  # the usual rule of thumb for an external validation


@dataclass(frozen=True)
class Evaluating:
    model: Path
    table: Path
    saved: SavedModel
    data: Dataset
    settings: dict[str, Any]  # the keys of `data` that the user set

    @classmethod
    def read(cls, model: Path, saved: SavedModel, table: Path, given: DataSource | None) -> Self:
        data = load_new_cases(table, model, saved, given)
        settings = {} if given is None else given.model_dump(mode="json", exclude_unset=True, exclude={"path"})
        decision = saved.predictor.decision
        if decision is not None and decision.positive is not None and "positive" not in settings:
            data = replace(data, positive=decision.positive)
        return cls(model, table, saved, data, settings)

    @property
    def notices(self) -> list[str]:
        notices, data = list(self.data.notices), self.data
        if data.positive is not None and 0 < (events := int(np.sum(data.target == data.positive))) < _FEW_EVENTS:
            notices.append(
                f"With {counted(events, 'positive row')} the intervals are wide; {_FEW_EVENTS} or more are advised."
            )
        return notices

    def carry_out(self, folder: Path) -> list[str]:
        """Write the folder, and return the notes to show to the user."""
        saved, name, rows = self.saved, self.model.stem, np.arange(len(self.data.inputs))
        shifts = list(self._shift_rows())
        data = replace(self.data, warnings=(*self._warnings(shifts), *self.data.warnings))
        try:
            priors = (saved.options or {}).get("priors")
            scores = score_fit(Fit(saved.predictor), data, Split(0, 0, rows[:0], rows), None, priors)
        except TrainingError as error:
            raise InputError(f"{self.table}: {error}. Look for extreme values in the inputs.") from None
        scores["figures"]["train_rows"] = saved.training and saved.training.count
        tables = score_tables([Result(name, Draw("test", 0, 0.0, 0, 0, 0), scores)], data)
        tables["projection"] = [{"model": name} | point for point in drawn_points(saved.predictor, data, rows)]
        if has_axes(saved.predictor):
            tables |= new_row_tables(name, saved.predictor, data, rows)
        keys = {key: saved.read_options.get(key) for key in ("weight", "group")} | self.settings
        digest = hashlib.sha256(
            data.target.tobytes() + (b"" if data.cases.units is None else data.cases.units.tobytes())
        )
        manifest = {
            "command": "evaluate",
            "model_file": self.model.as_posix(),
            "rows_hash": digest.hexdigest(),
            "training_outcome": saved.training and saved.training.outcome,
            "data": data_facts(data),
            "spec": {
                "data": keys
                | {"path": self.table.as_posix(), "weight": keys["weight"] if data.weights is not None else None},
                "evaluation": {"split": "external", "repeats": 1},
                "models": [{"name": name, **(saved.options or {})}],
            },
            "final_models": {name: {"threshold": scores["figures"].get("threshold")}},
        }
        return write_results(
            folder, manifest, *split_tables(tables | {"shifts": shifts}), inputs=[self.model, self.table]
        )

    def _shift_rows(self) -> Iterator[Row]:
        if (training := self.saved.training) is None:
            return
        data = self.data
        rows_per_unit = 1 if data.cases.units is None else len(data.cases.units) / len(np.unique(data.cases.units))
        for column, shift in zip(data.columns, training.shifts(data.inputs, data.columns, rows_per_unit), strict=True):
            row = {"input": column.name, "is_category": column.categories is not None, **shift._asdict()}
            if levels := column.categories:
                for side in ("training", "new"):
                    row[side] = levels[int(row[side])] if 0 <= row[side] < len(levels) else None
            yield row

    def _warnings(self, shifts: list[Row]) -> Iterator[str]:
        if moved := sorted((row for row in shifts if row["has_moved"]), key=lambda row: -row["moved_share"]):
            yield (
                f"The distribution of {quoted(row['input'] for row in moved)} has moved since training. Check units "
                "and coding; shifts.csv has the details."
            )
        if classes := self.data.classes:
            counts = np.bincount(self.data.target, minlength=len(classes))
            if absent := [name for name, count in zip(classes, counts, strict=True) if not count]:
                yield f"No row is of the class {quoted(absent)}, so the figures say nothing about finding it."
