"""Do the figures of a default run hold for new cases? python benchmarks/new_cases.py [KIND ...]

Each table is saved as a CSV file and goes the way of `nlda train FILE`, with the default model alone. Without an effect
the true ROC AUC is 50. With one, it is that of the saved model on 20,000 rows of other subjects or later times.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from markdown_table import print_table
from scipy.stats import rankdata

from nldacli.errors import InputError
from nldacli.experiment.running import plan_experiment
from nldacli.experiment.runs import attempt
from nldacli.experiment.scoring import results_of, score_tables
from nldacli.experiment.training import Training
from nldacli.models.predictor import fit_predictor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from dependent_tables import KINDS

EFFECT = 1.0


def roc_auc_within(strata: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> float:
    ordered = pairs = 0.0
    for stratum in np.unique(strata):
        ranks, is_event = rankdata(scores[strata == stratum]), labels[strata == stratum] == 1
        events = is_event.sum()
        ordered += ranks[is_event].sum() - events * (events + 1) / 2
        pairs += events * (len(ranks) - events)
    return ordered / pairs


def trial(kind: str, effect: float, seed: int) -> tuple[float, float, float, float] | None:
    """The true figure, the estimate and its interval. None if the command stops to ask."""
    table, new, keys, strata = KINDS[kind](np.random.default_rng([seed, 2026]), effect)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        settings = [f"data.{key}={value}" for key, value in keys.items()]
        try:
            plan = plan_experiment(Training, path, out=Path(folder) / "results", settings=settings)[0]
        except InputError:
            return None
    data, runs = plan.experiment.data, plan.runs_by_model["nlda"]
    results = [result for run in runs for result in results_of("nlda", run.draw, attempt(run, data))]
    rows = [
        row for row in score_tables(results, data)["intervals"] if (row["metric"], row["class"]) == ("roc_auc", None)
    ]
    found = [rows[0][name] if rows else np.nan for name in ("estimate", "low", "high")]
    if not effect:
        return 0.5, *found
    saved = fit_predictor(runs[0].options, data, np.arange(len(data.inputs)), plan.experiment.final_draw.seed).model
    inputs = new.reindex(columns=[column.name for column in data.columns]).to_numpy(float)
    scores = saved.predict(inputs).probabilities[:, 1]
    return roc_auc_within(np.zeros(len(new)) if strata is None else strata, scores, new["y"].to_numpy()), *found


def summary(trials: list, title: str) -> dict[str, str]:
    truth, estimate, low, high = np.array([each for each in trials if each is not None], float).T
    return {
        f"{title}: stops, %": f"{100 * (1 - len(truth) / len(trials)):.0f}",
        f"{title}: held, %": f"{100 * np.mean((low <= truth) & (truth <= high)):.0f}",  # no interval holds nothing
        f"{title}: mean error": f"{100 * np.nanmean(estimate - truth):+.1f}",
        f"{title}: width": f"{100 * np.nanmedian(high - low):.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    cells: dict[str, dict[str, str]] = {kind: {} for kind in arguments.kinds}
    with Parallel(arguments.jobs) as parallel:
        for kind, row in cells.items():
            for title, effect in ("No effect", 0), ("Effect", EFFECT):
                row |= summary(parallel(delayed(trial)(kind, effect, seed) for seed in range(arguments.tables)), title)
            print(kind, *row.values(), file=sys.stderr)
    print_table("Table", cells)


if __name__ == "__main__":
    main()
