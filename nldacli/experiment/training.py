"""The work of `nlda train`: every model on every split, and each once more on all training rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from nldacli.data.dataset import Row
from nldacli.data.splits import KINDS_WITH_FOLDS
from nldacli.evidence.comparison import RESAMPLED_SPLITS
from nldacli.experiment.axes import AxisTables, FoldAxes, SavedAxes, axis_tables
from nldacli.experiment.definition import USUAL_REPEATS, Experiment
from nldacli.experiment.description import sample_size_rows
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.running import resolved_spec, scatter_table, write_folder
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import results_of, score_tables
from nldacli.experiment.shifts import with_held_out_answers
from nldacli.explain.tables import coefficient_rows
from nldacli.models.archive import load_model
from nldacli.models.kinds import kind_of
from nldacli.models.linear.likelihood import MOST_COEFFICIENTS
from nldacli.models.network.history import HistoryOptions
from nldacli.results.folder import PRUNED
from nldacli.results.store import RunResult
from nldacli.selection.options import SelectionOptions

if TYPE_CHECKING:  # the tests of inputs are slow to import, and most specs have none
    from nldacli.experiment.choosing import Chooser, RunAfterChoice
    from nldacli.experiment.selection_run import SignatureRun

    ModelRun = Run | RunAfterChoice | SignatureRun

_CHOSEN_ANEW = (
    "The table, the model or the selection has changed since selection.chosen was written, so the saved model's "
    "inputs are chosen anew."
)


@dataclass(frozen=True)
class Training:
    COMMAND: ClassVar[str] = "train"

    experiment: Experiment
    repeats: int
    tests: list[tuple[str, "ModelRun"]]
    finals: dict[str, "ModelRun"]
    chooser: "Chooser | None" = None  # for a spec that records a choice of inputs, or asks for a signature
    notices: tuple[str, ...] = ()

    @classmethod
    def plan(cls, experiment: Experiment) -> Self:
        repeats = experiment.evaluation.repeats or (1 if experiment.split in KINDS_WITH_FOLDS else USUAL_REPEATS)
        experiment.check_size(len(experiment.models) * repeats * experiment.folds)
        draws = experiment.draws(repeats)
        history = experiment.spec.section("history", HistoryOptions)
        tests: list[tuple[str, Run]] = []
        finals: dict[str, Run] = {}
        for name, options, _ in experiment.models:
            tracing = history if kind_of(options).learning_curve else None
            # Where the first run already has all training rows, it is the final one.
            tests += [(name, Run(options, draw, tracing, draw == experiment.final_draw)) for draw in draws]
            if kind_of(options).archive is not None:
                finals[name] = Run(options, experiment.final_draw, tracing, True, experiment.final_draw in draws)
        selection = experiment.spec.section("selection", SelectionOptions)
        if selection.chosen is None and selection.size is None:
            return cls(experiment, repeats, [*tests], {**finals})
        return cls._plan_with_choice(experiment, repeats, tests, finals)

    @classmethod
    def _plan_with_choice(
        cls, experiment: Experiment, repeats: int, tests: list[tuple[str, Run]], finals: dict[str, Run]
    ) -> Self:
        """A choice that has seen a row may not be tested on it, so each split makes its own."""
        from nldacli.experiment.choosing import Chooser
        from nldacli.experiment.selection_run import PruningRun

        chooser = Chooser.of(experiment)
        choice = chooser.recorded_choice

        def after_choice(name: str, run: Run | PruningRun) -> "ModelRun":
            if isinstance(run, Run) and kind_of(run.options).is_constant:
                return run
            return chooser.after_choice(name, run, choice)

        own_tests = [(name, after_choice(name, run)) for name, run in tests]
        own_finals = {name: after_choice(name, run) for name, run in finals.items()}
        if chooser.options.weights != "none":
            if any(model.name.casefold() == PRUNED for model in experiment.models):
                raise experiment.spec.document.error(
                    ("models",), f"the pruned network is called '{PRUNED}'. Rename yours."
                )
            pruning = PruningRun(chooser.model, chooser.options, experiment.final_draw, True)
            own_finals[PRUNED] = after_choice(PRUNED, pruning)
            for draw in (run.draw for name, run in tests if name == chooser.name):
                on_split = replace(pruning, draw=draw, is_final=draw == experiment.final_draw)
                own_tests.append((PRUNED, after_choice(PRUNED, on_split)))
        is_outdated = choice is None and chooser.given.chosen is not None
        return cls(experiment, repeats, own_tests, own_finals, chooser, (_CHOSEN_ANEW,) if is_outdated else ())

    @property
    def jobs(self) -> list[Job]:
        return [*self.finals.values(), *(run for _, run in self.tests)]

    @property
    def runs_by_model(self) -> dict[str, list[Job]]:
        runs: dict[str, list[Job]] = {model.name: [] for model in self.experiment.models}
        for name, run in self.tests:
            runs.setdefault(name, []).append(run)
        return runs

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        experiment, run_results = self.experiment, execution.run_results(self.jobs)
        finals = {name: next(run_results) for name in self.finals}
        tested = [(name, run.draw, next(run_results)) for name, run in self.tests]
        results = [result for test in tested for result in results_of(*test)]
        tables = score_tables(results, experiment.data, experiment.evaluation.baseline)
        tables["projection"] = [
            {"model": name} | point for name, final in finals.items() for point in final.record.get("points", ())
        ]
        for name, final in finals.items():
            folds = [run_result for model, _, run_result in tested if model == name]
            for table, rows in self._axis_tables(name, final, folds).items():
                tables.setdefault(table, []).extend(rows)

        if sizes := list(sample_size_rows(experiment.data, *self._linear_figures(tables))):
            tables["sample_size"] = sizes
        tables["scatter"] = scatter_table(experiment)
        models = {name: finals[name].model if name in finals else None for name in self.runs_by_model}
        if coefficients := list(self._coefficient_rows(models)):
            tables["coefficients"] = coefficients
        models = with_held_out_answers(models, results, experiment.data)
        history = experiment.spec.section("history", HistoryOptions).model_dump()
        spec = resolved_spec(experiment, folder, self.repeats) | {"history": history}
        details = {name: final.record["details"] for name, final in finals.items() if not final.error}
        manifest: dict[str, Any] = {"command": self.COMMAND, "spec": spec, "final_models": details}
        if self.chooser is not None:
            spec["repeated_selection"] = self.chooser.resolved
            manifest["choice"] = next(
                (each.record["choice"] for each in finals.values() if "choice" in each.record), None
            )
        execution.note(write_folder(folder, experiment, tables, models, manifest))
        failures = [f"{model}: {scores['error']}" for model, _, scores in results if "error" in scores]
        if experiment.split in ("cv", "holdout", "time"):
            failures += [f"{name}, on all rows: {final.error}" for name, final in finals.items() if final.error]
        return failures

    def _axis_tables(self, name: str, final: RunResult, tests: list[RunResult]) -> AxisTables:
        data, stored = self.experiment.data, final.record.get("saved_axes")
        saved = None if stored is None else SavedAxes(*stored)
        if saved is not None and self.chooser is not None:
            saved = saved._replace(tests=[])  # the inputs were chosen for parting these very rows
        folds = [FoldAxes(*test.record["fold_axes"]) for test in tests if "fold_axes" in test.record]
        resampled_rows = data.training_count if self.experiment.split in RESAMPLED_SPLITS else 0
        return axis_tables(name, data, saved, folds, resampled_rows)

    def _coefficient_rows(self, files: Mapping[str, bytes | None]) -> Iterator[Row]:
        data = self.experiment.data
        for name, options, _ in self.experiment.models:
            is_few = data.parameter_count * data.outcome.contrasts.shape[1] <= MOST_COEFFICIENTS
            if kind_of(options).has_ratios and is_few and (content := files[name]):
                yield from (
                    {"model": name} | row for row in coefficient_rows(load_model(BytesIO(content)), data.positive)
                )

    def _linear_figures(self, tables: Mapping[str, Any]) -> tuple[str | None, dict[str, float]]:
        """The held-out figures of the linear model that beats a constant most clearly, if any does."""
        experiment, linear = self.experiment, set()
        for name, options, _ in experiment.models:
            settings = options.model_dump()
            if kind_of(options).is_linear(settings) and not settings.get("priors") and experiment.split != "train":
                linear.add(name)
        gains = [row for row in tables["gains"] if row["model"] in linear and row["high"] < 0]  # of a loss
        if not gains:
            return None, {}
        model, event = min(gains, key=lambda row: row["high"])["model"], experiment.data.outcome.event_column
        own = (row for row in tables["intervals"] if row["model"] == model and row[event] is None)
        return model, {row["metric"]: row["estimate"] for row in own}
