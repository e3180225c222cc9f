"""The sheets of a selection: its steps in the first repeat, and what all repeats found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from nldacli.data.dataset import Row
from nldacli.report.tables.sheets import Sheet, figure, p_value, spread
from nldacli.report.tables.signature import signature_sheets
from nldacli.report.tables.verdicts import loss_warning, repeated_choice_sheet, verdict_sheet, width_notes
from nldacli.results.reading import Results, grouped, number
from nldacli.selection.methods.table import METHODS

_MOST_ROWS_A_STEP = 30
_MOST_VERDICTS = 200


def step_sheets(results: Results) -> Iterator[Sheet]:
    options = results.selection
    for step, rows in grouped(_first_repeat(results.table("inputs")), "step").items():
        ranked = sorted(rows, key=lambda row: (number(row, "p_value"), -number(row, "statistic")))
        # A stepwise test decides about its weakest inputs, and any other about its strongest.
        is_stepwise = METHODS[options["inputs"]].is_stepwise
        shown, end = (ranked[-_MOST_ROWS_A_STEP:], "least") if is_stepwise else (ranked[:_MOST_ROWS_A_STEP], "most")
        cells = [[row["input"], *_verdict(row), figure(number(row, "wald_statistic")), _dropped(row)] for row in shown]
        notes = [f"The {len(shown)} {end} relevant of {len(rows)}."] if len(shown) < len(rows) else []
        if options["inputs"] == "wald":
            notes += _hessian_notes(rows)
        header = ["Input", METHODS[options["inputs"]].statistic, "p", "Wald", ""]
        yield Sheet.filled(f"inputs-step-{step}", f"Inputs, step {step}", header, cells, " ".join(notes))
    if units := _first_repeat(results.table("units")):
        cells = []
        for step, rows in grouped(units, "step").items():
            weakest = min(rows, key=lambda row: (-number(row, "p_value"), number(row, "statistic")))
            cells.append(
                [*map(str, (step, weakest["layer"], len(rows), weakest["unit"])), *_verdict(weakest), _dropped(weakest)]
            )
        header = ["Step", "Layer", "Units", "Least relevant", "Statistic", "p", ""]
        yield Sheet.filled("units", "Units, step by step", header, cells, " ".join(_hessian_notes(units)))
    if weights := _first_repeat(results.table("weights")):
        cells = [
            [str(step), str(len(rows)), *(figure(number(rows[-1], name)) for name in ("saliency", "criterion_value"))]
            for step, rows in grouped(weights, "step").items()
        ]
        note = " ".join(["Saliencies rank weights, and do not test them.", *_hessian_notes(weights)])
        yield Sheet("weights", "Single weights removed", ["Step", "Removed", "Saliency", "Criterion"], cells, note)


def finding_sheets(results: Results, most_verdicts: int = _MOST_VERDICTS) -> Iterator[Sheet]:
    options, choice = results.selection, results.manifest.get("choice")
    if choice is None:
        return
    if not options:
        yield repeated_choice_sheet(results)
        return
    if results.is_signature:
        *first, last = signature_sheets(results, most_verdicts)
        yield from [*first, replace(last, note="\n".join(filter(None, [last.note, loss_warning(results)])))]
        return
    if options["exhaustive"] and results.table("inputs"):
        yield _order_sheet(results)
    if widths := results.table_by("widths", "width"):
        columns = ("r", "criterion_value", "accuracy")
        cells = [[str(width), *(spread(rows, column) for column in columns)] for width, rows in widths.items()]
        note = f"The knee of R is at {choice['hidden'][-1]} units."
        yield Sheet("widths", "R against width: mean ± sd", ["Width", "R", "Criterion", "Accuracy %"], cells, note)
    sheet = verdict_sheet(results, most_verdicts) if results.table("verdicts") else _survival_sheet(results)
    notes = [sheet.note]
    if options["units"] in ("wilks", "r-curve") and choice["hidden"]:
        notes.append("Wilks's p-values for units use the training rows: they rank, and do not test.")
    yield replace(sheet, note="\n".join(filter(None, [*notes, loss_warning(results)])))


def _survival_sheet(results: Results) -> Sheet:
    options, choice = results.selection, results.manifest["choice"]
    survival = sorted(
        results.table("survival"), key=lambda row: (-number(row, "survived"), -number(row, "last_step_mean"))
    )
    cells = [
        [
            row["input"],
            f"{100 * number(row, 'survived'):.0f}",
            p_value(number(row, "first_p_value")),
            p_value(number(row, "first_q_value")) if options.get("fdr") else "",
            row.get("cluster", ""),
            "selected" if row["selected"] else "",
        ]
        for row in survival
    ]
    notes = width_notes(results)
    hidden = f", hidden {'x'.join(map(str, choice['hidden']))}" if choice["hidden"] and not notes else ""
    notes.insert(0, f"Selected: {len(choice['inputs'])} of {len(survival)} inputs{hidden}.")
    if options["inputs"] != "none":
        notes.append("Only the first step's p-values (median shown) are free of selection effects.")
        notes.append(METHODS[options["inputs"]].caveat)
    header = ["Input", "Survived %", "First p", "First q", "Cluster", ""]
    return Sheet.filled("survival", "How often each input survived", header, cells, "\n".join(filter(None, notes)))


def _order_sheet(results: Results) -> Sheet:
    by_input = results.table_by("inputs", "input")
    places = {name: [len(steps) for steps in grouped(rows, "repeat").values()] for name, rows in by_input.items()}
    steps = range(1, max(map(max, places.values())) + 1)
    cells = [
        [name, *(str(Counter(left)[step] or "·") for step in steps), f"{sum(left) / len(left):.2f}"]
        for name, left in sorted(places.items(), key=lambda pair: sum(pair[1]))
    ]
    return Sheet("order", "How many repeats each input left at each step", ["Input", *map(str, steps), "Mean"], cells)


def _first_repeat(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["repeat"] == rows[0]["repeat"]]


def _verdict(row: Row) -> list[str]:
    return [f"{number(row, 'statistic'):.2f}", p_value(number(row, "p_value"))]


def _dropped(row: Row) -> str:
    return "dropped" if row["dropped"] else ""


def _hessian_notes(rows: list[Row]) -> list[str]:
    faults = sorted({row.get("hessian", "") for row in rows} - {"", "definite"})
    return [f"The Hessian was {' or '.join(faults)}."] if faults else []
