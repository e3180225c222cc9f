"""A study: the same experiment on several tables, with one cache and one pool. A table that fails stops no other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from nldacli.data.cases.finding import case_line
from nldacli.data.dataset import Dataset, Row
from nldacli.errors import InputError
from nldacli.experiment.definition import MOST_RUNS, open_experiment
from nldacli.experiment.execution.progress import Display
from nldacli.experiment.execution.scheduling import Execution, Runner
from nldacli.experiment.ranking import TableScores, comparison_tables
from nldacli.experiment.running import Plan
from nldacli.experiment.spec.parsing import Evaluation
from nldacli.experiment.spec.studies import StudySpec
from nldacli.results.columns import write_table
from nldacli.results.folder import STUDY, STUDY_TABLES, read_manifest
from nldacli.results.reading import Results
from nldacli.results.store import Store
from nldacli.results.writing import check_folder, locked_folder, refuse_inputs, write_results

_MOST_ERRORS_SHOWN = 5


@dataclass
class Study:
    """`plans` and `errors` are by the name of a table, which is that of its subfolder."""

    spec: StudySpec
    folder: Path
    plans: dict[str, Plan] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def notices(self) -> list[str]:
        """Each once, after the tables that it is about, unless those are all."""
        tables: dict[str, list[str]] = {}
        for name, plan in self.plans.items():
            unsuited, outcome = ", ".join(plan.experiment.unsuited), plan.experiment.data.outcome
            left_out = [f"Not run where the target is {outcome.noun}: {unsuited}."] if unsuited else []
            for notice in dict.fromkeys([*plan.experiment.notices, *plan.notices, *left_out]):
                tables.setdefault(notice, []).append(name)
        return [
            notice if len(names) == len(self.spec.tables) else f"{', '.join(names)}: {notice}"
            for notice, names in tables.items()
        ]

    @contextmanager
    def going_on(self, table: str) -> Iterator[None]:
        """Whatever goes wrong with this table is recorded."""
        try:
            yield
        except Exception as error:
            self.errors[table] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def plan_study(work: type[Plan], spec: StudySpec, out: Path | None, display: Display) -> Study:
    """Check the spec, every table and the folders, and write nothing."""
    study = Study(spec, out or Path("results") / spec.name)
    check_folder(study.folder, spec.files)
    refuse_inputs([study.folder / f"{table}.csv" for table in STUDY_TABLES], spec.files)
    spec.tables[0].models(None)  # a fault in the models is that of no table
    inside = [path for path in spec.files if path.resolve().is_relative_to(study.folder.resolve())]
    for table in spec.tables:
        with study.going_on(table.name):
            check_folder(study.folder / table.name, inside)
            study.plans[table.name] = plan = work.plan(open_experiment(table))
            display.notify(_summary(table.name, plan.experiment.data))
    _check_whole(study)
    return study


def _summary(name: str, data: Dataset) -> str:
    lines = [*data.summary.splitlines(), *([] if data.cases.units is None else [case_line(data)])]
    return ("" if data.name == name or data.name.startswith(f"{name}.") else f"{name}: ") + "\n  ".join(lines)


def _check_whole(study: Study) -> None:
    if not study.plans:
        errors = list(dict.fromkeys(study.errors.values()))[:_MOST_ERRORS_SHOWN]
        raise InputError("\n".join(["No table of the study can be used.", *errors]) if errors[1:] else errors[0])
    experiments = [plan.experiment for plan in study.plans.values()]
    for model, reason in experiments[0].unsuited.items():
        if not study.errors and all(model in experiment.unsuited for experiment in experiments):
            raise InputError(reason)
    runs = sum(len(plan.jobs) for plan in study.plans.values())
    if runs > MOST_RUNS:
        raise InputError(f"The study asks for {runs} runs; the limit is {MOST_RUNS}. Divide it, or shorten a grid.")


def run_study(study: Study, display: Display, **how: Any) -> list[str]:
    """Do the runs that are missing, and write the folders. `how` are fields of Runner. Returns the failed runs."""
    runner, failures = Runner(Store(study.folder), display, **how), []
    scores, manifests = {}, {}
    with locked_folder(study.folder):
        runner.run((plan.experiment, job) for plan in study.plans.values() for job in plan.jobs)
        for name, plan in study.plans.items():
            with study.going_on(name), locked_folder(study.folder / name):
                failed = plan.carry_out(Execution(plan.experiment, runner), study.folder / name)
                failures += [f"{name}, {failure}" for failure in failed]
                manifests[name] = read_manifest(study.folder / name)
                scores[name] = TableScores.read(Results(study.folder / name, name, manifests[name]))
        for note in _write_folder(study, scores, manifests):
            display.notify(f"Note: {note}")
    return failures


def _write_folder(study: Study, scores: Mapping[str, TableScores], manifests: Mapping[str, Any]) -> list[str]:
    baseline = study.spec.tables[0].section("evaluation", Evaluation).baseline
    datasets: list[Row] = [
        scores[name].facts if name in scores else {"dataset": name, "status": "failed", "error": study.errors[name]}
        for name in (table.name for table in study.spec.tables)
    ]
    tables = {"datasets": datasets} | comparison_tables(list(scores.values()), baseline)
    files = {
        f"{name}.csv": partial(write_table, rows=tables[name], columns=STUDY_TABLES[name]) for name in STUDY_TABLES
    }
    seals = {name: manifests[name]["seal"] for name in scores}
    manifest = {"command": next(iter(study.plans.values())).COMMAND, STUDY: {"baseline": baseline, "seals": seals}}
    facts = [STUDY, *([name, fact] for name in scores for fact in manifests[name]["experiment"])]
    return write_results(study.folder, manifest, {}, files, inputs=study.spec.files, experiment=facts)
