"""The sheets that describe the rows: their flow, their characteristics, and how they differ from the training rows."""

import math
from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.report.tables.intervals import percent
from nldacli.report.tables.sheets import Sheet, short
from nldacli.report.tables.shifts import answer_sheet, input_sheet
from nldacli.results.reading import Results, grouped, number

_MOST_CLASSES_COUNTED = 8
_PARTS = {"all": "Analysed", "training": "Set apart for training", "tested": "Tested"}


def data_sheets(results: Results) -> Iterator[Sheet]:
    if results.table("flow"):
        yield _flow(results)
    if results.table("characteristics"):
        yield _characteristics(results)
    if results.table("shifts"):
        yield input_sheet(results)
    if results.table("answer_shifts"):
        yield answer_sheet(results)
    if results.manifest.get("training_outcome"):
        yield _outcome_shift(results)


def _has_new_levels(results: Results) -> bool:
    """The tables count a level that the model never saw as a gap, since the model treats it as one."""
    return any("not seen in training" in notice for notice in results.data["notices"])


def missing_or_new(results: Results) -> str:
    return "missing or of a level not seen in training" if _has_new_levels(results) else "missing"


def _flow(results: Results) -> Sheet:
    parts, classes = results.table_by("flow", "part"), results.classes
    counted = classes if len(classes) <= _MOST_CLASSES_COUNTED else []
    rows = []
    for part in (part for part in _PARTS if part in parts):
        by_class = {row["class"]: row for row in parts[part]}
        sizes = [row["rows"] for name, row in by_class.items() if name]
        spread = f"{min(sizes)} to {max(sizes)}" if sizes and not counted else ""
        cells = [str(by_class[name]["rows"]) if name in by_class else "" for name in counted]
        rows.append([_PARTS[part], str(by_class[""]["rows"]), str(by_class[""]["groups"] or ""), *cells, spread])
    sizes = [run["train_rows"] for run in results.table("runs") if run.get("train_rows")]
    notes = [*results.data["notices"]]
    if sizes:
        span = " to ".join(dict.fromkeys(map(str, (min(sizes), max(sizes)))))
        notes.append(f"{'The' if len(sizes) == 1 else 'Each tested'} model was trained on {span} rows.")
    header = ["", "Rows", results.wording("cases", "Cases"), *counted, "Rows of a class"]
    return Sheet.filled("flow", "The flow of the rows", header, rows, "\n".join(notes))


def _characteristics(results: Results) -> Sheet:
    table, facts = results.table("characteristics"), results.data
    parts = {
        (row["part"], row["class"]): f"{row['class'] or row['part'].capitalize()} ({row['rows']})" for row in table
    }
    rows, named = [], set()
    for (name, level), cells in grouped(table, "input", "level").items():
        missing = "" if name in named else _count(cells[0], "missing", number(cells[0], "described"))
        rows.append([f"{name}: {level}" if level else name, *map(_characteristic, cells), missing])
        named.add(name)
    notes = [
        "A number has its median (quartiles). A category's commonest levels have their rows (and share).",
        f"{facts['incomplete_rows'] or 'None'} of the {facts['rows']} rows have an input {missing_or_new(results)}.",
    ]
    if any(row["described"] != row["rows"] for row in table):
        most = max(row["described"] for row in table)
        notes.append(f"A part of more than {most} rows is described by a random sample of that size.")
    if len(named) < len(facts["inputs"]):
        notes.append(f"These are the first {len(named)} of {len(facts['inputs'])} inputs.")
    header = ["Input", *parts.values(), "Missing or new" if _has_new_levels(results) else "Missing"]
    return Sheet("characteristics", "Characteristics of the rows", header, rows, " ".join(notes))


def _characteristic(row: Row) -> str:
    if row["level"]:
        return _count(row, "count", number(row, "described") - number(row, "missing"))
    low, median, high = (short(number(row, name)) for name in ("lower_quartile", "median", "upper_quartile"))
    return median and f"{median} ({low} to {high})"


def _count(row: Row, column: str, total: float) -> str:
    """A sample gives only the share."""
    share = f"{100 * number(row, column) / total:.1f} %" if total else ""
    return share if row["described"] != row["rows"] else f"{row[column]} ({share})" if row[column] else "0"


def _outcome_shift(results: Results) -> Sheet:
    facts, training = results.data, results.manifest["training_outcome"]
    if results.outcome.horizons:
        risks = zip(results.outcome.event_names(()), facts["outcome_medians"], strict=True)
        named = {f"Risk by {horizon}": risk for horizon, risk in risks}
        rows = [[name, percent(training[name]) if name in training else "", percent(named[name])] for name in named]
    elif not results.outcome.has_classes:
        medians = zip(facts["target"], facts["outcome_medians"], strict=True)
        rows = [[f"{name}, median", short(training.get(name, math.nan)), short(median)] for name, median in medians]
    else:
        here = {row["class"]: number(row, "share") for row in results.table("flow") if row["part"] == "all"}
        rows = [
            [f"{facts['target'][0]}: {name}", percent(training.get(name, 0.0)), percent(here[name])]
            for name in results.classes
        ]
    return Sheet("outcome", "The outcome beside that of the training rows", ["Outcome", "In training", "Here"], rows)
