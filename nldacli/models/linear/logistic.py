"""Ridge logistic regression, with the penalty chosen on inner folds."""

from dataclasses import dataclass

import numpy as np

from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.options import DecisionOptions

PENALTIES = tuple(10.0 ** np.arange(4, -2.5, -0.5))
_FOLDS = 5


@dataclass(frozen=True)
class Logistic:
    """p = softmax(x @ slopes + intercepts). Each input's slopes sum to 0 over the classes."""

    slopes: np.ndarray  # (inputs, classes)
    intercepts: np.ndarray

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        logits = x @ self.slopes + self.intercepts
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -700))
        return odds / odds.sum(axis=1, keepdims=True)


def _solve(sample: Sample, penalty: float, start: Logistic) -> Logistic:
    """Minimise the summed log loss + penalty · ‖slopes‖² / 2."""
    from scipy.optimize import minimize

    rows, wanted = len(sample.x), np.eye(len(start.intercepts))[sample.target]
    shares = np.full(rows, 1 / rows) if sample.weights is None else sample.weights / rows

    def model(flat: np.ndarray) -> Logistic:
        table = flat.reshape(-1, wanted.shape[1])
        return Logistic(table[:-1], table[-1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        trial = model(flat)
        probabilities, pull = trial.probabilities(sample.x), penalty / rows * trial.slopes
        errors = (probabilities - wanted) * shares[:, None]
        loss = -shares @ np.log(probabilities[np.arange(rows), sample.target]) + np.vdot(pull, trial.slopes) / 2
        return loss, np.append(sample.x.T @ errors + pull, errors.sum(axis=0))

    first = np.append(start.slopes, start.intercepts)
    return model(minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)


def _fit(options: DecisionOptions, sample: Sample, context: FitContext) -> Fit:
    folds = sample.folds(_FOLDS, np.random.default_rng(context.seed))
    held = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    training = [sample.subset(np.flatnonzero(folds != fold)) for fold in range(_FOLDS)]
    rows = np.concatenate(held)
    models = [Logistic(np.zeros((sample.x.shape[1], len(sample.priors))), np.log(sample.priors))] * _FOLDS
    path: list[tuple[float, float, HeldOut]] = []
    for penalty in PENALTIES:
        models = [_solve(part, penalty, start) for part, start in zip(training, models, strict=True)]
        probabilities = np.vstack(
            [model.probabilities(sample.x[part]) for model, part in zip(models, held, strict=True)]
        )
        loss = -np.log(probabilities[np.arange(len(rows)), sample.target[rows]]).sum()
        path.append((loss, penalty, HeldOut(rows, folds[rows], probabilities, tuple(models))))
        if len(path) > 2 and loss > path[-2][0] > path[-3][0]:
            break
    _, penalty, held_out = min(path, key=lambda step: step[0])
    return Fit(_solve(sample, penalty, held_out.models[0]), {"penalty": penalty}, held_out=held_out)


LOGISTIC = Kind(DecisionOptions, _fit, {"logistic": Logistic})
