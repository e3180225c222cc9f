"""The two commands that run an experiment, and the one that lists the built-in tables for them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nldacli.cli.common.options import folder_option, set_option

_OPTIONS = (
    click.argument("source", type=click.Path(path_type=Path)),
    click.option("--target", metavar="COLUMN", help="The column to predict.  [default: the last]"),
    click.option(
        "--event", metavar="COLUMN", help="The column that says whether an event happened. --target is then the time."
    ),
    folder_option(
        "The folder for the results. If it holds another experiment, that one is moved to DIR/earlier-N.  "
        "[default: results/NAME]"
    ),
    set_option("Set a key of the spec, as in data.group=patient or evaluation.repeats=3. It can be given many times."),
    click.option(
        "--jobs",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="How many cores to use. The results do not depend on it.  [default: all]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to the Dask cluster with this scheduler."),
    click.option(
        "--wait",
        type=click.FloatRange(0),
        default=30,
        metavar="SECONDS",
        help="How long to wait while the cluster has no workers.  [default: 30]",
    ),
    click.option(
        "--dry-run",
        is_flag=True,
        help="Check the spec and the table, list the runs, and estimate their time and memory. Write nothing.",
    ),
    click.option("--force", is_flag=True, help="Repeat the runs that are already finished."),
)


def _experiment_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@_experiment_options
def train(**options: Any) -> None:
    """Train models, test them on held-out rows, and save them.

    SOURCE is a table, a spec (.yaml), or the name of a built-in data set. A table gets the default model, the blend,
    and beside it a regression, an additive model and a constant; classes also get Fisher's discriminant. Each model is
    tested on the same splits, and then fitted on all training rows and saved. If the command is stopped, it resumes
    when you run it again.

    A spec with a list under data is a study, which ranks the models over its tables.
    """
    from nldacli.cli.common.running import run_experiment
    from nldacli.experiment.training import Training

    run_experiment(Training, **options)


@click.command("select-architecture")
@_experiment_options
@click.option(
    "--size",
    type=int,
    metavar="N",
    help="Choose a signature of exactly N inputs that predict together, in place of the tests. Sets selection.size.",
)
def select_architecture(size: int | None, **options: Any) -> None:
    """Test which inputs matter and how many units are needed.

    SOURCE is a spec (.yaml), a table, or the name of a built-in data set. Each input is tested for what it adds to the
    others, and gets a p-value, a q-value and a verdict. With more than 500 inputs, or more inputs than rows, each is
    tested alone. To control the false discovery rate, add --set selection.fdr=0.1.

    The answer is written as verdicts.csv, and the choice as selected.yaml and models/selected.npz.
    """
    from nldacli.cli.common.running import run_experiment
    from nldacli.experiment.selecting import Selecting

    if size is not None:
        options["settings"] += (f"selection.size={size}",)
    run_experiment(Selecting, **options)


@click.command()
def datasets() -> None:
    """List the built-in data sets.

    Give one of their names to train or select-architecture, in place of a table.
    """
    from nldacli.cli.common.display import print_sheets
    from nldacli.data.builtin.catalogue import describe_datasets
    from nldacli.report.tables.sheets import Sheet

    entries = describe_datasets()
    rows = [
        [
            entry.name,
            str(entry.rows),
            str(entry.inputs),
            str(entry.classes or "quantity"),
            entry.split,
            entry.availability,
        ]
        for entry in entries
    ]
    header = ["Name", "Rows", "Inputs", "Classes", "Train / test", "From"]
    notes = "\n".join(f"{entry.name}: {entry.note}" for entry in entries)
    print_sheets([Sheet("datasets", "Built-in data sets", header, rows, f"\n{notes}")])
