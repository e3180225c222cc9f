from typing import Any

import click

from nldacli.cli.common.running import experiment_options, run_experiment


@click.command()
@experiment_options
def train(**options: Any) -> None:
    """Train models, test them on held-out rows, and save them.

    SOURCE is a table, a spec (.yaml), or the name of a built-in data set. A table of classes gets the default model,
    and beside it logistic regression, Fisher's discriminant and the commonest class. Each model is tested on the same
    splits, and then fitted on all training rows and saved. If the command is stopped, it resumes when you run it again.
    """
    from nldacli.experiment.training import Training

    run_experiment(Training, **options)
