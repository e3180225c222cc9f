"""A study's losses beside scores that were stored earlier: python benchmarks/stored_peers.py results/suite PEERS.csv

PEERS.csv has the columns data, model, seconds, and the metric or `score`. Its figures must come from the study's folds.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_table import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--metric", default="log_loss", help="a loss of scores.csv, such as rmse")
    parser.add_argument("--model", default="nlda", help="the study's model that the others are compared with")
    arguments = parser.parse_args()
    scores = pd.read_csv(arguments.study / "scores.csv", dtype={"dataset": str})
    peers = pd.read_csv(arguments.peers, dtype={"data": str}).rename(columns={"score": arguments.metric})

    def by_table(metric: str) -> pd.DataFrame:
        own = scores[scores.metric == metric].pivot(index="dataset", columns="model", values="estimate")
        return own.join(peers.pivot(index="data", columns="model", values=metric).add_suffix(", stored"))

    losses, seconds, model = by_table(arguments.metric), by_table("seconds"), arguments.model
    summary = {}
    for other in losses.columns.drop(model):
        ratios = (losses[model] / losses[other]).dropna()
        summary[other] = {
            "Loss, geometric mean": f"{np.exp(np.log(ratios).mean()):.3f}",
            "Median": f"{ratios.median():.3f}",
            "Worst": f"{ratios.max():.3f}",
            "Tables won": f"{(ratios < 1).sum()} of {len(ratios)}",
            "Time, geometric mean": f"{np.exp(np.log(seconds[model] / seconds[other]).mean()):.3f}",
        }
    print_table(f"{model} over", summary)
    print_table(arguments.metric, losses.map("{:.4g}".format).to_dict("index"))


if __name__ == "__main__":
    main()
