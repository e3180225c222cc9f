"""From a source to a results folder, for the commands and for `nldacli.run` alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from nldacli.experiment.definition import Experiment, open_experiment
from nldacli.experiment.execution.progress import Display
from nldacli.experiment.execution.scheduling import Execution, Runner
from nldacli.experiment.runs import Job
from nldacli.experiment.spec.parsing import load_spec
from nldacli.results.store import Store
from nldacli.results.writing import check_folder, locked_folder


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
