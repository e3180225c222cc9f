from pathlib import Path

import click

from nldacli.cli.common.options import (
    folder_option,
    how_to_read,
    model_argument,
    set_option,
    table_argument,
    tables_read,
)


@click.command()
@model_argument
@table_argument
@folder_option("The results folder.  [default: results/TABLE-MODEL-explained]")
@click.option(
    "--row",
    "rows",
    multiple=True,
    type=click.IntRange(1),
    metavar="N",
    help="Show the reasons for this row of TABLE, counted from 1. Can be repeated.",
)
@click.option(
    "--reference",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE",
    help="A table of the rows that reasons compare a row with.  [default: the training table]",
)
@click.option("--no-reasons", is_flag=True, help="Leave out reasons.csv, which takes most of the time on a long table.")
@set_option("How to read TABLE: data.id=patient.")
@click.option("--jobs", type=click.IntRange(1, 4096), metavar="N", help="Cores to use.  [default: all]")
def explain(
    model: Path,
    table: Path,
    out: Path | None,
    rows: tuple[int, ...],
    reference: Path | None,
    no_reasons: bool,
    settings: tuple[str, ...],
    jobs: int | None,
) -> None:
    """Say what a saved model has learnt, and why it answers each row as it does.

    MODEL is a file in the models/ of a results folder. The rows of TABLE give each input's effect, the strongest
    interactions, the discriminant axes, and each row's reasons (Shapley values). If TABLE has the target, each input
    also gets its permutation importance, on rows that are new to the model. The figures are in DIR/report.html.
    """
    from nldacli.cli.common.display import print_results, share_done
    from nldacli.cli.common.output import say, say_notes
    from nldacli.data.source import table_name
    from nldacli.experiment.execution.workers import core_count
    from nldacli.experiment.explaining import Explaining
    from nldacli.results.folder import PAGE
    from nldacli.results.reading import find_results, open_model
    from nldacli.results.writing import check_folder

    saved = open_model(model)
    keys = ("id", "group", "time", "independent", "weight", "count", "positive", "horizons")
    given = how_to_read(table, settings, "explain", keys)
    saved = saved.at_horizons(given.horizons)
    sources = [model, *tables_read(table, given), *([reference] if reference else [])]
    folder = out or Path("results") / f"{table_name(table)}-{model.stem}-explained"
    check_folder(folder, sources)
    work = Explaining.read(saved, model, table, given, reference, rows, every_row=not no_reasons)
    say_notes(work.notices)
    with share_done("Reasons") as progress:
        notes = work.carry_out(folder, sources, jobs or core_count(), progress)
    say_notes(notes)
    (results,) = find_results([folder])
    print_results(results)

    from nldacli.report.page import write_page

    say_notes(write_page(folder / PAGE, [], [results], [], for_print=False))
    say(f"The tables are in {folder}, and the figures in {folder / PAGE}.")
