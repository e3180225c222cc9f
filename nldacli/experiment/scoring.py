"""From the results of runs to the tables that say how well each model did."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.columns.dates import shown_time
from nldacli.data.dataset import Dataset, Row
from nldacli.evidence.assessment import POSITIVE, Assessment, figures_of
from nldacli.evidence.comparison import (
    RESAMPLED_SPLITS,
    Answers,
    Comparison,
    Population,
    alike_in_population,
    leading_metric,
)
from nldacli.experiment.description import characteristics, flow
from nldacli.experiment.runs import Draw, truth_of
from nldacli.experiment.subgroups import event_cell, subgroup_tables
from nldacli.results.columns import Coded, CsvColumn, Texts, write_columns
from nldacli.results.folder import TABLES
from nldacli.results.predictions import write_predictions
from nldacli.results.store import RunResult
from nldacli.results.writing import Content
from nldacli.targets.table import METRICS

_SUMMARISED = (*METRICS, *(POSITIVE + name for name, metric in METRICS.items() if metric.is_averaged))
_SHORT_WINDOW = 7 * 86400  # seconds; a shorter one is dated to the minute


class Result(NamedTuple):
    model: str
    draw: Draw
    scores: Mapping[str, Any]  # from `runs.score_fit`, or only an error


def results_of(name: str, draw: Draw, run_result: RunResult) -> Iterator[Result]:
    """A run can report on more than one model, each named by what it adds to `name`."""
    for suffix, scores in run_result.record.get("results", {"": run_result.record}).items():
        yield Result(name + suffix, draw, scores)


def score_tables(results: Iterable[Result], data: Dataset, baseline: str | None = None) -> dict[str, Any]:
    """Each table is its rows or, if it is long, a function that writes it to a path."""
    by_model = defaultdict(list)
    for result in results:
        by_model[result.model].append(result)
    finished = {model: [run for run in runs if "error" not in run.scores] for model, runs in by_model.items()}
    comparison = comparison_of({model: runs for model, runs in finished.items() if runs}, data)
    answers = comparison.models
    for splits in answers.values():  # a split may hold no row that is followed to a horizon, which is an error
        data.outcome.doubts(data.target[np.concatenate([split.rows for split in splits.values()])])
    assessments = {model: comparison.assessment(model) for model in answers}
    tables: dict[str, Any] = {name: [] for name in ("runs", "summary", "history", "classes", "intervals", "gains")}
    for model, runs in by_model.items():
        for _, draw, scores in runs:
            place = {"model": model, **draw.columns}
            status = {"status": "failed", "error": scores["error"]} if "error" in scores else {"status": "ok"}
            window = _window(data, Answers(*scores["answers"])) if draw.kind == "time" and "answers" in scores else {}
            tables["runs"].append({**place, "seed": draw.seed, **status, **window, **scores.get("figures", {})})
            tables["history"] += [place | row for row in scores.get("history", ())]
        figures = [(run.scores["figures"], run.scores["by_event"]) for run in finished[model]]
        summary = _summary([overall for overall, _ in figures])
        if _some_fold_lacks_a_class(finished[model]):
            figures = [figures_of(repeat.answered) for repeat in comparison.repeats(model)]
            pooled = _summary([overall for overall, _ in figures])
            summary |= {name: value for name, value in pooled.items() if _needs_every_class(name)}
        tables["summary"].append({"model": model, "runs": len(finished[model]), **summary})
        if model in assessments:
            tables["intervals"] += [
                {"model": model, "metric": metric, **event_cell(data, label), **interval._asdict()}
                for (metric, label), interval in assessments[model].intervals.items()
            ]
            rows = _class_rows(finished[model], [by_class for _, by_class in figures], data.classes or ())
            tables["classes"] += [{"model": model, **row} for row in rows]
            constants = {(draw.repeat, draw.fold): np.array(scores["constant"]) for _, draw, scores in finished[model]}
            metric, gain = comparison.gain(model, constants)
            tables["gains"].append({"model": model, "metric": metric, **gain._asdict()})
    is_tested = np.zeros(len(data.inputs), bool)
    for split in (split for splits in answers.values() for split in splits.values()):
        is_tested[split.rows] = True
    if cutoffs := list(_cutoff_rows(assessments, data)):
        tables["cutoffs"] = cutoffs
    tables |= subgroup_tables(comparison, assessments, data, is_tested)
    return tables | {
        "flow": list(flow(data, is_tested, comparison.populations)),
        "characteristics": list(characteristics(data)),
        "differences": list(_difference_rows(comparison, data, baseline)),
        "confusion": partial(_write_confusion, comparison, data.classes or ()),
        "curves": partial(_write_curves, assessments, data.outcome.event_names(data.classes or ())),
        "predictions": partial(write_predictions, data, answers),
    }


def comparison_of(finished: Mapping[str, Sequence[Result]], data: Dataset) -> Comparison:
    answers = {
        model: {(draw.repeat, draw.fold): Answers(*scores["answers"]) for _, draw, scores in runs}
        for model, runs in finished.items()
    }
    every_run = [run for runs in finished.values() for run in runs]
    populations: dict[str, Population] = {
        model: tuple(scores["population"]) for model, _, scores in every_run if scores["population"]
    }
    is_resampled = any(run.draw.kind in RESAMPLED_SPLITS for run in every_run)
    resampled_rows = data.training_count if is_resampled else 0
    return Comparison(truth_of(data), answers, populations, resampled_rows)


def split_tables(tables: Mapping[str, Any]) -> tuple[dict[str, list[Row]], dict[str, Content]]:
    """As `write_results` takes them: the tables of rows, and the long ones as files."""
    short = {name: rows for name, rows in tables.items() if not callable(rows)}
    return short, {f"{name}.csv": write for name, write in tables.items() if callable(write)}


def _window(data: Dataset, answers: Answers) -> Row:
    if data.cases.times is None:
        return {}
    times = data.cases.times[answers.rows]
    with_clock = bool(np.ptp(times) < _SHORT_WINDOW and (times % 86400).any())
    return {"test_from": shown_time(times.min(), with_clock), "test_to": shown_time(times.max(), with_clock)}


def _cutoff_rows(assessments: Mapping[str, Assessment], data: Dataset) -> Iterator[Row]:
    for model, assessment in assessments.items():
        for event, cutoff, metric, interval in assessment.cutoffs:
            yield {"model": model, **event_cell(data, event), "cutoff": cutoff, "metric": metric, **interval._asdict()}


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _summary(figures: Sequence[Row]) -> dict[str, float]:
    summary = {}
    for metric in _SUMMARISED:
        if values := [value for run in figures if (value := run.get(metric)) is not None]:
            offsets = np.array(values, float) - values[0]  # so that equal values have a mean and sd that are exact
            summary[f"{metric}_mean"] = float(values[0] + offsets.mean())
            summary[f"{metric}_sd"] = float(offsets.std(ddof=1)) if len(values) > 1 else np.nan
    return summary


def _some_fold_lacks_a_class(runs: Sequence[Result]) -> bool:
    """Then a mean over the folds would skip that fold, or count a figure that ignores the class."""
    present = [tuple(run.scores["tallies"][1] > 0) for run in runs if "tallies" in run.scores]
    return len(set(present)) > 1


def _needs_every_class(column: str) -> bool:
    """The others are means over rows, which any fold has."""
    return column.rpartition("_")[0] not in ("accuracy", "log_loss", "brier", "alert_share")


def _class_rows(runs: Sequence[Result], by_class: Sequence[Mapping[str, Any]], classes: Sequence[str]) -> Iterator[Row]:
    if not classes:
        return
    hits, actual, predicted = np.sum([run.scores["tallies"] for run in runs], axis=0).tolist()
    for label, name in enumerate(classes):
        totals = {"recall": actual[label], "precision": predicted[label]}
        shares = {metric: hits[label] / total if total else None for metric, total in totals.items()}
        means = {metric: _mean(figures[metric][label] for figures in by_class) for metric in by_class[0]}
        yield {"class": name} | shares | means


def _difference_rows(comparison: Comparison, data: Dataset, baseline: str | None) -> Iterator[Row]:
    """Every model against the baseline, and against the best."""
    models = list(comparison.models)
    if len(models) < 2:
        return
    overall = {
        model: {
            name: found.value for (name, label), found in comparison.compared_figures(model).items() if label is None
        }
        for model in alike_in_population(models, comparison.populations)
    }
    _, ranked = leading_metric(data.outcome, overall)
    first = baseline if baseline is not None and baseline in models else models[0]
    for base in dict.fromkeys([first, ranked[0]]):
        for model in models:
            pair = {"model": model, "baseline": base, "splits": len(comparison.shared_splits(model, base))}
            for (metric, label), found in comparison.differences(model, base).items() if model != base else ():
                yield pair | {"metric": metric, **event_cell(data, label), **found._asdict()}


def _write_confusion(comparison: Comparison, classes: Sequence[str], path: Path) -> None:
    """The counts of rows, as a mean over the repeats."""
    models, names, size = Texts(comparison.models), Texts(classes), len(classes)
    actual, predicted = np.divmod(np.arange(size**2), size or 1)

    def blocks() -> Iterator[list[CsvColumn]]:
        for position, splits in enumerate(comparison.models.values() if classes else ()):
            cells = [comparison.truth.actual[answers.rows] * size + answers.predicted for answers in splits.values()]
            counts = np.bincount(np.concatenate(cells), minlength=size**2) / len({repeat for repeat, _ in splits})
            yield [Coded(models, position), Coded(names, actual), Coded(names, predicted), counts]

    write_columns(path, TABLES["confusion"], blocks())


def _write_curves(assessments: Mapping[str, Assessment], events: Sequence[str], path: Path) -> None:
    models, names = Texts(assessments), Texts([*events, ""])

    def blocks() -> Iterator[list[CsvColumn]]:
        for position, assessment in enumerate(assessments.values()):
            if curves := assessment.curves:
                kinds = Texts(kind for kind, _ in curves)
                which = np.repeat(np.arange(len(curves)), [curve.shape[1] for curve in curves.values()])
                labels = np.array([len(events) if label is None else label for _, label in curves])
                x, y = np.hstack(list(curves.values())).round(8)
                yield [Coded(models, position), Coded(names, labels[which]), Coded(kinds, which), x, y]

    write_columns(path, TABLES["curves"], blocks())
