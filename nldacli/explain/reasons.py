"""Each row's reasons: Shapley values of its log-odds, or of its predicted quantity, against reference rows.

A walk starts at a reference row and takes the row's inputs one at a time, in some order; each input is credited with
the change that it makes. The Shapley value is the mean credit over all reference rows and all orders. With few inputs
it is computed exactly, and otherwise from a sample of walks. The same walks serve every row, so that a row's reasons
do not depend on the rows beside it.

Where what is explained is a sum over the model's terms, as it is with two classes or a quantity, so are the reasons.
Some terms then have exact reasons, and each of the others takes walks of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from math import ceil, comb
from typing import NamedTuple

import numpy as np

from nldacli.explain.formulas.exact import GAMES, Games
from nldacli.explain.formulas.scorer import Scorer
from nldacli.models.predictor import Predictor
from nldacli.models.steps import apply_steps
from nldacli.models.terms import Blend, Networks, Term, Trees
from nldacli.targets.quantities import Quantities

MOST_INPUTS_EXACT = 7  # every subset then costs about as much as the sampled walks would
# An order costs two mixtures an input. A wide table gets a larger budget, to walk from every reference row if it can.
_USUAL_BUDGET, _WIDE_BUDGET = 16_000, 50_000
_FEWEST_ORDERS, _ENOUGH_ORDERS, _MOST_ORDERS = 16, 200, 600
_MOST_ORDERS_AS_A_WHOLE = 300  # no term is exact then, and each walk costs more with every class
_ROTATIONS = 3
# The networks of a blend are alike, so with different orders their errors mostly cancel. Together they get this many
# times the orders of one, and each at least this share, for what is its own.
_ORDERS_OF_ALL, _LEAST_SHARE = 2.5, 0.25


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
    values, walks, done = np.empty(rows.shape), None, 0
    with ThreadPoolExecutor(threads) as pool:
        for numbers, own_outputs, plan in _plans(scorer, outputs, scorer.encode(reference)):
            explained, places = np.unique(own_outputs, return_inverse=True)
            # The reference rows' exact reasons average to 0. Making that true of the sampled ones removes all error
            # from the additive part of a model, even where some reference rows start more walks than others.
            to_centre = scorer.blocks(len(reference), scorer.inputs) if plan.walks else ()
            centres = [pool.submit(plan.credits, reference[part], explained) for part in to_centre]
            by_output = np.argsort(places, kind="stable")
            blocks = [by_output[part] for part in scorer.blocks(len(numbers), scorer.inputs)]
            found = [pool.submit(plan.credits, rows[numbers[block]], explained, places[block]) for block in blocks]
            for block, credits in zip(blocks, found, strict=True):
                values[numbers[block]], done = credits.result()[0], done + len(block)
                progress(done / len(rows))
            if centres:
                values[numbers] -= np.hstack([each.result() for each in centres]).mean(axis=1)[places]
            walks = plan.walks
    return Reasons(scorer.outcome.each_explained(scorer.scores(reference)).mean(axis=0)[outputs], values, walks)


class _Plan(NamedTuple):
    """Designs and games whose credits add up to the reasons."""

    scorer: Scorer
    designs: Sequence["_Design"]
    games: Sequence[Games] = ()

    @property
    def walks(self) -> int | None:
        return max((len(design.starts) for design in self.designs if isinstance(design, SampledOrders)), default=None)

    def credits(self, rows: np.ndarray, outputs: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """(outputs, rows, inputs). Given each row's place among the outputs, rising, it is (1, rows, inputs)."""
        x, inputs = self.scorer.encode(rows), self.scorer.inputs
        total = np.zeros((len(outputs) if places is None else 1, len(rows), inputs))
        for design in self.designs:
            total += design.weight * design.credits(x, outputs, places)
        for columns, credits in self.games:
            owners = self.scorer.owners[columns].ravel()
            total += [np.bincount(owners, row, inputs) for row in credits(x).reshape(len(x), -1)]
        return total


