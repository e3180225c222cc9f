"""A model for each of some folds, trained without it, to predict that fold's rows with any input changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nldacli.data.columns.encoding import Encoder, ScoreEncoding
from nldacli.models.interface import Fit
from nldacli.models.predictor import fit_predictor
from nldacli.selection.problem import Problem
from nldacli.selection.scores.response import SMALLEST_PROBABILITY

_ENOUGH_ROWS = 20_000  # once this many are held out, no more folds are fitted
_CELLS_AT_ONCE = 4_000_000


class FoldModel(NamedTuple):
    columns: tuple[int, ...]  # of the table
    encoder: Encoder
    model: Any
    held: np.ndarray  # the rows of the table that it has not seen


@dataclass(frozen=True)
class CrossFit:
    problem: Problem
    folds: list[FoldModel]

    @classmethod
    def of(cls, problem: Problem, columns: tuple[int, ...]) -> Self:
        """From the inner folds of the model's own fit, if its kind has any and its encoder has not seen the target."""
        fit = problem.fit(columns).fit
        held, has_seen_target = fit.held_out, any(isinstance(code, ScoreEncoding) for code in fit.model.encoder.codes)
        if held is None or not held.models or has_seen_target:
            return cls.by_refitting(problem, lambda rows: columns)
        folds = [
            FoldModel(columns, fit.model.encoder, model, problem.rows[held.rows[held.folds == fold]])
            for fold, model in enumerate(held.models)
        ]
        return cls(problem, [fold for fold in folds if len(fold.held)])

    @classmethod
    def by_refitting(cls, problem: Problem, screen: Callable[[np.ndarray], tuple[int, ...]]) -> Self:
        """`screen` chooses a fold's columns, and is shown only the rows that the fold's model is trained on."""
        numbers, folds = problem.folds(), list[FoldModel]()
        for number in np.unique(numbers[numbers >= 0]):
            if sum(len(fold.held) for fold in folds) < _ENOUGH_ROWS:
                training = problem.rows[numbers != number]
                columns = screen(training)
                data = problem.on_columns(columns)
                fitted = fit_predictor(problem.model, data, training, problem.seed, threads=problem.threads)
                model = Fit(fitted.model.model, steps=fitted.steps)  # calibrated, and without the user's priors
                folds.append(FoldModel(columns, fitted.model.encoder, model, problem.rows[numbers == number]))
        return cls(problem, folds)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(fold.held for fold in self.folds)])

    @property
    def inflation(self) -> float:
        """Row i helps to fit the model that tests row j, and j that of i. That can double the variance of a sum."""
        return 1 + len(self.rows) / len(self.problem.rows) if len(self.folds) > 1 else 1.0

    def predictions(self) -> np.ndarray:
        """(rows, classes or outputs), in the order of `rows`."""
        return np.vstack([self._predict(fold, fold.held, (), fold.held) for fold in self.folds])

    def redrawn(self, unchanged: np.ndarray, columns: tuple[int, ...], donors: np.ndarray) -> np.ndarray:
        """(draws, rows, classes or outputs), with these columns taken from the rows `donors[draw]` of the table."""
        inputs, rows = self.problem.data.inputs, self.rows
        own, taken = inputs[rows[:, None], columns], inputs[donors[..., None], columns]
        differs = ((own != taken) & ~(np.isnan(own) & np.isnan(taken))).any(axis=2)
        numbers = np.repeat(np.arange(len(self.folds)), [len(fold.held) for fold in self.folds])
        result = np.repeat(unchanged[None], len(donors), axis=0)
        for number, fold in enumerate(self.folds):
            draw, place = np.nonzero(differs & (numbers == number))
            if len(draw) and not set(columns).isdisjoint(fold.columns):
                result[draw, place] = self._predict(fold, rows[place], columns, donors[draw, place])
        return result

    def _predict(self, fold: FoldModel, rows: np.ndarray, changed: tuple[int, ...], donors: np.ndarray) -> np.ndarray:
        data, columns, blocks = self.problem.data, np.array(fold.columns), []
        is_changed = np.isin(columns, changed)
        for block in np.array_split(np.arange(len(rows)), 1 + len(rows) * len(columns) // _CELLS_AT_ONCE):
            inputs = data.inputs[rows[block, None], columns]
            inputs[:, is_changed] = data.inputs[donors[block, None], columns[is_changed]]
            x = fold.encoder.encode(inputs)
            blocks.append(data.outcome.expected(fold.model.scores(x)))
        predictions = np.vstack(blocks).astype(float)
        if not data.outcome.has_classes:
            return predictions
        predictions = np.maximum(predictions, SMALLEST_PROBABILITY)
        return predictions / predictions.sum(axis=1, keepdims=True)
