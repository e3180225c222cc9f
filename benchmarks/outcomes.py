"""A plain fit of the default beside its peers: python benchmarks/outcomes.py DATA OUTCOME [TABLE ...]

DATA has a folder for each outcome, with the tables of docs/defaults.md as gzipped CSV and the peers' scores in
peers.csv. Every model has its defaults, one thread and the same three folds. A score is computed once, on the pooled
held-out answers, and a time is the mean processor time of a fit.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markdown_table import print_table
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import nldacli
from nldacli.targets.follow_up import FollowUp


class Protocol(NamedTuple):
    """How one outcome is judged. A lower score is better."""

    score_name: str
    peers: tuple[str, ...]  # as peers.csv names them
    builders: Mapping[str, Callable[[list[str]], Any]]  # from the category columns: nlda, and the peers to time
    answer: Callable[[Any, pd.DataFrame, Any], np.ndarray]  # from a fitted model, new rows and the whole target
    score: Callable[[Any, np.ndarray], float]  # from the whole target and the pooled answers
    target_columns: int = 1
    is_stratified: bool = False  # by the last column
    target_type: Any = None
    more_peers: tuple[Path, ...] = ()  # files like peers.csv


def catboost_regressor(categories: list[str]) -> Any:
    from catboost import CatBoostRegressor

    return CatBoostRegressor(cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False)


def ranked_probability_score(target: Any, probabilities: np.ndarray) -> float:
    is_below = target.to_numpy()[:, None] <= np.unique(target)[:-1]
    return float(np.mean((probabilities.cumsum(axis=1)[:, :-1] - is_below) ** 2))


def survival_forest(categories: list[str]) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sksurv.ensemble import RandomSurvivalForest

    class Forest(RandomSurvivalForest):
        def fit(self, x: Any, y: pd.DataFrame) -> Any:
            return super().fit(x, y[["event", "time"]].astype({"event": bool}).to_records(index=False))

    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((flags, categories), remainder=SimpleImputer(strategy="median"))
    return make_pipeline(columns, Forest(200, min_samples_leaf=15, random_state=0))


def deciles_of_events(target: pd.DataFrame) -> np.ndarray:
    return np.unique(np.quantile(target["time"][target["event"] > 0], np.arange(1, 9) / 10))


def risks(model: Any, x: pd.DataFrame, target: pd.DataFrame) -> np.ndarray:
    horizons = deciles_of_events(target)
    if hasattr(model, "predict_risk"):
        return model.predict_risk(x, horizons)
    return 1 - np.array([curve(horizons) for curve in model.predict_survival_function(x)])


def brier_score(target: pd.DataFrame, predicted: np.ndarray) -> float:
    """Graf's, as the peers were scored: the censoring's distribution is Kaplan–Meier's with the two endings swapped."""
    (times, events), horizons = target.to_numpy(float).T, deciles_of_events(target)
    censoring = FollowUp.of(np.column_stack([times, 1 - events]))
    uncensored, has_ended = 1 - np.append(0, censoring.timeline.risks), times[:, None] <= horizons
    at_end, at_horizon = events / uncensored[censoring.places], 1 / uncensored[censoring.passed(horizons)]
    return float(np.mean(np.where(has_ended, at_end[:, None], at_horizon) * (has_ended - predicted) ** 2))


PROTOCOLS = {
    "suite": Protocol(
        "log loss",
        ("catboost", "lightgbm", "logistic", "autogluon"),
        {"nlda": lambda categories: nldacli.NLDAClassifier(random_state=0)},
        answer=lambda model, x, target: model.predict_proba(x),
        score=log_loss,
        is_stratified=True,
        more_peers=(Path(__file__).with_name("autogluon.csv"),),
    ),
    "survival": Protocol(
        "Brier score",
        ("cox", "forest", "xgboost", "kaplan-meier"),
        {"nlda": lambda categories: nldacli.NLDASurvival(random_state=0), "forest": survival_forest},
        answer=risks,
        score=brier_score,
        target_columns=2,
        is_stratified=True,
    ),
    "ordered": Protocol(
        "RPS",
        ("nlda-b6bce8d", "proportional-odds", "catboost"),
        {"nlda": lambda categories: nldacli.NLDAClassifier(random_state=0)},
        answer=lambda model, x, target: model.predict_proba(x),
        score=ranked_probability_score,
        is_stratified=True,
        target_type=pd.CategoricalDtype(ordered=True),
    ),
    "quantities": Protocol(
        "RMSE",
        ("catboost", "lightgbm", "ridge"),
        {"nlda": lambda categories: nldacli.NLDARegressor(random_state=0), "catboost": catboost_regressor},
        answer=lambda model, x, target: model.predict(x),
        score=lambda target, answers: float(np.sqrt(np.mean((target - answers) ** 2))),
    ),
}


