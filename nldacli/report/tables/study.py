"""The sheets of a study: data sets by models, their times, and the ranks with their tests."""

import math
from collections.abc import Iterator, Sequence

from nldacli.data.dataset import Row
from nldacli.errors import InputError, counted, suggest
from nldacli.evidence.ranks import LEVEL, is_friedman_exact, tables_needed
from nldacli.report.tables.sheets import WARNING, Sheet, joined, p_value, with_interval
from nldacli.results.folder import LEADING, STUDY
from nldacli.results.reading import Results, grouped, number
from nldacli.targets.table import METRICS

_MOST_NAMED = 6


class Standing:
    """How the models of a study stand in one metric."""

    def __init__(self, study: Results, metric: str) -> None:
        self.metric = metric
        rows = sorted(_of_metric(study, "ranks", metric), key=lambda row: number(row, "mean_rank"))
        self.rows = {row["model"]: row for row in rows}  # from the best down
        self.pairs = {(row["model"], row["baseline"]): row for row in _of_metric(study, "pairs", metric)}
        self.friedman = next(iter(_of_metric(study, "friedman", metric)), {})
        self.tables = rows[0]["tables"] if rows else 0

    @property
    def heading(self) -> str:
        if self.metric == LEADING:
            return "each data set's leading metric"
        heading, words = METRICS[self.metric].heading, self.metric.replace("_", " ")
        return heading if heading.isupper() or heading.lower().startswith(f"{words} ") else words  # as Brier score

    @property
    def has_all_pairs(self) -> bool:
        return len(self.pairs) == len(self.rows) * (len(self.rows) - 1)

    def differ(self, model: str, other: str) -> bool:
        return number(self.pairs.get((model, other), {}), "holm_p_value") < LEVEL


def _of_metric(study: Results, table: str, metric: str) -> list[Row]:
    return [row for row in study.table(table) if row["metric"] == metric]


def leading_metrics(study: Results) -> list[str]:
    """One for each kind of outcome and, where there are several, one that stands for all."""
    metrics = list(dict.fromkeys(row["metric"] for row in study.table("datasets") if row["metric"]))
    return metrics if len(metrics) < 2 else [*metrics, LEADING]


def standings_of(study: Results, metrics: Sequence[str]) -> list[Standing]:
    """By those of these metrics in which two models or more are ranked. Among several data sets, one has no ranks."""
    fewest = min(sum(bool(row["metric"]) for row in study.table("datasets")), 2)
    return [each for each in (Standing(study, metric) for metric in metrics) if each.rows and each.tables >= fewest]


def study_sheets(study: Results, baseline: str | None = None) -> list[Sheet]:
    """The summary, which ends in the verdicts and in what failed."""
    models = list(study.table_by("scores", "model"))
    if baseline is not None and baseline not in models:
        raise InputError(f"There is no model '{baseline}'. {suggest(baseline, models)}")
    metrics, sheets = leading_metrics(study), []
    standings = standings_of(study, metrics)
    sheets += [_score_sheet(study, metric) for metric in metrics if metric != LEADING]
    sheets.append(_time_sheet(study))
    if any(row["inputs_selected"] is not None for row in study.table("datasets")):
        sheets.append(_data_sheet(study))
    sheets += [_rank_sheet(study, standing, baseline) for standing in standings]
    sheets.append(Sheet.prose("verdict", "", [*map(_verdict, standings), *_warning_lines(study)]))
    return [sheet for sheet in sheets if sheet.rows or (sheet.note and not sheet.header)]


def study_details(study: Results) -> Iterator[Sheet]:
    leading = leading_metrics(study)
    if all(row["inputs_selected"] is None for row in study.table("datasets")):  # or else it is in the summary
        yield _data_sheet(study)
    yield from (_pair_sheet(study, standing) for standing in standings_of(study, leading))
    for metric in study.table_by("scores", "metric"):
        if metric not in (*leading, "seconds"):
            yield _score_sheet(study, metric)
            yield from (_rank_sheet(study, standing, None) for standing in standings_of(study, [metric]))


def _score_sheet(study: Results, name: str) -> Sheet:
    metric, by_table = METRICS[name], grouped(_of_metric(study, "scores", name), "dataset")
    # Every model of a table has a time, even one that failed.
    runs = {(row["dataset"], row["model"]): row for row in _of_metric(study, "scores", "seconds")}
    models = list(dict.fromkeys(model for table, model in runs if table in by_table))
    rows = []
    for table, scores in by_table.items():
        best = min((number(row, "rank") for row in scores if row["rank"]), default=math.nan)
        cells = {model: "failed" for model in models if runs.get((table, model), {}).get("status") == "failed"}
        for row in scores:
            estimate, space, interval = with_interval(row, metric).partition(" ")
            cells[row["model"]] = estimate + ("*" if number(row, "rank") == best else "") + space + interval
        rows.append([table, *(cells.get(model, "") for model in models)])
    designs = {row["design"] for row in study.table("datasets") if row["dataset"] in by_table}
    design = f"{designs.pop()}, " if len(designs) == 1 else ""
    title = f"{study.label}: {metric.title} on each data set, {design}with 95 % intervals"
    note = "* is the best of its row." if any("*" in cell for row in rows for cell in row[1:]) else ""
    if metric.depends_on_rule:
        note += " Each model decides by its own rule."
    return Sheet.filled(f"scores-{name}", title, ["Data set", *models], rows, note.strip())


def _time_sheet(study: Results) -> Sheet:
    times = _of_metric(study, "scores", "seconds")
    models, rows = list(grouped(times, "model")), []
    for table, own in grouped(times, "dataset").items():
        seconds = {row["model"]: number(row, "estimate") for row in own}
        rows.append([table, *(_seconds(seconds.get(model, math.nan)) for model in models)])
    return Sheet.filled("seconds", f"{study.label}: seconds for one fit on each data set", ["Data set", *models], rows)


