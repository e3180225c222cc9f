"""What `train` and `select-architecture` share: the way from a source to a results folder."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from nldacli.cli.common.display import Terminal, print_results, print_sheets
from nldacli.cli.common.output import say, say_notes
from nldacli.data.cases.finding import case_line
from nldacli.experiment.execution.scheduling import Execution, Runner
from nldacli.experiment.running import Plan, plan_experiment, run_plan
from nldacli.experiment.spec.studies import StudySpec, load_study
from nldacli.experiment.studies import plan_study, run_study
from nldacli.results.reading import find_results
from nldacli.results.store import Store

_MOST_FAILURES_SHOWN = 10


def run_experiment(
    work: type[Plan],
    source: Path,
    target: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    dry_run: bool,
    **how: Any,
) -> None:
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


def _run_study(work: type[Plan], spec: StudySpec, out: Path | None, dry_run: bool, how: dict[str, Any]) -> None:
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
    print_results(find_results([folder])[0])
    for failure, count in Counter(failures).most_common(_MOST_FAILURES_SHOWN):
        say(f"Failed {count} times: {failure}." if count > 1 else f"Failed: {failure}.")
    if failures:
        say(f"Results are in {folder}. Failed runs are listed in runs.csv, and will be tried again next time.")
        click.get_current_context().exit(1)
    say(f"Results are in {folder}.")
