"""Models against a baseline on the same splits, by Nadeau and Bengio's corrected resampled t-test."""

import math
import statistics
from collections.abc import Iterator, Sequence

from nldacli.errors import InputError, suggest
from nldacli.report.tables.sheets import SHARES, TITLES, Sheet, figure, p_value
from nldacli.results.reading import Results, Row, grouped, number

_TESTED = "Corrected resampled t-test, two-sided, not adjusted for the number of models."
_UNTESTED = "No p-values, since all runs share their test rows. Use split cv or holdout."


def corrected_t_test(differences: Sequence[float], test_over_train: float) -> float:
    """The two-sided p-value. Overlapping training sets make the variance of the mean (1/n + test/train)·s²."""
    from scipy.special import stdtr

    if len(differences) < 2:
        return math.nan
    mean, variance = statistics.fmean(differences), statistics.variance(differences)
    if variance == 0:
        return 1.0 if mean == 0 else math.nan  # t is undefined, as when every run has the same split
    error = math.sqrt((1 / len(differences) + test_over_train) * variance)
    return float(2 * stdtr(len(differences) - 1, -abs(mean) / error))


def contrast_sheets(folders: Sequence[Results], baseline: str | None = None) -> Iterator[Sheet]:
    """One for each set of folders that share their splits. The baseline is the first model, unless one is named."""
    sharing: dict[tuple[object, ...], list[Results]] = {}
    for results in folders:
        split = results.evaluation["split"]
        settings = {"cv": ("folds", "seed"), "holdout": ("test_share", "seed"), "time": ("folds",)}.get(split, ())
        key = (results.manifest["rows_hash"], split, *(results.evaluation[name] for name in settings))
        sharing.setdefault(key, []).append(results)
    known = [name for results in folders for model in results.models for name in (model, f"{results.label}/{model}")]
    if baseline is not None and baseline not in known:
        raise InputError(f"--baseline: there is no model '{baseline}'. {suggest(baseline, dict.fromkeys(known))}")
    for group in sharing.values():
        models = {
            (results.label, model): [run for run in runs if run["status"] == "ok"]
            for results in group
            for model, runs in grouped(results.table("runs"), "model").items()
        }
        wanted = baseline or group[0].evaluation.get("baseline")
        base = next((key for key in models if wanted in (key[1], "/".join(key))), next(iter(models)))
        named = {"/".join(key) if len(group) > 1 else key[1]: runs for key, runs in models.items()}
        if len(models) > 1:
            yield _sheet(group[0], named, list(named)[list(models).index(base)])


def _sheet(results: Results, models: dict[str, list[Row]], base: str) -> Sheet:
    metrics = ("accuracy", "balanced_accuracy") if results.classes else ("mse",)
    resampled = results.evaluation["split"] in ("cv", "holdout")
    partners, rows, partial = {(run["repeat"], run["fold"]): run for run in models[base]}, [], []
    for name, runs in models.items():
        pairs = [(run, partners[key]) for run in runs if (key := (run["repeat"], run["fold"])) in partners]
        if name == base or not pairs:
            continue
        if len(pairs) < (most := max(len(runs), len(partners))):
            partial.append(f"{len(pairs)} of {most} for {name}")
        ratio = sum(number(run, "test_rows") for run, _ in pairs) / sum(number(run, "train_rows") for run, _ in pairs)
        rows.append([name])
        for metric in metrics:
            differences = [number(run, metric) - number(partner, metric) for run, partner in pairs]
            mean = statistics.fmean(differences)
            rows[-1].append(f"{100 * mean:+.2f}" if metric in SHARES else "+" * (mean > 0) + figure(mean))
            rows[-1].append(p_value(corrected_t_test(differences, ratio)) if resampled else "")
    header = ["Model", *(title for metric in metrics for title in (TITLES[metric], "p"))]
    note = _TESTED if resampled else _UNTESTED
    if partial:
        note += f" Only the splits that both models ran are compared: {', '.join(partial)}."
    return Sheet.filled(f"against-{results.label}", f"Difference from {base}", header, rows, note)
