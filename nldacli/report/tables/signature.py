"""A signature on one screen: its inputs with their stability, and held-out performance against size."""

from collections.abc import Iterator

from nldacli.data.dataset import Row
from nldacli.errors import counted
from nldacli.report.tables.sheets import Sheet, in_percent, with_interval
from nldacli.results.reading import Results
from nldacli.targets.metrics.interface import Metric

_RUNNERS_UP = 3
_MOST_METRICS = 3
_STABLE = 0.5


def signature_sheets(results: Results, most_rows: int) -> Iterator[Sheet]:
    yield _inputs_sheet(results, most_rows)
    if results.table("sizes"):
        yield _sizes_sheet(results)


def curve_metrics(results: Results) -> list[Metric]:
    """ROC AUC, for an outcome that has one, and its usual figures."""
    outcome, present = results.outcome, {row["metric"] for row in results.table("sizes")}
    others = [name for name in outcome.window_metrics if name not in ("roc_auc", outcome.loss_name)]
    names = [name for name in dict.fromkeys(["roc_auc", *others[:1], outcome.loss_name, *others]) if name in present]
    return [outcome.metric(name) for name in names[:_MOST_METRICS]]


def curve_points(results: Results, metric: Metric) -> dict[int | None, Row]:
    """By size. None stands for the model on all inputs."""
    event = results.outcome.event_column
    full = [row for row in results.table("intervals") if row["model"] == "full" and not row[event]]
    return {row.get("size"): row for row in [*results.table("sizes"), *full] if row["metric"] == metric.name}


def _inputs_sheet(results: Results, most_rows: int) -> Sheet:
    rows, choice = results.table("verdicts"), results.manifest["choice"]
    size = len(choice["inputs"])
    chosen, next_best = rows[: min(size, most_rows)], [row for row in rows[size:][:_RUNNERS_UP] if row["stability"]]
    cells = [
        [row["input"], row.get("direction") or "", in_percent(row["stability"], 0), in_percent(row["survived"], 0)]
        for row in chosen
    ]
    notes = [f"And {size - len(chosen)} more, in verdicts.csv."] if size > len(chosen) else []
    notes.append("Stability: chosen from a random half of the cases. Kept: chosen in a split.")
    if any(row.get("direction") for row in chosen):
        rising = f"it rises with the {'risk' if results.outcome.horizons else 'outcome'}"
        higher = f"higher in '{results.positive}'" if results.positive else rising
        notes.append(f"Up: taken alone, {higher}.")
    if next_best:
        named = [
            f"{row['input']} {', '.join(filter(None, [in_percent(row['stability'], 0), row['reason']]))}"
            for row in next_best
        ]
        notes.append(f"The most stable of the others: {'; '.join(named)}.")
    if 2 * sum(row["stability"] < _STABLE for row in rows[:size]) > size:
        notes.append("Other cases would give another list: it predicts, and does not name causes.")
    title = f"A signature of {size} of {counted(len(rows), 'input')}, the clearest first"
    return Sheet.filled("signature", title, ["Input", "Direction", "Stability %", "Kept %"], cells, "\n".join(notes))


def _sizes_sheet(results: Results) -> Sheet:
    metrics, asked = curve_metrics(results), len(results.manifest["choice"]["inputs"])
    points = {metric: curve_points(results, metric) for metric in metrics}
    names: dict[int | None, str] = {size: str(size) for size in results.table_by("sizes", "size")}
    names |= {asked: f"{asked}: selected", None: "all: full"}
    cells = []
    for size, name in names.items():
        figures = (with_interval(own.get(size, {}), metric, brief=True) for metric, own in points.items())
        cells.append([name, *figures])
    notes = ["Each split chose its own inputs. The best of these sizes is flattered by luck."]
    if results.split == "train":
        notes = ["These are the rows that chose the inputs, so the figures are far too good."]
    if results.manifest["choice"]["is_line"]:
        notes.append("With so few rows an input, the selected model is a shrunken line.")
    header = ["Inputs", *(metric.title for metric in metrics)]
    return Sheet("sizes", f"{results.description}, with 95 % intervals", header, cells, "\n".join(notes))
