"""The two commands that run an experiment."""

from typing import Any

import click

from nldacli.cli.common.running import experiment_options, run_experiment


@click.command()
@experiment_options
def train(**options: Any) -> None:
    """Train models, test them on held-out rows, and save them.

    SOURCE is a table, a spec (.yaml), or the name of a built-in data set. A table gets the default model, the blend,
    and beside it a regression, an additive model and a constant; classes also get Fisher's discriminant. Each model is
    tested on the same splits, and then fitted on all training rows and saved. If the command is stopped, it resumes
    when you run it again.

    A spec with a list under data is a study, which ranks the models over its tables.
    """
    from nldacli.experiment.training import Training

    run_experiment(Training, **options)


@click.command("select-architecture")
@experiment_options
@click.option(
    "--size",
    type=int,
    metavar="N",
    help="Choose a signature of exactly N inputs that predict together, in place of the tests. Sets selection.size.",
)
def select_architecture(size: int | None, **options: Any) -> None:
    """Test which inputs matter and how many units are needed.

    SOURCE is a spec (.yaml), a table, or the name of a built-in data set. Each input gets a verdict, with p and q, on
    whether it adds to the others. In a table with more inputs than rows, or than 500, each is tested alone. To
    control the false discovery rate, add --set selection.fdr=0.1.

    The answer is written as verdicts.csv, and the choice as selected.yaml and models/selected.npz.
    """
    from nldacli.experiment.selecting import Selecting

    if size is not None:
        options["settings"] += (f"selection.size={size}",)
    run_experiment(Selecting, **options)
