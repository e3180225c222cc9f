"""A saved model as an ONNX file: the whole way from a table's raw columns to probabilities and a decision."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

import nldacli
from nldacli.data.dataset import Column
from nldacli.errors import InputError
from nldacli.explain.onnx.graph import Graph, Tensor
from nldacli.explain.onnx.inputs import encoded_inputs
from nldacli.models.archive import SavedModel
from nldacli.models.predictor import Predictor
from nldacli.models.provenance import descent
from nldacli.targets.interface import USUAL_LEVEL

PROBABILITIES, PREDICTION = "probabilities", "prediction"
_ROWS = "rows"
_HEADER_BYTES = 1000  # more than the versions, the description and the keys of the metadata take


class Export(NamedTuple):
    content: bytes
    inputs: dict[str, Column]  # by the name in the graph; of several flags of one table's column, one
    bounds: list[str]  # the names of the outputs for an interval, if there is one


def export_model(model: SavedModel, level: float = USUAL_LEVEL) -> Export:
    by_source = {column.source: column for column in model.columns}
    predictor, names = model.predictor, _input_names(list(by_source))
    columns = dict(zip(names, by_source.values(), strict=True))
    if not predictor.has_formula:
        raise InputError(
            f"A model of the class {type(predictor.model).__name__} has no ONNX graph. Apply it with nlda predict, "
            "or from Python with nldacli.load."
        )
    if model.sparse is not None:
        raise InputError("A model of a large sparse matrix has no ONNX graph. Apply it from Python with nldacli.load.")
    splits_text = any(column.separator for column in model.columns)
    bounds = _bound_names(names) if predictor.spreads else []
    graph = Graph(reserved=[*names, *bounds, PROBABILITIES, PREDICTION], splits_text=splits_text)
    raw = {column.source: Tensor(graph, name) for name, column in columns.items()}
    x = encoded_inputs(graph, raw, model.columns, predictor.encoder, model.gap_marks)
    expected = predictor.outcome.expected(predictor.scores(x))
    if predictor.classifies:
        outputs = _classes(predictor, x, expected, model.classes or ())
    else:
        outputs = [_quantity(expected, len(predictor.outcome.prediction_columns(model.target_names)))]
    limits_by_output = predictor.bounds(x, expected, level)
    for side, name in enumerate(bounds):
        limits = graph.side_by_side(limits_by_output[side::2])
        outputs.append(_quantity(limits, predictor.outcome.size, name))
    inputs = [
        _described(name, TensorProto.STRING if column.reads_labels else TensorProto.DOUBLE)
        for name, column in columns.items()
    ]
    metadata = _metadata(model, columns) | ({"level": json.dumps(level)} if bounds else {})
    graph.make_room(_HEADER_BYTES + sum(len(text.encode()) for text in metadata.values()))
    for described in *inputs, *outputs:
        graph.make_room(described.ByteSize())
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "nlda", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(domain, graph.operator_sets[domain]) for domain in graph.domains],
        ir_version=graph.ir_version,
        producer_name="nlda",
        producer_version=nldacli.__version__,
        doc_string="Each input is one column, of shape (rows,). A gap is NaN in a number, and '' in a category.",
    )
    helper.set_model_props(exported, metadata)
    return Export(exported.SerializeToString(), columns, bounds)


def _input_names(columns: Sequence[str]) -> list[str]:
    """Each column's own name, unless an output has it: a graph has one value of each name."""
    names, taken = [], {*columns, PROBABILITIES, PREDICTION, ""}
    for name in columns:
        if name in (PROBABILITIES, PREDICTION, ""):
            while name in taken:
                name += "_input"
        names.append(name)
    return names


def _bound_names(inputs: Sequence[str]) -> list[str]:
    """Many tables have a column `low` or `high`, which keeps its name."""
    names = ["low", "high"]
    while not set(names).isdisjoint(inputs):
        names = [f"{PREDICTION}_{name}" for name in names]
    return names


def _described(name: str, element: int, *shape: int) -> Any:
    return helper.make_tensor_value_info(name, element, [_ROWS, *shape])


def _quantity(outputs: Tensor, count: int, name: str = PREDICTION) -> Any:
    outputs.graph.add("Identity", outputs[:, 0] if count == 1 else outputs, output=name)
    return _described(name, TensorProto.DOUBLE, *([count] if count > 1 else []))


def _classes(predictor: Predictor, x: Tensor, expected: Tensor, classes: Sequence[str]) -> list[Any]:
    graph, decision = expected.graph, predictor.decision
    assert decision is not None  # only a kind that cannot be saved has none
    probabilities = graph.add("Identity", expected, output=PROBABILITIES)
    merits = predictor.nearness(x) if decision.costs is None else probabilities @ -decision.costs
    if decision.cutoff is not None:
        is_above = graph.add("Greater", probabilities[:, [decision.positive]], float(decision.cutoff))
        is_positive = np.arange(len(classes)) == decision.positive
        merits = graph.add("Where", is_positive, graph.add("Where", is_above, np.inf, -np.inf), merits)
    graph.add("Gather", np.array(classes, object), merits.argmax(axis=1), output=PREDICTION)
    return [_described(PROBABILITIES, TensorProto.DOUBLE, len(classes)), _described(PREDICTION, TensorProto.STRING)]


def _metadata(model: SavedModel, columns: Mapping[str, Column]) -> dict[str, str]:
    """Each value is JSON."""
    decision = model.predictor.decision
    facts: dict[str, Any] = {
        "target": model.target_names,
        "columns": {name: column.source for name, column in columns.items()},
        "categories": {name: column.categories for name, column in columns.items() if column.categories},
        "answers": {name: column.answers for name, column in columns.items() if column.answers},
    }
    if model.outcome.horizons:
        facts["horizons"] = model.outcome.horizons
    if model.updates:
        facts["updates"] = descent(model.updates)
    if model.classes and decision is not None:
        facts["classes"] = model.classes
        if decision.cutoff is not None and decision.positive is not None:
            facts |= {"positive": model.classes[decision.positive], "threshold": decision.cutoff}
    return {key: json.dumps(value, ensure_ascii=False) for key, value in facts.items()}
