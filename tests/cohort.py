"""A made-up cohort of patients, a model of it, and its figures as scikit-learn gives them."""

import numpy as np
import pandas as pd
from folders import read, write
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

LINEAR = "models: [{kind: fisher}, {kind: majority}]\n"


def patients(name="t.csv", rows=400, seed=0, risk=lambda t: 1.2 * t.marker + (t.age - 60) / 15 - 2.2, age=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"case": [f"{seed}{number:05d}" for number in range(rows)]})
    table = table.assign(age=rng.normal(age, 10, rows), marker=rng.normal(size=rows))
    table["state"] = np.where(rng.random(rows) < expit(risk(table)), "ill", "well")
    table.to_csv(name, index=False)
    return table


def train(nlda, rest=LINEAR, data="", status=0):
    return nlda(
        "train",
        write("s.yaml", f"data: {{path: t.csv, target: state, id: case{data}}}\n{rest}"),
        "--jobs",
        1,
        status=status,
    )


def estimates(folder, model):
    intervals = read(folder, "intervals")
    return intervals[intervals.model == model].set_index("metric").estimate.to_dict()


def by_scikit_learn(rows):
    actual, called, risk, by = (
        rows.actual == "ill",
        rows.prediction == "ill",
        rows.p_ill,
        {"sample_weight": rows.get("weight")},
    )
    terms = pd.get_dummies(rows.fold, drop_first=True, prefix="fold").assign(log_odds=logit(risk))
    line = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(terms, actual, **by)
    folds = [fold for _, fold in rows.assign(ill=actual, called=called).groupby("fold") if fold.ill.any()]

    def within_folds(score, weight=lambda fold: fold.ill.var(ddof=0) * len(fold), answer="p_ill"):
        scores = [score(fold.ill, fold[answer], sample_weight=fold.get("weight")) for fold in folds]
        return np.average(scores, weights=[weight(fold) for fold in folds])

    def excess(intercept):
        return np.average(actual - expit(intercept + logit(risk)), weights=rows.get("weight"))

    return {
        "accuracy": metrics.accuracy_score(actual, called, **by),
        "balanced_accuracy": within_folds(metrics.balanced_accuracy_score, answer="called"),
        "roc_auc": within_folds(metrics.roc_auc_score),
        "average_precision": within_folds(metrics.average_precision_score, len),
        "log_loss": metrics.log_loss(actual, risk, **by),
        "brier": metrics.brier_score_loss(actual, risk, **by),
        "sensitivity": metrics.recall_score(actual, called, **by),
        "specificity": metrics.recall_score(~actual, ~called, **by),
        "ppv": metrics.precision_score(actual, called, **by),
        "npv": metrics.precision_score(~actual, ~called, **by),
        "alert_share": np.average(called, weights=rows.get("weight")),
        "observed_expected": np.average(actual, weights=rows.get("weight"))
        / np.average(risk, weights=rows.get("weight")),
        "calibration_slope": line.coef_[0, -1],
        "calibration_intercept": brentq(excess, -9, 9),
    }