def _plans(
    scorer: Scorer, outputs: np.ndarray, reference: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, _Plan]]:
    """The rows that each plan serves, and which of its outputs they explain. `reference` is encoded."""
    model, orders = scorer.predictor.model, _affordable_orders(len(reference), scorer.inputs)
    terms: Sequence[Term] = getattr(model, "terms", ())
    if terms and (directions := _directions(scorer, len(model.intercepts))) is not None:
        _, firsts, places = np.unique(directions.round(9), axis=0, return_index=True, return_inverse=True)
        for place in np.unique(places[outputs]):
            numbers, direction = np.flatnonzero(places[outputs] == place), directions[firsts[place], :, None]
            summed = [replace(term, slopes=term.slopes @ direction) for term in terms]
            yield numbers, np.zeros_like(numbers), _plan_by_term(scorer, summed, reference, orders)
    else:
        orders = min(orders, _whole_rounds(_MOST_ORDERS_AS_A_WHOLE, len(reference)))
        yield np.arange(len(outputs)), outputs, _plan_as_a_whole(scorer, terms, reference, orders)


def _plan_by_term(scorer: Scorer, terms: Sequence[Term], reference: np.ndarray, orders: int) -> _Plan:
    """For terms that have one score, which is what is explained."""

    def alone(term: Term) -> Scorer:
        return Scorer(Predictor(scorer.predictor.encoder, Blend(np.zeros(1), (term,)), Quantities(1)))

    designs: list[_Design] = []
    for term in (term for term in terms if type(term) not in GAMES):
        if isinstance(term, Networks) and scorer.inputs > MOST_INPUTS_EXACT:
            share = max(_ORDERS_OF_ALL / len(term.weights), _LEAST_SHARE)
            fewer = min(orders, _whole_rounds(share * orders, len(reference)))
            for slopes, weights in zip(term.slopes, term.weights, strict=True):
                network = replace(term, slopes=slopes[None], weights=weights[None])
                designs.append(SampledOrders(alone(network), reference, fewer, seed=len(designs)))
        else:
            designs.append(_design(alone(term), reference, orders, seed=len(designs)))
    games = [GAMES[type(term)](term, reference, scorer.owners) for term in terms if type(term) in GAMES]
    return _Plan(scorer, designs, games)


def _plan_as_a_whole(scorer: Scorer, terms: Sequence[Term], reference: np.ndarray, orders: int) -> _Plan:
    """Trees are slow to walk, so where they are a small part of the model, it takes only some of the orders.

    The rest of the model takes them all, and shows how far those few are out: it is a control variate.
    """
    others = tuple(term for term in terms if not isinstance(term, Trees))
    if len(others) < len(terms) and scorer.inputs > MOST_INPUTS_EXACT:
        rest = Scorer(replace(scorer.predictor, model=replace(scorer.predictor.model, terms=others)))
        whole, without = (each.outcome.each_explained(each.of_encoded(reference)) for each in (scorer, rest))
        share = np.sqrt((whole - without).var(axis=0).sum() / (whole.var(axis=0).sum() or 1))
        few = _whole_rounds(share * orders, len(reference))
        if 2 * few <= orders:
            same, more = SampledOrders(rest, reference, few), SampledOrders(rest, reference, orders - few, seed=1)
            same.weight, more.weight = few / orders - 1, 1 - few / orders
            return _Plan(scorer, [SampledOrders(scorer, reference, few), same, more])
    return _Plan(scorer, [_design(scorer, reference, orders)])


def _whole_rounds(orders: float, references: int) -> int:
    """At least so many orders, and the same number from each reference row."""
    return references * max(1, ceil(orders / references))


def _design(scorer: Scorer, reference: np.ndarray, orders: int, seed: int = 0) -> "_Design":
    if scorer.inputs <= MOST_INPUTS_EXACT:
        return _EverySubset(scorer, reference)
    return SampledOrders(scorer, reference, orders, seed)


def _directions(scorer: Scorer, width: int) -> np.ndarray | None:
    """(outputs, width): how what is explained follows the model's own scores, if it is affine in them."""
    trials = np.random.default_rng(0).normal(size=(8, width)) * np.geomspace(1, 100, 8)[:, None]
    scores = apply_steps(scorer.predictor.steps, np.vstack([np.zeros(width), np.eye(width), trials]))
    origin, units, found = np.split(scorer.outcome.each_explained(scores), [1, 1 + width])
    return (units - origin).T if np.allclose(origin + trials @ (units - origin), found, 1e-9, 1e-9) else None


