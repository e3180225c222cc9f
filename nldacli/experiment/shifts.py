"""New rows beside the training rows: their inputs, and the model's answers. It needs no outcome."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nldacli.data.cases.finding import named_cases
from nldacli.data.cases.likeness import spread_over
from nldacli.data.cases.overlap import equal_rows, lasting_hashes
from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Dataset, Row
from nldacli.data.new_rows import Unlabelled, read_unlabelled
from nldacli.data.source import DataSource
from nldacli.errors import counted, quoted
from nldacli.evidence.shifts import answer_shift, input_shifts, interval_of_mean
from nldacli.experiment.new_cases import are_too_few_sites, known_rows
from nldacli.experiment.scoring import Result
from nldacli.models.archive import SavedModel, load_model, model_bytes
from nldacli.models.predictor import Prediction
from nldacli.models.provenance import BINS, ROWS_SUMMARISED, AnswerSummary, cuts_of, descent, design_effects
from nldacli.results.writing import write_results

_MOST_LEVELS_NAMED = 5
_DECILES = np.arange(1, BINS) / BINS


def _answer_columns(model: SavedModel, answers: Prediction) -> list[tuple[str, int | None, np.ndarray]]:
    """Each column of numbers that `predict` writes, and whether a row gets each class. With its name and its class."""
    outcome, classes = model.outcome, model.classes or ()
    numbers: list[tuple[str, int | None, np.ndarray]] = []
    if not outcome.has_classes:
        columns = zip(outcome.prediction_columns(model.target_names), answers.values.T, strict=False)
        numbers += [(name, None, values) for name, values in columns]
    if answers.probabilities is not None:
        columns = zip(outcome.probability_columns(classes), answers.probabilities.T, strict=True)
        numbers += [(name, place if classes else None, values) for place, (name, values) in enumerate(columns)]
    flags = [(f"called {name}", label, answers.values == label) for label, name in enumerate(classes)]
    return numbers + flags


def summarise_answers(model: SavedModel, answers: Prediction, cases: Cases) -> tuple[AnswerSummary, ...]:
    summaries = []
    for name, label, values in _answer_columns(model, answers):
        if np.isfinite(values).all():
            worth = len(values) / float(design_effects(values[:, None], cases)[0])
            deciles = None if values.dtype == bool else np.quantile(values, _DECILES)
            mean, sd = float(values.mean()), float(values.std())
            summaries.append(AnswerSummary(name, label, mean, sd, worth, len(values), deciles))
    return tuple(summaries)


def with_held_out_answers(
    models: Mapping[str, bytes | None], results: Sequence[Result], data: Dataset
) -> dict[str, bytes | None]:
    """Each model's file, with a summary of what its runs said of the rows that they had not seen."""
    files = dict(models)
    for name, content in models.items():
        runs = [run for run in results if run.model == name and run.draw.kind != "train" and "answers" in run.scores]
        if content is not None and runs:
            rows, values, probabilities = zip(*(run.scores["answers"] for run in runs), strict=True)
            distinct, first = np.unique(np.concatenate(rows), return_index=True)
            shares = None if probabilities[0] is None else np.concatenate(probabilities)[first]
            saved, answers = load_model(io.BytesIO(content)), Prediction(np.concatenate(values)[first], shares)
            summaries = summarise_answers(saved, answers, data.cases.of_rows(distinct))
            slack = _slack(saved, answers, data, distinct)
            summaries = tuple(replace(each, slack=slack[each.name]) for each in summaries)
            files[name] = model_bytes(replace(saved, answers=summaries))
    return files


def _slack(saved: SavedModel, held_out: Prediction, data: Dataset, rows: np.ndarray) -> dict[str, float]:
    some = spread_over(len(rows), ROWS_SUMMARISED)
    places = {column.name: place for place, column in enumerate(data.columns)}
    own = saved.predictor.predict(data.inputs[np.ix_(rows[some], [places[column.name] for column in saved.columns])])
    pairs = zip(_answer_columns(saved, held_out), _answer_columns(saved, own), strict=True)
    return {name: abs(float(held[some].mean() - values.mean())) for (name, _, held), (_, _, values) in pairs}


