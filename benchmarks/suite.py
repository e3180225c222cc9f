"""The default beside CatBoost, LightGBM and logistic regression: python benchmarks/suite.py FOLDER [TABLE ...]

FOLDER holds the tables of docs/defaults.md, as gzipped CSV with the class last. Every model has its defaults, one
thread and the same three folds, and each score is computed once, on the pooled held-out probabilities.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markdown_table import print_table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from nldacli import NLDAClassifier

MODELS = {"nlda": "nlda", "catboost": "CatBoost", "lightgbm": "LightGBM", "logistic": "Logistic"}


def build(model: str, categories: list[str]) -> Any:
    if model == "catboost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False)
    if model == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1)
    if model == "logistic":
        numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
        columns = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore"), categories),
        )
        return make_pipeline(
            columns, LogisticRegressionCV(Cs=np.logspace(-3, 2, 8), scoring="neg_log_loss", max_iter=1000)
        )
    return NLDAClassifier(random_state=0)


def scores(model: str, path: Path) -> dict[str, float]:
    table = pd.read_csv(path)
    x, labels = table.iloc[:, :-1].copy(), np.unique(table.iloc[:, -1], return_inverse=True)[1]
    categories = list(x.select_dtypes(exclude="number"))
    x[categories] = x[categories].fillna("missing").astype(str).astype("category")
    indicators = np.eye(labels.max() + 1)[labels]
    probabilities, seconds = np.empty_like(indicators), 0.0
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(x, labels):
        estimator, started = build(model, categories), time.process_time()
        estimator.fit(x.iloc[train], labels[train])
        seconds += (time.process_time() - started) / 3
        probabilities[test] = estimator.predict_proba(x.iloc[test])
    return {
        "log_loss": log_loss(labels, probabilities),
        "roc_auc": roc_auc_score(indicators, probabilities),
        "average_precision": average_precision_score(indicators, probabilities),
        "seconds": seconds,
    }


def summary(results: pd.DataFrame, model: str) -> dict[str, str]:
    own, catboost, logistic = (results.loc[name] for name in (model, "catboost", "logistic"))
    ratios = own.log_loss / catboost.log_loss
    return {
        "Log loss over CatBoost's": f"{np.exp(np.log(ratios).mean()):.3f}",
        "Tables won from CatBoost": "" if model == "catboost" else str((ratios < 1).sum()),
        "Worst over logistic's": f"{(own.log_loss / logistic.log_loss).max():.3f}",
        "ROC AUC, %": f"{100 * own.roc_auc.mean():.1f}",
        "Average precision, %": f"{100 * own.average_precision.mean():.1f}",
        "Time over CatBoost's": f"{np.exp(np.log(own.seconds / catboost.seconds).mean()):.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--stored", action="store_true", help="take the peers from FOLDER/peers.csv, times included")
    arguments = parser.parse_args()
    names = arguments.tables or sorted(path.name.split(".")[0] for path in arguments.folder.glob("*.csv.gz"))
    stored = pd.read_csv(arguments.folder / "peers.csv", index_col=["model", "data"]) if arguments.stored else None
    NLDAClassifier().fit(np.arange(40.0)[:, None], np.arange(40) % 2)  # loads the compiled code
    found = {
        (model, name): scores(model, arguments.folder / f"{name}.csv.gz")
        if stored is None or model == "nlda"
        else stored.loc[model, name].to_dict()
        for name in names
        for model in MODELS
    }
    results = pd.DataFrame(found).T.sort_index()
    print_table("", {title: summary(results, model) for model, title in MODELS.items()})
    cells = {
        name: {title: f"{results.log_loss[model, name]:.3f}" for model, title in MODELS.items()}
        | {"nlda over CatBoost": f"{results.log_loss['nlda', name] / results.log_loss['catboost', name]:.3f}"}
        | {f"{MODELS[model]}, s": f"{results.seconds[model, name]:.2f}" for model in ("nlda", "catboost")}
        for name in names
    }
    print_table("Log loss", cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
