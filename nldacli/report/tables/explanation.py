"""The tables of an explanation: what matters to the model, which inputs interact, and the reasons for some rows."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from nldacli.data.dataset import Row
from nldacli.data.notation import GAP
from nldacli.errors import counted
from nldacli.report.tables.coefficients import coefficient_sheet
from nldacli.report.tables.sheets import Sheet
from nldacli.results.reading import Results, grouped, number

_PAIRS = 5
_LEAST_SHARE = 0.001  # of the variance; a weaker interaction is not worth a line
_REASONS_A_ROW = 5
_FLAT = 0.25  # of an effect's range; a smaller turn does not count as one


def is_explanation(results: Results) -> bool:
    return "explanation" in results.manifest


def facts(results: Results) -> dict[str, Any]:
    return results.manifest["explanation"]


def scale(results: Results) -> str:
    """What effects and reasons are changes of."""
    return results.outcome.explained_words(results.targets, facts(results)["positive"])


def ranked_inputs(results: Results) -> list[str]:
    return [row["input"] for row in results.table("importance") or results.table("influence")]


def notable_pairs(results: Results) -> list[Row]:
    return [row for row in results.table("interactions") if number(row, "share") >= _LEAST_SHARE]


def explanation_sheets(results: Results, most_inputs: int) -> Iterator[Sheet]:
    """The details first, so that in a terminal the overview is what stays on the screen."""
    names = ranked_inputs(results)[:most_inputs]
    if coefficients := results.table("coefficients"):
        yield coefficient_sheet(results, coefficients, names, 3 * most_inputs, facts(results)["model"])
    yield _examples(results)
    if results.table("effects"):
        if len(results.data["inputs"]) > 1:
            yield _interactions(results)
        yield _overview(results, names)


def _digits(value: float, largest: float, sign: str = "") -> str:
    """With as many decimals as give the largest figure of a column three digits."""
    if math.isnan(value):
        return ""
    if not 1e-4 <= largest < 1e7:
        return f"{value:{sign}.3g}"
    return f"{value:{sign}z.{max(0, 2 - math.floor(math.log10(largest)))}f}"


def _some_of(shown: int, results: Results, file: str) -> str:
    count = len(results.data["inputs"])
    return f"\nThese are the first {shown} of {count} inputs; {file} has all." if shown < count else ""


def _overview(results: Results, names: list[str]) -> Sheet:
    importance, effects = results.table_by("importance", "input"), results.table_by("effects", "input")
    sizes = {row["input"]: number(row, "mean_absolute_reason") for row in results.table("influence")}
    largest = max((abs(number(row, "importance")) for row in results.table("importance")), default=0.0)
    rows = []
    for name in names:
        own = importance.get(name, [{}])[0]
        estimate, low, high = (_digits(number(own, key), largest / 3) for key in ("importance", "low", "high"))
        shape = _shape(effects[name], name in results.data["categorical"])
        if number(own, "low") <= 0 and shape != "none":
            shape = f"({shape})"
        rows.append([name, shape, estimate, low and f"{low} to {high}", _digits(sizes[name], max(sizes.values()))])
    note = "Effect: without the outer 5 % of a number's values.\n"
    note += f"Mean |reason|: how far the input moves a row's {scale(results)}, on average."
    if importance:
        loss = results.outcome.loss_words
        unshuffled = number(results.table("importance")[0], "unshuffled")
        note = (
            f"Importance: the rise in {loss}, from {_digits(unshuffled, unshuffled)}, when the input is shuffled. The "
            f"interval is for other {'groups of ' if facts(results)['has_groups'] else ''}rows and this same model.\n"
            f"{note}"
        )
    if any(row[1].startswith("(") for row in rows):
        note += "\nAn effect in brackets may be chance: the importance's interval reaches 0."
    note += _some_of(len(names), results, "importance.csv" if importance else "influence.csv")
    if importance and (basis := importance_basis(results)):
        note += f"\n{basis}"
    data = results.data
    title = f"What {facts(results)['model']} relies on, in {counted(data['rows'], 'row')} of {data['name']}"
    header = ["Input", "Effect", "Importance", "95 % interval", "Mean |reason|"]
    return Sheet.filled("inputs", title, header, rows, note, labels=2)


def importance_basis(results: Results) -> str:
    """Empty where importance is that of the saved model on new rows."""
    if facts(results)["is_refitted"]:
        return "This is the training table, so importance is on a third of its cases, for a refit to the others."
    return results.wording("importance", "")


def _shape(effects: list[Row], is_category: bool) -> str:
    """In a few words. Of several classes or targets, for the one that the input moves most."""
    curves = grouped(effects, "class")
    name = max(curves, key=lambda key: sum(number(row, "rows") * number(row, "effect") ** 2 for row in curves[key]))
    points = [row for row in curves[name] if is_category or row["value"] != GAP]
    if len(points) > 10 and not is_category:
        points = points[2:-2]  # the extremes rest on few rows
    values, prefix = [number(row, "effect") for row in points], f"{name}: " if len(curves) > 1 else ""
    if not values or not (extent := max(values) - min(values)):
        return "none"
    if is_category:
        return f"{prefix}highest at {points[values.index(max(values))]['value']}"
    rise = max(value - min(values[: place + 1]) for place, value in enumerate(values))
    fall = max(max(values[: place + 1]) - value for place, value in enumerate(values))
    if min(rise, fall) < _FLAT * extent:
        return prefix + ("rises" if rise > fall else "falls")
    ends = values[0], values[-1]
    is_peak = max(values) - max(ends) > min(ends) - min(values)
    turn = points[values.index(max(values) if is_peak else min(values))]
    return f"{prefix}{'highest' if is_peak else 'lowest'} near {number(turn, 'value'):.4g}"


def _interactions(results: Results) -> Sheet:
    pairs = notable_pairs(results)[:_PAIRS]
    largest = max((number(row, "strength") for row in pairs), default=0.0)
    rows = [
        [row["first"], row["second"], _digits(number(row, "strength"), largest), f"{100 * number(row, 'share'):.1f}"]
        for row in pairs
    ]
    whole = results.outcome.score_name
    note = f"Strength: the standard deviation of the part of the {whole} that needs both inputs."
    if not rows:
        note = f"None: no pair accounts for {100 * _LEAST_SHARE:g} % of the variance of the {whole}."
    header = ["Input", "With", "Strength", "% of variance"]
    return Sheet("interactions", "Strongest interactions", header, rows, note, labels=2)


def _examples(results: Results) -> Sheet:
    rows, about, table = [], facts(results), results.table("examples")
    largest = max(abs(number(part, "reason")) for part in table)
    for (row, name), case in groupby(table, lambda part: (part["row"], part["class"])):
        parts = sorted(case, key=lambda part: -abs(number(part, "reason")))
        reasons, base = [number(part, "reason") for part in parts], number(parts[0], "base")
        total = base + math.fsum(reasons)
        probability = results.outcome.explained_probability(total)
        answer = name if probability is None else f"{name}: {100 * probability:.1f} %"
        rows.append([parts[0]["id"] or str(row), "Base", "", _digits(base, largest)])
        for part, reason in zip(parts[:_REASONS_A_ROW], reasons, strict=False):
            rows.append(["", part["input"], _short(part["value"]), _digits(reason, largest, "+")])
        if rest := reasons[_REASONS_A_ROW:]:
            rows.append(["", counted(len(rest), "other"), "", _digits(math.fsum(rest), largest, "+")])
        rows.append(["", "Total", answer, _digits(total, largest)])
    method = "exact" if about["walks"] is None else f"from {about['walks']} sampled orders of the inputs"
    note = (
        f"Shapley values of the {scale(results)}, {method}. The base is the mean over "
        f"{counted(about['reference_rows'], 'reference row')} that stand for {about['reference']} (reference.csv)."
    )
    if "reasons" in results.manifest["tables"]:
        note += " reasons.csv has every row."
    header = [results.data["id"] or "Row", "Input", "Value", "Reason"]
    return Sheet("reasons", "Reasons for some rows", header, rows, note, 3)


def _short(value: str) -> str:
    """A long decimal fraction, rounded."""
    whole, _, fraction = value.lstrip("-").partition(".")
    return f"{float(value):.6g}" if whole.isdecimal() and fraction.isdecimal() and len(fraction) > 6 else value
