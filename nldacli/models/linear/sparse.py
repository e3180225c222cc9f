"""A sparse matrix too large to make dense is summarised in a small dense table, on which any model can be fitted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nldacli.models.interface import Sample
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.linear.ridge import penalty_path
from nldacli.models.recipe import FoldPlan

_KEPT_COLUMNS = 100
_FOLDS = FoldPlan(5, 5)


@dataclass(frozen=True)
class SparseSummary:
    """The log-odds of a ridge logistic fit on all the columns, and then the fullest columns as they are."""

    coefficients: np.ndarray  # (1 + columns, outputs), the intercepts first
    kept: np.ndarray

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """`sample.x` is a CSR array. Also returns its table, with each row's log-odds from a fit that left it out."""
        from scipy import sparse

        matrix: Any = sample.x
        folds = Folds.of(sample, rng, _FOLDS)
        sizes = np.append(1.0, abs(matrix).max(axis=0).toarray())
        scales = 1 / np.where(sizes > 0, sizes, np.inf)
        features = sparse.hstack([np.ones((len(sample.target), 1)), matrix], format="csr") @ sparse.diags_array(scales)
        path = penalty_path(features.T.astype(np.float32), folds, inputs=np.arange(matrix.shape[1]))
        (best,) = best_stages(path, count=1, patience=2)
        fullest = np.argsort(-np.bincount(matrix.indices, minlength=matrix.shape[1]), kind="stable")[:_KEPT_COLUMNS]
        summary = cls((best.coefficients.mean(axis=0) * scales).T, np.sort(fullest))
        table = summary.table(matrix)
        table[folds.held, : folds.loss.outputs] = best.held_outputs.T
        return summary, table

    @property
    def names(self) -> list[str]:
        scores = [f"all columns {output + 1}" for output in range(self.coefficients.shape[1])]
        return scores + [str(column + 1) for column in self.kept]

    def table(self, matrix: Any) -> np.ndarray:
        return np.hstack([matrix @ self.coefficients[1:] + self.coefficients[0], matrix[:, self.kept].toarray()])
