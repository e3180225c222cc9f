"""Whole commands beside a LightGBM script that does the same job: python benchmarks/commands.py [--rows N]

The table has 30 inputs, and is read from CSV. The script reads with pyarrow, uses LightGBM at its defaults, and writes
with pandas. Each time is the least of a few rounds that take turns. Memory is the largest resident set.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_table import print_table
from scale import Cost, measure, write_table

ROUNDS = 3
TRAIN = """
import lightgbm, pandas as pd
table = pd.read_csv("table.csv", engine="pyarrow")
model = lightgbm.LGBMClassifier(verbose=-1).fit(table.drop(columns="class"), table["class"])
model.booster_.save_model("lightgbm.txt")
"""
PREDICT = """
import lightgbm, numpy as np, pandas as pd
model = lightgbm.Booster(model_file="lightgbm.txt")
usual = model.predict(pd.read_csv("table.csv", engine="pyarrow")[model.feature_name()])
answers = {"prediction": np.where(usual > 0.5, "usual", "rare"), "p_rare": 1 - usual, "p_usual": usual}
pd.DataFrame(answers).to_csv("lightgbm.csv", index=False)
"""
NLDA = (sys.executable, "-m", "nldacli")


def compare(ours: list[str], script: str, rounds: int) -> dict[str, str]:
    costs: list[list[Cost]] = [[measure(*NLDA, *ours), measure(sys.executable, "-c", script)] for _ in range(rounds)]
    own, peer = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*costs, strict=True))
    return {
        "nlda": f"{own.seconds:.1f} s, {own.megabytes:.0f} MB",
        "LightGBM script": f"{peer.seconds:.1f} s, {peer.megabytes:.0f} MB",
        "Ratio of the times": f"{own.seconds / peer.seconds:.2f}",
        "Ratio of the CPU times": f"{own.cpu_seconds / peer.cpu_seconds:.2f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    os.environ.pop("OMP_NUM_THREADS", None)  # LightGBM is to use every core
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        write_table(Path("table.csv"), arguments.rows)
        default = ("--set", "models=[{kind: nlda}]", "--set", "evaluation={split: holdout, repeats: 1}")
        measure(*NLDA, "train", "table.csv", *default, "--out", "out")
        measure(sys.executable, "-c", TRAIN)
        predict = ["predict", "out/models/nlda.npz", "table.csv", "-o", "nlda.csv"]
        print_table(f"{arguments.rows:,} rows", {"predict": compare(predict, PREDICT, arguments.rounds)})
