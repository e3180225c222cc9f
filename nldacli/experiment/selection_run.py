"""One repeat of `select-architecture`: a selection on the training rows and, only then, a look at the test rows."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Dataset, Row
from nldacli.data.splits import Split
from nldacli.errors import TrainingError
from nldacli.experiment.runs import Draw, Run, score_fit, timed_fit
from nldacli.models.archive import SavedModel, model_bytes
from nldacli.models.interface import Fit
from nldacli.models.kinds import KINDS, kind_of
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor
from nldacli.models.warming import warm_up
from nldacli.results.folder import FULL, PRUNED, SELECTED
from nldacli.results.store import RunResult
from nldacli.selection.architecture import Architecture, choose_architecture
from nldacli.selection.elimination import Elimination, Snapshot
from nldacli.selection.options import Choice, SelectionOptions
from nldacli.selection.problem import Problem, TooFewCasesError, problem_of
from nldacli.selection.procedure import Selection, select
from nldacli.selection.signature.choice import Signatures


def selected_model(model: ModelOptions, data: Dataset, inputs: int, hidden: Sequence[int]) -> ModelOptions:
    """With no inputs left, it is the one that gives every row the same answer."""
    if not inputs:
        usual_kinds = (str(entry["kind"]) for entry in data.outcome.usual_models)
        name = next(name for name in usual_kinds if KINDS[name].is_constant)
        return KINDS[name].options(kind=name)
    return model.model_copy(update={"hidden": list(hidden)}) if hidden else model


@dataclass(frozen=True)
class SelectionRun:
    model: ModelOptions
    options: SelectionOptions
    draw: Draw
    sets_width: bool  # if not, a network's width is only reported, and the selected model is `model` itself
    compares: bool = True  # the full and the selected model, on the test rows

    def settings(self) -> Any:
        flags = [self.sets_width, self.compares]
        return [self.model.model_dump(), self.options.model_dump(exclude={"model"}), self.draw, flags]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        warm_up([self.model])
        split = self.draw.split(data)
        problem = problem_of(data, split.train, self.model, self.options, self.draw.seed, threads)
        selection = select(problem, self.options)
        architecture, names = self._architecture(selection), [data.columns[column].name for column in selection.columns]
        record: dict[str, Any] = {"choice": {"inputs": names, "hidden": architecture.hidden}}
        if self.draw.repeat == 0:
            record["answer"] = selection.answer
        if not self.compares:
            return RunResult(record)
        review, hidden = _Review(problem, split), architecture.hidden if self.sets_width else ()
        record |= {
            "tables": review.tables(selection, architecture),
            "results": _compare_on_test_rows(selection, hidden, split),
        }
        if architecture.pruned is not None:
            fit = review.pruned_fit(architecture.pruned)
            record["results"][PRUNED] = score_fit(fit, problem.on_columns(selection.columns), split, None)
        return RunResult(record)

    def choose(self, data: Dataset, threads: int) -> Choice:
        """Where nothing can be tested, as in the first window of a short series, nothing is dropped."""
        try:
            return Choice(**self.perform(data, threads).record["choice"])
        except TooFewCasesError:
            return Choice(inputs=tuple(column.name for column in data.columns))

    def _architecture(self, selection: Selection) -> Architecture:
        """A width that is only reported is looked for in the first repeat alone, and may fail for lack of rows."""
        if isinstance(self.model, NldaOptions) and selection.columns:
            if self.sets_width:
                return choose_architecture(selection.problem, selection.columns, self.options)
            if self.compares and self.draw.repeat == 0 and self.options.units != "none":
                with suppress(TrainingError):
                    return choose_architecture(selection.problem, selection.columns, self.options)
        return Architecture()


@dataclass(frozen=True)
class SignatureRun:
    """A run whose model is that of a signature, which is chosen on its training rows."""

    run: Run
    selection: SelectionOptions
    sizes: tuple[int, ...] = ()  # of a curve. With them, a final run also describes each input

    @property
    def draw(self) -> Draw:
        return self.run.draw

    def settings(self) -> Any:
        return [self.run.settings(), self.selection.model_dump(exclude={"model"}), self.sizes]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        run, size, split = self.run, self.selection.size or 0, self.draw.split(data)
        warm_up([run.options])
        started = time.perf_counter()
        problem = problem_of(data, split.train, run.options, self.selection, self.draw.seed, threads)
        signatures = Signatures(problem, size)
        fit, inputs = signatures.fit(size), signatures.of_size(size).inputs
        seconds = time.perf_counter() - started

        def scores(count: int) -> dict[str, Any]:
            table = problem.on_columns(signatures.of_size(count).inputs)
            found = score_fit(fit if count == size else signatures.fit(count), table, split, seconds)
            return found | {"figures": found["figures"] | {"inputs": count}}

        names = [data.columns[column].name for column in inputs]
        record: dict[str, Any] = {"choice": {"inputs": names, "hidden": [], "is_line": signatures.is_line(size)}}
        record |= {"results": {"": scores(size)} if run.is_tested else {}, "details": fit.details}
        if run.is_tested:
            record["by_size"] = [scores(count) for count in self.sizes]
        if run.is_final and self.sizes:
            record["answer"] = signatures.answer()
        if not run.is_final or kind_of(run.options).archive is None:
            return RunResult(record)
        return RunResult(record, model_bytes(SavedModel.of(fit.model, problem.on_columns(inputs), run.options)))


@dataclass(frozen=True)
class PruningRun:
    """One network on all of the table's inputs, with its least salient weights removed."""

    options: ModelOptions
    selection: SelectionOptions
    draw: Draw
    is_final: bool  # fitted on all training rows, and saved

    def settings(self) -> Any:
        pruning = [self.selection.weights, self.selection.weights_tolerance]
        return [self.options.model_dump(), pruning, self.draw, self.is_final]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        if kind_of(self.options).is_constant:  # no input was selected, so there is nothing to prune
            return Run(self.options, self.draw, None, self.is_final).perform(data, threads)
        warm_up([self.options])
        split = self.draw.split(data)
        pruning = SelectionOptions(
            units="none", weights=self.selection.weights, weights_tolerance=self.selection.weights_tolerance
        )
        problem = problem_of(data, split.train, self.options, pruning, self.draw.seed, threads)
        pruned = choose_architecture(problem, tuple(range(len(data.columns))), pruning).pruned
        assert pruned is not None
        fit = _Review(problem, split).pruned_fit(pruned)
        record = {"results": {"": score_fit(fit, data, split, None)}, "details": fit.details}
        return RunResult(record, model_bytes(SavedModel.of(fit.model, data)) if self.is_final else None)


