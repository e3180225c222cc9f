"""A predictor's scores for a table's rows and for mixtures of them."""

from collections.abc import Iterator

import numpy as np

from nldacli.explain.formulas.mixtures import Mixtures
from nldacli.models.network.shape import row_blocks
from nldacli.models.predictor import Predictor
from nldacli.targets.interface import Values

_SCORES_AT_ONCE = 2**18
_CELLS_AT_ONCE = 2**20
_LEAST_SCORE = np.log(np.finfo(float).tiny)
_ROWS_AT_ONCE = 128  # their thousands of ramps or units then stay in the cache


class Scorer:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.outcome, self.classifies = predictor, predictor.outcome, predictor.classifies
        self.inputs, self.outputs = len(predictor.encoder.codes), predictor.outcome.size
        self.explained = self.outcome.each_explained(np.zeros((1, self.outputs))).shape[1]  # how many have reasons
        self._owners = np.repeat(np.arange(self.inputs), [len(span) for span in predictor.encoder.spans])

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
        mixtures = Mixtures(encoded, self._owners, pairs, steps, cumulative)
        scores = self._scores(mixtures) if self.predictor.has_formula else mixtures.apply(self._scores)
        return np.moveaxis(scores.T.reshape(-1, *steps.shape), 0, -1)

    def swapped(self, rows: np.ndarray, donors: np.ndarray, inputs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows, and their scores (rows, inputs, outputs) as each input in turn is taken from the donor."""
        for part in self.blocks(len(rows), len(inputs)):
            encoded = self.encode(np.vstack([rows[part], donors[part]]))
            pairs = np.arange(len(encoded)).reshape(2, -1).T
            yield part, self.mixed(encoded, pairs, np.tile(inputs, (len(pairs), 1)), cumulative=False)

    def _scores(self, x: Values) -> np.ndarray:
        """A peer can rule a class out, and reasons need finite scores."""
        scores = self.predictor.scores(x)
        return np.maximum(scores, _LEAST_SCORE) if self.classifies and not self.predictor.has_formula else scores
