"""Models against a baseline, on the splits that they share, and an updated model against its earlier self."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.data.dataset import Row
from nldacli.errors import InputError, counted, suggest
from nldacli.evidence.comparison import Answers, BeforeAndAfter, Comparison, Place, Truth
from nldacli.report.tables.intervals import coverage_note, needs_ranking, rows_tested
from nldacli.report.tables.sheets import WARNING, Sheet, figure, p_value, with_interval
from nldacli.results.predictions import read_populations, read_predictions
from nldacli.results.reading import Results, grouped, number
from nldacli.targets.table import METRICS

_SPLIT_SETTINGS = {"cv": ("folds", "seed", "splitter"), "holdout": ("test_share", "seed"), "time": ("folds",)}
_PAIRED = "Paired on the same rows, and not adjusted for the number of models. Shares differ in percentage points."
_ONE_RULE = "For accuracy and balanced accuracy, every model calls its likeliest class."
_T_TEST = "Corrected resampled t-test, two-sided, not adjusted for the number of models."
_UNTESTED = "No p-values, since all runs share their test rows. Train again to get intervals."


class TestedModel(NamedTuple):
    results: Results
    model: str
    runs: dict[Place, Row]  # those that finished, by repeat and fold


def contrast_sheets(folders: Sequence[Results], baseline: str | None = None) -> Iterator[Sheet]:
    """One for each set of folders that share their splits. The baseline is the first model, unless one is named."""
    sharing: list[list[Results]] = []
    for results in folders:
        group = next((group for group in sharing if all(_share_splits(results, other) for other in group)), None)
        if group is None:
            sharing.append([results])
        else:
            group.append(results)
    known = [name for results in folders for model in results.models for name in (model, f"{results.label}/{model}")]
    if baseline is not None and baseline not in known:
        raise InputError(f"--baseline: there is no model '{baseline}'. {suggest(baseline, dict.fromkeys(known))}")
    for group in sharing:
        members = {
            f"{results.label}/{model}" if len(group) > 1 else model: TestedModel(results, model, runs)
            for results in group
            for model, runs in _finished(results).items()
        }
        if len(members) < 2:
            continue
        wanted = baseline or group[0].evaluation.get("baseline")
        named = (name for name, (results, model, _) in members.items() if wanted in (model, f"{results.label}/{model}"))
        base = next(named, next(iter(members)))
        has_predictions = all("predictions" in results.manifest["tables"] for results in group)
        sheet = (_paired_sheet if has_predictions else _t_test_sheet)(members, base)
        yield replace(sheet, name=f"against-{group[0].label}", note=sheet.note + _partial_note(members, base))


def _share_splits(one: Results, other: Results) -> bool:
    settings = ("split", *_SPLIT_SETTINGS.get(one.split, ()))
    is_split_alike = all(one.evaluation.get(name) == other.evaluation.get(name) for name in settings)
    return is_split_alike and one.manifest["rows_hash"] == other.manifest["rows_hash"] and _have_same_rows(one, other)


def _have_same_rows(one: Results, other: Results) -> bool:
    """Two tables can list the same outcomes, as sorted ones do. Their ids tell them apart, or else their inputs."""
    facts = one.data, other.data
    if all("digests" in each for each in facts):
        own, others = (each["digests"] for each in facts)
        if own["ids"] and others["ids"] and own["ids"] != others["ids"]:
            return False
        agree = [digest == others["inputs"][name] for name, digest in own["inputs"].items() if name in others["inputs"]]
        if agree:
            return 2 * sum(agree) >= len(agree)
        if own["ids"] and others["ids"]:
            return True
    return bool(facts[0]["name"] == facts[1]["name"])


def _finished(results: Results) -> dict[str, dict[Place, Row]]:
    by_model = grouped([run for run in results.table("runs") if run["status"] == "ok"], "model")
    return {model: {(run["repeat"], run["fold"]): run for run in runs} for model, runs in by_model.items()}


def _partial_note(members: Mapping[str, TestedModel], base: str) -> str:
    partners, partial = members[base].runs, []
    for name, member in members.items():
        runs = member.runs
        if (shared := len(runs.keys() & partners.keys())) < (most := max(len(runs), len(partners))):
            partial.append(f"{shared} of {most} for {name}")
    return f" Only the splits that both models ran are compared: {', '.join(partial)}." if partial else ""


def _paired_sheet(members: Mapping[str, TestedModel], base: str) -> Sheet:
    results = members[base].results
    stored = [row for row in results.table("differences") if row["baseline"] == base]
    is_one_folder = all(member.results is results for member in members.values())
    is_stored = bool(stored) and is_one_folder
    by_model = grouped(stored if is_stored else _computed(members, base), "model")
    metrics = results.outcome.headlines.values()
    rows = []
    for name, found in by_model.items():
        # The positive class's figure comes last, and so stands where there is one.
        by_metric = {
            row["metric"]: row for row in sorted(found, key=lambda row: (not row.get("horizon"), bool(row["class"])))
        }
        if any(member.results.is_constant(member.model) for member in (members[name], members[base])):
            by_metric = {metric: row for metric, row in by_metric.items() if not needs_ranking(metric)}
        rows.append([name, *(with_interval(by_metric.get(m.name, {}), m, signed=True) for m in metrics)])
    title = f"Difference from {base} on the {rows_tested(results)}, with 95 % intervals"
    notes = [_PAIRED, coverage_note(results)]
    if results.outcome.has_classes:
        notes.append(results.wording("one rule", _ONE_RULE) if is_stored else _ONE_RULE)
    if apart := [name for name in members if name != base and name not in by_model]:
        notes.append(f"Not compared, since their test rows or weights differ from those of {base}: {', '.join(apart)}.")
    if any(read_populations(member.results) for member in members.values()):
        notes.append("Models with different priors are compared in ROC AUC alone.")
    return Sheet.filled("", title, ["Model", *(m.title for m in metrics)], rows, " ".join(filter(None, notes)))


def _computed(members: Mapping[str, TestedModel], base: str) -> Iterator[Row]:
    """As differences.csv would have them, from each folder's predictions.csv."""
    read = {results.folder: results for results, _, _ in members.values()}
    folders = {folder: read_predictions(results) for folder, results in read.items()}
    bases = folders[members[base].results.folder]
    partners = bases.models[members[base].model]
    aligned, populations = {}, {}
    for name, (results, model, _) in members.items():
        own = folders[results.folder]
        aligned[name] = _aligned(own.models[model], own.truth, partners, bases.truth)
        if model in own.populations:
            populations[name] = own.populations[model]
    comparison = Comparison(bases.truth, aligned, populations, bases.resampled_rows)
    for name in (name for name in members if name != base):
        for (metric, label), found in comparison.differences(name, base).items():
            yield {"model": name, "metric": metric, "class": "" if label is None else str(label), **found._asdict()}


