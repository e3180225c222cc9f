from typing import Any

import click

from nldacli.cli.common.running import experiment_options, run_experiment


@click.command("select-architecture")
@experiment_options
def select_architecture(**options: Any) -> None:
    """Test which inputs matter and how many units are needed.

    SOURCE is a spec (.yaml), a table, or the name of a built-in data set. Each input gets a verdict, with p and q, on
    whether it adds to the others. In a table with more inputs than rows, or than 500, each is tested alone. To
    control the false discovery rate, add --set selection.fdr=0.1.

    The answer is written as verdicts.csv, and the choice as selected.yaml and models/selected.npz.
    """
    from nldacli.experiment.selecting import Selecting

    run_experiment(Selecting, **options)
