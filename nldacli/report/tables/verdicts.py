"""The answer of a selection on one screen: a verdict on each input, and how the selected model holds up."""

import math
from collections import Counter
from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.report.tables.sheets import TITLES, Sheet, figure
from nldacli.results.reading import Results, grouped, number, with_bounds
from nldacli.selection.answer import ADDS_LITTLE, LITTLE, MAY_BE_CHANCE, NOT_SHOWN, SCREENED_OUT, STANDS_IN
from nldacli.selection.methods.table import METHODS
from nldacli.targets.table import METRICS

_SHORT = {NOT_SHOWN: "not shown", STANDS_IN: "stands in"}
_MOST_NAMED = 6
_CLEARLY_WORSE = 0.01  # a smaller rise in loss, as a share of the full model's, is not worth a warning
_MOST_UNSELECTED_SHOWN = 3  # of a table that is too long for the screen


def verdict_sheet(results: Results, most_rows: int) -> Sheet:
    """The selected inputs first. A cluster has one row, and its members are named below the table."""
    options, rows = results.selection, results.table("verdicts")
    method = METHODS[options["inputs"]]
    parts = list({row["cluster"] or (row["input"],): row for row in rows}.values())
    parts.sort(key=lambda row: not row["selected"])
    count = len(parts)
    if count > most_rows + 1:
        count = min(most_rows, sum(row["selected"] for row in parts) + _MOST_UNSELECTED_SHOWN)
    shown, rest = parts[:count], parts[count:]
    cells = [
        [
            row["cluster"] or row["input"],
            _verdict(row),
            _probability(number(row, "p_value")),
            _probability(number(row, "q_value")),
            _effect(row),
            f"{100 * number(row, 'survived'):.0f}",
        ]
        for row in shown
    ]
    notes = []
    if rest:
        counts = ", ".join(f"{count} {word}" for word, count in Counter(row["verdict"] for row in rest).items())
        notes.append(f"And {len(rest)} more, in verdicts.csv: {counts}.")
    level = f"p ≤ {options['alpha']:g}" if options["fdr"] is None else f"a false discovery rate of {options['fdr']:g}"
    notes.append(f"Selected: {len(results.manifest['choice']['inputs'])} of {len(rows)} inputs, at {level}.")
    if options["inputs"] == "marginal":
        notes += _marginal_notes(results, shown)
    notes += _cluster_notes(rows, shown)
    notes += _verdict_notes(shown, options)
    notes.append(f"{method.caveat}, in % of the loss with no inputs. Kept: in % of the repeats.")
    notes += width_notes(results)
    header = ["Input", "Verdict", "p", "q", "Effect (95 %)", "Kept"]
    return Sheet("verdicts", str(method.question), header, cells, "\n".join(notes), labels=2)


def comparison_sheet(results: Results) -> Sheet:
    """The full and the selected model on the test rows. Each repeat made its own selection without those rows."""
    metrics = results.outcome.brief_metrics
    cells = [
        [row["model"], *(figure(number(row, f"{metric}_mean"), metric) for metric in ("inputs", *metrics))]
        for row in results.table("summary")
    ]
    differences = [_difference(results, metric) for metric in metrics]
    if any(differences):
        texts = [_estimate_and_ends(row, name) for row, name in zip(differences, metrics, strict=True)]
        cells.append(["selected − full", "", *(estimate for estimate, *_ in texts)])
        cells.append(["95 % interval", "", *(" to ".join(filter(None, ends)) for _, *ends in texts)])
    header = ["Model", *(TITLES[metric] for metric in ("inputs", *metrics))]
    note = ""
    if any(row and METRICS[metric].depends_on_rule for row, metric in zip(differences, metrics, strict=True)):
        note = "For the differences, both models call their likeliest class."
    return Sheet.filled("comparison", results.description, header, cells, note)


def repeated_choice_sheet(results: Results) -> Sheet:
    """For `nlda train` on a spec that records a choice."""
    choice, candidates = results.manifest["choice"], len(results.data["inputs"])
    names = f": {_named(choice['inputs'])}" if choice["inputs"] else ""
    hidden = f", with hidden: {choice['hidden']}" if choice["hidden"] else ""
    lines = [f"Selected on all training rows{hidden}: {len(choice['inputs'])} of {candidates} inputs{names}."]
    counts = [number(row, "inputs") for row in results.table("runs")]
    counts = [count for count in counts if not math.isnan(count)]
    if counts and results.split != "train":
        kept = f"{min(counts):.0f}" + (f" to {max(counts):.0f}" if max(counts) > min(counts) else "")
        lines.append(f"Each split made its own selection, without its test rows, and kept {kept}.")
    return Sheet.prose("choice", "", lines)


