"""Filling in the options that depend on the table and the model, and refusing those that do not suit them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, counted, suggest
from nldacli.models.kinds import kind_of
from nldacli.models.network.options import MOST_MATRIX_WEIGHTS, NldaOptions
from nldacli.models.options import ModelOptions
from nldacli.selection.methods.table import METHODS
from nldacli.selection.options import SelectionOptions

MOST_STEPWISE_INPUTS = 500
WIDE_FDR = 0.05


class SelectionError(InputError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key  # of the options


def is_wide(data: Dataset) -> bool:
    return len(data.columns) > min(MOST_STEPWISE_INPUTS, data.test_start or len(data.inputs))


def settle_options(options: SelectionOptions, data: Dataset, model: ModelOptions) -> SelectionOptions:
    """With `inputs` and `clusters` decided. Raises a SelectionError that names the remedy."""
    if options.size is not None:
        return _settle_signature(options, options.size, data, model)
    family, changes = _family_of_tests(model, data), dict[str, Any]()
    if options.inputs == "auto":
        changes["inputs"] = "marginal" if is_wide(data) else "wilks" if family == "linear" else "conditional"
        if is_wide(data) and options.fdr is None and "alpha" not in options.model_fields_set:
            changes["fdr"] = WIDE_FDR  # at a level of 5 %, a hundred of 2000 noise inputs would pass
    if "units" not in options.model_fields_set and (family != "network" or is_wide(data)):
        changes["units"] = "none"
    if options.clusters is None:
        method = METHODS.get(changes.get("inputs", options.inputs))
        changes["clusters"] = "auto" if method and method.finds_clusters else "none"
    elif isinstance(options.clusters, dict):
        changes["clusters"] = {name: _with_flags(members, data) for name, members in options.clusters.items()}
    options = options.model_copy(update=changes | {"keep": _with_flags(options.keep, data)})
    _check_inputs(options, data, model)
    if isinstance(model, NldaOptions) and family == "network":
        _check_network(options, data, model)
    else:
        for key in ("units", "weights"):
            name = getattr(options, key)
            if name != "none" and not (family == "linear" and name in ("wilks", "holdout-wilks")):
                if not data.outcome.has_classes:
                    raise SelectionError(key, f"{key}: {name} needs classes, not {data.outcome.noun}. Remove it.")
                raise SelectionError(
                    key, f"{key}: {name} needs a network, and this model is of kind {model.kind}. Use kind nlda."
                )
    return options


def _family_of_tests(model: ModelOptions, data: Dataset) -> str | None:
    """Wald's and Wilks's tests are about the separation of classes."""
    return kind_of(model).selection if data.outcome.has_classes else None


def _settle_signature(options: SelectionOptions, size: int, data: Dataset, model: ModelOptions) -> SelectionOptions:
    """A signature needs no test, so the settings of one would be ignored."""
    idle = {"inputs": "none", "units": "none", "clusters": "none"}
    for key, value in options.model_dump(exclude_defaults=True, exclude={"model", "size", "keep", "chosen"}).items():
        if value != idle.get(key):
            raise SelectionError(key, f"{key} cannot go with size, which chooses inputs without a test. Remove one.")
    options = options.model_copy(update=idle | {"keep": _with_flags(options.keep, data)})
    _check_inputs(options, data, model)
    if size > len(data.columns):
        raise SelectionError("size", f"size is {size}, and the table has only {counted(len(data.columns), 'input')}.")
    if size < len(options.keep):
        raise SelectionError("size", f"size is {size}, and counts the {len(options.keep)} inputs in keep. Raise it.")
    return options


def _with_flags(names: Sequence[str], data: Dataset) -> tuple[str, ...]:
    """A column that is read as flags alone, such as one with several answers in a cell, stands for them all."""
    inputs, flags = {column.name for column in data.columns}, defaultdict(list)
    for column in data.columns:
        if column.source not in inputs:
            flags[column.source].append(column.name)
    return tuple(dict.fromkeys(flag for name in names for flag in flags.get(name, [name])))


def _check_inputs(options: SelectionOptions, data: Dataset, model: ModelOptions) -> None:
    names = {column.name: None for column in data.columns}
    clusters = options.clusters if isinstance(options.clusters, dict) else {}
    clustered = [name for members in clusters.values() for name in members]
    for key, listed in (("keep", options.keep), ("clusters", clustered)):
        for name in listed:
            if name not in names:
                raise SelectionError(key, f"{key}: there is no input '{name}'. {suggest(name, names)}")
    if (method := METHODS.get(options.inputs)) is None:
        return
    if method.family is not None and not data.outcome.has_classes:
        message = f"inputs: {options.inputs} needs classes, not {data.outcome.noun}. Use inputs: conditional."
        raise SelectionError("inputs", message)
    if method.family not in (None, kind_of(model).selection):
        needed = "a network, of kind nlda" if method.family == "network" else "kind fisher"
        message = f"inputs: {options.inputs} needs {needed}, and this model is of kind {model.kind}."
        raise SelectionError("inputs", f"{message} Use inputs: conditional, which tests any model.")
    if len(names) > MOST_STEPWISE_INPUTS and (method.is_stepwise or options.exhaustive):
        key, what = ("inputs", f"inputs: {options.inputs}") if method.is_stepwise else ("exhaustive", "exhaustive")
        message = f"{what} takes at most {MOST_STEPWISE_INPUTS} inputs, and there are {len(names)}."
        raise SelectionError(key, f"{message} Remove that setting, or narrow data.features.")


def _check_network(options: SelectionOptions, data: Dataset, model: NldaOptions) -> None:
    if model.widths == ():
        raise SelectionError("model", "this network has no hidden layer. Use kind fisher.")
    if min(options.widths, default=np.inf) < (fewest := len(data.classes or ()) - 1):
        raise SelectionError("widths", f"{fewest + 1} classes need at least {fewest} units. Raise the widths.")
    shape = model.usual_shape(data)
    tests_earlier_layers = options.units == "wilks" and len(shape.widths) > 2
    needs_hessian = options.inputs == "wald" or options.weights != "none" or tests_earlier_layers
    if needs_hessian and shape.size > MOST_MATRIX_WEIGHTS:
        message = f"these tests need the Hessian of all {shape.size} weights, and the limit is {MOST_MATRIX_WEIGHTS}."
        raise SelectionError("inputs", f"{message} Lower hidden, or use the default tests.")
