"""The signatures of one set of training rows: their inputs, their models, and how firmly each input holds its place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nldacli.data.splits import assign_folds
from nldacli.models.interface import Fit, FitContext, HeldOut, Sample
from nldacli.models.kinds import kind_of
from nldacli.models.linear import ridge
from nldacli.models.linear.folds import Folds
from nldacli.models.network.options import NldaOptions
from nldacli.models.predictor import fit_predictor
from nldacli.models.recipe import FoldPlan
from nldacli.models.terms import Blend
from nldacli.selection.options import ROWS_AN_INPUT
from nldacli.selection.problem import Problem, TooFewCasesError
from nldacli.selection.signature.candidates import Candidates, Layout
from nldacli.selection.signature.search import Signature, find_signature

_HALVINGS = 20  # each gives two halves
_INNER_FOLDS = FoldPlan(5, 5)
_STREAM = 4000
_PENALTY, _ITERATIONS = 1.0, 60
_FACTORS = (0.1, 2.0)  # by which held-out rows may scale a line. Above 0, it still ranks rows where it knows little
_PULL = 1.0  # towards a factor of 1 and the best constant, for a class that is never held out or never mistaken
_OVERLAPPING = 0.5  # of an input's variance


class Signatures:
    """Every part of the problem is one input. `size` is that of the signature that is asked for."""

    def __init__(self, problem: Problem, size: int) -> None:
        if problem.data.cases.count(problem.rows) < 2:
            raise TooFewCasesError("the training rows are all one case, and a signature needs two or more")
        self._problem, self._size, (encoder, self._sample) = problem, size, problem.encoded
        owners = np.repeat(np.arange(len(encoder.spans)), [len(span) for span in encoder.spans])
        is_number = np.array([column.categories is None for column in problem.data.columns])
        self._layout = Layout(owners, is_number[owners] & (np.diff(owners, prepend=-1) == 0))
        self._whole = self._candidates(self._sample)
        self._found: dict[int, Signature] = {}

    def of_size(self, size: int) -> Signature:
        if size not in self._found:
            self._found[size] = find_signature(self._whole, size, self._problem.forced)
        return self._found[size]

    def is_line(self, size: int) -> bool:
        """Whether the signature's own line stands in for the blend.

        A model that is given the chosen inputs takes the flukes among them at face value, and so do its inner folds.
        """
        model, sample = self._problem.model, self._sample
        is_usual = isinstance(model, NldaOptions) and model.is_blend and model.parts is None
        if is_usual and sample.outcome.has_classes:  # a line has no projection in which to find the nearest mean
            decision = model.decision(self._problem.data.classes or (), sample.priors)
            is_usual = decision is not None and decision.costs is not None
        return is_usual and ROWS_AN_INPUT * self._whole.inputs > len(sample.x) and not self.of_size(size).has_products

    def fit(self, size: int) -> Fit:
        """Its model is a Predictor that reads the signature's inputs alone, in the table's order."""
        problem, signature = self._problem, self.of_size(size)
        kind = kind_of(problem.model)
        if self.is_line(size):

            def fit_line(options: object, sample: Sample, context: FitContext) -> Fit:
                return self._line(signature, sample)

            kind = replace(kind, fit=fit_line)
        table = problem.on_columns(signature.inputs)
        return fit_predictor(problem.model, table, problem.rows, problem.seed, threads=problem.threads, kind=kind)

    def answer(self) -> list[dict[str, Any]]:
        """A row of verdicts.csv for each input, in the table's order."""
        data, inputs = self._problem.data, self.of_size(self._size).inputs
        ranks, directions = {column: rank for rank, column in enumerate(inputs, 1)}, self._directions()
        overlaps = {column: f"overlaps {data.columns[other].name}" for column, other in self._overlaps(inputs).items()}
        return [
            {
                "input": data.columns[column].name,
                "verdict": "selected" if column in ranks else "not selected",
                "reason": None if column in ranks else overlaps.get(column),
                "selected": column in ranks,
                "rank": ranks.get(column),
                "stability": stability,
                "direction": directions[column],
            }
            for column, stability in enumerate(self._stability().tolist())
        ]

    def _candidates(self, sample: Sample) -> Candidates:
        return Candidates.of(sample, self._layout, self._size, self._problem.forced)

    def _stability(self) -> np.ndarray:
        """The share of halves of the cases that choose each input, in complementary pairs (Shah and Samworth, 2013)."""
        sample, rng = self._sample, np.random.default_rng([self._problem.seed, _STREAM])
        counts = np.zeros(self._whole.inputs)
        for _ in range(_HALVINGS):
            halves = assign_folds(sample.strata, len(sample.x), 2, rng, sample.groups)
            for half in np.unique(halves):
                candidates = self._candidates(sample.subset(np.flatnonzero(halves == half)))
                counts[list(find_signature(candidates, self._size, self._problem.forced).inputs)] += 1
        return counts / (counts.sum() / self._size)

    def _directions(self) -> list[str | None]:
        """Whether a number, taken alone, goes up or down with the positive class or with a single target."""
        data, sample = self._problem.data, self._sample
        if self._whole.responses.shape[1] > 1:
            return [None] * len(data.columns)
        aims = sample.outcome.trends(sample.target)
        target = aims[:, (data.positive or 0) if aims.shape[1] > 1 else 0]
        trends = (sample.row_weights * (target - np.average(target, weights=sample.weights))) @ sample.x
        firsts = np.searchsorted(self._layout.inputs, np.arange(len(data.columns)))
        return [
            None if column.categories is not None or not trend else "up" if trend > 0 else "down"
            for column, trend in zip(data.columns, trends[firsts].tolist(), strict=True)
        ]

    def _overlaps(self, chosen: Sequence[int]) -> dict[int, int]:
        """The inputs that one of the chosen mostly predicts, each with that one."""
        whole, inputs = self._whole, self._whole.needs[: self._whole.own_terms, 0]
        ranks, shares = np.maximum(whole.by_term(whole.varies.astype(int)), 1), []
        for term in np.searchsorted(inputs, chosen):
            squares = np.sum([whole.correlations(feature) ** 2 for feature in whole.features_of([term])], axis=0)
            shares.append((whole.by_term(squares) / ranks)[: len(inputs)])
        closest, is_close = np.argmax(shares, axis=0), np.max(shares, axis=0) >= _OVERLAPPING
        return dict(zip(inputs[is_close].tolist(), np.array(chosen)[closest[is_close]].tolist(), strict=True))

    @cached_property
    def _folds(self) -> Folds:
        return Folds.of(self._sample, np.random.default_rng([self._problem.seed, _STREAM]), _INNER_FOLDS)

    @cached_property
    def _fold_candidates(self) -> list[Candidates]:
        rows = (np.flatnonzero(weights[0]) for weights in self._folds.training_weights)
        return [self._candidates(self._sample.subset(some)) for some in rows]

    def _line(self, signature: Signature, chosen: Sample) -> Fit:
        """Scaled so as to suit held-out rows, for which the whole choice was made anew. `chosen` has its inputs."""
        folds, loss = self._folds, self._folds.loss
        held = np.empty((loss.outputs, len(folds.held)))
        for trial, candidates in enumerate(self._fold_candidates):
            inner = find_signature(candidates, len(signature.inputs), self._problem.forced)
            x, is_held = self._sample.x[:, np.isin(self._layout.inputs, inner.inputs)], folds.fold_of_row == trial
            slopes = _slopes(x, inner, replace(folds, fold_of_row=np.where(is_held, 0, -1), trials=1))
            held[:, is_held[folds.held]] = slopes @ x[is_held].T
        factor, intercepts = _calibration(held, folds)
        slopes = factor * _slopes(chosen.x, signature, folds.whole())
        line = Blend.linear(loss.to_scores(np.column_stack([intercepts, slopes])))
        line = replace(line, intercepts=line.intercepts + loss.origin)
        scores = loss.to_scores(intercepts[:, None] + factor * held) + loss.origin
        held_out = HeldOut(folds.held, folds.fold_of_row[folds.held], scores, (line,) * folds.trials)
        return Fit(line, {"line_factor": factor}, held_out=held_out if len(folds.held) else None)


