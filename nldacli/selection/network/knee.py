"""Where a curve bends."""

import numpy as np
from numpy.typing import ArrayLike


def knee(x: ArrayLike, y: ArrayLike) -> float:
    """The inner x, of three or more in order, at which two straight lines that meet there fit y best."""
    x, y = np.asarray(x, float), np.asarray(y, float)

    def misfit(bend: float) -> float:
        lines = np.column_stack([np.ones(len(x)), x, np.maximum(x - bend, 0)])
        return float(np.sum((y - lines @ np.linalg.lstsq(lines, y)[0]) ** 2))

    return float(min(x[1:-1], key=misfit))
