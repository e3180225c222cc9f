"""What `train` and `select-architecture` share: their options, and the way from a source to a results folder."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from nldacli.experiment.running import Plan
    from nldacli.experiment.spec.studies import StudySpec

_MOST_FAILURES_SHOWN = 10

_OPTIONS = (
    click.argument("source", type=click.Path(path_type=Path)),
    click.option("--target", metavar="COLUMN", help="The column to predict.  [default: the last]"),
    click.option(
        "--event", metavar="COLUMN", help="The column that says whether an event happened. --target is then the time."
    ),
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The folder for the results. If it holds another experiment, that one is moved to DIR/earlier-N.  "
        "[default: results/NAME]",
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Set a key of the spec, as in data.group=patient or evaluation.repeats=3. It can be given many times.",
    ),
    click.option(
        "--jobs",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="How many cores to use. The results do not depend on it.  [default: all]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to the Dask cluster with this scheduler."),
    click.option(
        "--wait",
        type=click.FloatRange(0),
        default=30,
        metavar="SECONDS",
        help="How long to wait while the cluster has no workers.  [default: 30]",
    ),
    click.option(
        "--dry-run",
        is_flag=True,
        help="Check the spec and the table, list the runs, and estimate their time and memory. Write nothing.",
    ),
    click.option("--force", is_flag=True, help="Repeat the runs that are already finished."),
)


def experiment_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_experiment(
    work: "type[Plan]",
    source: Path,
    target: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    dry_run: bool,
    **how: Any,
) -> None:
    from nldacli.cli.common.display import Terminal, print_sheets
    from nldacli.cli.common.output import say, say_notes
    from nldacli.data.cases.finding import case_line
    from nldacli.experiment.execution.scheduling import Execution, Runner
    from nldacli.experiment.running import plan_experiment, run_plan
    from nldacli.experiment.spec.studies import load_study
    from nldacli.results.store import Store

    how |= click.get_current_context().obj or {}  # what `main` knows of this process
    event = how.pop("event")
    if event is not None:
        settings = (f"data.event={json.dumps(event, ensure_ascii=False)}", *settings)
    study = load_study(source, target, settings)
    if study is not None:
        return _run_study(work, study, out, dry_run, how)
    plan, folder = plan_experiment(work, source, target, out, settings)
    experiment = plan.experiment
    notices = [*experiment.notices, *plan.notices]
    say(f"{experiment.data.summary}\n{case_line(experiment.data)}")
    say_notes(notices)
    if dry_run:
        for warning in experiment.data.warnings:  # or else they stand beside the results
            say(f"Warning: {warning}")
        from nldacli.cli.common.dry_run import plan_sheet

        execution = Execution(experiment, Runner(Store(folder), Terminal(), **how))
        return print_sheets([plan_sheet(plan, folder, execution)])
    _show_results(folder, run_plan(plan, folder, Terminal(), **how))


def _run_study(work: "type[Plan]", spec: "StudySpec", out: Path | None, dry_run: bool, how: dict[str, Any]) -> None:
    from nldacli.cli.common.display import Terminal, print_sheets
    from nldacli.cli.common.output import say, say_notes
    from nldacli.experiment.execution.scheduling import Runner
    from nldacli.experiment.studies import plan_study, run_study
    from nldacli.results.store import Store

    study = plan_study(work, spec, out, Terminal())
    say_notes(study.notices)
    if dry_run:
        from nldacli.cli.common.dry_run import study_sheet

        for name, plan in study.plans.items():
            for warning in plan.experiment.data.warnings:
                say(f"Warning: {name}: {warning}")
        for name, error in study.errors.items():
            say(f"Failed: {name}: {error}")
        print_sheets([study_sheet(study, Runner(Store(study.folder), Terminal(), **how))])
    else:
        if study.errors:
            say(f"Left out: {', '.join(study.errors)}. The summary will say why, and so does --dry-run.")
        _show_results(study.folder, run_study(study, Terminal(), **how))
    if study.errors:
        click.get_current_context().exit(1)


def _show_results(folder: Path, failures: list[str]) -> None:
    from nldacli.cli.common.display import print_results
    from nldacli.cli.common.output import say
    from nldacli.results.reading import find_results

    print_results(find_results([folder])[0])
    for failure, count in Counter(failures).most_common(_MOST_FAILURES_SHOWN):
        say(f"Failed {count} times: {failure}." if count > 1 else f"Failed: {failure}.")
    if failures:
        say(f"Results are in {folder}. Failed runs are listed in runs.csv, and will be tried again next time.")
        click.get_current_context().exit(1)
    say(f"Results are in {folder}.")
