"""A linear model's odds or hazard ratios, and why some have none."""

import math
from collections.abc import Iterator, Sequence

from nldacli.data.dataset import Row
from nldacli.data.notation import GAP
from nldacli.errors import quoted
from nldacli.models.linear.likelihood import FAULT_MESSAGES
from nldacli.report.tables.sheets import WARNING, Sheet, p_value
from nldacli.results.reading import Results, grouped, number

_MOST_TERMS = 60


def ratio_sheets(results: Results) -> Iterator[Sheet]:
    """Of the saved models of a training folder."""
    for model, rows in results.table_by("coefficients", "model").items():
        yield coefficient_sheet(results, rows, list(dict.fromkeys(row["input"] for row in rows)), _MOST_TERMS, model)


def fault_warnings(rows: Sequence[Row], model: str) -> Iterator[str]:
    for fault, text in FAULT_MESSAGES.items():
        if faulty := [row for row in rows if row.get("note") == fault]:
            names = dict.fromkeys(f"{row['input']}={row['value']}" if row["value"] else row["input"] for row in faulty)
            yield f"{WARNING}In {model}, {text.format(quoted(names))}"


def coefficient_sheet(results: Results, table: list[Row], names: Sequence[str], most: int, model: str) -> Sheet:
    """The terms of the inputs that are named, in that order."""
    terms, last = grouped([row for row in table if row["input"] != "(intercept)"], "input"), table[-1]
    has_classes = len({row["class"] for own in terms.values() for row in own}) > 1
    shown = [term for name in names for term in terms.get(name, ())][:most]
    rows = []
    for term in shown:
        change = f"{term['value']} against {term['against']}" if term["value"] else "one unit more"
        labels = [term["input"], change, *([term["class"]] if has_classes else [])]
        rows.append([*labels, _ratio(term), p_value(number(term, "p_value"))])
    ratio = results.outcome.ratio_name.capitalize()
    notes = [f"The other inputs are held fixed.{_basis(results, table)}"]
    if len(shown) < (count := sum(map(len, terms.values()))):
        notes.append(f"These are {len(shown)} of {count} terms; coefficients.csv has all.")
    title = f"{ratio}s of {model}"
    if last["class"]:
        title += f", for {'each class' if has_classes else last['class']} against {last['against_class']}"
    header = [
        "Input",
        "Change",
        *(["Class"] if has_classes else []),
        f"{ratio} (95 %)" if last.get("method") else ratio,
    ]
    if "model" in last:  # of a training folder, whose summary has the warnings
        name = f"coefficients-{model}"
    else:
        name, notes = "coefficients", [*notes, *fault_warnings(table, model)]
    return Sheet.filled(name, title, [*header, "p"], rows, "\n".join(notes), len(header) - 1)


def _basis(results: Results, table: list[Row]) -> str:
    if "y1" in table[-1]:  # which Fisher's discriminant has
        return ""
    if not (method := table[-1].get("method")):
        return (
            " A penalty or a recalibration has changed the ratios, so they have no intervals. penalty: 0 gives those."
        )
    text = f" The fit is by maximum likelihood, on all training rows. Intervals: {method}."
    if any(row["value"] == GAP for row in table):
        text += " No row was left out for a gap: it has a term of its own."
    if results.manifest.get("choice"):
        text += " The inputs were chosen on these same rows, so the intervals are too narrow."
    return text


def _ratio(term: Row) -> str:
    """With its interval, or else why there is none. That of a small unit is near 1, and needs more digits."""
    values = [number(term, name) for name in ("ratio", "low", "high")]
    is_near_1 = not any(abs(value - 1) >= 0.01 for value in values)
    ratio, low, high = (f"{value:.6f}" if is_near_1 else f"{value:#.4g}".removesuffix(".") for value in values)
    if math.isnan(values[0]):
        return term.get("note", "")
    return ratio if math.isnan(values[1]) else f"{ratio} ({low}–{high})"