def _compare_on_test_rows(selection: Selection, hidden: Sequence[int], split: Split) -> dict[str, Any]:
    """The results of the full and of the selected model on the test rows."""
    problem, data, results = selection.problem, selection.problem.data, {}
    chosen = selected_model(problem.model, data, len(selection.columns), hidden)
    models = {FULL: (problem.model, tuple(range(len(data.columns)))), SELECTED: (chosen, selection.columns)}
    for name, (model, columns) in models.items():
        table = problem.on_columns(columns) if columns else data
        if model == problem.model:
            fit, seconds = problem.fit(columns)
        else:
            fit, seconds = timed_fit(model, table, split, problem.seed, problem.threads)
        results[name] = score_fit(fit, table, split, seconds)
        weights = int(np.count_nonzero(getattr(fit.model.model, "weights", ())))
        results[name]["figures"] |= {"inputs": len(columns), "weights": weights or None}
    return results


@dataclass(frozen=True)
class _Review:
    """A finished selection as the rows of tables."""

    problem: Problem
    split: Split

    def predictor(self, snapshot: Snapshot) -> Predictor:
        encoder, sample = self.problem.encoded
        model, classes = self.problem.model, self.problem.data.classes or ()
        encoder = Encoder(tuple(encoder.codes[index] for index in snapshot.inputs))
        decision, steps = model.decision(classes, sample.priors), model.steps(classes, sample.priors)
        return Predictor(encoder, snapshot.model, sample.outcome, decision, steps=steps)

    def pruned_fit(self, pruned: Snapshot) -> Fit:
        assert pruned.model is not None
        sizes = {"inputs": len(pruned.inputs), "weights": int(np.count_nonzero(pruned.model.weights))}
        return Fit(self.predictor(pruned), {"criterion_value": pruned.criterion_value} | sizes)

    def tables(self, selection: Selection, architecture: Architecture) -> dict[str, list[Row]]:
        problem = self.problem
        tables = {
            "inputs": [
                row | {"input": problem.data.columns[column].name, "cluster": problem.cluster_name(part)}
                for part, row in _verdict_rows(selection.input_steps)
                for column in problem.parts[part]
            ],
            "units": [],
            "steps": self._step_rows("inputs", selection.input_steps, 1),
            "widths": [{"width": net.hidden[-1], **spread, **self._figures(net)} for spread, net in architecture.curve],
            "weights": self._removal_rows(selection, architecture) if architecture.removals else [],
        }
        first = 1
        for layer, steps in architecture.unit_steps.items():
            tables["units"] += [row | {"layer": layer, "unit": part + 1} for part, row in _verdict_rows(steps, first)]
            tables["steps"] += self._step_rows("units", steps, first)
            first += len(steps.steps)
        return tables

    def _step_rows(self, part: str, steps: Elimination, first: int) -> list[Row]:
        return [
            {"part": part, "step": number, "inputs": len(step.model.inputs), **self._figures(step.model)}
            for number, step in enumerate(steps.steps, first)
        ]

    def _figures(self, snapshot: Snapshot) -> dict[str, Any]:
        figures = {"hidden": "x".join(map(str, snapshot.hidden)), "criterion_value": snapshot.criterion_value}
        if snapshot.model is None:
            return figures
        data, rows = self.problem.data, self.split.test
        predicted = self.predictor(snapshot).predict(data.inputs[np.ix_(rows, np.array(snapshot.inputs))]).values
        weights = None if data.weights is None else data.weights[rows]
        return figures | {"accuracy": float(np.average(predicted == data.target[rows], weights=weights))}

    def _removal_rows(self, selection: Selection, architecture: Architecture) -> list[Row]:
        columns, spans = self.problem.data.columns, self.problem.encoded[0].spans
        sources = [columns[column].name for column in selection.columns for _ in spans[column]]
        shape = Shape((len(sources), *architecture.hidden))
        places = [
            {"layer": layer, "unit": unit + 1, "source": sources[source] if layer == 1 else source + 1}
            if source < matrix.shape[1] - 1
            else {}  # a bias, which is never removed
            for layer, matrix in enumerate(shape.layers(np.empty(shape.size)), 1)
            for unit, source in np.ndindex(matrix.shape)
        ]
        return [
            {key: value for key, value in removal._asdict().items() if key != "weight"} | places[removal.weight]
            for removal in architecture.removals
        ]


def _verdict_rows(steps: Elimination, first: int = 1) -> list[tuple[int, dict[str, Any]]]:
    rows = []
    for number, step in enumerate(steps.steps, first):
        dropped = set(step.dropped)
        for part, (statistic, p_value, details) in step.verdicts.items():
            figures = {"step": number, "statistic": statistic, "p_value": p_value, "dropped": part in dropped}
            rows.append((part, figures | details))
    return rows
