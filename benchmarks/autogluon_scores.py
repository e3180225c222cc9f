"""AutoGluon's default preset on the suite: python benchmarks/autogluon_scores.py FOLDER >> benchmarks/autogluon.csv

Run it in an environment of its own, with `pip install 'autogluon.tabular[lightgbm,catboost,xgboost,fastai]'`. The
folds and the scores are those of the other peers. Each line is a table, so an interrupted run can be continued.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold


def scores(path: Path) -> list[float]:
    table = pd.read_csv(path)
    labels = np.unique(table.iloc[:, -1], return_inverse=True)[1]
    table = table.iloc[:, :-1].assign(label=labels)
    indicators = np.eye(labels.max() + 1)[labels]
    probabilities, seconds = np.empty_like(indicators), 0.0
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(table, labels):
        with tempfile.TemporaryDirectory() as folder:
            # By default it would drop the classes of fewer than ten rows, and give them no probability.
            predictor = TabularPredictor(
                "label", eval_metric="log_loss", path=folder, verbosity=0, learner_kwargs={"label_count_threshold": 1}
            )
            started = time.process_time()
            predictor.fit(table.iloc[train], num_cpus=1)
            seconds += (time.process_time() - started) / 3
            if len(failures := predictor.model_failures()):
                raise SystemExit(f"{path.name}: {', '.join(failures.model)} failed, so the score would be unfair.")
            probabilities[test] = predictor.predict_proba(table.iloc[test])[list(range(labels.max() + 1))]
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    ranking = roc_auc_score(indicators, probabilities), average_precision_score(indicators, probabilities)
    return [log_loss(labels, probabilities), *ranking, np.mean(probabilities.argmax(axis=1) == labels), seconds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    if not arguments.tables:
        print("data,model,log_loss,roc_auc,average_precision,accuracy,seconds")
    for name in arguments.tables or sorted(path.name.split(".")[0] for path in arguments.folder.glob("*.csv.gz")):
        figures = scores(arguments.folder / f"{name}.csv.gz")
        print(name, "autogluon", *(f"{figure:.5g}" for figure in figures), sep=",", flush=True)