def _aligned(
    splits: Mapping[Place, Answers], truth: Truth, partners: Mapping[Place, Answers], partners_truth: Truth
) -> dict[Place, Answers]:
    """The splits that tested the very rows of their partners, in the numbering of the partners' folder."""

    def described(known: Truth, rows: np.ndarray) -> list[np.ndarray]:
        columns = known.row_numbers, known.actual, known.weights
        return [np.ones(len(rows)) if column is None else column[rows] for column in columns]

    aligned = {}
    for place in sorted(splits.keys() & partners.keys()):
        answers, rows = splits[place], partners[place].rows
        if all(map(np.array_equal, described(truth, answers.rows), described(partners_truth, rows))):
            aligned[place] = answers._replace(rows=rows)
    return aligned


def _t_test_sheet(members: Mapping[str, TestedModel], base: str) -> Sheet:
    """For folders that have the figures of each run but not its predictions."""
    results, partners = members[base].results, members[base].runs
    metrics = [
        METRICS[name] for name in ("accuracy", "balanced_accuracy", "mse") if name in results.outcome.brief_metrics
    ]
    is_resampled, rows = results.split in ("cv", "holdout"), []
    for name, member in members.items():
        pairs = [(run, partners[place]) for place, run in member.runs.items() if place in partners]
        if name == base or not pairs:
            continue
        ratio = sum(number(run, "test_rows") for run, _ in pairs) / sum(number(run, "train_rows") for run, _ in pairs)
        rows.append([name])
        for metric in metrics:
            differences = [number(run, metric.name) - number(partner, metric.name) for run, partner in pairs]
            mean = statistics.fmean(differences)
            rows[-1].append(f"{'+' if mean >= 0 else ''}{figure(mean, metric.name)}")
            rows[-1].append(p_value(corrected_t_test(differences, ratio)) if is_resampled else "")
    header = ["Model", *(title for metric in metrics for title in (metric.title, "p"))]
    where = " on the training rows" if results.split == "train" else ""
    return Sheet.filled("", f"Difference from {base}{where}", header, rows, _T_TEST if is_resampled else _UNTESTED)


def corrected_t_test(differences: Sequence[float], test_over_train: float) -> float:
    """Nadeau and Bengio's two-sided p-value. Training sets overlap, so the mean's variance is (1/n + test/train)·s²."""
    from scipy.special import stdtr

    if len(differences) < 2:
        return math.nan
    mean, variance = statistics.fmean(differences), statistics.variance(differences)
    if variance == 0:
        return 1.0 if mean == 0 else math.nan  # t is undefined, as when every run has the same split
    error = math.sqrt((1 / len(differences) + test_over_train) * variance)
    return float(2 * stdtr(len(differences) - 1, -abs(mean) / error))


def update_sheets(account: Sequence[str], figures: BeforeAndAfter | None) -> Iterator[Sheet]:
    if figures is None:
        yield Sheet.prose("account", "", account)
        return
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in figures.intervals:
        lines.setdefault((row["metric"], row["event"]), {})[row["model"]] = with_interval(row, METRICS[row["metric"]])
    rows = [
        [METRICS[metric].title + (event and f" at {event}"), cells.get("before", ""), cells.get("after", "")]
        for (metric, event), cells in sorted(lines.items(), key=lambda line: list(METRICS).index(line[0][0]))
    ]
    after = "After, cross-validated" if figures.is_cross_validated else "After"
    weighted = ", weighted to the priors" if figures.is_weighted else ""
    note = f"On {counted(figures.rows, 'new row')}{weighted}, with 95 % intervals."
    if ("calibration_intercept", "") in lines and ("observed_expected", "") not in lines:
        note += "\nCalibration is that of the probability that the likeliest class is right."
    yield Sheet("update", "", ["", "Before", after], rows, note)
    change, metric = figures.change, METRICS[figures.change["metric"]]
    verdict = ""
    if change["estimate"]:
        is_worse = change["low"] > 0 if metric.better == "lower" else change["high"] < 0
        verdict = f"{metric.heading} changes by {with_interval(change, metric, signed=True)}."
        verdict = f"{WARNING}{verdict} The old model was better on these rows." if is_worse else verdict
    yield Sheet.prose("account", "", [*account, verdict])