def measure(outcome: str, model: str, path: Path) -> dict[str, float]:
    protocol, table = PROTOCOLS[outcome], pd.read_csv(path)
    x, target = table.iloc[:, : -protocol.target_columns].copy(), table.iloc[:, -protocol.target_columns :].squeeze()
    target = target if protocol.target_type is None else target.astype(protocol.target_type)
    categories = list(x.select_dtypes(exclude="number"))
    x[categories] = x[categories].fillna("missing").astype(str).astype("category")
    folds = (StratifiedKFold if protocol.is_stratified else KFold)(3, shuffle=True, random_state=0)
    answers, tested, seconds = [], [], 0.0
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if model == "nlda":
            protocol.builders[model](categories).fit(x.iloc[::10][:300], target.iloc[::10][:300])  # loads the kernels
        for train, test in folds.split(x, table.iloc[:, -1]):
            estimator, started = protocol.builders[model](categories), time.process_time()
            estimator.fit(x.iloc[train], target.iloc[train])
            seconds += (time.process_time() - started) / 3
            answers.append(protocol.answer(estimator, x.iloc[test], target))
            tested.append(test)
    pooled = np.concatenate(answers)[np.argsort(np.concatenate(tested))]
    return {"score": protocol.score(target, pooled), "seconds": seconds}


def comparison(own: pd.DataFrame, peer: pd.DataFrame, is_timed: bool) -> dict[str, str]:
    ratios, times = own.score / peer.score, own.seconds / peer.seconds
    cells = {
        "Geometric mean": f"{np.exp(np.log(ratios).mean()):.3f}",
        "Median": f"{ratios.median():.3f}",
        "Worst": f"{ratios.max():.3f}",
        "Tables won": f"{(ratios < 1).sum()} of {len(ratios)}",
    }
    if is_timed:
        cells["Time, geometric mean"] = f"{np.exp(np.log(times).mean()):.3f}"
        cells["Time, all tables"] = f"{own.seconds.sum() / peer.seconds.sum():.3f}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("outcome", choices=PROTOCOLS)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--time-peers", action="store_true", help="fit the main peers again, to compare times")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    protocol, folder = PROTOCOLS[arguments.outcome], arguments.data / arguments.outcome
    names = arguments.tables or sorted(path.name.split(".")[0] for path in folder.glob("*.csv.gz"))
    fitted = list(protocol.builders) if arguments.time_peers else ["nlda"]
    peers = pd.concat(map(pd.read_csv, (folder / "peers.csv", *protocol.more_peers)))
    stored = peers.rename(columns={"log_loss": "score"}).set_index(["model", "data"]).to_dict("index")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        runs = {
            (model, name): pool.submit(measure, arguments.outcome, model, folder / f"{name}.csv.gz")
            for name in names
            for model in fitted
        }
    found = pd.DataFrame(stored | {key: run.result() for key, run in runs.items()}).T.sort_index()
    results = {model: found.loc[model].loc[names] for model in ("nlda", *protocol.peers)}
    own = results["nlda"]
    summary = {peer: comparison(own, results[peer], peer in fitted) for peer in protocol.peers}
    print_table(f"nlda's {protocol.score_name} over", summary)
    cells = {
        name: {protocol.score_name: f"{own.score[name]:.4g}"}
        | {f"over {peer}": f"{own.score[name] / results[peer].score[name]:.3f}" for peer in protocol.peers}
        | {f"{model}, s": f"{results[model].seconds[name]:.2f}" for model in fitted}
        for name in names
    }
    print_table("", cells)


if __name__ == "__main__":
    main()
