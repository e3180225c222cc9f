"""The work of `nlda train`: every model on every split, and each once more on all training rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from nldacli.data.dataset import Task
from nldacli.experiment.execution.scheduling import Execution
from nldacli.experiment.runs import Job, Run
from nldacli.experiment.scoring import results_of, score_tables
from nldacli.experiment.study import USUAL_REPEATS, Study
from nldacli.experiment.tables import resolved_spec, scatter_table, write_folder
from nldacli.models.kinds import kind_of
from nldacli.models.network.history import HistoryOptions


@dataclass(frozen=True)
class Training:
    COMMAND: ClassVar[str] = "train"
    USUAL_TASK: ClassVar[Task | None] = None

    study: Study
    repeats: int
    tests: list[tuple[str, Run]]
    finals: dict[str, Run]
    notices: tuple[str, ...] = ()

    @classmethod
    def plan(cls, study: Study) -> Self:
        has_folds = study.split in ("cv", "time")
        repeats = study.evaluation.repeats or (1 if has_folds else USUAL_REPEATS)
        folds = study.evaluation.folds if has_folds else 1
        study.check_size(len(study.models) * repeats * folds)
        draws = [study.draw(repeat, fold) for repeat in range(repeats) for fold in range(folds)]
        history = study.spec.section("history", HistoryOptions)
        tests, finals = [], {}
        for name, options, _ in study.models:
            tracing = history if kind_of(options).learning_curve else None
            # Where the first run already has all training rows, it is the final one.
            tests += [(name, Run(options, draw, tracing, draw == study.final_draw)) for draw in draws]
            if kind_of(options).archive is not None:
                finals[name] = Run(options, study.final_draw, tracing, True, study.final_draw in draws)
        return cls(study, repeats, tests, finals)

    @property
    def jobs(self) -> list[Job]:
        return [*self.finals.values(), *(run for _, run in self.tests)]

    @property
    def runs_by_model(self) -> dict[str, list[Job]]:
        runs: dict[str, list[Job]] = {model.name: [] for model in self.study.models}
        for name, run in self.tests:
            runs[name].append(run)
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
        models = {model.name: finals[model.name].model if model.name in finals else None for model in study.models}
        history = study.spec.section("history", HistoryOptions).model_dump()
        spec = resolved_spec(study, folder, self.repeats) | {"history": history}
        details = {name: final.record["details"] for name, final in finals.items() if not final.error}
        manifest = {"command": self.COMMAND, "spec": spec, "final_models": details}
        execution.note(write_folder(folder, study, tables, models, manifest))
        failures = [f"{model}: {scores['error']}" for model, _, scores in results if "error" in scores]
        if study.split in ("cv", "holdout", "time"):
            failures += [f"{name}, on all rows: {final.error}" for name, final in finals.items() if final.error]
        return failures
