"""The summary that fits one screen: the data, the warnings, the figures, the verdict, and what to run next."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from nldacli.data.subgroups import ROWS_OF_A_CENTRE
from nldacli.errors import counted
from nldacli.report.prose.verdict import Recommendation, verdict_of
from nldacli.report.tables.coefficients import fault_warnings
from nldacli.report.tables.details import follow_up_words, horizon_lines
from nldacli.report.tables.intervals import Intervals, summary_sheet
from nldacli.report.tables.sheets import WARNING, Sheet, with_interval
from nldacli.report.tables.subgroups import subgroup_lines
from nldacli.report.terminal import height
from nldacli.results.folder import MODELS
from nldacli.results.reading import Results, mean_and_sd, number, with_bounds
from nldacli.targets.interface import USUAL_LEVEL
from nldacli.targets.table import METRICS

_MOST_CLASSES_NAMED = 6
_MOST_FAILURES_NAMED = 3
_CALIBRATION_FAULTS = {"observed_expected": ("high", "low"), "calibration_slope": ("extreme", "cautious")}
_PART_WEIGHT = "weight_"  # before the name of a part, in a column of runs.csv
_COLUMNS, _LINES = 80, 23  # a screen, less the line of the prompt
_LEAST_COVERAGE = 0.85  # of a 90 % interval
# How the lines start that give way on a full screen, the least needed first. None warns, and the page has the facts.
_EXPENDABLE = (
    "Weights in ",
    "Intervals cover ",
    r"Sample size: (\d+ rows are )?enough",
    " +nlda evaluate ",
    r"(Avg prec\. is|ROC AUC and .* are) ",
    "Accuracy and Balanced ",
)


def summary_sheets(results: Results, for_page: bool = False) -> list[Sheet]:
    """In a terminal, what a case is stands in the opening lines, and the commands to run next follow."""
    intervals = Intervals(results)
    verdict = verdict_of(intervals)
    lines = [
        *_model_lines(intervals, verdict.model),
        *subgroup_lines(intervals, verdict.model),
        *_sample_size_lines(results),
        *_weight_lines(results, None if for_page else verdict.model),
        verdict.text,
    ]
    sheets = [
        Sheet.prose("data", "", [_data_line(results), case_line(results) if for_page else "", *warning_lines(results)]),
        summary_sheet(intervals, is_brief=not for_page),
        Sheet.prose("verdict", "", [*lines, *(() if for_page else _next_lines(intervals, verdict))]),
    ]
    sheets = [sheet for sheet in sheets if sheet.rows or sheet.note]
    return sheets if for_page else _fitted_to_screen(sheets)


def _fitted_to_screen(sheets: list[Sheet]) -> list[Sheet]:
    """A summary that is too long anyway, as one of many models is, keeps every line."""

    def fits(shown: list[Sheet]) -> bool:
        return sum(height(sheet, _COLUMNS) for sheet in shown) + 1 <= _LINES  # a blank line follows the table

    shorter = sheets
    for start in _EXPENDABLE:
        if not fits(shorter):
            shorter = [replace(sheet, note=re.sub(f"(?m)^{start}.*\n?", "", sheet.note)) for sheet in shorter]
    return shorter if fits(shorter) else sheets


def _data_line(results: Results) -> str:
    facts = results.data
    line = f"{facts['name']}: {counted(facts['rows'], 'row')}, {counted(len(facts['inputs']), 'input')}"
    if results.outcome.horizons:
        return f"{line}, {follow_up_words(results)}."
    if not results.outcome.has_classes:
        return f"{line}, predicting {', '.join(facts['target'])}."
    if results.positive is None:
        return f"{line}, {len(results.classes)} {results.outcome.noun} of {facts['target'][0]}."
    events = next(row["rows"] for row in results.table("flow") if row["class"] == results.positive)
    return f"{line}. Positive class: '{results.positive}' ({counted(events, 'row')})."


def case_line(results: Results, in_past: bool = False) -> str:
    """Empty for a folder that does not say what a case is."""
    if not (cases := results.data.get("cases")):
        return ""
    singular, plural = ("was", "were") if in_past else ("is", "are")
    verb = singular if cases["count"] == 1 else plural
    return f"A case {singular} {cases['noun']}, and there {verb} {cases['count']}."


def warning_lines(results: Results) -> Iterator[str]:
    for warning in results.data["warnings"]:
        yield WARNING + warning
    for model, rows in results.table_by("coefficients", "model").items():
        yield from fault_warnings(rows, model)
    failed = [
        f"{count} of {len(runs)} for {model}"
        for model, runs in results.table_by("runs", "model").items()
        if (count := sum(run["status"] != "ok" for run in runs))
    ]
    if failed:
        more = ", …" if failed[_MOST_FAILURES_NAMED:] else ""
        yield f"{WARNING}Failed runs are left out of the figures: {', '.join(failed[:_MOST_FAILURES_NAMED])}{more}."


def _model_lines(intervals: Intervals, model: str | None) -> Iterator[str]:
    """What the table does not say of the model that the verdict points to."""
    results = intervals.results
    if model is None:
        return

    def said(metric: str, label: str | None = None) -> str:
        cell = with_interval(intervals.row(model, metric, label), METRICS[metric], brief=True)
        return cell.replace(" (", " % (", 1) if METRICS[metric].format == "share" else cell

    if said("coverage"):
        width = said("interval_width").partition(" ")[0]
        yield f"90 % intervals of {model} cover {said('coverage')}, at a mean width of {width}."
    if results.outcome.horizons:
        yield from horizon_lines(intervals, model)
    if not results.outcome.has_classes:
        yield _calibration_fault(intervals, model)
        return

    def listed(*metrics: str) -> str:
        return ", ".join(f"{METRICS[name].words} {said(name)}" for name in metrics if said(name))

    saved = results.manifest["final_models"].get(model, {})
    cutoff = saved.get("threshold")
    where = " on the training rows" if results.split == "train" else ""
    if goal := intervals.cutoff_goal(model):
        chosen = "" if goal == "threshold" else f", for {goal} {results.options(model)[goal]:g}"
        if cutoff is not None:
            yield f"The saved {model} flags a probability above {cutoff:.3g}{chosen}."
        if (attainable := saved.get("attainable_share")) is not None:
            yield f"Many rows tie there, so the nearest {goal} that can be had is {attainable:.3g}."
    elif results.positive is not None:
        above = "" if cutoff is None else f" at {cutoff:.2g}"
        yield f"{model}{above}{where}: {listed('sensitivity', 'specificity')}."
    else:
        found = [name for name in results.classes if intervals.row(model, "sensitivity", name)]
        if len(found) > _MOST_CLASSES_NAMED or not results.outcome.is_ordered:
            found.sort(key=lambda name: number(intervals.row(model, "sensitivity", name), "estimate"))
        words, shown = ("by class", found) if len(found) <= _MOST_CLASSES_NAMED else ("in its worst classes", found[:3])
        figures = ", ".join(f"{name} {said('sensitivity', name)}" for name in shown)
        yield f"Sensitivity of {model} {words}{where}: {figures}."
    text = listed("calibration_slope", "observed_expected")
    if where or results.is_constant(model):  # on its own training rows a fit is always calibrated
        return
    figures = f"{text[0].upper()}{text[1:]}." if text and results.positive is not None else ""
    yield f"{figures} {_calibration_fault(intervals, model)}".strip()


def _calibration_fault(intervals: Intervals, model: str) -> str:
    """Only a fault that is both certain and large enough to matter. Of several horizons, at the last that is judged."""
    if intervals.results.classes and intervals.results.positive is None:
        return _fault_of_a_class(intervals, model)
    horizons = intervals.results.outcome.event_names(()) if intervals.results.outcome.horizons else ()
    event = next((name for name in reversed(horizons) if intervals.row(model, "observed_expected", name)), None)
    for metric, (if_below, if_above) in _CALIBRATION_FAULTS.items():
        estimate, low, high = with_bounds(intervals.row(model, metric, event))
        if (high < 1 and estimate < 0.9) or (low > 1 and estimate > 1.1):
            return f"The probabilities are too {if_below if estimate < 1 else if_above}."
    estimate, _, high = with_bounds(intervals.row(model, "coverage"))
    return "The intervals miss too many rows." if high < USUAL_LEVEL and estimate < _LEAST_COVERAGE else ""


def _fault_of_a_class(intervals: Intervals, model: str) -> str:
    """Of many classes one may stray by chance, so its whole interval must lie a tenth from 1."""
    for name in intervals.results.classes:
        _, low, high = with_bounds(intervals.row(model, "observed_expected", name))
        if high < 0.9 or low > 1.1:
            return f"The probabilities of '{name}' are too {'high' if high < 1 else 'low'}."
    return ""


def _sample_size_lines(results: Results) -> Iterator[str]:
    if not (criteria := results.table("sample_size")):
        return
    cases, rows, needed = criteria[0]["cases"], criteria[0]["rows"], max(row["needed"] for row in criteria)
    if rows >= ROWS_OF_A_CENTRE * cases:  # a centre's rows are subjects, but those of a recording are not
        adequacy = "enough, if each is a subject" if rows >= needed else "too few"
        yield f"Sample size: {rows} rows are {adequacy}. Riley asks for {needed}."
    elif cases < needed <= rows:  # a subject's visits are worth more than one row, and less than their number
        yield f"Sample size: Riley's criteria ask for {needed} cases. There are {cases}, of {rows} rows."
    else:
        adequacy = "enough" if cases >= needed else "too small"
        assumed = "" if criteria[0]["model"] else " (R² assumed)"
        yield f"Sample size: {adequacy} at {counted(cases, 'case')}. Riley's criteria ask for {needed}{assumed}."


def part_weights(results: Results) -> tuple[str, dict[str, float]] | None:
    """The first model that has several parts, and the mean weight of each over its runs."""
    for model, runs in results.table_by("runs", "model").items():
        weights = [name for name in runs[0] if name.startswith(_PART_WEIGHT)]
        columns = [name for name in weights if any(run[name] is not None for run in runs)]
        if len(columns) > 1:
            return model, {name.removeprefix(_PART_WEIGHT): mean_and_sd(runs, name)[0] for name in columns}
    return None


def _weight_lines(results: Results, only_of: str | None) -> Iterator[str]:
    if (found := part_weights(results)) and only_of in (None, found[0]):
        model, weights = found
        shares = ", ".join(f"{part} {100 * weight:.0f}" for part, weight in weights.items())
        yield f"Weights in {model}, %: {shares}."


def _next_lines(intervals: Intervals, verdict: Recommendation) -> Iterator[str]:
    results, manifest = intervals.results, intervals.results.manifest
    has_ratios = any(row.get("method") for row in results.table("coefficients"))
    purpose = f"  # has the {results.outcome.ratio_name}s" if has_ratios else ""
    yield f"Next: nlda report {shlex.quote(results.folder.as_posix())} --html{purpose}"
    if "model_file" in manifest and verdict.model and _calibration_fault(intervals, verdict.model):
        yield f"      nlda update {shlex.quote(manifest['model_file'])} TABLE --recalibrate -o NEW.npz"
    saved = f"{MODELS}/{verdict.model}.npz"
    if verdict.is_recommended and saved in results.manifest["files"]:
        yield f"      nlda evaluate {shlex.quote((results.folder / saved).as_posix())} NEW_TABLE"
