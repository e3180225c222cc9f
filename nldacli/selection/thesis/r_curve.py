"""The thesis's R curve: how evenly the units of a layer contribute, and the width at which that curve bends."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nldacli.selection.elimination import Verdict


def log_spread(verdicts: Sequence[Verdict]) -> dict[str, float]:
    """The mean and standard deviation of the logarithms of the units' statistics, and their ratio: the thesis's R."""
    logs = np.log10([max(verdict.statistic, 1e-12) for verdict in verdicts])
    mean, sd = float(logs.mean()), float(logs.std(ddof=1))
    return {"r": mean / max(sd, 1e-12), "log_mean": mean, "log_sd": sd}


def knee(x: ArrayLike, y: ArrayLike) -> float:
    """The inner x, of three or more in order, at which two straight lines that meet there fit y best."""
    x, y = np.asarray(x, float), np.asarray(y, float)

    def misfit(bend: float) -> float:
        lines = np.column_stack([np.ones(len(x)), x, np.maximum(x - bend, 0)])
        return float(np.sum((y - lines @ np.linalg.lstsq(lines, y)[0]) ** 2))

    return float(min(x[1:-1], key=misfit))
