import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from explained import KINDS_COVERED, every_case, fitted

from nldacli.data.columns.ranges import bounded
from nldacli.data.dataset import Column
from nldacli.errors import InputError
from nldacli.explain.onnx import graph
from nldacli.explain.onnx.export import export_model
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import Predictor


def run(saved, rows):
    """Every other missing category is given as one that the model has never seen."""
    exported, options = export_model(saved), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(exported.content, options), {}
    for name, column, values in zip(exported.inputs, saved.columns, rows.T, strict=True):
        if column.categories is None:
            feed[name] = values.copy()
        else:
            labels = [
                ["", "new"][row % 2] if np.isnan(v) else column.categories[int(v)] for row, v in enumerate(values)
            ]
            feed[name] = np.array(labels, object)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


def test_every_kind_that_can_be_saved_is_among_the_cases():
    for_survival = {"cox", "kaplan-meier"}  # exported in tests/cli/test_survival.py
    assert {name for name, kind in KINDS.items() if kind.archive} == KINDS_COVERED | for_survival


@every_case
def test_the_graph_answers_as_predict_does(case):
    saved, new = fitted(case)
    rows = new.inputs.copy()
    rows[0], rows[1, 0], rows[2, 2], rows[3, 4], rows[4, 5], rows[5, 0] = np.nan, 1e9, -5.0, 0.0, -3.0, -1e300
    for batch in rows, rows[7:8]:
        found, (values, probabilities) = (
            run(saved, batch),
            saved.predictor.predict(bounded(batch, saved.columns, "")[0]),
        )
        if saved.classes is None:
            assert list(found) == ["prediction", "low", "high"]
            bounds = saved.predictor.predict(bounded(batch, saved.columns, "")[0], level=0.9).values[
                :, values.shape[1] :
            ]
            np.testing.assert_allclose(
                np.stack([found["low"], found["high"]], -1).reshape(bounds.shape), bounds, atol=1e-9
            )
            np.testing.assert_allclose(found["prediction"], values[:, 0] if values.shape[1] == 1 else values, atol=1e-9)
        else:
            np.testing.assert_allclose(found["probabilities"], probabilities, rtol=0, atol=1e-9)
            assert found["prediction"].tolist() == [saved.classes[label] for label in values]


@every_case
def test_the_file_is_valid_and_has_standard_operators_only(case):
    model = onnx.load_from_string(export_model(fitted(case)[0]).content)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx.ml"}


def test_inputs_have_the_columns_names_and_the_metadata_names_the_classes():
    saved, _ = fitted("logistic")
    model = onnx.load_from_string(export_model(saved).content)
    facts = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert [entry.name for entry in model.graph.input] == [column.name for column in saved.columns]
    assert (facts["classes"], facts["positive"], facts["threshold"]) == (["a", "b"], "b", 0.3)
    assert facts["categories"]["ward"] == ["east", "north", "südwest"]


def test_a_column_with_an_outputs_name_and_a_numeric_mark_for_gaps():
    saved, new = fitted("fisher")
    saved = replace(saved, columns=(Column("prediction"), *saved.columns[1:]), read_options={"missing": ["-999", "?"]})
    assert next(iter(export_model(saved).inputs)) == "prediction_input"
    marked = new.inputs.copy()
    marked[np.isnan(marked[:, 0]), 0] = -999
    np.testing.assert_allclose(run(saved, marked)["probabilities"], saved.predictor.predict(new.inputs).probabilities)


def test_a_model_without_a_formula_gets_a_message(monkeypatch):
    monkeypatch.setattr(Predictor, "has_formula", False)
    with pytest.raises(InputError, match="Blend has no ONNX graph"):
        export_model(fitted("logistic")[0])


def test_a_model_just_over_the_formats_limit_gets_a_message(monkeypatch):
    saved, _ = fitted("fisher")
    size = len(export_model(saved).content)
    monkeypatch.setattr(graph, "MOST_BYTES", size - 1)
    with pytest.raises(InputError, match="more than 2 GB"):
        export_model(saved)


def test_an_array_over_the_limit_is_refused_before_it_is_copied():
    with pytest.raises(InputError, match="more than 2 GB"):
        graph.Graph([]).add("Identity", np.broadcast_to(0.0, (2**20, 2**20)))
