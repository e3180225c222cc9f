"""Our defaults beside scikit-learn's, on the same splits and one thread each: python benchmarks/panel.py DATA

DATA is the folder of docs/defaults.md. Each set is an ordinary spec, run by `nlda train` into results/panel.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from markdown_table import print_table

OUT = Path("results/panel")
SEED = 2004
FILES = ("mammography.csv", "winequality-red.csv", "yeast.data", "abalone9-18.dat", "credit-g.arff", "letter.csv")
PEER = {"kind": "sklearn", "rule": "compromise"}  # our default rule, so that only the probabilities differ
MODELS = {
    "nlda": {"kind": "nlda"},
    "MLP": PEER | {"estimator": "MLPClassifier"},
    "boosting": PEER | {"estimator": "HistGradientBoostingClassifier"},
    "LDA": PEER | {"estimator": "LinearDiscriminantAnalysis"},
}
METRICS = {
    "accuracy": ("Accuracy, %", 100, 1),
    "balanced_accuracy": ("Balanced accuracy, %", 100, 1),
    "average_precision": ("Macro average precision, %", 100, 1),
    "log_loss": ("Log loss", 1, 3),
}


def mean_scores(name: str, data: object, evaluation: dict[str, object]) -> pd.DataFrame:
    spec, models = OUT / f"{name}.yaml", [{"name": model} | options for model, options in MODELS.items()]
    spec.write_text(yaml.safe_dump({"data": data, "evaluation": evaluation | {"seed": SEED}, "models": models}))
    command = [sys.executable, "-m", "nldacli", "train", spec, "--out", OUT / name, "--jobs", "2"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return pd.read_csv(OUT / name / "runs.csv").groupby("model", sort=False)[list(METRICS)].mean()


def main(folder: Path) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    scores = {name: mean_scores(name, name, {"repeats": 10}) for name in ("thyroid", "pima")}
    for file in FILES:
        data = {"path": str(folder.resolve() / "panel" / file), "task": "classification"}
        scores[Path(file).stem] = mean_scores(Path(file).stem, data, {"split": "cv", "repeats": 3})
    scores["**Mean**"] = sum(scores.values()) / len(scores)
    for metric, (title, factor, digits) in METRICS.items():
        columns = {name: table[metric] * factor for name, table in scores.items()}
        print_table(title, {name: column.map(f"{{:.{digits}f}}".format).to_dict() for name, column in columns.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
