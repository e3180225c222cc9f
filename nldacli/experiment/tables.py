"""From the outcomes of runs to the files of a results folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.evidence.curves import CURVE_POINTS
from nldacli.evidence.metrics import METRICS
from nldacli.experiment.runs import Draw, shown_rows
from nldacli.experiment.study import Study
from nldacli.results.files import Row
from nldacli.results.folder import MODELS
from nldacli.results.store import RunResult
from nldacli.results.writing import Content, write_results

_MOST_INPUTS_DRAWN = 3

Tables = dict[str, list[Row]]


class Result(NamedTuple):
    model: str
    draw: Draw
    scores: Mapping[str, Any]  # from `runs.tested`, or only an error


def results_of(name: str, draw: Draw, outcome: RunResult) -> Iterator[Result]:
    """A run can report on more than one model, each named by what it adds to `name`."""
    for suffix, scores in outcome.record.get("results", {"": outcome.record}).items():
        yield Result(name + suffix, draw, scores)


def score_tables(results: Iterable[Result], data: Dataset) -> Tables:
    by_model = defaultdict(list)
    for result in results:
        by_model[result.model].append(result)
    tables: Tables = {name: [] for name in ("runs", "summary", "confusion", "history", "classes", "curves")}
    for model, runs in by_model.items():
        finished = [run for run in runs if "error" not in run.scores]
        for _, draw, scores in runs:
            place = {"model": model, **draw.columns}
            status = {"status": "failed", "error": scores["error"]} if "error" in scores else {"status": "ok"}
            tables["runs"].append({**place, "seed": draw.seed, **status, **scores.get("figures", {})})
            tables["history"] += [place | row for row in scores.get("history", ())]
        tables["summary"].append({"model": model, "runs": len(finished), **_summary(finished)})
        if data.classes is not None and finished:
            for table, rows in _class_tables(finished, data.classes).items():
                tables[table] += [{"model": model, **row} for row in rows]
    return tables


def _summary(runs: Sequence[Result]) -> Row:
    summary = {}
    for metric in METRICS:
        if values := [value for run in runs if (value := run.scores["figures"].get(metric)) is not None]:
            offsets = np.array(values, float) - values[0]  # so that equal values have a mean and sd that are exact
            summary[f"{metric}_mean"] = float(values[0] + offsets.mean())
            summary[f"{metric}_sd"] = float(offsets.std(ddof=1)) if len(values) > 1 else np.nan
    return summary


def _class_tables(runs: Sequence[Result], classes: Sequence[str]) -> Tables:
    counts, rankings = np.zeros(len(classes) ** 2), defaultdict(list)
    for run in runs:
        cells, numbers = np.array(run.scores["confusion"]).T
        counts[cells] += numbers
        for ranking in run.scores["rankings"]:
            rankings[ranking["class"]].append(ranking)
    counts = counts.reshape(len(classes), -1) / len({run.draw.repeat for run in runs})
    hits, actual, predicted = np.sum([run.scores["tallies"] for run in runs], axis=0).tolist()
    tables: Tables = {"confusion": [], "classes": [], "curves": []}
    for label, name in enumerate(classes):
        for other, count in zip(classes, counts[label].tolist(), strict=True):
            tables["confusion"].append({"actual": name, "predicted": other, "count": count})
        row: dict[str, Any] = {"class": name}
        for metric, total in (("recall", actual[label]), ("precision", predicted[label])):
            row[metric] = hits[label] / total if total else None
        for metric in ("roc_auc", "average_precision"):
            row[metric] = float(np.mean([ranking[metric] for ranking in rankings[label]])) if rankings[label] else None
        tables["classes"].append(row)
        for curve, points in CURVE_POINTS.items():
            if drawn := [ranking[curve] for ranking in rankings[label] if curve in ranking]:
                pairs = zip(points.round(5).tolist(), np.mean(drawn, axis=0).round(4).tolist(), strict=True)
                tables["curves"] += [{"class": name, "curve": curve, "x": x, "y": y} for x, y in pairs]
    return tables


def scatter_table(study: Study) -> list[Row]:
    """Some of the rows themselves, where there are so few inputs that they can be drawn."""
    data = study.data
    if len(data.columns) > _MOST_INPUTS_DRAWN or any(column.categories for column in data.columns):
        return []
    rows = shown_rows(data, study.final_draw.split(data).test)
    targets = data.target[rows, 0] if data.classes is None else np.array(data.classes)[data.target[rows]]
    return [
        {"row": row + 1, "target": target} | {f"x{number}": value for number, value in enumerate(values, 1)}
        for row, target, values in zip(rows.tolist(), targets.tolist(), data.inputs[rows].tolist(), strict=True)
    ]


def write_folder(
    folder: Path,
    study: Study,
    tables: Tables,
    models: Mapping[str, bytes | None],
    details: Mapping[str, Any],
    files: Mapping[str, Content] | None = None,
) -> list[str]:
    """`details` go into the manifest. A model of None has no file. Returns the notes to show to the user."""
    data = study.data
    manifest = {
        "data_hash": study.data_hash,
        "rows_hash": study.rows_hash,
        "data": {
            "name": data.name,
            "rows": len(data.inputs),
            "inputs": [column.name for column in data.columns],
            "target": data.target_names,
            "classes": data.classes,
        },
        **details,
    }
    files = {f"{MODELS}/{name}.npz": content for name, content in models.items() if content} | dict(files or {})
    return write_results(
        folder, manifest, tables, files, inputs=study.spec.files, experiment=study.facts(details["spec"])
    )


def resolved_spec(study: Study, folder: Path, repeats: int) -> dict[str, Any]:
    return {
        "name": study.spec.name,
        "data": study.data_mapping(folder),
        "evaluation": study.evaluation.model_dump(exclude_none=True) | {"split": study.split, "repeats": repeats},
        "models": [
            {"name": name} | options.model_dump(mode="json", exclude_unset=True) for name, options, _ in study.models
        ],
    }