def _estimate_and_ends(row: Row, metric: str) -> list[str]:
    values = with_bounds(row)
    if metric in ("log_loss", "brier", "ranked_probability_score", "r2"):  # without units, they need no exponent
        return ["" if math.isnan(value) else f"{value:z.4f}" for value in values]
    return [figure(value, metric) for value in values]


def _difference(results: Results, metric: str) -> Row:
    wanted = {"model": "selected", "baseline": "full", "metric": metric, results.outcome.event_column: ""}
    return next((row for row in results.table("differences") if wanted.items() <= row.items()), {})


def width_notes(results: Results) -> list[str]:
    choice = results.manifest["choice"]
    if choice["sets_width"] or not choice["hidden"]:
        return []
    return [f"The selected model is the blend. One network would need hidden: {choice['hidden']}."]


def loss_warning(results: Results) -> str:
    """Empty, unless the interval of the selected model's held-out loss, less the full model's, lies above 0."""
    metric, name = results.outcome.loss_name, results.outcome.loss_words
    full = next((number(row, f"{metric}_mean") for row in results.table("summary") if row["model"] == "full"), math.nan)
    rise, low, high = with_bounds(_difference(results, metric))
    if results.split == "train" or not (low > 0 and rise > _CLEARLY_WORSE * full):
        return ""
    return (
        f"The selected model is clearly worse than the full one: its held-out {name} is higher by {figure(rise)} "
        f"({figure(low)} to {figure(high)}). To predict, use all the inputs."
    )


def _verdict(row: Row) -> str:
    word: str = _SHORT.get(row["verdict"]) or row["verdict"]
    if row["verdict"] in (METHODS["marginal"].found, MAY_BE_CHANCE) and row.get("direction"):
        word += f", {row['direction']}"
    is_kept_anyway = row["selected"] and row["verdict"] in (NOT_SHOWN, ADDS_LITTLE, SCREENED_OUT)
    return f"{word}; kept" if is_kept_anyway else word


def _probability(value: float) -> str:
    return f"{value:.0e}" if value < 0.001 else f"{value:.3f}"


def _effect(row: Row) -> str:
    if not number(row, "null_loss") > 0:
        return ""
    parts = [100 * number(row, f"loss_rise{end}") / number(row, "null_loss") for end in ("", "_low", "_high")]
    mean, low, high = (f"{part:z.{0 if abs(parts[0]) >= 10 else 1}f}" for part in parts)
    return f"{mean} ({low} to {'over 100' if parts[0] < 100 < parts[2] else high})"


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _marginal_notes(results: Results, shown: list[Row]) -> Iterator[str]:
    if covariates := results.selection["keep"]:
        yield f"The tests, but not the effects, of the other inputs allow for {_named(covariates)}."
    else:
        yield "To allow for a batch, age or the like, name it in selection.keep."
    if any(row.get("direction") for row in shown):
        rising = f"Up: it rises with the {'risk' if results.outcome.horizons else 'target'}."
        yield f"Up: higher in '{results.positive}'." if results.outcome.has_classes else rising


def _cluster_notes(rows: list[Row], shown: list[Row]) -> Iterator[str]:
    members = grouped(rows, "cluster")
    for cluster in filter(None, (row["cluster"] for row in shown)):
        yield f"{cluster}: {_named([row['input'] for row in members[cluster]])}, tested together."


def _verdict_notes(shown: list[Row], options: dict[str, object]) -> Iterator[str]:
    by_verdict = grouped(shown, "verdict")
    overlaps = [
        f"{row['cluster'] or row['input']} {row['reason']}" for row in shown if row["reason"].startswith("overlaps")
    ]
    if MAY_BE_CHANCE in by_verdict:
        yield f"May be chance: kept for its p, but its q is above {options['alpha']:g}."
    if STANDS_IN in by_verdict:
        yield "Stands in: needed once the inputs that overlap it are gone; p is beside them."
    if unsure := by_verdict.get(NOT_SHOWN):
        shortage = next((row["reason"] for row in unsure if row["reason"].startswith("few")), None)
        yield "Not shown to matter, nor to be useless" + (f" ({shortage})." if shortage else ".")
        if helpful := [row["input"] for row in unsure if number(row, "loss_rise_low") > 0 and not row["selected"]]:
            yield f"Dropped, though the effect is above 0: {_named(helpful)}. selection.keep keeps an input."
    if overlaps:
        yield f"Hard to tell apart: {_named(overlaps)}."
    if ADDS_LITTLE in by_verdict:
        yield f"Adds little: the effect is shown to be under {100 * LITTLE:g} %."
    if SCREENED_OUT in by_verdict:
        yield "Screened out: not tested, since it was not among the best inputs, taken alone, in any training fold."
