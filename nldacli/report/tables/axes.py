"""The canonical analysis in tables: how well each axis parts the classes, where they lie, and what it is made of."""

import math
from collections.abc import Iterator, Sequence

from nldacli.data.dataset import Row
from nldacli.report.tables.intervals import Intervals, rows_tested
from nldacli.report.tables.sheets import Sheet, in_percent, p_value
from nldacli.results.reading import Results, grouped, number

_MOST_MODELS = 2
_MOST_AXES_LISTED = 10
_AXES_ACROSS = 3
_MOST_CLASSES = 30
_IS_LINEAR = 1 - 1e-6  # the share of an axis that a straight line has


def models_with_axes(results: Results) -> list[str]:
    """The best model that has axes, and beside it Fisher's if that is another."""
    models = list(grouped(results.table("projection") or results.table("axes"), "model")) if results.classes else []
    if len(models) > _MOST_MODELS:
        ranked = Intervals(results).ranked
        best, *others = dict.fromkeys([*(model for model in ranked if model in models), *models])
        others.sort(key=lambda model: results.options(model).get("kind") != "fisher")
        models = [model for model in models if model in (best, others[0])]
    return models


def rows_of(results: Results, table: str, model: str) -> list[Row]:
    return [row for row in results.table(table) if row["model"] == model]


def projected_rows(results: Results) -> str:
    """Which rows are in projection.csv."""
    if "explanation" in results.manifest:
        return results.manifest["explanation"]["projected_rows"]
    is_of_saved_model = not results.table("axes") and results.split not in ("test", "external")
    return "training rows, not held out" if is_of_saved_model else rows_tested(results)


def axis_sheets(results: Results, most_terms: int) -> Iterator[Sheet]:
    for model in models_with_axes(results):
        if rows := rows_of(results, "axes", model):
            yield from (_axes(model, which, own) for which, own in grouped(rows, "rows").items())
            yield _centroids(results, model)
        if rows := rows_of(results, "loadings", model):
            yield from _loadings(results, model, rows, most_terms)


def _decimals(row: Row, column: str, count: int = 3) -> str:
    value = number(row, column)
    return "" if math.isnan(value) else f"{value:z.{count}f}"


def _with_bounds(row: Row, column: str, count: int) -> str:
    estimate, low, high = (_decimals(row, name, count) for name in (column, "low", "high"))
    return f"{estimate} ({low}{' to ' if low.startswith('-') else '–'}{high})" if low else estimate


def _axes(model: str, which: str, rows: list[Row]) -> Sheet:
    lines = [
        [
            f"y{row['axis']}",
            _decimals(row, "eigenvalue").replace("inf", "∞"),
            in_percent(row["share"]),
            _with_bounds(row, "canonical_correlation", 3),
            f"{row['wilks_lambda']:#.3g}",
            f"{row['f']:.2f} ({row['df1']}, {row['df2']:.0f})" if row.get("f") is not None else "",
            p_value(number(row, "p_value")),
        ]
        for row in rows[:_MOST_AXES_LISTED]
    ]
    notes = ["Wilks's lambda is that of this axis and those after it."]
    if which == "held-out":
        notes.append(
            "The canonical correlation is that of each row with its class's training centroid, on the axes of a model "
            "that never saw it. It has a 95 % interval and a one-sided p, and the other figures follow from it."
        )
    else:
        is_tested = [row.get("f") is not None for row in rows]
        notes.append("Training rows flatter a model." + (" The test of lambda is Rao's F." if any(is_tested) else ""))
        if not all(is_tested):
            notes.append(
                "Lambda has no test where that would not hold its level. It needs Fisher's discriminant on unselected "
                "inputs, independent and unweighted rows, and classes that are spread about alike."
            )
    notes += ["axes.csv has more axes."] if len(lines) < len(rows) else []
    header = ["Axis", "Eigenvalue", "Share %", "Correlation", "Lambda", "F (df)", "p"]
    title = f"{model}: the discriminant axes, on {which} rows"
    return Sheet.filled(f"axes-{model}-{which}", title, header, lines, "\n".join(notes))


def _centroids(results: Results, model: str) -> Sheet:
    classes = {name: own[:_AXES_ACROSS] for name, own in grouped(rows_of(results, "centroids", model), "class").items()}
    lines = [
        [name, *(_decimals(row, "training", 2) for row in own), *(_with_bounds(row, "held_out", 2) for row in own)]
        for name, own in list(classes.items())[:_MOST_CLASSES]
    ]
    axes = [row["axis"] for row in next(iter(classes.values()))]
    header = ["Class", *(f"{rows} y{axis}" for rows in ("Training", "Held-out") for axis in axes)]
    note = "The mean of each class, in standard deviations within the classes, from the mean of all rows."
    note += " centroids.csv has all classes." if len(classes) > len(lines) else ""
    return Sheet.filled(f"centroids-{model}", f"{model}: centroids", header, lines, note)


def _loadings(results: Results, model: str, rows: list[Row], most: int) -> Iterator[Sheet]:
    terms: dict[str, list[Row]] = {}
    for row in rows:
        name = f"{row['input']}: {row['level']}" if row.get("level") else row["input"]
        terms.setdefault(name, []).append(row)
    terms = {name: own[:_AXES_ACROSS] for name, own in terms.items()}
    first, count = next(iter(terms.values())), len(terms)
    if count > most:
        sizes = {name: max(abs(row["loading"] or 0) for row in own) for name, own in terms.items()}
        terms = {name: terms[name] for name in sorted(terms, key=lambda name: -sizes[name])[:most]}
    is_training = any(row["rows"] == "training" for row in rows_of(results, "axes", model))
    where = "training rows" if is_training else projected_rows(results)
    more = f"\nThese {most} of {count} follow an axis most closely; loadings.csv has all." if count > most else ""

    def sheet(name: str, title: str, columns: Sequence[tuple[str, str, str]], note: str) -> Sheet:
        header = ["Input", *(f"{heading} {row['axis']}" for heading, _, _ in columns for row in first)]
        lines = [
            [term, *("" if row.get(key) is None else f"{row[key]:z{form}}" for _, key, form in columns for row in own)]
            for term, own in terms.items()
        ]
        return Sheet.filled(f"{name}-{model}", f"{model}: {title}, on the {where}", header, lines, note + more)

    note = "Each input's correlation with the axis: within the classes, and over all rows."
    note = note if first[0].get("structure") is not None else "Each input's correlation with the axis."
    note += "".join(dict.fromkeys(own[0].get("note", "") for own in terms.values()))
    if not results.manifest.get("explanation", {}).get("has_own_axes", True):
        note += "\nThis kind of model has no axes of its own: these are the principal axes of its log-odds."
    columns = [("Within", "structure", ".3f"), ("Total", "loading", ".3f")]
    yield sheet("loadings", "structure coefficients", columns, note)
    if first[0].get("linear_share") is not None and any(row.get("raw") is not None for row in rows):
        note = (
            "The change along the axis for one standard deviation within the classes (Std.), and for one unit or for "
            "a level against the first (Raw), with the other inputs fixed."
        )
        if min(row["linear_share"] for row in first) < _IS_LINEAR:
            shares = ", ".join(f"{100 * row['linear_share']:.0f} % of {row['axis']}" for row in first)
            note += f"\nThe axes are not linear. This is the nearest straight line, which has {shares}."
        terms = {name: own for name, own in terms.items() if own[0]["raw"] is not None}
        columns = [("Std.", "standardised", ".3f"), ("Raw", "raw", ".4g")]
        yield sheet("scalings", "coefficients of the axes", columns, note)
