from pathlib import Path
from typing import TYPE_CHECKING

import click

from nldacli.cli.common.options import (
    file_option,
    how_to_read,
    level_option,
    model_argument,
    set_option,
    table_argument,
    tables_read,
)
from nldacli.errors import InputError

if TYPE_CHECKING:
    import numpy as np


@click.command()
@model_argument
@table_argument
@file_option("FILE", "The CSV file to write.  [default: standard output]", required=False)
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column of TABLE to the output. Can be repeated."
)
@click.option("--transform", is_flag=True, help="Write the discriminant projection y1, y2, … in place of predictions.")
@click.option(
    "--reasons",
    type=click.IntRange(1),
    metavar="N",
    help="Add the N inputs that weigh most in each answer, with their values and effects. It is far slower.",
)
@level_option
@set_option("How to read TABLE: data.sheet=March.")
def predict(
    model: Path,
    table: Path,
    output: Path | None,
    keep: tuple[str, ...],
    transform: bool,
    reasons: int | None,
    level: float | None,
    settings: tuple[str, ...],
) -> None:
    """Apply a saved model to a table.

    MODEL is a file in the models/ of a results folder. Columns are matched by name. Each row of TABLE gets its id, if
    the model was trained with data.id, and its prediction: a class, by the model's own cut-off or decision rule, with
    each class's probability; a quantity, with an interval from low to high; or a risk at each horizon.
    """
    from nldacli.cli.common.output import check_output, say, say_notes, send_text
    from nldacli.data.new_rows import load_new_rows
    from nldacli.data.readers.formats import NON_CSV_SUFFIXES
    from nldacli.results.answers import answers_as_csv
    from nldacli.results.reading import open_model

    saved = open_model(model)
    level = saved.predictor.checked_level(level)
    given = how_to_read(table, settings, "predict", ("id", "horizons"))
    saved = saved.at_horizons(given.horizons)
    check_output(output, [model, *tables_read(table, given)])
    if output is not None and output.suffix.lower() in NON_CSV_SUFFIXES:
        raise InputError(f"Predictions are written as CSV, which {output} would disguise. End its name in .csv.")
    if transform and not saved.predictor.projects:
        raise InputError(
            f"{model} has no discriminant projection. --transform needs a model of kind nlda, fisher or mlp."
        )
    if transform and reasons:
        raise InputError("Reasons explain a prediction, and --transform writes none. Give one of the two.")
    rows = load_new_rows(table, saved, given, keep)
    say_notes(rows.notices)
    if rows.id_name is None and (trained_id := saved.read_options.get("id")):
        say(f"Note: {table} has no column '{trained_id}', so the predictions have no id. Name one with --keep.")
    columns: dict[str, np.ndarray] = {}
    if reasons:
        from nldacli.cli.common.display import share_done
        from nldacli.experiment.execution.workers import core_count
        from nldacli.explain.cases import top_reasons

        with share_done("Reasons") as progress:
            columns, meaning = top_reasons(saved, rows, reasons, core_count(), progress)
        say_notes([f"An effect is what an input adds to the {meaning}."])
    send_text(output, answers_as_csv(saved, rows, transform, level, columns))
