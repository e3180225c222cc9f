from pathlib import Path

import click

from nldacli.cli.common.options import (
    ABOUT_ROWS,
    folder_option,
    how_to_read,
    model_argument,
    set_option,
    table_argument,
)


@click.command()
@model_argument
@table_argument
@folder_option("The results folder.  [default: results/TABLE-MODEL-evaluated]")
@set_option("How to read TABLE: data.sheet=March, data.group=patient, data.id=case.")
def evaluate(model: Path, table: Path, out: Path | None, settings: tuple[str, ...]) -> None:
    """Test a saved model on new rows, or check them for drift.

    MODEL is a file in the models/ of a results folder, or one from nlda update, and is used as it is, with its cut-off.
    The inputs of TABLE, and the model's answers for it, are compared with those of training. If TABLE also has the
    target, the model is scored on the cases that it has not seen, with 95 % intervals. All goes into a results folder
    that nlda report opens.
    """
    from nldacli.cli.common.display import print_results
    from nldacli.cli.common.output import say, say_notes
    from nldacli.data.cases.finding import case_line
    from nldacli.data.source import table_name
    from nldacli.experiment.evaluating import Evaluating
    from nldacli.experiment.shifts import ShiftCheck
    from nldacli.results.reading import find_results, open_model
    from nldacli.results.writing import check_folder

    saved = open_model(model)
    folder = out or Path("results") / f"{table_name(table)}-{model.stem}-evaluated"
    keys = (*ABOUT_ROWS, "subgroups", "categorical", "horizons")
    given = how_to_read(table, settings, "evaluate", keys) if settings else None
    saved = saved.at_horizons(given.horizons if given else ())
    check_folder(folder, [model, table, *([given.labels] if given and given.labels else [])])
    check = ShiftCheck.read(model, saved, table, given)
    work = check if check.new.absent_targets else Evaluating.read(check, given)
    if isinstance(work, Evaluating):
        say(f"{work.data.summary}\n{case_line(work.data)}")
    say_notes(work.notices)
    say_notes(work.carry_out(folder))
    print_results(find_results([folder])[0])
    say(f"Results are in {folder}.")
