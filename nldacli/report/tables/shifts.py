"""The sheets that set new rows, and a model's answers for them, beside those of training."""

import math
from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.errors import counted, quoted
from nldacli.report.tables.sheets import WARNING, Sheet, in_percent, p_value, short
from nldacli.results.reading import Results, grouped, number

_MOST_ON_A_PAGE, _MOST_ON_A_SCREEN = 200, 6
PARTS = {"training": "Held out in training", "update": "At the last update", "new": "Here"}


def lacks_outcome(results: Results) -> bool:
    return bool(results.manifest.get("lacks_outcome"))


def screen_sheets(results: Results, with_details: bool) -> Iterator[Sheet]:
    """All that a terminal shows of rows without the outcome."""
    if with_details:
        yield input_sheet(results)
    yield headline_sheet(results)
    if moved := [row for row in ordered_shifts(results) if row["has_moved"]]:
        rows = [[row["input"], row["change"], *_brief_sides(row)] for row in moved[:_MOST_ON_A_SCREEN]]
        note = "Median (10th to 90th centile), or the commonest level."
        yield Sheet("moved", "", ["Input", "Change", "In training", "Here"], rows, note, labels=2)
    yield answer_sheet(results, _MOST_ON_A_SCREEN)


def headline_sheet(results: Results) -> Sheet:
    facts, shifts = results.data, results.table("shifts")
    lines = [f"{facts['name']}: {counted(facts['rows'], 'row')} without the outcome."]
    lines += [WARNING + warning for warning in facts["warnings"]]
    if shifts[0]["has_moved"] is None:
        lines.append("The model has no record of its training rows to compare the inputs with.")
    elif not any(row["has_moved"] for row in shifts):
        lines.append("No input has moved since training.")
    for row in [row for row in shifts if row.get("new_levels")][:_MOST_ON_A_SCREEN]:
        lines.append(f"New levels of '{row['input']}', in {_percent(row, 'new_level_share')} %: {row['new_levels']}.")
    if moved := dict.fromkeys(row["answer"] for row in results.table("answer_shifts") if row.get("has_moved")):
        lines.append(f"{WARNING}The answers have moved, in {quoted(moved)}.")
    return Sheet.prose("data", "", lines)


def ordered_shifts(results: Results) -> list[Row]:
    return sorted(results.table("shifts"), key=lambda row: (not row["has_moved"], -(row["moved_share"] or 0)))


def _percent(row: Row, column: str) -> str:
    return in_percent(number(row, column))


def _digits(row: Row, column: str, low: str, high: str, factor: float = 1) -> str:
    """With enough decimals to give the distance from `low` to `high` in two digits, or three for deciles."""
    value, width = factor * number(row, column), factor * (number(row, high) - number(row, low))
    if not 1e-5 < width < 1e12:
        return short(value)
    return f"{value:z.{max((1 if low == 'low' else 2) - math.floor(math.log10(width)), 0)}f}"


def _typical(row: Row, side: str) -> str:
    if row["is_category"]:
        return row.get(side, "")
    median, low, high = (_digits(row, side + suffix, f"{side}_low", f"{side}_high") for suffix in ("", "_low", "_high"))
    return f"{median} ({low} to {high})" if low else median


def _brief_sides(row: Row) -> list[str]:
    if row["change"] in ("more gaps", "fewer gaps"):
        return [f"{_percent(row, side + '_missing')} % gaps" for side in ("training", "new")]
    if row["change"] == "new levels":
        return ["", f"{_percent(row, 'new_level_share')} % new"]
    return [_typical(row, side) for side in ("training", "new")]


def input_sheet(results: Results) -> Sheet:
    rows = [
        [
            row["input"],
            row["change"],
            *(_typical(row, side) for side in ("training", "new")),
            *(_percent(row, name) for name in ("training_missing", "new_missing", "new_level_share", "moved_share")),
            p_value(number(row, "p_value")),
        ]
        for row in ordered_shifts(results)[:_MOST_ON_A_PAGE]
    ]
    shares = ["Missing in training %", "Missing here %", "New levels %", "Shift %"]
    note = (
        "A number has its median (10th to 90th centile), and a category its commonest level. The shift is the share of "
        "rows that would have to change decile or level to undo the difference. A change is named if it is beyond "
        "chance, given the number of inputs, and large enough to matter."
    )
    header = ["Input", "Change", "In training", "Here", *shares, "p"]
    return Sheet.filled("shifts", "These rows beside the training rows", header, rows, note, labels=2)


def answer_sheet(results: Results, most: int = _MOST_ON_A_PAGE) -> Sheet:
    """Those that have moved come first."""
    table = results.table("answer_shifts")
    answers = sorted(grouped(table, "answer").values(), key=lambda sides: not sides[0].get("has_moved"))
    parts, rows = list(dict.fromkeys(row["part"] for row in table)), []
    parts.sort(key=list(PARTS).index)
    for sides in answers[:most]:
        name, by_part = sides[0]["answer"], {row["part"]: row for row in sides}
        cells = [by_part.get(part, {}) for part in parts]
        if sides[0]["is_share"]:
            rows.append([f"{name}, %", *(_ranged(row, ("estimate", "low", "high"), 100) for row in cells)])
            continue
        rows.append([f"{name}, mean", *(_ranged(row, ("estimate", "low", "high")) for row in cells)])
        if len(answers) <= most // 2:
            rows.append([f"{name}, median", *(_ranged(row, ("decile_5", "decile_1", "decile_9")) for row in cells)])
    note = "Mean or share (95 % interval), and median (10th to 90th centile)."
    if answers[most:]:
        note += f" answer_shifts.csv has {len(answers) - most} more."
    return Sheet("answers", "", ["Answer", *(PARTS[part] for part in parts)], rows, note)


def _ranged(row: Row, columns: tuple[str, str, str], factor: float = 1) -> str:
    middle, low, high = (_digits(row, column, *columns[1:], factor) for column in columns)
    return f"{middle} ({low} to {high})" if low else middle
