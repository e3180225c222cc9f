"""From the results folders of a study's tables to the tables that compare the models over all of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nldacli.data.dataset import Row
from nldacli.errors import InputError
from nldacli.evidence.comparison import alike_in_population, leading_metric
from nldacli.evidence.ranks import compare_pairs, friedman_test, ranks_within_tables
from nldacli.results.folder import LEADING
from nldacli.results.predictions import read_populations
from nldacli.results.reading import Results, number
from nldacli.targets.table import METRICS

_MOST_MODELS_IN_ALL_PAIRS = 40  # more are compared with the baseline alone


@dataclass(frozen=True)
class TableScores:
    """What a study keeps of one table's results."""

    name: str
    facts: Row  # for datasets.csv
    rows: list[Row]  # for scores.csv
    figures: dict[str, dict[str, float]]  # by model and metric, for the models that can be compared
    failed: list[str]  # the models of which a run failed
    leading: str

    @classmethod
    def read(cls, results: Results) -> "TableScores":
        failed = list(dict.fromkeys(run["model"] for run in results.table("runs") if run["status"] != "ok"))
        finished = [model for model in results.models if model not in failed]
        if not finished:
            raise InputError(f"No model finished all its runs. See {results.path_of('runs')}.")
        intervals = {key: row for key, row in _headline_intervals(results).items() if key[0] in finished}
        figures: dict[str, dict[str, float]] = {
            model: {} for model in alike_in_population(finished, read_populations(results))
        }
        for (model, metric), interval in intervals.items():
            if model in figures:
                figures[model][metric] = interval["estimate"]
        for row in results.table("summary"):
            intervals[row["model"], "seconds"] = {"estimate": number(row, "seconds_mean")}
        rows: list[Row] = [
            {"dataset": results.label, "model": model, "metric": metric, **interval}
            | {"status": "failed" if model in failed else "ok"}
            for (model, metric), interval in intervals.items()
        ]
        leading = leading_metric(results.outcome, figures)[0].name
        return cls(results.label, _facts(results) | {"metric": leading}, rows, figures, failed, leading)

    def losses(self, metric: str) -> dict[str, float]:
        """By model, with the lower the better. A loss is taken by its logarithm, so that its units do not matter."""
        metric = self.leading if metric == LEADING else metric
        values = {model: own[metric] for model, own in self.figures.items() if metric in own}
        if METRICS[metric].better == "higher":
            losses = {model: -value for model, value in values.items()}
        else:
            losses = {model: math.log(value) if value > 0 else -math.inf for model, value in values.items()}
        # To leave the table out would flatter the model that failed on it.
        return losses and losses | dict.fromkeys(self.failed, math.inf)


def _headline_intervals(results: Results) -> dict[tuple[str, str], dict[str, float]]:
    """By model and metric: the positive class's figure or, where there is none, the overall one."""
    event, found = results.outcome.event_column, {}
    headlines = results.outcome.headlines
    for row in sorted(results.table("intervals"), key=lambda row: bool(row[event])):
        if row[event] in ("", results.positive) and row["metric"] in headlines and row["estimate"] is not None:
            found[row["model"], row["metric"]] = {part: number(row, part) for part in ("estimate", "low", "high")}
    return found


def _facts(results: Results) -> dict[str, object]:
    data, choice = results.manifest["data"], results.manifest.get("choice")
    return {
        "dataset": results.label,
        "status": "ok",
        "rows": data["rows"],
        "inputs": len(data["inputs"]),
        "classes": len(results.classes) or None,
        "inputs_selected": len(choice["inputs"]) if choice else None,
        "split": results.evaluation["split"],
        "design": results.design,
        "warnings": len(data["warnings"]),
    }


def comparison_tables(tables: Sequence[TableScores], baseline: str | None) -> dict[str, list[Row]]:
    """scores.csv, and for each metric the rows of ranks.csv, pairs.csv and friedman.csv."""
    found: dict[str, list[Row]] = {"ranks": [], "pairs": [], "friedman": []}
    leading = list(dict.fromkeys(table.leading for table in tables))
    measured = dict.fromkeys(name for table in tables for own in table.figures.values() for name in own)
    others = [name for name in measured if METRICS[name].better and name not in leading]
    ranks: dict[tuple[str, str, str], float] = {}
    for metric in [*leading, *([LEADING] if len(leading) > 1 else []), *others]:
        by_table = {table.name: table.losses(metric) for table in tables}
        by_table = {name: own for name, own in by_table.items() if own}
        models = _ranked_models(by_table)
        if len(models) < 2:
            continue
        losses = np.array([[own[model] for model in models] for own in by_table.values()])
        within = ranks_within_tables(losses)
        for model, own in sorted(zip(models, within.T, strict=True), key=lambda pair: pair[1].mean()):
            ranks |= {(table, model, metric): float(rank) for table, rank in zip(by_table, own, strict=True)}
            figures = {
                "mean_rank": float(own.mean()),
                "tables": len(own),
                "best_on": int((own == within.min(axis=1)).sum()),
            }
            found["ranks"].append({"model": model, "metric": metric, **figures})
        test = friedman_test(losses)
        if test is not None:
            found["friedman"].append({"metric": metric, "tables": len(losses), "models": len(models), **test._asdict()})
        found["pairs"] += _pair_rows(metric, models, losses, baseline)
    found["scores"] = [
        {**row, "rank": ranks.get((table.name, row["model"], row["metric"]))} for table in tables for row in table.rows
    ]
    return found


def _ranked_models(by_table: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Those that were run on every table, and finished on some."""
    tables = list(by_table.values())
    shared = [model for model in (tables[0] if tables else ()) if all(model in table for table in tables)]
    return [model for model in shared if any(table[model] < math.inf for table in tables)]


def _pair_rows(metric: str, models: Sequence[str], losses: np.ndarray, baseline: str | None) -> Iterator[Row]:
    """Each pair in both orders."""
    against = models.index(baseline) if baseline is not None and baseline in models else 0
    is_ratio = metric in METRICS and METRICS[metric].better == "lower"
    for pair in compare_pairs(losses, against if len(models) > _MOST_MODELS_IN_ALL_PAIRS else None):
        tests = {"p_value": pair.p_value, "holm_p_value": pair.holm_p_value}
        both = losses[np.isfinite(losses[:, [pair.first, pair.second]]).all(axis=1)]
        for own, other, wins, lost in (
            (pair.first, pair.second, pair.wins, pair.losses),
            (pair.second, pair.first, pair.losses, pair.wins),
        ):
            ratio = math.exp((both[:, own] - both[:, other]).mean()) if is_ratio and len(both) else None
            record = {"wins": wins, "ties": pair.ties, "losses": lost, "ratio": ratio}
            yield {"model": models[own], "baseline": models[other], "metric": metric} | record | tests
