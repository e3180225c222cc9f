"""What `train` and `select-architecture` share: their options, and the way from a source to a results folder."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from nldacli.experiment.selecting import Selecting
    from nldacli.experiment.training import Training

_MOST_FAILURES_SHOWN = 10

_OPTIONS = (
    click.argument("source", type=click.Path(path_type=Path)),
    click.option("--target", metavar="COLUMN", help="The column to predict.  [default: the last]"),
    click.option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", help="The results folder.  [default: results/NAME]"
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Change the spec: evaluation.repeats=3, models.NAME.hidden=[5].",
    ),
    click.option("--jobs", type=click.IntRange(1, 4096), metavar="N", help="Cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler."),
    click.option("--dry-run", is_flag=True, help="Check everything and list the runs, but train nothing."),
    click.option("--force", is_flag=True, help="Redo runs that are already done."),
)


def experiment_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_experiment(
    work: "type[Training | Selecting]",
    source: Path,
    target: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    dry_run: bool,
    **how: Any,
) -> None:
    from nldacli.cli.display import Terminal, print_results, print_sheets, say
    from nldacli.experiment.execution.scheduling import Execution
    from nldacli.experiment.spec.parsing import load_spec
    from nldacli.experiment.study import open_study
    from nldacli.report.tables.sheets import Sheet
    from nldacli.results.reading import find_results
    from nldacli.results.store import Store
    from nldacli.results.writing import check_folder, locked_folder

    spec = load_spec(source, target, settings)
    folder = out or Path("results") / spec.name
    check_folder(folder, spec.files)
    plan = work.plan(study := open_study(spec, work.USUAL_TASK))
    notices = [*study.notices, *plan.notices]
    say("\n".join([study.data.summary, *(f"Note: {notice}" for notice in notices)]))
    if dry_run:
        store = Store(folder)
        rows = [
            [name, str(len(runs)), str(0 if how["force"] else sum(bool(store.load(study.key(run))) for run in runs))]
            for name, runs in plan.runs_by_model.items()
        ]
        title = f"{sum(int(row[1]) for row in rows)} runs, split by {study.split}, into {folder}"
        return print_sheets([Sheet("plan", title, ["Model", "Runs", "Done"], rows)])
    with locked_folder(folder):
        failures = plan.carry_out(Execution(study, Store(folder), Terminal(), **how), folder)
        print_results(find_results([folder])[0])
    for failure, count in Counter(failures).most_common(_MOST_FAILURES_SHOWN):
        say(f"Failed{f' {count} times' * (count > 1)}: {failure}.")
    say(
        f"Results are in {folder}." + " Failed runs are listed in runs.csv, and tried again next time." * bool(failures)
    )
    click.get_current_context().exit(1 if failures else 0)
