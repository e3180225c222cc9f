from pathlib import Path

import click

from nldacli.cli.common.options import (
    ABOUT_ROWS,
    file_option,
    how_to_read,
    model_argument,
    set_option,
    table_argument,
    tables_read,
)
from nldacli.errors import InputError, suggest


@click.command()
@model_argument
@table_argument
@file_option("NEW.npz", "The model file to write.")
@click.option("--recalibrate", is_flag=True, help="Fit an intercept and a slope; with few events, the intercept alone.")
@set_option("A new threshold, sensitivity, alert_share, rule, costs or priors. Or how to read TABLE: data.sheet=March.")
def update(model: Path, table: Path, output: Path, recalibrate: bool, settings: tuple[str, ...]) -> None:
    """Recalibrate a saved model, or change its priors, costs or cut-off.

    TABLE has new rows with the target. The result is a new file, and MODEL is never changed. The figures before and
    after are printed. Both leave out cases that the model has seen, and those after are cross-validated.
    """
    from nldacli.cli.common.display import print_sheets
    from nldacli.cli.common.output import check_output, say, say_notes
    from nldacli.data.cases.finding import case_line
    from nldacli.experiment.adjusting import KEYS
    from nldacli.experiment.spec.document import apply_setting, parse
    from nldacli.experiment.updating import Request, Updating
    from nldacli.report.tables.differences import update_sheets
    from nldacli.results.reading import open_model

    saved = open_model(model)
    given = how_to_read(
        table, tuple(each for each in settings if each.strip().startswith("data.")), "update", ABOUT_ROWS
    )
    changes = parse("{}", "--set")
    for setting in (each for each in settings if not each.strip().startswith("data.")):
        if (key := setting.partition("=")[0].strip().split(".")[0]) not in KEYS:
            raise InputError(f"--set {setting}: update cannot change {key}. {suggest(key, [*KEYS, 'data.positive'])}")
        apply_setting(changes, setting)
    if not recalibrate and not changes.content:
        raise InputError("Say what to change: --recalibrate, or --set with a key such as sensitivity=0.8.")
    check_output(output, [model, *tables_read(table, given)])
    if output.suffix.lower() != ".npz":
        raise InputError(f"The model is written as a NumPy archive, which {output} would disguise. End it in .npz.")
    work = Updating.plan(Request(model, table, given, recalibrate, changes), saved)
    say(f"{work.whole.summary}\n{case_line(work.data or work.whole)}")
    say_notes(work.notices)
    done, figures, notes = work.carry_out(output)
    print_sheets(update_sheets(done.account, figures))
    say_notes(notes)
    say(f"The new model is {output}.")
