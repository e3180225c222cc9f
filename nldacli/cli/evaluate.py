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
    inputs and its target. The figures get 95 % intervals, and go into a results folder that nlda report opens. You
    are warned if the model was trained on these rows, or if the distribution of an input has moved.
    """
    from nldacli.cli.common.display import print_results, say
    from nldacli.cli.predict import reading
    from nldacli.experiment.evaluating import Evaluating
    from nldacli.results.models import open_model
    from nldacli.results.reading import find_results
    from nldacli.results.writing import check_folder

    saved = open_model(model)
    folder = out or Path("results") / f"{Path(table.name.removesuffix('.gz')).stem}-{model.stem}-evaluated"
    check_folder(folder, [model, table])
    given = reading(table, settings, "evaluate", ("id", "group", "weight", "positive")) if settings else None
    work = Evaluating.read(model, saved, table, given)
    say("\n".join([work.data.summary, *(f"Note: {notice}" for notice in work.notices)]))
    for note in work.carry_out(folder):
        say(f"Note: {note}")
    print_results(find_results([folder])[0])
    say(f"Results are in {folder}.")
