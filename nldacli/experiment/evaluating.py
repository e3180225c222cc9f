"""The work of `nlda evaluate`: a saved model, as it is, on new labelled rows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nldacli.data.dataset import Dataset, Row
from nldacli.data.source import DataSource
from nldacli.data.splits import Split
from nldacli.errors import InputError, TrainingError, counted, quoted
from nldacli.experiment.axes import has_axes, new_row_tables
from nldacli.experiment.description import data_facts
from nldacli.experiment.new_cases import load_new_cases
from nldacli.experiment.runs import Draw, drawn_points, score_fit
from nldacli.experiment.scoring import Result, score_tables, split_tables
from nldacli.experiment.shifts import ShiftCheck, shift_warnings
from nldacli.models.archive import SavedModel
from nldacli.models.interface import Fit
from nldacli.models.provenance import descent
from nldacli.results.writing import write_results

_FEW_EVENTS = 100  # the usual rule of thumb for an external validation


@dataclass(frozen=True)
class Evaluating:
    model: Path
    table: Path
    saved: SavedModel
    data: Dataset
    settings: dict[str, Any]  # the keys of `data` that the user set
    check: ShiftCheck

    @classmethod
    def read(cls, check: ShiftCheck, given: DataSource | None) -> Self:
        data = load_new_cases(check.table, check.model, check.saved, given)
        data = replace(data, warnings=(*data.warnings, *data.outcome.doubts(data.target)))
        settings = {} if given is None else given.model_dump(mode="json", exclude_unset=True, exclude={"path"})
        return cls(check.model, check.table, check.saved, data, settings, check)

    @property
    def notices(self) -> list[str]:
        notices, data = list(self.data.notices), self.data
        if data.positive is not None and 0 < (events := int(np.sum(data.target == data.positive))) < _FEW_EVENTS:
            notices.append(
                f"With {counted(events, 'positive row')} the intervals are wide; {_FEW_EVENTS} or more are advised."
            )
        if data.outcome.horizons and (count := data.outcome.count_events(data.target, None, None) or 0) < _FEW_EVENTS:
            notices.append(f"With {counted(count, 'event')} the intervals are wide; {_FEW_EVENTS} or more are advised.")
        return notices

    def carry_out(self, folder: Path) -> list[str]:
        """Write the folder, and return the notes to show to the user."""
        saved, name, rows = self.saved, self.model.stem, np.arange(len(self.data.inputs))
        shifts = self.check.tables()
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
            "updates": descent(saved.updates),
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
        return write_results(folder, manifest, *split_tables(tables | shifts), inputs=[self.model, self.table])

    def _warnings(self, shifts: dict[str, list[Row]]) -> Iterator[str]:
        yield from shift_warnings(shifts)
        if classes := self.data.classes:
            counts = np.bincount(self.data.target, minlength=len(classes))
            if absent := [name for name, count in zip(classes, counts, strict=True) if not count]:
                yield f"No row is of the class {quoted(absent)}, so the figures say nothing about finding it."
