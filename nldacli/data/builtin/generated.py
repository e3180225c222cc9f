"""The built-in sets that are drawn from a formula. Each has a fixed seed, and its training rows come first."""

import numpy as np

from nldacli.data.readers.table import Cells


def xor3d() -> dict[str, Cells]:
    """Four classes, each at two opposite corners of the cube (±1)³, with Gaussian noise of sd 0.3."""
    rng = np.random.default_rng(0)
    corners = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]])
    row = np.arange(2000)
    label, side = row % 4, np.where(row // 4 % 2, -1, 1)
    inputs = side[:, None] * corners[label] + rng.normal(0, 0.3, (len(row), 3))
    return {**_numbered(inputs), "class": label + 1.0}


def friedman() -> dict[str, Cells]:
    """Friedman's first function: five of the ten uniform inputs matter, and the noise has variance 1."""
    rng = np.random.default_rng(0)
    inputs = rng.random((40768, 10))
    x1, x2, x3, x4, x5 = inputs.T[:5]
    signal = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
    return {**_numbered(inputs), "y": signal + rng.normal(size=len(inputs))}


def sines() -> dict[str, Cells]:
    """sin x + sin 3x on [−π, π], with Gaussian noise of sd 0.25."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-np.pi, np.pi, 2000)
    return {"x": x, "y": np.sin(x) + np.sin(3 * x) + rng.normal(0, 0.25, len(x))}


def _numbered(inputs: np.ndarray) -> dict[str, Cells]:
    return {f"x{number}": column for number, column in enumerate(inputs.T, 1)}
