"""The work of `nlda train`: every model on every split, and each once more on all training rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from nldacli.experiment.choosing import Chooser, RunAfterChoice
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import results_of, score_tables
from nldacli.experiment.selection_run import PRUNED, PruningRun
from nldacli.experiment.study import USUAL_REPEATS, Study
from nldacli.experiment.tables import resolved_spec, scatter_table, write_folder
from nldacli.models.kinds import kind_of
from nldacli.models.network.history import HistoryOptions
from nldacli.selection.options import SelectionOptions

_CHOSEN_ANEW = (
    "The table, the model or the selection has changed since selection.chosen was written, so the saved model's "
    "inputs are chosen anew."
)


@dataclass(frozen=True)
class Training:
    COMMAND: ClassVar[str] = "train"

    study: Study
    repeats: int
    tests: list[tuple[str, Run | RunAfterChoice]]
    finals: dict[str, Run | RunAfterChoice]
    chooser: Chooser | None = None  # for a spec that records a choice of inputs
    notices: tuple[str, ...] = ()

    @classmethod
    def plan(cls, study: Study) -> Self:
        has_folds = study.split in ("cv", "time")
        repeats = study.evaluation.repeats or (1 if has_folds else USUAL_REPEATS)
        folds = study.evaluation.folds if has_folds else 1
        study.check_size(len(study.models) * repeats * folds)
        draws = [study.draw(repeat, fold) for repeat in range(repeats) for fold in range(folds)]
        history = study.spec.section("history", HistoryOptions)
        tests: list[tuple[str, Run]] = []
        finals: dict[str, Run] = {}
        for name, options, _ in study.models:
            tracing = history if kind_of(options).learning_curve else None
            # Where the first run already has all training rows, it is the final one.
            tests += [(name, Run(options, draw, tracing, draw == study.final_draw)) for draw in draws]
            if kind_of(options).archive is not None:
                finals[name] = Run(options, study.final_draw, tracing, True, study.final_draw in draws)
        if study.spec.section("selection", SelectionOptions).chosen is None:
            return cls(study, repeats, [*tests], {**finals})
        return cls._plan_with_choice(study, repeats, tests, finals)

    @classmethod
    def _plan_with_choice(
        cls, study: Study, repeats: int, tests: list[tuple[str, Run]], finals: dict[str, Run]
    ) -> Self:
        """A choice that has seen a row may not be tested on it, so each split makes its own."""
        chooser = Chooser.of(study)
        choice = chooser.recorded_choice

        def after_choice(name: str, run: Run | PruningRun) -> Run | RunAfterChoice:
            if isinstance(run, Run) and kind_of(run.options).is_constant:
                return run
            return chooser.after_choice(name, run, choice)

        own_tests = [(name, after_choice(name, run)) for name, run in tests]
        own_finals = {name: after_choice(name, run) for name, run in finals.items()}
        if chooser.options.weights != "none":
            if any(model.name.casefold() == PRUNED for model in study.models):
                raise study.spec.document.error(("models",), f"the pruned network is called '{PRUNED}'. Rename yours.")
            pruning = PruningRun(chooser.model, chooser.options, study.final_draw, True)
            own_finals[PRUNED] = after_choice(PRUNED, pruning)
            for draw in (run.draw for name, run in tests if name == chooser.name):
                on_split = replace(pruning, draw=draw, is_final=draw == study.final_draw)
                own_tests.append((PRUNED, after_choice(PRUNED, on_split)))
        return cls(study, repeats, own_tests, own_finals, chooser, () if choice else (_CHOSEN_ANEW,))

    @property
    def jobs(self) -> list[Job]:
        return [*self.finals.values(), *(run for _, run in self.tests)]

    @property
    def runs_by_model(self) -> dict[str, list[Job]]:
        runs: dict[str, list[Job]] = {model.name: [] for model in self.study.models}
        for name, run in self.tests:
            runs.setdefault(name, []).append(run)
        return runs

    def carry_out(self, execution: Execution, folder: Path) -> list[str]:
        """Run what is missing and write the folder. Returns a message for each failure."""
        study, outcomes = self.study, execution.outcomes(self.jobs)
        finals = {name: next(outcomes) for name in self.finals}
        results = [result for name, run in self.tests for result in results_of(name, run.draw, next(outcomes))]
        tables = score_tables(results, study.data, study.evaluation.baseline)
        tables["projection"] = [
            {"model": name} | point for name, final in finals.items() for point in final.record.get("points", ())
        ]
        tables["scatter"] = scatter_table(study)
        models = {name: finals[name].model if name in finals else None for name in self.runs_by_model}
        history = study.spec.section("history", HistoryOptions).model_dump()
        spec = resolved_spec(study, folder, self.repeats) | {"history": history}
        details = {name: final.record["details"] for name, final in finals.items() if not final.error}
        manifest: dict[str, Any] = {"command": self.COMMAND, "spec": spec, "final_models": details}
        if self.chooser is not None:
            spec["repeated_selection"] = self.chooser.resolved
            manifest["choice"] = next(
                (each.record["choice"] for each in finals.values() if "choice" in each.record), None
            )
        execution.note(write_folder(folder, study, tables, models, manifest))
        failures = [f"{model}: {scores['error']}" for model, _, scores in results if "error" in scores]
        if study.split in ("cv", "holdout", "time"):
            failures += [f"{name}, on all rows: {final.error}" for name, final in finals.items() if final.error]
        return failures