def _affordable_orders(references: int, inputs: int) -> int:
    usual, wide = _USUAL_BUDGET // (2 * inputs), _WIDE_BUDGET // (2 * inputs)
    orders = max(min(usual, _MOST_ORDERS), min(wide, _ENOUGH_ORDERS), _FEWEST_ORDERS)
    return orders if orders < references else orders - orders % references


class _Design:
    """Paths from encoded reference rows to a row, and how the values along them become credits."""

    starts: np.ndarray  # (paths,) reference rows
    steps: np.ndarray  # (paths, steps) as in Mixtures
    weight = 1.0  # of its credits, in a plan

    def __init__(self, scorer: Scorer, reference: np.ndarray) -> None:
        self.scorer, self.reference = scorer, reference
        self._of_reference = scorer.outcome.each_explained(scorer.of_encoded(reference))

    def credits(self, rows: np.ndarray, outputs: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """As those of a plan, for encoded rows."""
        scorer, outcome = self.scorer, self.scorer.outcome
        # For each of the results, the output that each row explains.
        wanted = np.tile(outputs[:, None], len(rows)) if places is None else outputs[None, places]
        ends = outcome.each_explained(scorer.of_encoded(rows))[np.arange(len(rows)), wanted]
        edges = [0, *np.flatnonzero(np.diff(wanted[0])) + 1, len(rows)]
        totals = np.zeros((len(wanted), scorer.inputs, len(rows)))
        for part, scores in scorer.walked(self.reference[self.starts], rows, self.steps):
            paths = np.empty((len(wanted), len(scores), self.steps.shape[1] + 2, len(rows)))
            # Both ends are in double precision, so the credits add up whatever the rounding between them.
            paths[:, :, 0] = self._of_reference[self.starts[part]][:, wanted].swapaxes(0, 1)
            paths[:, :, -1] = ends[:, None]
            if len(wanted) > 1:
                paths[:, :, 1:-1] = np.moveaxis(outcome.each_explained(scores), -1, 0)[outputs]
            else:
                for first, last in pairwise(edges):
                    paths[0, :, 1:-1, first:last] = outcome.explained(scores[:, :, first:last], wanted[0, first])
            totals += self._share_out(paths, part)
        return totals.swapaxes(1, 2) / len(self.starts)

    def _share_out(self, paths: np.ndarray, part: slice) -> np.ndarray:
        """(outputs, inputs, rows) summed over some paths, from (outputs, paths, points along a path, rows)."""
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

    def _share_out(self, paths: np.ndarray, part: slice) -> np.ndarray:
        return self._weights.T @ (paths - paths[:, :, :1]).sum(axis=1)


class SampledOrders(_Design):
    """Each order is also walked backwards, which makes the mean exact for interactions of two inputs."""

    def __init__(self, scorer: Scorer, reference: np.ndarray, count: int, seed: int = 0) -> None:
        super().__init__(scorer, reference)
        rng, size, inputs = np.random.default_rng(seed), len(reference), scorer.inputs
        rounds, turns = np.divmod(np.arange(count), size)
        # A reference row's orders are rotations of one another, so that three inputs take turns in the middle.
        fresh, rotations = np.divmod(rounds, _ROTATIONS)
        places = (np.arange(inputs) + (rotations * inputs // (rotations.max() + 1))[:, None]) % inputs
        orders = np.take_along_axis(rng.random((fresh[-1] + 1, size, inputs)).argsort()[fresh, turns], places, axis=1)
        orders = np.vstack([orders, orders[:, ::-1]])
        self.starts, self.steps = np.tile(rng.permutation(size)[turns], 2), orders[:, :-1]
        self._places = orders.argsort()

    def _share_out(self, paths: np.ndarray, part: slice) -> np.ndarray:
        return np.diff(paths, axis=2)[:, np.arange(paths.shape[1])[:, None], self._places[part]].sum(axis=1)
