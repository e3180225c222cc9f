"""The sheets that say how well models did."""

import math
from collections.abc import Iterator, Sequence

from nldacli.evidence.metrics import metrics_of
from nldacli.report.tables.sheets import TITLES, Sheet, figure, spread
from nldacli.results.reading import Results, Row, grouped, number


def _cell(row: Row, metric: str) -> str:
    return figure(number(row, f"{metric}_mean"), metric, number(row, f"{metric}_sd"))


def score_sheets(results: Results) -> Iterator[Sheet]:
    summary, runs = results.table("summary"), grouped(results.table("runs"), "model")
    metrics = [m.name for m in metrics_of("classes", "one class", "quantity") if m.is_headline]
    yield Sheet.filled(
        "summary",
        f"{results.description}: mean ± sd",
        ["Model", *(TITLES[metric] for metric in metrics)],
        [[row["model"], *(_cell(row, metric) for metric in metrics)] for row in summary],
    )
    metrics_of_fit = ("criterion_value", "inputs", "weights", "neurons_kept", "members_kept")
    yield Sheet.filled(
        "training",
        "Training",
        ["Model", "Runs", "Failed", *(TITLES[metric] for metric in metrics_of_fit), "Hidden", "Seconds"],
        [
            [
                row["model"],
                row["runs"],
                str(sum(run["status"] != "ok" for run in runs[row["model"]]) or ""),
                *(_cell(row, metric) for metric in metrics_of_fit),
                _range_of({run.get("hidden", "") for run in runs[row["model"]]}),
                "" if math.isnan(seconds := number(row, "seconds_mean")) else f"{seconds:.3f}",
            ]
            for row in summary
        ],
    )


def _range_of(shapes: set[str]) -> str:
    ordered = sorted(filter(None, shapes), key=lambda shape: [int(width) for width in shape.split("x")])
    return " to ".join(dict.fromkeys(ordered[:1] + ordered[-1:]))


def confusion_sheets(results: Results) -> Iterator[Sheet]:
    classes = grouped(results.table("classes"), "model")
    for model, cells in grouped(results.table("confusion"), "model").items():
        if results.is_constant(model):
            continue
        decimals = 0 if all(number(cell, "count").is_integer() for cell in cells) else 1
        by_actual = grouped(cells, "actual")
        rows = [
            [
                about["class"],
                *(f"{number(cell, 'count'):.{decimals}f}" for cell in by_actual[about["class"]]),
                figure(1 - number(about, "recall"), "recall"),
                *(figure(number(about, metric), metric) for metric in ("recall", "precision")),
            ]
            for about in classes[model]
        ]
        header = ["Actual", *by_actual, "Error %", "Recall %", "Prec. %"]
        yield Sheet(f"confusion-{model}", f"{model}: confusion, with predicted classes as columns", header, rows)


def overview_sheet(folders: Sequence[Results]) -> Sheet:
    metrics = ("accuracy", "balanced_accuracy", "mse")
    rows = [
        [results.label, model, *(spread(runs, metric) for metric in metrics)]
        for results in folders
        for model, runs in grouped(results.table("runs"), "model").items()
    ]
    header = ["Folder", "Model", *(TITLES[metric] for metric in metrics)]
    return Sheet.filled("overview", "All folders: mean ± sd", header, rows, labels=2)
