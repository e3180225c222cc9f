"""How often 90 % prediction intervals cover: python benchmarks/prediction_intervals.py [DATA] [--repeats N]

Simulated noise has known quantiles, so its coverage is exact, and its noisiest fifth is the true one. DATA has the
folder quantities/ of outcomes.py, whose folds are used. There the noisiest fifth is that of an independent judge:
boosted trees that are cross-fitted to the sizes of the held-out errors. Beside each figure for that fifth stands that
of an interval of constant width which covers 90 % of all rows.
"""

import argparse
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from markdown_table import print_table
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_predict

from nldacli import NLDARegressor
from nldacli.models.spread import fit_spreads

NOISES = {
    "constant": (stats.norm(), lambda x, mean: np.ones(len(x))),
    "by an idle input": (stats.norm(), lambda x, mean: np.exp(0.6 * x[:, 5])),
    "skewed, by the mean": (stats.lognorm(0.8), lambda x, mean: 0.5 * np.exp(0.3 * mean)),
    "heavy tails, U-shaped": (stats.t(3), lambda x, mean: 0.3 + abs(x[:, 0])),
    "by an interaction": (stats.norm(), lambda x, mean: 1 + 2 * (x[:, 1] > 0) * (x[:, 4] > 0)),
}


def fifth(sizes: np.ndarray) -> np.ndarray:
    return sizes >= np.quantile(sizes, 0.8)


def simulated(name: str, rows: int, seed: int) -> dict[str, float]:
    rng, (noise, size_of) = np.random.default_rng([rows, seed]), NOISES[name]
    x = rng.normal(size=(rows + 2000, 8))
    mean = x[:, 0] + 2 * np.sin(x[:, 1]) + x[:, 2] * (x[:, 3] > 0)
    sizes = size_of(x, mean)
    y = mean + sizes * noise.rvs(len(x), random_state=rng)
    bounds = NLDARegressor(random_state=seed).fit(x[:rows], y[:rows]).predict_interval(x[rows:])
    mean, sizes = mean[rows:, None], sizes[rows:, None]
    covered = np.diff(noise.cdf((bounds - mean) / sizes))
    return {"All": covered.mean(), "Noisiest fifth": covered[fifth(sizes)].mean()}


def real(path: Path) -> dict[str, float]:
    table, seconds = pd.read_csv(path), {"fit": 0.0, "spread": 0.0}
    x, y, answers = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), np.empty((len(table), 3))

    def timed(name, function, *arguments):
        started = time.process_time()
        result = function(*arguments)
        seconds[name] += time.process_time() - started
        return result

    timed_spreads = patch("nldacli.models.predictor.fit_spreads", lambda *given: timed("spread", fit_spreads, *given))
    with warnings.catch_warnings(action="ignore"):
        NLDARegressor().fit(x[:100], y[:100])  # loads the kernels
        for train, test in KFold(3, shuffle=True, random_state=0).split(x):
            with timed_spreads:
                model = timed("fit", NLDARegressor(random_state=0).fit, x.iloc[train], y[train])
            answers[test] = np.column_stack([model.predict(x.iloc[test]), model.predict_interval(x.iloc[test])])
    predicted, low, high = answers.T
    errors, covered = abs(y - predicted), (low <= y) & (y <= high)
    judge = HistGradientBoostingRegressor(learning_rate=0.07, max_iter=60, max_leaf_nodes=8)
    features = np.column_stack([pd.get_dummies(x).astype(float), predicted])
    noisiest = fifth(cross_val_predict(judge, features, errors, cv=KFold(3, shuffle=True, random_state=1)))
    return {
        "All": covered.mean(),
        "Noisiest fifth": covered[noisiest].mean(),
        "At a constant width": np.mean(errors[noisiest] <= np.quantile(errors, 0.9)),
        "Widest fifth": covered[fifth(high - low)].mean(),
        "Share of a fit's time": seconds["spread"] / seconds["fit"],
    }


def print_shares(corner: str, shares: pd.DataFrame) -> None:
    print_table(corner, (100 * shares).map("{:.1f}".format).to_dict("index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=10, help="of each simulated table")
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    in_parallel = Parallel(given.jobs)
    if given.repeats:
        cases = [(name, rows, seed) for name in NOISES for rows in (200, 2000) for seed in range(given.repeats)]
        found = pd.DataFrame(in_parallel(delayed(simulated)(*case) for case in cases))
        print_shares("Noise, %", found.groupby(np.array([f"{name}, {rows} rows" for name, rows, _ in cases])).mean())
    if given.data:
        paths = sorted((given.data / "quantities").glob("*.csv.gz"))
        found = pd.DataFrame(in_parallel(map(delayed(real), paths)), [path.name.split(".")[0] for path in paths])
        print_shares("Table, %", pd.concat([found, found.agg(["mean", "min", "max"])]))


if __name__ == "__main__":
    main()
