"""Each row's reasons: Shapley values of its log-odds, or of its predicted quantity, against reference rows.

A walk starts at a reference row and takes the row's inputs one at a time, in some order; each input is credited with
the change that it makes. The Shapley value is the mean credit over all reference rows and all orders. With few inputs
it is computed exactly, and otherwise from a sample of walks. The same walks serve every row, so that a row's reasons
do not depend on the rows beside it.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from math import comb
from typing import NamedTuple

import numpy as np

from nldacli.explain.coefficients import linear_form
from nldacli.explain.formulas.scorer import Scorer

MOST_INPUTS_EXACT = 7  # every subset then costs about as much as the sampled walks would
# An order costs two mixtures an input. A wide table gets a larger budget, to walk from every reference row if it can.
_USUAL_BUDGET, _WIDE_BUDGET = 16_000, 50_000
_FEWEST_ORDERS, _ENOUGH_ORDERS, _MOST_ORDERS = 16, 200, 600
_ROTATIONS = 3


class Reasons(NamedTuple):
    base: np.ndarray  # (rows,) the reference rows' mean
    values: np.ndarray  # (rows, inputs); with the base, they add up to the row's own log-odds or quantity
    walks: int | None  # None where the values are exact


def reasons_for(
    scorer: Scorer,
    rows: np.ndarray,
    outputs: np.ndarray,
    reference: np.ndarray,
    threads: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Reasons:
    """`outputs` says, for each row, which class or output to explain. `progress` is told the share that is done."""
    explained, places = np.unique(outputs, return_inverse=True)
    is_additive = (scorer.outputs == 2 or not scorer.classifies) and linear_form(scorer.predictor) is not None
    design: _Design
    if scorer.inputs <= MOST_INPUTS_EXACT and not is_additive:
        design, walks, offsets = _EverySubset(scorer, reference), None, np.zeros((len(explained), 1))
    else:
        design = SampledOrders(scorer, reference, 1 if is_additive else _affordable_orders(*reference.shape))
        walks = None if is_additive else len(design.starts)
        # The reference rows' exact reasons average to 0. Making that true of the sampled ones removes all error from
        # the additive part of a model, even where some reference rows start more walks than others.
        own = [design.credits(reference[part], explained) for part in design.blocks(len(reference))]
        offsets = np.hstack(own).mean(axis=1)
    values = np.empty(rows.shape)

    def fill(block: tuple[int, np.ndarray]) -> int:
        place, numbers = block
        values[numbers] = design.credits(rows[numbers], explained[[place]])[0] - offsets[place]
        return len(numbers)

    alike = [np.flatnonzero(places == place) for place in range(len(explained))]
    blocks = [(place, same[part]) for place, same in enumerate(alike) for part in design.blocks(len(same))]
    with ThreadPoolExecutor(threads) as pool:
        for done in accumulate(pool.map(fill, blocks)):
            progress(done / len(rows))
    return Reasons(scorer.outcome.each_explained(design.scores).mean(axis=0)[outputs], values, walks)


def _affordable_orders(references: int, inputs: int) -> int:
    usual, wide = _USUAL_BUDGET // (2 * inputs), _WIDE_BUDGET // (2 * inputs)
    orders = max(min(usual, _MOST_ORDERS), min(wide, _ENOUGH_ORDERS), _FEWEST_ORDERS)
    return orders if orders < references else orders - orders % references


class _Design:
    """Paths from reference rows to a row, and how the values along them become credits."""

    starts: np.ndarray  # (paths,) reference rows
    steps: np.ndarray  # (paths, steps) as in Mixtures

    def __init__(self, scorer: Scorer, reference: np.ndarray) -> None:
        self.scorer, self.encoded, self.scores = scorer, scorer.encode(reference), scorer.scores(reference)

    def blocks(self, rows: int) -> Iterator[slice]:
        return self.scorer.blocks(rows, self.steps.size + len(self.starts))

    def credits(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(outputs, rows, inputs)."""
        scorer, count = self.scorer, len(rows)
        donors = len(self.encoded) + np.arange(count).repeat(len(self.starts))
        pairs = np.column_stack([np.tile(self.starts, count), donors])
        encoded = np.vstack([self.encoded, scorer.encode(rows)])
        between, ends = scorer.mixed(encoded, pairs, np.tile(self.steps, (count, 1)), True), scorer.scores(rows)
        paths, credits = np.empty((count, len(self.starts), self.steps.shape[1] + 2)), []
        for output in outputs:
            # Both ends are in double precision, so the credits add up whatever the rounding between them.
            paths[:, :, 0] = scorer.outcome.explained(self.scores, output)[self.starts]
            paths[:, :, 1:-1] = scorer.outcome.explained(between, output).reshape(count, *self.steps.shape)
            paths[:, :, -1] = scorer.outcome.explained(ends, output)[:, None]
            credits.append(self._share_out(paths))
        return np.array(credits)

    def _share_out(self, paths: np.ndarray) -> np.ndarray:
        """(rows, inputs), from (rows, paths, the start and each step and the row itself)."""
        raise NotImplementedError


class _EverySubset(_Design):
    """From each reference row, a Gray code visits every subset of the inputs by changing one at a time."""

    def __init__(self, scorer: Scorer, reference: np.ndarray) -> None:
        super().__init__(scorer, reference)
        inputs, numbers = scorer.inputs, np.arange(2**scorer.inputs)
        taken = ((numbers ^ numbers >> 1)[:, None] >> np.arange(inputs) & 1).astype(bool)
        self.starts = np.arange(len(reference))
        self.steps = np.tile(np.diff(taken, axis=0).argmax(axis=1), (len(reference), 1))
        chances = np.array([1 / (inputs * comb(inputs - 1, size)) for size in range(inputs)] + [0.0])
        sizes = taken.sum(axis=1, keepdims=True)
        weights = np.where(taken, chances[sizes - 1], -chances[sizes])
        # The row itself is counted at the path's end, and not where the code passes it.
        self._weights = np.vstack([np.where(sizes == inputs, 0.0, weights), np.full(inputs, 1 / inputs)])

    def _share_out(self, paths: np.ndarray) -> np.ndarray:
        return (paths - paths[:, :, :1]).mean(axis=1) @ self._weights


class SampledOrders(_Design):
    """Each order is also walked backwards, which makes the mean exact for interactions of two inputs."""

    def __init__(self, scorer: Scorer, reference: np.ndarray, count: int, seed: int = 0) -> None:
        super().__init__(scorer, reference)
        rng, (size, inputs) = np.random.default_rng(seed), reference.shape
        rounds, turns = np.divmod(np.arange(count), size)
        # A reference row's orders are rotations of one another, so that three inputs take turns in the middle.
        fresh, rotations = np.divmod(rounds, _ROTATIONS)
        places = (np.arange(inputs) + (rotations * inputs // (rotations.max() + 1))[:, None]) % inputs
        orders = np.take_along_axis(rng.random((fresh[-1] + 1, size, inputs)).argsort()[fresh, turns], places, axis=1)
        orders = np.vstack([orders, orders[:, ::-1]])
        self.starts, self.steps = np.tile(rng.permutation(size)[turns], 2), orders[:, :-1]
        self._places = orders.argsort() + inputs * np.arange(len(orders))[:, None]

    def _share_out(self, paths: np.ndarray) -> np.ndarray:
        return np.diff(paths).reshape(len(paths), -1).take(self._places, axis=1).mean(axis=1)
