"""CPU seconds to read and check large tables, and to split them with groups.

python benchmarks/reading.py [--rows 1000000]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nldacli.data.cases.finding import find_cases
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.data.splits import assign_folds


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def saved(folder, rows, inputs):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=rows).round(6) for index in range(inputs)}
    path = Path(folder) / "table.csv"
    pa.csv.write_csv(pa.table(columns | {"class": rng.choice(["common", "rare"], rows, p=[0.98, 0.02])}), path)
    return DataSource(path=path)


def saved_sideways(folder, samples, inputs):
    """As many numbers as `saved` writes, with a sample in each column and the classes in a second table."""
    rng = np.random.default_rng(0)
    names = [f"s{index}" for index in range(samples)]
    path, labels = Path(folder) / "sideways.csv", Path(folder) / "labels.csv"
    columns = {name: rng.normal(size=inputs).round(6) for name in names}
    pa.csv.write_csv(pa.table({"gene": [f"x{index}" for index in range(inputs)]} | columns), path)
    classes = rng.choice(["common", "rare"], samples, p=[0.98, 0.02])
    pa.csv.write_csv(pa.table({"sample": names, "class": classes}), labels)
    return DataSource(path=path, transpose=True, labels=labels)


def compare_orientations(folder):
    upright, sideways = (timed(load_dataset, save(folder, 1000, 20_000))[0] for save in (saved, saved_sideways))
    print(f"1000 x 20000: upright {upright:.2f} s, sideways {sideways:.2f} s, ratio {sideways / upright:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, rng = parser.parse_args().rows, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        seconds, data = timed(load_dataset, saved(folder, rows, 30))
        check = timed(find_cases, data, {}, DataSource(name="table"))[0]
        print(f"{rows} x 30: read and check {seconds:.2f} s; the check alone {check:.2f} s")
        copied = replace(data, inputs=data.inputs[picks := rng.integers(rows, size=rows)], target=data.target[picks])
        seconds, copied = timed(find_cases, copied, {}, DataSource(name="table"))
        print(f"  drawn with replacement: the check {seconds:.2f} s", end="; ")
        print(f"five grouped folds {timed(assign_folds, copied.target, rows, 5, rng, copied.cases.groups)[0]:.2f} s")
        source = saved(folder, rows // 5, 30)
        with patch("nldacli.data.readers.arrow.split_plain_lines", return_value=None):
            parser_alone = timed(load_dataset, source)[0]
        print(f"The csv module alone takes {parser_alone / timed(load_dataset, source)[0]:.1f} times as long")
        narrow, wide = (timed(load_dataset, saved(folder, 500, inputs))[0] for inputs in (1_999, 19_990))
        print(f"500 rows: 1999 inputs {narrow:.2f} s, ten times as many {wide:.2f} s, ratio {wide / narrow:.1f}")
        compare_orientations(folder)


if __name__ == "__main__":
    main()
