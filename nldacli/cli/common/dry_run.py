"""What `--dry-run` prints."""

from pathlib import Path

import psutil

from nldacli.cli.common.display import duration
from nldacli.experiment.execution.forecast import Forecast, extend_to_study, forecast
from nldacli.experiment.execution.scheduling import Execution, Runner, model_of
from nldacli.experiment.running import Plan
from nldacli.experiment.runs import Job
from nldacli.experiment.studies import Study
from nldacli.report.tables.sheets import Sheet


def plan_sheet(plan: Plan, folder: Path, execution: Execution) -> Sheet:
    experiment = plan.experiment
    pending = _pending(plan, execution.runner)
    estimate = forecast(execution, list(pending.values())) if pending else None
    rows = []
    for name, runs in plan.runs_by_model.items():
        done = sum(experiment.key(run) not in pending for run in runs)
        seconds = None if estimate is None else estimate.run_seconds.get(model_of(runs[0]))
        rows.append([name, str(len(runs)), str(done), "" if seconds is None else duration(seconds)])
    title = f"{sum(map(len, plan.runs_by_model.values()))} runs, split by {experiment.split}, into {folder}"
    note = _in_words(estimate, execution.runner.scheduler is not None) if pending else "All runs are done."
    return Sheet.filled("plan", title, ["Model", "Runs", "Done", "Each run, estimated"], rows, note)


def study_sheet(study: Study, runner: Runner) -> Sheet:
    """Trial runs take seconds for each table, so only the smallest and the largest get them."""
    rows, left = [], []
    for name, plan in study.plans.items():
        pending, runs = _pending(plan, runner), [run for own in plan.runs_by_model.values() for run in own]
        done = sum(plan.experiment.key(run) not in pending for run in runs)
        rows.append([name, plan.experiment.split, str(len(plan.runs_by_model)), str(len(runs)), str(done)])
        left += [(plan.experiment, list(pending.values()))] if pending else []
    left.sort(key=lambda work: work[0].data.inputs.size)
    timed = {}
    for place in {0, len(left) - 1} if left else ():
        experiment, jobs = left[place]
        timed[place] = forecast(Execution(experiment, runner), jobs)
    estimate = extend_to_study(timed, [(experiment.data, len(jobs)) for experiment, jobs in left])
    title = f"{sum(int(row[3]) for row in rows)} runs, into {study.folder}"
    note = _in_words(estimate, runner.scheduler is not None) if left else "All runs are done."
    return Sheet.filled("plan", title, ["Data set", "Split", "Models", "Runs", "Done"], rows, note, labels=2)


def _pending(plan: Plan, runner: Runner) -> dict[str, Job]:
    jobs = {plan.experiment.key(job): job for job in plan.jobs}
    return {key: job for key, job in jobs.items() if runner.stored(key) is None}


def _in_words(estimate: Forecast | None, is_for_cluster: bool) -> str:
    if estimate is None:
        return "There is no estimate of time and memory, because the trial runs failed."
    about = "at least" if estimate.is_lower_bound else "about"
    cores = "1 core" if estimate.cores == 1 else f"{estimate.cores} cores"
    lines = [
        f"Estimate: {about} {duration(estimate.seconds)} on {cores}, and {about} {_size(estimate.bytes)} of memory.",
        "It comes from short trial runs, and can be out by a factor of two or more.",
    ]
    if is_for_cluster:
        lines.append("It is for this machine, and not for the cluster.")
    elif estimate.bytes > (installed := psutil.virtual_memory().total):
        lines.append(f"This machine has only {_size(installed)}. Try --jobs 1, or a smaller model.")
    return "\n".join(lines)


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB"
