from importlib.util import find_spec
from pathlib import Path

import click

from nldacli.cli.common.options import file_option, level_option, model_argument
from nldacli.errors import InputError


@click.command()
@model_argument
@file_option("FILE.onnx", "The file to write.")
@level_option
def export(model: Path, output: Path, level: float | None) -> None:
    """Write a saved model as an ONNX file, to run it without Python.

    MODEL is a file in the models/ of a results folder. The graph has one input for each of the model's columns, under
    that column's name, and the outputs `prediction` and `probabilities` or, for a quantity, `low` and `high`. Gaps,
    categories, scaling, calibration and the decision rule are all inside it.
    """
    if find_spec("onnx") is None:
        raise InputError("export needs the package onnx. To get it, run: pip install onnx")
    from nldacli.cli.common.output import check_output, say, say_notes
    from nldacli.errors import counted, quoted
    from nldacli.explain.onnx.export import export_model
    from nldacli.results.reading import open_model
    from nldacli.results.replacing import write_output

    saved = open_model(model)
    level = saved.predictor.checked_level(level)
    if output.suffix.lower() != ".onnx":
        raise InputError(f"The model is written as ONNX, which {output} would disguise. End its name in .onnx.")
    check_output(output, [model])
    exported = export_model(saved, level)
    say_notes(write_output(output, {output.name: exported.content}))

    named = exported.inputs.items()
    lines = [
        f"Note: an output is called '{column.source}', so the input for that column is called '{name}'."
        for name, column in named
        if name != column.source
    ]
    lines.append(f"Wrote {output}. Each input is one column, of shape (rows,):")
    if numbers := [name for name, column in named if not column.reads_labels]:
        lines.append(f"  {counted(len(numbers), 'double')}, with NaN for a gap: {quoted(numbers)}")
    if labels := [name for name, column in named if column.reads_labels]:
        lines.append(f"  {counted(len(labels), 'string')}, with '' for a gap: {quoted(labels)}")
    if exported.bounds:
        interval = f"its {100 * level:g} % interval, {' and '.join(exported.bounds)}"
        lines.append(f"The outputs are prediction, of {quoted(saved.target_names)}, and {interval}.")
    elif saved.outcome.horizons:
        lines.append(f"The output is prediction, of {quoted(saved.outcome.prediction_columns(()), 12)}.")
    elif not saved.outcome.has_classes:
        lines.append(f"The output is prediction, of {quoted(saved.target_names)}.")
    else:
        lines.append(f"The outputs are prediction and probabilities, with a column for {quoted(saved.classes or ())}.")
    say("\n".join(lines))
