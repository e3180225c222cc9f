"""A predictor's scores for a table's rows and for mixtures of them, and the log-odds that follow."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nldacli.explain.formulas.mixtures import Mixtures
from nldacli.explain.formulas.table import Values, formula_of
from nldacli.models.network.shape import row_blocks
from nldacli.models.predictor import Predictor

_SCORES_AT_ONCE = 2**18
_CELLS_AT_ONCE = 2**20
_ROWS_AT_ONCE = 128  # their thousands of ramps or units then stay in the cache


class Scorer:
    """Scores are the classes' log-probabilities, up to a constant in each row, or the outputs of a regression."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.classifies = predictor, predictor.classifies
        self.inputs = len(predictor.encoder.codes)
        self._owners = np.repeat(np.arange(self.inputs), [len(span) for span in predictor.encoder.spans])
        self._formula = formula_of(predictor.model, predictor.classifies)

    @cached_property
    def outputs(self) -> int:
        return self._scores(self.encode(np.full((1, self.inputs), np.nan))).shape[1]

    def encode(self, rows: np.ndarray) -> np.ndarray:
        encoded = self.predictor.encoder.encode(rows)
        return encoded.toarray() if hasattr(encoded, "toarray") else encoded

    def blocks(self, rows: int, mixtures_a_row: int) -> Iterator[slice]:
        """Rows that are few enough to be scored at once."""
        most = min(_SCORES_AT_ONCE // (max(1, mixtures_a_row) * self.outputs), _CELLS_AT_ONCE // len(self._owners))
        return row_blocks(rows, int(np.clip(most, 1, _ROWS_AT_ONCE)))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs)."""
        return np.vstack([self._scores(self.encode(rows[part])) for part in self.blocks(len(rows), 8)])

    def mixed(self, encoded: np.ndarray, pairs: np.ndarray, steps: np.ndarray, cumulative: bool) -> np.ndarray:
        """(pairs, steps, outputs). The arguments are those of Mixtures."""
        if not steps.size:
            return np.empty((*steps.shape, self.outputs))
        scores = self._scores(Mixtures(encoded, self._owners, pairs, steps, cumulative))
        return np.moveaxis(scores.T.reshape(-1, *steps.shape), 0, -1)

    def swapped(self, rows: np.ndarray, donors: np.ndarray, inputs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows, and their scores (rows, inputs, outputs) as each input in turn is taken from the donor."""
        for part in self.blocks(len(rows), len(inputs)):
            encoded = self.encode(np.vstack([rows[part], donors[part]]))
            pairs = np.arange(len(encoded)).reshape(2, -1).T
            yield part, self.mixed(encoded, pairs, np.tile(inputs, (len(pairs), 1)), cumulative=False)

    def explained(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The log-odds of one class against all the others, or one output of a regression. Drops the last axis."""
        if not self.classifies:
            return scores[..., output]
        if self.outputs == 2:
            return scores[..., output] - scores[..., 1 - output]
        return scores[..., output] - log_sum_exp(np.delete(scores, output, axis=-1))

    def each_explained(self, scores: np.ndarray) -> np.ndarray:
        """`explained` for every output at once, along the last axis."""
        if not self.classifies:
            return scores
        is_best = np.arange(self.outputs) == scores.argmax(axis=-1)[..., None]
        shifted = scores - scores.max(axis=-1, keepdims=True)
        odds = np.where(is_best, 0.0, np.exp(shifted))
        against_best = log_sum_exp(np.where(is_best, -np.inf, shifted))[..., None]
        return shifted - np.where(is_best, against_best, np.log1p(odds.sum(axis=-1, keepdims=True) - odds))

    def _scores(self, x: Values) -> np.ndarray:
        if self._formula is not None:
            scores = self._formula(self.predictor.model, x)
        else:
            scores = x.apply(self._ask_model) if isinstance(x, Mixtures) else self._ask_model(x)
        return self.predictor.apply_steps(scores)

    def _ask_model(self, x: np.ndarray) -> np.ndarray:
        if self.classifies:
            return np.log(np.maximum(self.predictor.model.probabilities(x), np.finfo(float).tiny))
        return self.predictor.model.outputs(x)


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    """Over the last axis. SciPy's takes several times as long."""
    largest = scores.max(axis=-1)
    return largest + np.log(np.exp(scores - largest[..., None]).sum(axis=-1))
