"""The sheets that are made from the runs: their spread, their training, and the confusion of classes."""

from collections.abc import Iterator, Sequence

from nldacli.data.dataset import Row
from nldacli.evidence.assessment import POSITIVE
from nldacli.report.tables.intervals import Intervals, class_share, population_notes, rows_tested
from nldacli.report.tables.sheets import TITLES, Sheet, figure, spread
from nldacli.results.predictions import read_populations
from nldacli.results.reading import Results, grouped, mean_and_sd, number

MOST_CLASSES_IN_A_MATRIX = 30
_CONFUSIONS_LISTED = 20
_NOT_UNCERTAINTY = "± is the standard deviation between runs. It is not the uncertainty of a figure."


def _cell(row: Row, metric: str) -> str:
    return figure(number(row, f"{metric}_mean"), metric, number(row, f"{metric}_sd"))


def spread_sheet(results: Results, name: str = "spread") -> Sheet:
    summary, metrics = results.table("summary"), list(results.outcome.headlines)
    rows = [[row["model"], *(_cell(row, metric) for metric in metrics)] for row in summary]
    header, note = ["Model", *(TITLES[metric] for metric in metrics)], _NOT_UNCERTAINTY
    if len(results.classes) == 2 and results.table("confusion"):
        label, share = class_of_interest(results)
        share = class_share(results, label) if read_populations(results) else share
        own = {row["model"]: row for row in results.table("classes") if row["class"] == label}
        for cells, row in zip(rows, summary, strict=True):
            mean = number(own.get(row["model"], {}), "average_precision")
            sd = number(row, "positive_average_precision_sd")
            cells[1 + metrics.index("average_precision")] = figure(mean, "average_precision", sd)
        note += f"\nAvg prec. is that of '{label}', which has {100 * share:.1f} % of the rows."
    over = {"cv": "folds", "time": "windows", "holdout": "splits"}.get(results.split, "seeds")
    return Sheet.filled(name, f"{results.description}: mean ± spread over {over}", header, rows, note)


def class_of_interest(results: Results) -> tuple[str, float]:
    """The positive class and its share of the tested rows. Where none is named, it is the rarest."""
    by_class = results.table_by("confusion", "actual")
    sizes = {name: sum(number(cell, "count") for cell in cells) for name, cells in by_class.items()}
    label = results.positive or min(reversed(sizes), key=sizes.__getitem__)
    return label, sizes[label] / sum(sizes.values())


def window_sheets(results: Results) -> Iterator[Sheet]:
    """With a split by time, each window alone, which shows whether a model is holding up."""
    if results.split != "time":
        return
    names = list(results.outcome.window_metrics)
    if results.positive is not None:
        names = ["roc_auc", "average_precision", "threshold", "alert_share", "sensitivity", "ppv", "observed_expected"]
    rows = []
    for model, runs in grouped([run for run in results.table("runs") if run["status"] == "ok"], "model").items():
        for own in grouped([] if results.is_constant(model) else runs, "fold").values():
            means = (mean_and_sd(own, POSITIVE + name if POSITIVE + name in own[0] else name)[0] for name in names)
            sizes = str(own[0]["train_rows"]), str(own[0]["test_rows"])
            rows.append([model, window_name(own), *sizes, *map(figure, means, names)])
    header = ["Model", "Window", "Trained on", "Tested", *(TITLES[name] for name in names)]
    yield Sheet.filled("windows", "Each window of held-out rows, from the earliest", header, rows, labels=2)


def window_name(runs: Sequence[Row]) -> str:
    """From the runs of one window: its first and last time or, where no run has those, its number."""
    spans = (f"{run['test_from']} to {run['test_to']}" for run in runs if run.get("test_from") is not None)
    return next(spans, str(runs[0]["fold"] + 1))


