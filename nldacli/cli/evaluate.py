from pathlib import Path

import click

ABOUT_ROWS = ("id", "group", "time", "date_order", "independent", "weight", "count", "sampling_weights", "positive")


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The results folder.  [default: results/TABLE-MODEL-evaluated]",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="How to read TABLE: data.sheet=March, data.group=patient, data.id=case.",
)
def evaluate(model: Path, table: Path, out: Path | None, settings: tuple[str, ...]) -> None:
    """Test a saved model on new rows, or check them for drift.

    MODEL is a file in the models/ of a results folder, or one from nlda update, and is used as it is, with its cut-off.
    The inputs of TABLE, and the model's answers for it, are compared with those of training. If TABLE also has the
    target, the model is scored on the cases that it has not seen, with 95 % intervals. All goes into a results folder
    that nlda report opens.
    """
    from nldacli.cli.common.display import print_results
    from nldacli.cli.common.output import say, say_notes
    from nldacli.cli.predict import reading
    from nldacli.data.cases.finding import case_line
    from nldacli.experiment.evaluating import Evaluating
    from nldacli.experiment.shifts import ShiftCheck
    from nldacli.results.reading import find_results, open_model
    from nldacli.results.writing import check_folder

    saved = open_model(model)
    folder = out or Path("results") / f"{Path(table.name.removesuffix('.gz')).stem}-{model.stem}-evaluated"
    keys = (*ABOUT_ROWS, "subgroups", "categorical", "horizons")
    given = reading(table, settings, "evaluate", keys) if settings else None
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
