"""A predictor's scores for a table's rows and for mixtures of them."""

from collections.abc import Iterator

import numpy as np

from nldacli.explain.formulas.mixtures import MOST_LANES, Mixtures
from nldacli.models.network.shape import row_blocks
from nldacli.models.predictor import Predictor
from nldacli.targets.interface import Values

_SCORES_AT_ONCE = 2**18  # so many stay in the cache
_FEWEST_MIXTURES = 2**13  # fewer would not repay the preparing of a kernel's arrays
_CELLS_AT_ONCE = 2**20
_LEAST_SCORE = np.log(np.finfo(float).tiny)


class Scorer:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.outcome, self.classifies = predictor, predictor.outcome, predictor.classifies
        self.inputs, self.outputs = len(predictor.encoder.codes), predictor.outcome.size
        self.explained = self.outcome.each_explained(np.zeros((1, self.outputs))).shape[1]  # how many have reasons
        self.owners = np.repeat(np.arange(self.inputs), [len(span) for span in predictor.encoder.spans])
        self._mixtures_at_once = max(_SCORES_AT_ONCE // self.outputs, _FEWEST_MIXTURES)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        encoded = self.predictor.encoder.encode(rows)
        return encoded.toarray() if hasattr(encoded, "toarray") else encoded

    def blocks(self, rows: int, mixtures_a_row: int) -> Iterator[slice]:
        """Rows that are few enough to be scored at once."""
        most = min(self._mixtures_at_once // max(1, mixtures_a_row), _CELLS_AT_ONCE // len(self.owners))
        return row_blocks(rows, int(np.clip(most, 1, MOST_LANES)))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs)."""
        return np.vstack([self.of_encoded(self.encode(rows[part])) for part in self.blocks(len(rows), 8)])

    def walked(self, starts: np.ndarray, donors: np.ndarray, steps: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of paths, and their scores (paths, steps, donors, outputs) as each start takes a donor's inputs.

        `starts` has a row for each path, and both are encoded.
        """
        most = self._mixtures_at_once // (max(1, steps.shape[1]) * len(donors))
        for part in row_blocks(len(steps), max(1, most)):
            values = np.vstack([starts[part], donors])
            mixtures = Mixtures(values, self.owners, len(donors), steps[part], np.arange(len(steps[part])))
            yield part, self._mixed(mixtures)

    def swapped(self, rows: np.ndarray, donors: np.ndarray, inputs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows, and their scores (rows, inputs, outputs) as each input in turn is taken from the donor."""
        for part in self.blocks(len(rows), len(inputs)):
            encoded = self.encode(np.vstack([rows[part], donors[part]]))
            yield part, self._mixed(Mixtures(encoded, self.owners, len(encoded) // 2, inputs[None]))[0].swapaxes(0, 1)

    def _mixed(self, mixtures: Mixtures) -> np.ndarray:
        shape = (*mixtures.steps.shape, mixtures.lanes)
        if not mixtures.steps.size:
            return np.empty((*shape, self.outputs))
        scores = self.of_encoded(mixtures) if self.predictor.has_formula else mixtures.apply(self.of_encoded)
        return np.moveaxis(scores.T.reshape(-1, *shape), 0, -1)

    def of_encoded(self, x: Values) -> np.ndarray:
        """A peer can rule a class out, and reasons need finite scores."""
        scores = self.predictor.scores(x)
        return np.maximum(scores, _LEAST_SCORE) if self.classifies and not self.predictor.has_formula else scores
