"""One row's latency in ONNX Runtime, beside CatBoost's: python benchmarks/latency.py [TABLE.csv ...]

Both models have their default settings, and answer on one thread. CatBoost is timed in its own `predict_proba` and,
where the table has no categories, which its ONNX export cannot hold, in ONNX Runtime too. A figure is the median
microseconds of a call from Python, with the row already in the form that the call takes.
"""

import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import pandas as pd
from catboost import CatBoostClassifier
from markdown_table import print_table

from nldacli import DataWarning, NLDAClassifier
from nldacli.explain.onnx.export import export_model

DATASETS = Path(__file__).parents[1] / "datasets"
CALLS = 2000


def session_of(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def microseconds(call, arguments: list) -> str:
    times = []
    for number in range(CALLS):
        started = time.perf_counter()
        call(arguments[number % len(arguments)])
        times.append(time.perf_counter() - started)
    return f"{1e6 * np.median(times):.0f}"


def compare(path: Path) -> dict[str, str]:
    table = pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    model = NLDAClassifier(random_state=0).fit(X, y)
    ours = session_of(export_model(model._model).content)
    columns = {
        entry.name: X[entry.name].to_numpy(float)
        if entry.type == "tensor(double)"
        else X[entry.name].fillna("").to_numpy(object)
        for entry in ours.get_inputs()
    }
    difference = abs(ours.run(["probabilities"], columns)[0] - model.predict_proba(X)).max()
    feeds = [{name: values[row : row + 1] for name, values in columns.items()} for row in range(100)]
    cells = {"Inputs": str(X.shape[1]), "nlda, ONNX": microseconds(lambda feed: ours.run(None, feed), feeds)}

    texts = list(X.select_dtypes(exclude="number"))
    X = X.fillna(dict.fromkeys(texts, ""))
    peer = CatBoostClassifier(cat_features=texts, thread_count=1, verbose=False, allow_writing_files=False).fit(X, y)
    rows = X.head(100).to_numpy(object if texts else np.float32)
    cells["CatBoost, Python"] = microseconds(lambda row: peer.predict_proba(row, thread_count=1), list(rows))
    cells["CatBoost, ONNX"] = "cannot export"
    if not texts:
        with TemporaryDirectory() as folder:
            peer.save_model(f"{folder}/peer.onnx", format="onnx")
            theirs = session_of(Path(folder, "peer.onnx").read_bytes())
        cells["CatBoost, ONNX"] = microseconds(lambda row: theirs.run(None, {"features": row}), list(rows[:, None]))
    return cells | {"Largest difference from `predict`": f"{difference:.0e}"}


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    paths = list(map(Path, sys.argv[1:])) or [DATASETS / "pima.csv", DATASETS / "thyroid-redrawn.csv"]
    print_table("Table", {path.name.split(".")[0]: compare(path) for path in paths})
