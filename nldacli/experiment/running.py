"""From a source to a results folder, for the commands and for `nldacli.run` alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from nldacli.data.dataset import Row
from nldacli.experiment.definition import Experiment, open_experiment
from nldacli.experiment.description import data_facts
from nldacli.experiment.execution.progress import Display
from nldacli.experiment.execution.scheduling import Execution, Runner
from nldacli.experiment.new_cases import SEEN_ROWS, seen_rows_file
from nldacli.experiment.runs import Job, shown_rows
from nldacli.experiment.scoring import split_tables
from nldacli.experiment.spec.parsing import load_spec
from nldacli.results.folder import MODELS
from nldacli.results.store import Store
from nldacli.results.writing import Content, check_folder, locked_folder, write_results

_MOST_INPUTS_DRAWN = 3
Tables = dict[str, list[Row]]


class Plan(Protocol):
    """The work of one command, checked and ready to run."""

    COMMAND: ClassVar[str]

    @classmethod
    def plan(cls, experiment: Experiment) -> "Plan": ...

    @property
    def experiment(self) -> Experiment: ...

    @property
    def notices(self) -> Sequence[str]: ...

    @property
    def jobs(self) -> Sequence[Job]: ...

    @property
    def runs_by_model(self) -> Mapping[str, Sequence[Job]]: ...

    def carry_out(self, execution: Execution, folder: Path) -> list[str]: ...


def plan_experiment(
    work: type[Plan], source: Path, target: str | None = None, out: Path | None = None, settings: Sequence[str] = ()
) -> tuple[Plan, Path]:
    """Check the spec, the table and the folder, and write nothing. Returns the plan and its folder."""
    spec = load_spec(source, target, settings)
    folder = out or Path("results") / spec.name
    check_folder(folder, spec.files)
    return work.plan(open_experiment(spec)), folder


def run_plan(plan: Plan, folder: Path, display: Display, **how: Any) -> list[str]:
    """Do the runs that are missing, and write the folder. `how` are fields of Runner. Returns the failures."""
    with locked_folder(folder):
        return plan.carry_out(Execution(plan.experiment, Runner(Store(folder), display, **how)), folder)


def scatter_table(experiment: Experiment) -> list[Row]:
    """Some of the rows themselves, where there are so few inputs that they can be drawn."""
    data = experiment.data
    if len(data.columns) > _MOST_INPUTS_DRAWN or any(column.categories for column in data.columns):
        return []
    rows = shown_rows(data, experiment.final_draw.split(data).test)
    targets = data.outcome.shown_target(data.target[rows], data.classes or ())
    return [
        {"row": int(data.row_numbers[row]), "target": target}
        | {f"x{number}": value for number, value in enumerate(values, 1)}
        for row, target, values in zip(rows.tolist(), targets.tolist(), data.inputs[rows].tolist(), strict=True)
    ]


def write_folder(
    folder: Path,
    experiment: Experiment,
    tables: Mapping[str, Any],
    models: Mapping[str, bytes | None],
    details: Mapping[str, Any],
    files: Mapping[str, Content] | None = None,
) -> list[str]:
    """`details` go into the manifest. A model of None has no file. Returns the notes to show to the user."""
    manifest = {
        "data_hash": experiment.data_hash,
        "rows_hash": experiment.rows_hash,
        "data": data_facts(experiment.data),
        **details,
    }
    short, long = split_tables(tables)
    saved = {f"{MODELS}/{name}.npz": content for name, content in models.items() if content}
    contents = long | saved | dict(files or {})
    if saved:
        contents[SEEN_ROWS] = seen_rows_file(experiment.data, next(iter(saved.values())))
    return write_results(
        folder, manifest, short, contents, inputs=experiment.spec.files, experiment=experiment.facts(details["spec"])
    )


def resolved_spec(experiment: Experiment, folder: Path, repeats: int) -> dict[str, Any]:
    return {
        "name": experiment.spec.name,
        "data": experiment.data_mapping(folder),
        "evaluation": experiment.evaluation.model_dump(exclude_none=True)
        | {"split": experiment.split, "repeats": repeats},
        "models": [
            {"name": name} | options.model_dump(mode="json", exclude_unset=True)
            for name, options, _ in experiment.models
        ],
    }