@dataclass(frozen=True)
class ShiftCheck:
    """The part of `nlda evaluate` that looks at every row of a table, whether or not its outcome is known."""

    model: Path
    table: Path
    saved: SavedModel
    new: Unlabelled
    cases: Cases

    @classmethod
    def read(cls, model: Path, saved: SavedModel, table: Path, given: DataSource | None) -> Self:
        new = read_unlabelled(table, saved, given)
        hashes = lasting_hashes(new.inputs_with_gaps(saved.columns))
        is_seen = np.zeros(len(hashes), bool)
        for seen in [] if new.source.independent else known_rows(model, saved, hashes).records.values():
            is_seen |= equal_rows(seen.hashes, hashes)
        if is_seen.any():
            notice = "These are rows that the model has seen, so their answers are not those of new cases."
            if not is_seen.all():
                notice = f"Left out {counted(int(is_seen.sum()), 'row')} that the model has seen."
                new = new.of_rows(np.flatnonzero(~is_seen))
            new = replace(new, notices=(*new.notices, notice))
        cases = named_cases(new.inputs_with_gaps(saved.columns), saved.columns, new.tags, new.source)
        if new.source.group is not None and are_too_few_sites(new.source.group, cases):
            cases = Cases()  # as one case, a site could never be shown to have moved
        return cls(model, table, saved, new, cases)

    @property
    def notices(self) -> list[str]:
        saved = self.saved
        lack = f"{self.table.name} has no values of {quoted(self.new.absent_targets)}"
        notices = [f"{lack}, so its inputs and answers are checked, and not whether the answers are right."]
        if saved.training is None:
            notices.append(
                f"{self.model.name}, from an earlier release, has no record of its training rows, so no input can be "
                "found to have moved. Train it again to get one."
            )
        elif not saved.answers:
            notices.append(
                f"{self.model.name} has no record of held-out answers to compare with. A model gets one from nlda "
                "train with a held-out split, and from nlda update on new rows."
            )
        return [*notices, *self.new.notices]

    def tables(self) -> dict[str, list[Row]]:
        return {"shifts": list(self._input_rows()), "answer_shifts": list(self._answer_rows())}

    def carry_out(self, folder: Path) -> list[str]:
        """Write the folder of a table without the outcome, and return the notes to show to the user."""
        saved, tables = self.saved, self.tables()
        facts = {
            "name": self.table.name,
            "rows": len(self.new.inputs),
            "inputs": [column.name for column in saved.columns],
            "target": saved.target_names,
            "outcome": saved.outcome.record,
            "classes": saved.classes,
            "notices": self.notices,
            "warnings": list(shift_warnings(tables)),
        }
        manifest = {"command": "evaluate", "model_file": self.model.as_posix(), "lacks_outcome": True, "data": facts}
        manifest["updates"] = descent(saved.updates)
        return write_results(folder, manifest, tables, inputs=[self.model, self.table])

    def _input_rows(self) -> Iterator[Row]:
        columns, training = self.saved.columns, self.saved.training
        rows = spread_over(len(self.new.inputs), ROWS_SUMMARISED)
        sample, shifts = self.new.inputs[rows], None
        if training is not None:
            shifts = input_shifts(training, sample, columns, self.cases.of_rows(rows), len(self.new.inputs))
        sides = {"new": (cuts_of(sample, columns), np.isnan(sample).mean(axis=0))}
        if training is not None:
            sides = {"training": (training.cuts, training.bin_counts[:, BINS] / training.bin_counts[0].sum())} | sides
        for index, column in enumerate(columns):
            row: dict[str, Any] = {"input": column.name, "is_category": column.categories is not None}
            row |= {} if shifts is None else shifts[index]._asdict()
            for side, (cuts, gaps) in sides.items():
                row[f"{side}_missing"] = float(gaps[index])
                if column.categories is None:
                    low, median, high = cuts[index, [0, BINS // 2 - 1, -1]].tolist()
                    row |= {side: median, f"{side}_low": low, f"{side}_high": high}
                elif gaps[index] < 1:
                    row[side] = (*column.categories, "(a new level)")[int(cuts[index, 0])]
            if levels := self.new.new_levels.get(column.name):
                row["new_level_share"] = float(np.mean(self.new.inputs[:, index] == len(column.categories or ())))
                row["new_levels"] = quoted(levels, _MOST_LEVELS_NAMED)
            yield row

    def _answer_rows(self) -> Iterator[Row]:
        saved, earlier = self.saved, {summary.name: summary for summary in self.saved.answers}
        summaries = summarise_answers(saved, saved.predictor.predict(self.new.inputs), self.cases)
        positive, source = self.new.positive, "update" if any(each.new_rows for each in saved.updates) else "training"
        shown = [each for each in summaries if positive is None or each.label in (None, positive)]
        for new in shown:
            row: dict[str, Any] = {"answer": new.name, "is_share": new.deciles is None}
            if (old := earlier.get(new.name)) is not None:
                if self.cases.units is None:  # its rows are taken to be as alike as the earlier ones
                    new = replace(new, cases=new.rows * old.cases / old.rows)
                row["p_value"], row["has_moved"] = answer_shift(old, new, len(shown))
            for part, summary in (source, old), ("new", new):
                if summary is not None:
                    yield row | {"part": part} | _described(summary)


def _described(summary: AnswerSummary) -> dict[str, float]:
    low, high = interval_of_mean(summary)
    deciles = [] if summary.deciles is None else summary.deciles.tolist()
    named = {f"decile_{number}": value for number, value in enumerate(deciles, 1)}
    return {"rows": summary.rows, "estimate": summary.mean, "low": low, "high": high} | named


def shift_warnings(tables: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    if moved := sorted((row for row in tables["shifts"] if row.get("has_moved")), key=lambda row: -row["moved_share"]):
        yield (
            f"The distribution of {quoted(row['input'] for row in moved)} has moved since training. Check units "
            "and coding; shifts.csv has the details."
        )
