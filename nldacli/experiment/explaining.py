"""The work of `nlda explain`: from a saved model and a table to a results folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from nldacli.data.dataset import Dataset, Row
from nldacli.data.new_rows import NewRows, load_labelled, load_new_rows
from nldacli.data.reference import reference_rows
from nldacli.data.source import DataSource
from nldacli.errors import InputError, TrainingError, counted, quoted
from nldacli.evidence.canonical import ClassPoints
from nldacli.experiment.axes import (
    AxisTables,
    axis_tables,
    description_tables,
    fold_axes,
    has_axes,
    new_row_tables,
    saved_axes,
)
from nldacli.experiment.new_cases import ImportanceTest
from nldacli.explain import tables
from nldacli.explain.cases import FEWEST_ROWS, RowReasons, positive_class, usual_reference
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.tables import cell, output_names
from nldacli.models.archive import SavedModel
from nldacli.models.predictor import Predictor
from nldacli.results.columns import write_columns, write_table
from nldacli.results.writing import Content, write_results

_ROWS_DRAWN = 600
_INPUTS_DRAWN = 15
_PAIRS_DRAWN = 3
_EXAMPLES = 3
_LEAST_SPREAD = 1e-9  # of the first principal axis's


@dataclass(frozen=True)
class Explaining:
    model: SavedModel
    model_name: str
    new: NewRows
    table_name: str
    labelled: Dataset | None  # those of the rows that have a target
    importance: ImportanceTest | None
    reference: np.ndarray
    reference_name: str  # what these rows stand for
    positive: int | None
    asked_rows: Sequence[int]  # from 1
    every_row: bool  # whether to write reasons.csv
    notices: list[str]

    @classmethod
    def read(
        cls,
        model: SavedModel,
        model_path: Path,
        table: Path,
        given: DataSource,
        reference_table: Path | None,
        asked_rows: Sequence[int],
        every_row: bool,
    ) -> Self:
        """Read and check the tables, and write nothing."""
        new = load_new_rows(table, model, given)
        notices = list(new.notices)
        if beyond := [row for row in asked_rows if row > len(new.inputs)]:
            raise InputError(f"--row {beyond[0]}: {table.name} has {counted(len(new.inputs), 'row')}.")
        if unknown := [row for row in asked_rows if not new.has_input[row - 1]]:
            raise InputError(f"--row {unknown[0]}: no input is known in that row, so it has no answer to explain.")
        count = int(new.has_input.sum())
        if not count:
            raise InputError(f"No input is known in any row of {table.name}.")
        labelled, importance = None, None
        if count < FEWEST_ROWS:
            notices.append(f"Importance, effects and loadings need a table of {FEWEST_ROWS} rows or more.")
        elif not new.has_target:
            notices.append(f"Importance needs the target, {quoted(model.target_names)}, which {table.name} lacks.")
        else:
            try:
                labelled = load_labelled(table, model, given)
                importance = ImportanceTest.plan(table, model_path, model, given)
            except InputError as error:
                notices.append(f"Importance is left out. {error}")
        if labelled is not None and importance is not None:
            if len(labelled.inputs) < count:
                notices.append(
                    f"The target is known in {counted(len(labelled.inputs), 'row')}, and importance uses them alone."
                )
            if importance.refit is None:
                notices += [notice for notice in importance.data.notices if notice not in labelled.notices]
        if reference_table is not None:
            rows = load_new_rows(reference_table, model)
            reference, stands_for = reference_rows(rows.inputs[rows.has_input], model.columns), reference_table.name
            notices += rows.notices
        else:
            reference = usual_reference(model, new.inputs[new.has_input], "--reference")
            stands_for = table.name if model.reference is None else "the training table"
        positive = positive_class(model, reference, given.positive)
        return cls(
            model,
            model_path.name,
            new,
            table.name,
            labelled,
            importance,
            reference,
            stands_for,
            positive,
            asked_rows,
            every_row,
            notices,
        )

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model.predictor)

    @cached_property
    def _answered(self) -> np.ndarray:
        """The rows in which some input is known. The others have no answer, and so no reasons."""
        return np.flatnonzero(self.new.has_input)

    def carry_out(
        self, folder: Path, sources: Sequence[Path], threads: int, progress: Callable[[float], None]
    ) -> list[str]:
        """Write the folder, and return its notes. `sources` are the files that were read."""
        model, inputs, reference = self.model, self.new.inputs[self._answered], self.reference
        drawn, examples = self._rows_to_draw(), self._example_rows()
        chosen = self._answered if self.every_row else np.union1d(drawn, examples)
        explained = RowReasons.of(self.scorer, self.new.inputs, chosen, reference, self.positive, threads, progress)
        sizes = abs(explained.reasons.values).mean(axis=0)
        order = np.argsort(-sizes, kind="stable").tolist()
        found: dict[str, Any] = {
            "influence": [{"input": model.columns[i].name, "mean_absolute_reason": float(sizes[i])} for i in order],
            "examples": self._example_table(explained, examples),
            "reference": tables.reference_table(model, reference),
        }
        files: dict[str, Content] = {"reasons.csv": partial(self._write_reasons, explained)} if self.every_row else {}
        if coefficients := list(tables.coefficient_rows(model, self.positive)):
            found["coefficients"] = coefficients
        notes, tested_model, projected_rows = [], None, None
        if self.importance is not None:
            try:
                tested_model = self.importance.predictor(model.predictor, threads)
                found["importance"] = tables.importance_rows(Scorer(tested_model), self.importance.data)
            except (InputError, TrainingError) as error:
                notes.append(
                    f"Importance is left out, since the model could not be fitted to part of the rows: {error}"
                )
        if len(inputs) >= FEWEST_ROWS:
            outputs = range(self.scorer.explained) if self.positive is None else [self.positive]
            found["effects"] = tables.effect_rows(model, self.scorer, inputs, outputs)
            found["interactions"] = list(tables.interaction_rows(model, self.scorer, inputs))
            found["points"] = self._points(
                explained, drawn, order[:_INPUTS_DRAWN], found["interactions"][:_PAIRS_DRAWN]
            )
            axes, projected_rows = self._axes(tested_model)
            files["projection.csv"] = partial(write_table, rows=axes.pop("projection", ()))  # with the id first
            found |= axes
        manifest = {
            "command": "explain",
            "data": {
                "name": self.table_name,
                "rows": len(inputs),
                "inputs": [column.name for column in model.columns],
                "categorical": [column.name for column in model.columns if column.categories is not None],
                "target": model.target_names,
                "outcome": model.outcome.record,
                "classes": model.classes,
                "id": self.new.id_name,
            },
            "explanation": {
                "model": self.model_name,
                "positive": None if self.positive is None else output_names(model)[self.positive],
                "reference": self.reference_name,
                "reference_rows": len(reference),
                "walks": explained.reasons.walks,
                "is_refitted": self.importance is not None and self.importance.refit is not None,
                "has_target": self.labelled is not None,
                "has_groups": self.importance is not None and self.importance.data.cases.units is not None,
                "has_own_axes": model.predictor.projects,
                "projected_rows": projected_rows,
            },
        }
        return notes + write_results(folder, manifest, found, files, inputs=sources)

    def _axes(self, tested_model: Predictor | None) -> tuple[AxisTables, str]:
        """The tables, and what their points are. `tested_model` has not seen the rows that importance is tested on."""
        name, predictor, test = Path(self.model_name).stem, self.model.predictor, self.importance
        if test is not None and tested_model is not None and has_axes(predictor) and has_axes(tested_model):
            if test.refit is None:
                data = self._with_ids(test.data)
                return new_row_tables(name, predictor, data, np.arange(len(data.inputs))), "new rows"
            options, data, split = test.refit
            saved = saved_axes(predictor, data, np.arange(len(data.inputs)), options.kind)
            fold = fold_axes(tested_model, data, split.train, split.test)
            return axis_tables(name, self._with_ids(data), saved, [fold]), "held-out third of the training table"
        if self.labelled is None or not self.labelled.classes:
            data, which = self._as_predicted(), "rows of the table, by predicted class"
        else:
            is_training = test is not None and test.refit is not None
            data, which = self.labelled, "training rows, not held out" if is_training else "rows of the table"
        rows, weights = np.arange(len(data.inputs)), np.ones(len(data.inputs)) if data.weights is None else data.weights
        labels, count = (data.target, len(data.classes or ())) if data is self.labelled else (np.zeros_like(rows), 1)
        points = ClassPoints(self._projection(data.inputs), labels, weights, count)
        return description_tables(name, self._with_ids(data), rows, points), which

    def _as_predicted(self) -> Dataset:
        """The rows, with the model's answers for a target."""
        model, inputs = self.model, self.new.inputs[self._answered]
        answers = model.predictor.predict(inputs).values
        return Dataset("", inputs, model.columns, answers, (), model.classes, row_numbers=self._answered + 1)

    def _with_ids(self, data: Dataset) -> Dataset:
        ids = self.new.texts.get(self.new.id_name or "")
        return data if ids is None else replace(data, id_name=self.new.id_name, ids=ids[data.row_numbers - 1])

    def _projection(self, inputs: np.ndarray) -> np.ndarray:
        """For a model without axes of its own: its outputs, or the principal axes of its class scores."""
        if has_axes(self.model.predictor):
            return self.model.predictor.transform(inputs)
        scores = self.scorer.scores(inputs)
        if not self.model.outcome.has_classes:
            return self.model.outcome.each_explained(scores)
        if self.scorer.outputs == 2:
            return np.diff(scores)
        scores = scores - scores.mean(axis=1, keepdims=True)
        _, spreads, axes = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
        axes = axes[spreads >= _LEAST_SPREAD * spreads[0]][: self.scorer.outputs - 1]
        return scores @ (axes.T * np.where(axes[:, 0] > 0, -1, 1))  # the first class lies on the negative side

    def _rows_to_draw(self) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(self._answered)[:_ROWS_DRAWN])

    def _example_rows(self) -> np.ndarray:
        """Those asked for; or else the highest, middle and lowest answer; or, of many classes, the first rows."""
        rows = self._answered
        if self.asked_rows:
            return np.array(list(dict.fromkeys(self.asked_rows))) - 1
        if len(rows) < FEWEST_ROWS:
            return rows
        if self.model.outcome.has_classes and self.positive is None:
            return rows[:_EXAMPLES]
        answers = self.scorer.outcome.explained(self.scorer.scores(self.new.inputs)[rows], self.positive or 0)
        return rows[np.argsort(-answers, kind="stable")[np.linspace(0, len(rows) - 1, _EXAMPLES).astype(int)]]

    def _example_table(self, explained: RowReasons, examples: np.ndarray) -> Iterator[Row]:
        ids, (base, values, _) = self.new.texts.get(self.new.id_name or ""), explained.reasons
        for row in examples.tolist():
            for entry in np.flatnonzero(explained.rows == row):
                about = {"row": row + 1, "id": "" if ids is None else ids[row], "base": float(base[entry])}
                about["class"] = output_names(self.model)[explained.outputs[entry]]
                for column, value, reason in zip(self.model.columns, self.new.inputs[row], values[entry], strict=True):
                    yield about | {"input": column.name, "value": cell(column, value), "reason": float(reason)}

    def _points(self, explained: RowReasons, drawn: np.ndarray, leading: list[int], pairs: list[Row]) -> Iterator[Row]:
        """Some rows' values beside their reasons, for the leading inputs and those of the strongest pairs."""
        paired = {pair[place] for pair in pairs for place in ("first", "second")}
        shown = np.flatnonzero(
            np.isin(explained.rows, drawn) & (self.model.outcome.has_classes | (explained.outputs == 0))
        )
        for index, column in enumerate(self.model.columns):
            if index in leading or column.name in paired:
                reasons = explained.reasons.values[shown, index].tolist()
                for row, reason in zip(explained.rows[shown], reasons, strict=True):
                    value = cell(column, self.new.inputs[row, index])
                    yield {"input": column.name, "row": row + 1, "value": value, "reason": reason}

    def _write_reasons(self, explained: RowReasons, path: Path) -> None:
        columns = explained.columns(self.model, np.array(output_names(self.model), object), self.new.texts)
        write_columns(path, list(columns), [list(columns.values())])
