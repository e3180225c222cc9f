from pathlib import Path
from typing import TYPE_CHECKING

import click

from nldacli.errors import InputError, suggest

if TYPE_CHECKING:
    import numpy as np

    from nldacli.data.source import DataSource

level_option = click.option(
    "--level", type=float, metavar="SHARE", help="The share of new values that low and high enclose.  [default: 0.9]"
)


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.  [default: standard output]",
)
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
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="How to read TABLE: data.sheet=March.")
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

    MODEL is a file in the models/ of a results folder. Columns are matched by name, and each row of TABLE gets
    one row: its id if the model was trained with data.id, its prediction, and the probability of
    each class or, for a quantity, an interval from low to high. The prediction follows the model's own cut-off or
    decision rule. A row in which no input is known keeps its line, and gets no answer.
    """
    from nldacli.cli.common.output import check_output, say, say_notes, send_text
    from nldacli.data.new_rows import load_new_rows
    from nldacli.data.readers.formats import NON_CSV_SUFFIXES
    from nldacli.results.answers import answers_as_csv
    from nldacli.results.reading import open_model

    saved = open_model(model)
    level = saved.predictor.checked_level(level)
    given = reading(table, settings, "predict", ("id", "horizons"))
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


def tables_read(table: Path, given: "DataSource") -> list[Path]:
    return [table] if given.labels is None else [table, given.labels]


def reading(table: Path, settings: tuple[str, ...], command: str, also: tuple[str, ...] = ()) -> "DataSource":
    """How to read a table for a saved model, from --set. `also` are other keys of `data` that the command takes."""
    from nldacli.data.source import READING_KEYS, DataSource
    from nldacli.experiment.spec.document import parse
    from nldacli.experiment.spec.overrides import apply_setting
    from nldacli.experiment.spec.parsing import check

    allowed = [f"data.{key}" for key in (*READING_KEYS, "missing", *also)]
    document = parse("data: {}", "--set")
    for setting in settings:
        steps = setting.partition("=")[0].strip().split(".")
        key = ".".join(steps[:2])  # the rest names a column, as in data.recode.sex
        if key not in allowed:
            raise InputError(f"--set {setting}: {command} can only set how to read. {suggest(key, allowed)}")
        apply_setting(document, setting)
    return check(DataSource, document.content["data"] | {"path": table}, document, ("data",))