def training_sheet(results: Results) -> Sheet:
    runs = results.table_by("runs", "model")
    metrics = ("criterion_value", "inputs", "weights", "neurons_kept", "members_kept")
    rows = [
        [
            row["model"],
            str(row["runs"]),
            str(sum(run["status"] != "ok" for run in runs[row["model"]]) or ""),
            *(_cell(row, metric) for metric in metrics),
            _range_of({run.get("hidden", "") for run in runs[row["model"]]}),
            "" if row.get("seconds_mean") is None else f"{row['seconds_mean']:.3f}",
        ]
        for row in results.table("summary")
    ]
    header = ["Model", "Runs", "Failed", *(TITLES[metric] for metric in metrics), "Hidden", "Seconds"]
    return Sheet.filled("training", "Training: mean ± spread over runs", header, rows)


def _range_of(shapes: set[str]) -> str:
    ordered = sorted(filter(None, shapes), key=lambda shape: [int(width) for width in shape.split("x")])
    return " to ".join(dict.fromkeys(ordered[:1] + ordered[-1:]))


def confusion_sheets(results: Results) -> Iterator[Sheet]:
    """The counts are means over the repeats."""
    classes = results.table_by("classes", "model")
    for model, cells in results.table_by("confusion", "model").items():
        if results.is_constant(model):
            continue
        decimals = 0 if all(number(cell, "count").is_integer() for cell in cells) else 1
        if len(classes[model]) > MOST_CLASSES_IN_A_MATRIX:
            errors = [cell for cell in cells if cell["actual"] != cell["predicted"] and number(cell, "count")]
            errors = sorted(errors, key=lambda cell: -number(cell, "count"))[:_CONFUSIONS_LISTED]
            rows = [[cell["actual"], cell["predicted"], f"{number(cell, 'count'):.{decimals}f}"] for cell in errors]
            title = f"{model}: the commonest errors on the {rows_tested(results)}"
            yield Sheet(f"confusion-{model}", title, ["Actual", "Predicted", "Rows"], rows, labels=2)
            continue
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
        note = "Precision is that of the population that priors gives." if model in read_populations(results) else ""
        title = f"{model}: confusion on the {rows_tested(results)}, with predicted classes as columns"
        yield Sheet(f"confusion-{model}", title, header, rows, note)


def overview_sheet(folders: Sequence[Results]) -> Sheet:
    losses = list(dict.fromkeys(results.outcome.loss_name for results in folders if not results.outcome.has_classes))
    metrics, rows = ["accuracy", "balanced_accuracy", "roc_auc", *losses], []
    every = [Intervals(results) for results in folders]
    if any(intervals.cutoff_goal(model) for intervals in every for model in intervals.models):
        # Accuracy says little of a cut-off that was chosen for something else.
        metrics = [*(["accuracy"] if any(r.classes and r.positive is None for r in folders) else []), "roc_auc"]
        metrics += ["sensitivity", "specificity", "ppv", "observed_expected", *losses]
    for results, intervals in zip(folders, every, strict=True):
        for model, runs in results.table_by("runs", "model").items():
            cells = (intervals.cell(model, name) if intervals.models else spread(runs, name) for name in metrics)
            where = f"{results.label} (training rows)" if "training" in rows_tested(results) else results.label
            rows.append([where, model, *cells])
    notes = [] if all(results.table("intervals") for results in folders) else [_NOT_UNCERTAINTY]
    notes += [f"{results.label}: {note}" for results in folders for note in population_notes(results)]
    if warned := [results.label for results in folders if results.data["warnings"]]:
        notes.append(f"These have warnings, which their own reports show: {', '.join(warned)}.")
    header = ["Folder", "Model", *(TITLES[metric] for metric in metrics)]
    title = "All folders, with 95 % intervals over the tested rows"
    title = title if any(results.table("intervals") for results in folders) else "All folders: mean ± spread over runs"
    return Sheet.filled("overview", title, header, rows, "\n".join(notes), labels=2)