def _slopes(x: np.ndarray, signature: Signature, folds: Folds) -> np.ndarray:
    """(outputs, features) for one trial. The loss is fitted to the signature's own fit, which keeps its shrinkage."""
    weights = folds.training_weights[0, 0]
    rows = np.flatnonzero(weights)
    roots = np.sqrt(weights[rows] / weights.sum())
    centred, fitted = x - roots**2 @ x[rows], signature.fitted / (np.linalg.norm(signature.fitted, 2) or 1)
    directions = np.linalg.lstsq(centred[rows] * roots[:, None], fitted, rcond=1e-9)[0]
    features = ridge.with_intercept(centred @ directions, np.float64)
    start, curvatures = ridge.first_coefficients(folds, len(features)), ridge.usual_curvatures(features, folds)
    return ridge.fit_ridge(features, folds, start, _PENALTY, curvatures, _ITERATIONS)[0, :, 1:] @ directions.T


def _calibration(held: np.ndarray, folds: Folds) -> tuple[float, np.ndarray]:
    """The factor and the intercepts that give these (outputs, held rows) the least loss."""
    from scipy.optimize import minimize

    weights = folds.weights[folds.held]
    start = np.append(1.0, folds.constant)

    def loss_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
        errors, pull = trial[1:, None] + trial[0] * held, _PULL * (trial - start)
        loss = folds.loss_of_held.evaluate(errors, weights) + pull @ (trial - start) / 2
        return loss, np.append(np.vdot(errors * weights, held), errors @ weights) + pull

    bounds = [_FACTORS, *[(None, None)] * len(held)]
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x if held.size else start
    return float(found[0]), found[1:]
