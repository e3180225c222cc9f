"""`kind: additive` beside a reviewer's regression with splines: python benchmarks/additive.py TABLE ...

A table is a CSV file with the outcome last: a quantity if its folder is called quantities, and else classes. The peer
has a restricted cubic spline of four knots for each number, and a ridge that is chosen by cross-validation.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markdown_table import print_table
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from nldacli import SpecClassifier, SpecRegressor


def spline_terms(x: pd.DataFrame, train: np.ndarray) -> np.ndarray:
    """With Harrell's knots. A gap gets the median and a flag."""
    numbers = x.select_dtypes("number")
    terms = list(pd.get_dummies(x, dummy_na=True).drop(columns=numbers.columns).to_numpy(float).T)
    for _, column in numbers.items():
        values = column.fillna(column.iloc[train].median()).to_numpy(float)
        terms += [values, column.isna().to_numpy(float)]
        knots = np.unique(np.quantile(values[train], [0.05, 0.35, 0.65, 0.95]))
        cubes = np.maximum(values - knots[:, None], 0) ** 3
        slopes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
        terms += list(slopes[:-1] - slopes[-1:])
    return np.array([term for term in terms if np.ptp(term[train])]).T


def measure(path: Path) -> list[Any]:
    warnings.simplefilter("ignore")
    table, is_quantity = pd.read_csv(path), path.parent.name == "quantities"
    x, y = table.iloc[:, :-1], table.iloc[:, -1]
    own = (SpecRegressor if is_quantity else SpecClassifier)("additive", random_state=0)
    ridge = LogisticRegressionCV(Cs=np.logspace(-3, 2, 8), scoring="neg_log_loss", solver="newton-cholesky")
    peer = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)) if is_quantity else ridge)
    answers = np.empty((2, len(y)) if is_quantity else (2, len(y), y.nunique()))
    seconds = np.zeros(2)
    with threadpool_limits(1):
        for train, test in (KFold if is_quantity else StratifiedKFold)(3, shuffle=True, random_state=0).split(x, y):
            for place, (model, inputs) in enumerate([(own, x), (peer, pd.DataFrame(spline_terms(x, train)))]):
                started = time.process_time()
                model.fit(inputs.iloc[train], y.iloc[train])
                seconds[place] += (time.process_time() - started) / 3
                answers[place, test] = (model.predict if is_quantity else model.predict_proba)(inputs.iloc[test])
    losses = [(root_mean_squared_error if is_quantity else log_loss)(y, each) for each in answers]
    return [path.name.partition(".")[0], *losses, losses[0] / losses[1], *seconds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    with ProcessPoolExecutor(2) as pool:
        rows = list(pool.map(measure, parser.parse_args().tables))
    header = ["additive: log loss or RMSE", "Splines", "Ratio", "additive: seconds", "Splines: seconds"]
    print_table("Table", {name: dict(zip(header, map("{:.4g}".format, values), strict=True)) for name, *values in rows})
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean([np.log(row[3]) for row in rows])):.3f}")