def _seconds(value: float) -> str:
    return "" if math.isnan(value) else "<0.01" if value < 0.005 else f"{value:.2f}"


def _rank_sheet(study: Results, standing: Standing, baseline: str | None) -> Sheet:
    baseline = baseline or study.manifest[STUDY]["baseline"]
    if not all((model, baseline) in standing.pairs for model in standing.rows if model != baseline):
        baseline = next(iter(standing.rows)) if standing.has_all_pairs else next(iter(standing.pairs))[1]
    rows = []
    for model, row in standing.rows.items():
        pair = standing.pairs.get((model, str(baseline)), {})
        ratio = f"{number(pair, 'ratio'):.3f}" if pair.get("ratio") is not None else ""
        rank = f"{number(row, 'mean_rank'):.2f}"
        rows.append([model, rank, str(row["best_on"]), _record(pair), ratio, p_value(number(pair, "holm_p_value"))])
    title = f"{study.label}: ranks by {standing.heading} over {counted(standing.tables, 'data set')}"
    ratio = " Ratio is the geometric mean of the ratios." if any(row[4] for row in rows) else ""
    notes = [
        f"Wins, ties and losses are against {baseline}.{ratio} p is Wilcoxon's, with Holm's adjustment for "
        f"{counted(len(standing.pairs) // 2, 'pair')}.",
        _friedman_line(standing),
    ]
    if any(row["status"] == "failed" and row["model"] in standing.rows for row in study.table("scores")):
        notes.append("A model ranks last on a data set where one of its runs failed.")
    header = ["Model", "Mean rank", "Best on", "Win/tie/loss", "Ratio", "p"]
    return Sheet.filled(f"ranks-{standing.metric}", title, header, rows, "\n".join(filter(None, notes)))


def _record(pair: Row) -> str:
    return "/".join(str(pair[column]) for column in ("wins", "ties", "losses")) if pair else ""


def _p_equals(value: float) -> str:
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def _friedman_line(standing: Standing) -> str:
    if not standing.friedman:
        return ""
    test, first = standing.friedman, len(standing.rows) - 1
    if is_friedman_exact(standing.tables, len(standing.rows)):
        return f"Friedman's test: χ² = {number(test, 'chi_squared'):.2f}, exact {_p_equals(number(test, 'p_value'))}."
    statistic = f"{number(test, 'f_statistic'):.2f}".replace("inf", "∞")
    return (
        f"Friedman's test, with Iman and Davenport's correction: F({first}, {first * (standing.tables - 1)}) = "
        f"{statistic}, {_p_equals(number(test, 'p_value'))}."
    )


def _pair_sheet(study: Results, standing: Standing) -> Sheet:
    models = list(standing.rows)
    title = f"{study.label}: each pair of models by {standing.heading}, over {counted(standing.tables, 'data set')}"
    pairs = [(model, other) for place, model in enumerate(models) for other in models[place + 1 :]]
    rows = [
        [*names, _record(pair), *(p_value(number(pair, column)) for column in ("p_value", "holm_p_value"))]
        for names, pair in ((names, standing.pairs[names]) for names in pairs if names in standing.pairs)
    ]
    header = ["Model", "Against", "Win/tie/loss", "Wilcoxon's p", "Holm's p"]
    return Sheet(f"pairs-{standing.metric}", title, header, rows, labels=2)


def _data_sheet(study: Results) -> Sheet:
    sizes = ("rows", "inputs", "classes", "inputs_selected")
    rows = [
        [row["dataset"], row["design"] or "failed", *("" if row[size] is None else str(row[size]) for size in sizes)]
        for row in study.table("datasets")
    ]
    header = ["Data set", "Tested by", "Rows", "Inputs", "Classes", "Inputs selected"]
    return Sheet.filled("datasets", f"{study.label}: the data sets", header, rows, labels=2)


def _verdict(standing: Standing) -> str:
    best, *others = standing.rows
    leaders = [model for model, row in standing.rows.items() if row["mean_rank"] == standing.rows[best]["mean_rank"]]
    lead = f"{best} has" if len(leaders) == 1 else f"{_listed(leaders)} share"
    text = f"Verdict: by {standing.heading}, {lead} the best mean rank."
    if not standing.has_all_pairs:
        return text
    needed = tables_needed(len(standing.rows))
    if standing.tables < needed:
        models = len(standing.rows)
        return f"{text} That may be chance: {models} models need at least {needed} data sets to be told apart."
    untold = [model for model in others if not standing.differ(best, model)]
    if not untold:
        return f"{text} It differs clearly from every other model."
    return f"{text} These data sets cannot tell {best} from {_listed(untold)}."


def _warning_lines(study: Results) -> Iterator[str]:
    tables = study.table("datasets")
    if on_training := [row["dataset"] for row in tables if row["split"] == "train"]:
        yield f"{WARNING}These are tested on their training rows, and not held out: {_listed(on_training)}."
    if warned := [row["dataset"] for row in tables if row["warnings"]]:
        yield f"{WARNING}These have warnings, which their own reports show: {', '.join(warned)}."
    failed = [row for row in _of_metric(study, "scores", "seconds") if row["status"] == "failed"]
    for model, rows in grouped(failed, "model").items():
        yield f"{WARNING}Runs of {model} failed on {_listed([row['dataset'] for row in rows])}."
    for row in tables:
        if row["error"]:
            yield f"{WARNING}{row['dataset']} failed, and is left out. {row['error']}"


def _listed(names: Sequence[str]) -> str:
    shown = _MOST_NAMED - 1
    return joined([*names[:shown], f"{len(names) - shown} more"] if len(names) > _MOST_NAMED else names)
