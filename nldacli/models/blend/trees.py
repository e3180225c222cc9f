"""The tree part, for thresholds and their interactions: boosted oblivious trees, as CatBoost has them.

A round takes the loss's gradient and curvature once, and grows a few trees on that quadratic. Each tree chooses its
splits on half of the rows, some of the columns and one random direction among the outputs.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from nldacli.kernels.trees import COARSE_BINS, choose_splits, fit_leaves
from nldacli.models.blend.members import Member, PartJob
from nldacli.models.linear.folds import best_stages
from nldacli.models.terms import Blend, Trees

_DRAWS_STREAM = 2000
_MOST_CUTS = 8 * (COARSE_BINS - 1)
# Of the way between two neighbouring values. A new value can lie at exactly a half, where rounding would pick its side.
_CUT_SHARE = 0.4937
_LEAST_USE = 0.2  # is added to each column's gain over the mean, so that an unused one is still drawn


class _Stage(NamedTuple):
    loss: float
    rounds: int
    held_outputs: np.ndarray


def _cuts_of(values: np.ndarray) -> np.ndarray:
    """Between all distinct values if they are few, and else at quantiles."""
    ordered = np.sort(values)
    gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(gaps) > _MOST_CUTS:
        quantiles = np.linspace(0, len(values) - 1, _MOST_CUTS + 2)[1:-1]
        gaps = np.unique(gaps[gaps.searchsorted(quantiles).clip(max=len(gaps) - 1)])
    return ordered[gaps] + _CUT_SHARE * (ordered[gaps + 1] - ordered[gaps])


class _Boosting:
    """Every trial's trees so far."""

    def __init__(self, job: PartJob, outputs: np.ndarray) -> None:
        """`outputs` are those to start from, (trials, outputs, rows)."""
        self._job, self._outputs, (x, folds), recipe = job, outputs, job.rows, job.recipe
        self._rng = np.random.default_rng([job.context.seed, _DRAWS_STREAM])
        self._bins, self._cuts = np.empty(x.shape[::-1], np.uint8), np.zeros((x.shape[1], _MOST_CUTS))
        self._counts = np.empty(x.shape[1], np.int64)
        for column, values in enumerate(map(np.ascontiguousarray, x.T)):
            cuts = _cuts_of(values)
            self._cuts[column, : len(cuts)], self._counts[column] = cuts, len(cuts)
            self._bins[column] = cuts.searchsorted(values)
        self._shifts = np.ceil(np.log2(np.maximum(self._counts / (COARSE_BINS - 1), 1))).astype(np.int64)
        self._weights = folds.training_weights.astype(np.float32)
        self._penalty = recipe.leaf_penalty * float(folds.loss.usual_curvature(folds.weights).mean()) or 1.0
        self._rates = np.geomspace(*recipe.tree_rates, recipe.tree_rounds).tolist()
        size = (folds.trials, recipe.tree_rounds, recipe.trees_per_round)
        self._splits = np.zeros((*size, recipe.tree_depth, 2), np.int64)
        self._leaves = np.zeros((*size, 2**recipe.tree_depth, folds.loss.outputs), np.float32)
        # What a column has gained starts at what a line in it would, which guides the first draws from a wide table.
        slopes = self._slopes()
        squares = np.einsum("tr,rc,rc->tc", slopes[:, 1].mean(axis=1), x, x)
        self._gains = np.square(slopes[:, 0] @ x).mean(axis=1) / (squares + self._penalty)

    def stages(self) -> Iterator[_Stage]:
        folds, recipe = self._job.rows.folds, self._job.recipe
        for done, rate in enumerate(self._rates):
            for trial, (slopes, outputs) in enumerate(zip(self._slopes(), self._outputs, strict=True)):
                trees = zip(self._draws(trial), self._splits[trial, done], self._leaves[trial, done], strict=True)
                for draw, splits, leaves in trees:
                    leaf_of = choose_splits(self._bins, slopes, draw, self._penalty, splits, self._gains[trial])
                    fit_leaves(leaf_of, slopes, self._penalty, rate, leaves, outputs)
            self._job.progress((done + 1) / recipe.tree_rounds)
            held_outputs = folds.held_out(self._outputs)
            yield _Stage(folds.held_out_loss(held_outputs), done + 1, held_outputs)

    def refit_leaves(self, outputs: np.ndarray, rounds: int) -> None:
        """Keep each trial's splits, and fit its leaves again to all rows, starting from these outputs."""
        self._outputs, self._weights[:] = outputs, self._job.rows.folds.weights
        for done, rate in enumerate(self._rates[:rounds]):
            for trial, slopes in enumerate(self._slopes()):
                columns, first_bins = self._splits[trial, done].T
                is_above = self._bins[columns] >= first_bins.astype(np.uint8)[:, :, None]
                numbers = reduce(lambda higher, bits: higher + higher + bits, is_above.view(np.uint8)[::-1])
                for leaf_of, leaves in zip(numbers, self._leaves[trial, done], strict=True):
                    fit_leaves(leaf_of, slopes, self._penalty, rate, leaves, outputs[trial])

    def _slopes(self) -> np.ndarray:
        """(trials, 2, outputs, rows), as the kernels take them."""
        loss, gradients = self._job.rows.folds.loss, self._outputs.copy()
        slopes = np.empty((len(gradients), 2, *gradients.shape[1:]), np.float32)
        curvatures = loss.curvature(gradients, self._weights)
        loss.evaluate(gradients, self._weights)
        # Where a model is sure and wrong the curvature is nearly 0, and Newton's step would be far too long.
        curvatures = np.maximum(curvatures, abs(gradients) / self._job.recipe.longest_step)
        np.multiply(gradients, self._weights, out=slopes[:, 0])
        np.multiply(curvatures, self._weights, out=slopes[:, 1])
        return slopes

    def _draws(self, trial: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For a round's trees. Columns that have gained much are drawn more often."""
        rng, recipe, gains, counts = self._rng, self._job.recipe, self._gains[trial], self._counts
        trees, (outputs, rows) = recipe.trees_per_round, self._outputs.shape[1:]
        masks = np.unpackbits(rng.integers(256, size=(trees, -(-rows // 8)), dtype=np.uint8), axis=1, count=rows)
        masks &= self._weights[trial] > 0
        contrasts = rng.standard_normal((trees, outputs))
        contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
        waits = rng.exponential(size=(trees, len(gains))) / np.sqrt(gains / (gains.mean() or 1) + _LEAST_USE)
        searched = min(recipe.tree_columns, len(gains))
        columns = np.where(counts > 0, waits, np.inf).argpartition(searched - 1)[:, :searched]
        shifts = self._shifts[columns]
        searches = np.stack([columns, counts[columns], shifts, rng.integers(1 << shifts)], axis=2)
        return zip(masks, contrasts.astype(np.float32), searches, strict=True)

    def term(self, trial: int, rounds: int) -> Trees:
        loss = self._job.rows.folds.loss
        columns, first_bins = np.moveaxis(np.concatenate(self._splits[trial, :rounds]), 2, 0)
        leaves = np.concatenate(self._leaves[trial, :rounds], dtype=float)
        return Trees(loss.to_scores(np.eye(loss.outputs)), columns, self._cuts[columns, first_bins - 1], leaves)


def _starts(job: PartJob) -> list[Blend]:
    """For each trial, a model on the way from the constant to the leading member."""
    folds, share = job.rows.folds, job.recipe.head_start
    constant = folds.loss.to_scores(folds.constant)
    if job.leader is None or not share:
        return [Blend(constant)] * folds.trials
    return [
        Blend(constant + share * (model.intercepts - constant), tuple(term.times(share) for term in model.terms))
        for model in job.leader.models
    ]


def fit_trees(job: PartJob) -> list[Member]:
    x, loss, starts = job.rows.x, job.rows.folds.loss, _starts(job)
    from_scores = np.linalg.pinv(loss.to_scores(np.eye(loss.outputs)), rcond=0)
    outputs = np.array([(start.scores(x) @ from_scores).T for start in starts], np.float32, order="C")
    boosting = _Boosting(job, outputs.copy())
    (best,) = best_stages(boosting.stages(), count=1, patience=job.recipe.tree_patience)

    def models() -> list[Blend]:
        return [
            Blend(start.intercepts, (*start.terms, boosting.term(trial, best.rounds)))
            for trial, start in enumerate(starts)
        ]

    def refit() -> list[Blend]:
        boosting.refit_leaves(outputs, best.rounds)
        return models()

    return [Member(best.held_outputs, models(), refit=refit)]
