"""One repeat of `select-architecture`: a selection on the training rows and, only then, a look at the test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Dataset
from nldacli.data.splits import Split
from nldacli.experiment.runs import Draw, Run, tested, timed_fit
from nldacli.models.archive import SavedModel, model_bytes
from nldacli.models.decisions import Decision
from nldacli.models.interface import Fit
from nldacli.models.linear.fisher import FisherOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.predictor import Predictor, encoded_sample
from nldacli.results.store import RunResult
from nldacli.selection.elimination import Elimination, Snapshot
from nldacli.selection.inputs import Inputs
from nldacli.selection.options import SelectionOptions
from nldacli.selection.procedure import Selection, select

Selectable = NldaOptions | FisherOptions


def with_hidden(model: Selectable, hidden: list[int]) -> Selectable:
    return model.model_copy(update={"hidden": hidden}) if hidden else model


@dataclass(frozen=True)
class OnInputs:
    """A job on some of the table's inputs."""

    names: tuple[str, ...]
    job: "Run | SelectionRun"

    def settings(self) -> Any:
        return [self.names, self.job.settings()]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        return self.job.perform(data.keeping(self.names), threads)


@dataclass(frozen=True)
class SelectionRun:
    model: Selectable
    options: SelectionOptions
    draw: Draw
    keeps_pruned: bool = False

    def settings(self) -> Any:
        return [self.model.model_dump(), self.options.model_dump(exclude={"model"}), self.draw, self.keeps_pruned]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        split, seed, names = self.draw.split(data), self.draw.seed, [column.name for column in data.columns]
        encoder, sample = encoded_sample(data, split.train, self.model.chosen_scaling)
        inputs = Inputs(sample, tuple(range(len(names))), tuple(map(len, encoder.spans)))
        selection = select(inputs, self.model, self.options, [names.index(name) for name in self.options.keep], seed)

        review = _Review(data, split, encoder, self.model.decision(data.classes or (), sample.priors))
        kept = data.keeping([names[index] for index in selection.inputs.kept])
        chosen = with_hidden(self.model, list(selection.hidden))
        results, saved = {}, None
        for name, options, table in (("full", self.model, data), ("selected", chosen, kept)):
            fit, seconds = timed_fit(options, table, split, seed, threads)
            results[name] = tested(fit, table, split, seconds)
            results[name]["figures"]["inputs"] = len(table.columns)
            results[name]["figures"]["weights"] = int(np.count_nonzero(fit.model.model.weights)) or None
        if (pruned := selection.pruned) is not None and pruned.model is not None:
            predictor, weights = review.predictor(pruned), int(np.count_nonzero(pruned.model.weights))
            figures = {"criterion_value": pruned.criterion_value, "inputs": len(kept.columns), "weights": weights}
            results["pruned"] = tested(Fit(predictor, figures), kept, split, None)
            saved = model_bytes(SavedModel.of(predictor, kept)) if self.keeps_pruned else None
        choice = {"inputs": [column.name for column in kept.columns], "hidden": selection.hidden}
        return RunResult({"results": results, "choice": choice, "tables": review.tables(selection)}, saved)


@dataclass(frozen=True)
class _Review:
    """A finished selection as the rows of tables."""

    data: Dataset
    split: Split
    encoder: Encoder
    decision: Decision | None

    def predictor(self, snapshot: Snapshot) -> Predictor:
        encoder = Encoder(tuple(self.encoder.codes[index] for index in snapshot.inputs))
        return Predictor(encoder, snapshot.model, True, self.decision)

    def tables(self, selection: Selection) -> dict[str, list[dict[str, Any]]]:
        names = [column.name for column in self.data.columns]
        tables = {
            "inputs": [row | {"input": names[part]} for part, row in _verdict_rows(selection.input_steps)],
            "units": [],
            "steps": self._step_rows("inputs", selection.input_steps, 1),
            "widths": [{"width": net.hidden[-1], **spread, **self._figures(net)} for spread, net in selection.curve],
            "weights": self._removal_rows(selection, names),
        }
        first = 1
        for layer, steps in selection.unit_steps.items():
            tables["units"] += [row | {"layer": layer, "unit": part + 1} for part, row in _verdict_rows(steps, first)]
            tables["steps"] += self._step_rows("units", steps, first)
            first += len(steps.steps)
        return tables

    def _step_rows(self, part: str, steps: Elimination, first: int) -> list[dict[str, Any]]:
        return [
            {"part": part, "step": number, "inputs": len(step.model.inputs), **self._figures(step.model)}
            for number, step in enumerate(steps.steps, first)
        ]

    def _figures(self, snapshot: Snapshot) -> dict[str, Any]:
        figures = {"hidden": "x".join(map(str, snapshot.hidden)), "criterion_value": snapshot.criterion_value}
        if snapshot.model is None:
            return figures
        rows, weights = self.split.test, self.data.weights
        predicted = self.predictor(snapshot).predict(self.data.inputs[np.ix_(rows, np.array(snapshot.inputs))]).values
        accuracy = np.average(predicted == self.data.target[rows], weights=None if weights is None else weights[rows])
        return figures | {"accuracy": float(accuracy)}

    def _removal_rows(self, selection: Selection, names: list[str]) -> list[dict[str, Any]]:
        inputs = selection.inputs
        sources = [names[index] for index, size in zip(inputs.kept, inputs.sizes, strict=True) for _ in range(size)]
        shape = Shape((len(sources), *selection.hidden))
        places = [
            {"layer": layer, "unit": unit + 1, "source": sources[source] if layer == 1 else source + 1}
            if source < matrix.shape[1] - 1
            else {}
            for layer, matrix in enumerate(shape.layers(np.empty(shape.size)), 1)
            for unit, source in np.ndindex(matrix.shape)
        ]
        return [
            {key: value for key, value in removal._asdict().items() if key != "weight"} | places[removal.weight]
            for removal in selection.removals
        ]


def _verdict_rows(steps: Elimination, first: int = 1) -> list[tuple[int, dict[str, Any]]]:
    return [
        (part, {"step": number, "statistic": statistic, "p_value": p_value, "dropped": part in step.dropped, **details})
        for number, step in enumerate(steps.steps, first)
        for part, (statistic, p_value, details) in step.verdicts.items()
    ]
