from pathlib import Path

import click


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
    """Test a saved model on new labelled rows.

    MODEL is a file in the models/ of a results folder, and is used as it is, with its cut-off. TABLE has the model's
    inputs and its target. The figures get 95 % intervals, and go into a results folder that nlda report opens. Rows
    and subjects that trained the model are left out. You are warned if the distribution of an input has moved.
    """
    from nldacli.cli.common.display import print_results, say, say_notes
    from nldacli.cli.predict import reading
    from nldacli.data.cases.finding import case_line
    from nldacli.experiment.evaluating import Evaluating
    from nldacli.results.reading import find_results, open_model
    from nldacli.results.writing import check_folder

    saved = open_model(model)
    folder = out or Path("results") / f"{Path(table.name.removesuffix('.gz')).stem}-{model.stem}-evaluated"
    about_rows = ("id", "group", "time", "date_order", "independent", "weight", "count", "sampling_weights", "positive")
    given = reading(table, settings, "evaluate", (*about_rows, "subgroups", "categorical")) if settings else None
    check_folder(folder, [model, table, *([given.labels] if given and given.labels else [])])
    work = Evaluating.read(model, saved, table, given)
    say(f"{work.data.summary}\n{case_line(work.data)}")
    say_notes(work.notices)
    say_notes(work.carry_out(folder))
    print_results(find_results([folder])[0])
    say(f"Results are in {folder}.")
