"""Wilks's partial test: whether some features add to what the others say about the class."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from scipy.linalg import orth
from scipy.special import fdtrc

from nldacli.errors import TrainingError
from nldacli.models.interface import Sample
from nldacli.models.linear.discriminant import moments_of
from nldacli.models.linear.fisher import FisherOptions, fit_fisher
from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.problem import Problem
from nldacli.selection.retraining import EncodedInputs, EncodedTest
from nldacli.selection.scores.response import CaseSums
from nldacli.targets.classes import Classes

# On the scale of correlations. It gives Λ = 1 to a constant or repeated feature, and Λ ≈ 0 to one that is the class.
_RIDGE = 1e-11


def wilks_verdicts(
    sample: Sample, features: Callable[[np.ndarray], np.ndarray], parts: Sequence[range], is_series: bool = False
) -> list[Verdict]:
    """Each part is some columns of the features. F is exact for one or two columns, and Rao's approximation beyond.

    Where several rows are one case, F is divided by its design effect, and has the cases' degrees of freedom.
    """
    cases = None if sample.groups is None else CaseSums.of(sample.groups, is_series)
    present, labels = np.unique(sample.target, return_inverse=True)
    sample = Sample(sample.x, labels, Classes(len(present)), sample.weights)
    moments, priors, between = moments_of(sample, features), sample.priors, len(present) - 1
    width = moments.shape[1]
    variances = np.diag(moments[:width])
    scales = np.where(variances > 0, variances, np.inf) ** -0.5
    total, means = moments[:width] * np.outer(scales, scales), moments[width:-1] * scales
    ridged = total + _RIDGE * np.eye(width)
    total_inverse, within_inverse = np.linalg.inv(ridged), np.linalg.inv(ridged - means.T * priors @ means)
    # A category's flags sum to 1, and so have one dimension fewer than columns.
    ranks = [max(1, np.linalg.matrix_rank(total[np.ix_(part, part)], tol=1e-9)) for part in parts]
    if between < 1 or (spare := effective_rows(sample) - len(present) - sum(ranks)) < 0:
        raise TrainingError(
            f"Wilks's test of {sum(ranks)} features needs more than {len(sample.x)} rows, of two classes or more. "
            "Give fewer inputs or units, or set that part of the selection to none"
        )
    verdicts, effects = [], np.ones(len(parts))
    if cases is not None:
        effects = _design_effects(sample, features(sample.x) * scales, total_inverse, parts, cases)
    for part, rank, effect in zip(parts, ranks, effects, strict=True):
        block = np.ix_(part, part)
        log_lambda = min(0.0, np.linalg.slogdet(total_inverse[block])[1] - np.linalg.slogdet(within_inverse[block])[1])
        above = rank * between
        power = np.sqrt((above**2 - 4) / (rank**2 + between**2 - 5)) if above > 2 else 1.0
        below = power * (spare + rank + (between - rank - 1) / 2) - above / 2 + 1
        statistic = float(np.expm1(abs(log_lambda) / power) * below / above)
        if cases is not None:  # the design effect is relative to the residuals without the part, and F to those with it
            statistic *= float(np.exp(log_lambda / power) / effect)
            below = min(below, cases.freedom)
        p_value = float(fdtrc(above, below, statistic)) if below > 0 else 1.0
        verdicts.append(Verdict(statistic, p_value, {"wilks_lambda": float(np.exp(log_lambda))}))
    return verdicts


def _design_effects(
    sample: Sample, x: np.ndarray, inverse: np.ndarray, parts: Sequence[range], cases: CaseSums
) -> np.ndarray:
    """Of each part's covariance with the classes, both net of the other parts. `inverse` is of x's covariances."""
    if cases.count < 2:
        return np.full(len(parts), np.inf)
    weights = sample.row_weights
    roots = np.sqrt(weights / weights.sum())[:, None]
    x = (x - np.average(x, axis=0, weights=weights)) * roots
    classes = (np.eye(len(sample.priors))[sample.target] - sample.priors) / np.sqrt(sample.priors) * roots
    unexplained, effects = classes - x @ (inverse @ (x.T @ classes)), []
    rows_a_case = min(cases.design_effect(x).mean(), cases.design_effect(classes).mean(), len(x) / cases.count)
    for part in parts:
        own = orth(x @ inverse[:, part], rcond=1e-4)
        residuals = unexplained + own @ (own.T @ classes)
        terms = (own[:, :, None] * residuals[:, None]).reshape(len(x), -1)
        effect = max(1.0, cases.variance(terms).sum() / max(np.sum(terms**2), 1e-100))
        # Each other feature is fitted to these same cases, and hides about one case's worth of their variance.
        left = 1 - (x.shape[1] - len(part)) * (max(effect, rows_a_case) - 1) / len(x)
        effects.append(effect / left if left > 0 else np.inf)
    return np.array(effects)


def effective_rows(sample: Sample) -> float:
    return len(sample.x) if sample.weights is None else float(sample.weights.sum() ** 2 / (sample.weights**2).sum())


class WilksTest(EncodedTest):
    def __init__(self, problem: Problem) -> None:
        super().__init__(EncodedInputs.of(problem, problem.parts))
        self._criterion = cast(FisherOptions, problem.model).criterion

    def verdicts(self) -> list[Verdict]:
        return wilks_verdicts(self.inputs.sample, lambda x: x, self.inputs.spans, self.inputs.is_series)

    def snapshot(self) -> Snapshot:
        fit = fit_fisher(self.inputs.sample, self._criterion)
        return Snapshot(self.inputs.table_columns, (), fit.details["criterion_value"], fit.model)
