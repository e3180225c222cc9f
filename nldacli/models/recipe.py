"""Every setting of the blend, the default model, and the one function that suits them to a table's shape."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nldacli.models.network.shape import Shape

_EVENTS_PER_INPUT, _VERY_FEW_EVENTS, _MANY_EVENTS = 10, 50, 200
_ROWS_FOR_TWO_LAYERS = 2000
_ROWS_FOR_WIDE_LAYERS = 20_000
_UNITS_PER_CLASS, _MOST_USUAL_UNITS = 4, 96
_MOST_LEAF_VALUES = 2**20  # about 2 MB of a model's file


class FoldPlan(NamedTuple):
    folds: int
    trials: int  # how many of the folds are held out in turn


class PenaltyPath(NamedTuple):
    """The penalties at which networks are trained in turn, each stage starting from the last."""

    penalties: tuple[float, ...]
    # Each stage shifts the penalty towards the inputs that were little used: to 1 / (relative use ** power + floor).
    relevance_power: int = 2
    relevance_floor: float = 0.05
    fresh_share: float = 0.0  # of new random weights at each stage; without them, units that were zeroed stay dead

    def scaled(self, factor: float) -> "PenaltyPath":
        return self._replace(penalties=tuple(factor * penalty for penalty in self.penalties))


class TableShape(NamedTuple):
    rows: int  # that the networks train on
    sampled_rows: int  # that the other parts are fitted to
    inputs: int
    outputs: int  # of the loss
    trials: int
    tests_every_row: bool
    is_least_squares: bool
    trains_in_batches: bool


class Sampling(NamedTuple):
    """The settings that decide on a table's rows, and so come before its shape."""

    least_common_rows: int = 8000  # that are kept of a class which dwarfs the rest
    common_rows_per_other: int = 40
    pilot_penalty: float = 10.0  # of the line that finds that class's hard rows
    most_rows: int = 60_000  # the parts with few coefficients gain little from more
    rows_for_projection: int = 10_000


class Batching(NamedTuple):
    """How the networks of a large table are trained: by Adam, on a batch of its rows at a time."""

    least_table: int = 100_000  # rows
    rows: int = 14_500  # of a batch, at least; fewer would not occupy two threads
    steps_per_epoch: int = 6
    least_share_per_epoch: float = 0.1  # of the batches
    rate: float = 0.04
    inputs_at_full_rate: int = 100  # a step moves every weight about as far, so with more it moves a unit too far


SAMPLING, BATCHING = Sampling(), Batching()


@dataclass(frozen=True)
class Recipe:
    """The fields without a default follow from the table's shape."""

    parts: tuple[str, ...]
    trials: int
    line_patience: int  # stages without a gain; in a spectrum, a quantity can show only at a very weak penalty
    curve_shapes: int  # the most features of one input's curve
    hidden: tuple[int, ...]
    network_paths: tuple[PenaltyPath, ...]
    trains_in_batches: bool
    refits_networks: bool  # on all rows; a large table's have missed only a tenth
    tree_depth: int
    tree_columns: int  # that one tree can split on
    tree_rounds: int  # at most
    head_start: float  # the trees start from this share of the best member of the other parts

    adapts_line: bool = True  # the linear part moves its penalty towards the inputs that it used little
    stages_kept: int = 2  # held-out rows cannot tell neighbouring penalties apart, so each search gives its best two
    curve_pieces: int = 12

    most_rows_for_fisher: int = 500  # with more, logistic regression gains nothing from assuming Gaussian classes
    fisher_shrinkages: tuple[float, ...] = (1.0, 0.1, 0.01, 0.001)  # of the mean variance, added to each

    bumps: int = 100
    bump_sharpness: float = 4.0  # a bump falls to exp(−this) at the median distance between rows
    bump_scale: float = 6.0  # brings the best penalty into the range that is searched

    trees_per_round: int = 8
    tree_rates: tuple[float, float] = (0.04, 0.35)  # of the first round and the last; a weak signal stops early
    tree_patience: int = 4  # rounds without a gain
    longest_step: float = 4.0  # that one row can ask of a round
    leaf_penalty: float = 3.0  # in rows of the usual curvature

    stage_share: float = 0.1  # of an optimiser's usual epochs, for a network's stage
    quiet_noise: float = 0.5  # where less of a quantity's variance is left, the penalties fall in proportion
    most_extensions: int = 3  # further stages at the best penalty
    gain_worth_extending: float = 0.02
    output_penalty_share: float = 0.02  # of the network's penalty, or of the next field if that is more
    least_network_penalty: float = 0.1
    exact_output_share: float = 0.2  # for least squares
    output_iterations: int = 30

    weight_pull: float = 10.0  # the precision of a weight's Gaussian prior; it keeps a small table's blend near a mean
    small_loss: float = 40.0  # a summed held-out loss below this rests on a few hard rows, so the pull grows
    free_share: float = 0.8  # the share of that pull which is lifted from the weights' sum
    loss_to_doubt: float = 3.0  # a member's usual weight falls by e for each so much loss above the best member's,
    most_doubt: float = 2.0  # but at most so many times
    least_weight: float = 0.02  # a lighter member is not worth its size

    def for_few_events(self, may_leave_out: bool) -> "Recipe":
        """They cannot tell which inputs matter, and the networks and bumps would get weight by chance."""
        parts = tuple(part for part in self.parts if not (may_leave_out and part in ("network", "radial")))
        return replace(self, parts=parts, adapts_line=False, most_doubt=0.0)

    def describe(self) -> str:
        """What followed from the table's shape, for runs.csv."""
        settings = {
            "parts": "+".join(self.parts),
            "trials": self.trials,
            "curve_shapes": min(self.curve_shapes, self.curve_pieces),
            "tree_depth": self.tree_depth,
            "tree_columns": self.tree_columns,
            "hidden": "x".join(map(str, self.hidden)),
            "network_paths": len(self.network_paths),
            **({"batch_rows": BATCHING.rows} if self.trains_in_batches else {}),
        }
        return " ".join(f"{name}={value}" for name, value in settings.items())


def plan_folds(counts: np.ndarray, outputs: int) -> FoldPlan:
    """Five folds. A large table holds out only one or two of ten, unless a rare stratum needs all its rows tested."""
    size = counts.sum() * max(1, outputs / 4)  # a row of many classes costs as much as several rows
    if size <= 10_000:
        return FoldPlan(5, 5)
    is_huge = size > 100_000
    usual = FoldPlan(10, 1 if is_huge else 2)
    is_rare, is_hardly_tested = counts.min() < 0.2 * counts.mean(), counts.min() * usual.trials < 250 * usual.folds
    return FoldPlan(5, 2 if is_huge else 5) if is_rare and is_hardly_tested else usual


def plan_for_few_events(events: int, inputs: int) -> FoldPlan | None:
    """For a time to an event: more folds, so that each fold's model loses fewer. None where there are enough."""
    if events >= min(_EVENTS_PER_INPUT * inputs, _MANY_EVENTS):
        return None
    return FoldPlan(20, 20) if events < _VERY_FEW_EVENTS else FoldPlan(10, 10)


def usual_widths(rows: int, classes: int, is_plain: bool) -> tuple[int, ...]:
    if is_plain:  # with no penalty, width is the only guard against overfitting
        return (max(5, 2 * (classes - 1)),)
    for_classes = max(min(_UNITS_PER_CLASS * classes, _MOST_USUAL_UNITS), classes + 8)
    if rows < _ROWS_FOR_TWO_LAYERS:
        return (max(24, for_classes),)
    return max(24 if rows < _ROWS_FOR_WIDE_LAYERS else 48, for_classes), max(12, for_classes)


def blend_widths(rows: int, classes: int) -> tuple[int, ...]:
    """A blend's networks get an output of their own, which tells many classes apart with fewer units than classes."""
    return tuple(min(width, _MOST_USUAL_UNITS) for width in usual_widths(rows, classes, is_plain=False))


def is_wide(rows: int, inputs: int) -> bool:
    """Whether a line for each input is all that can be estimated."""
    return inputs > max(rows, 1000)


def make_recipe(table: TableShape, network: Shape, parts: Collection[str], may_leave_out: bool) -> Recipe:
    cells = table.sampled_rows * table.inputs
    has_only_lines = is_wide(table.sampled_rows, table.inputs)
    is_large = not table.tests_every_row or (table.is_least_squares and table.rows >= _ROWS_FOR_TWO_LAYERS)
    is_idle = {
        "additive": has_only_lines or cells * table.outputs > 5e6,  # the networks and trees learn the curves for less
        "radial": has_only_lines or is_large or cells > 2e6,  # the networks do as well
    }
    # Rising from a weak penalty finds pure interactions, which a strong one never lets begin. Falling from a strong one
    # keeps a weak signal from being drowned in memorised rows.
    rising = PenaltyPath((0.2, 1.0, 4.0, 16.0, 64.0))
    falling = PenaltyPath((100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1), fresh_share=0.3)
    if table.is_least_squares:  # its penalties follow the noise, so fewer of them cover the range
        rising, falling = PenaltyPath((0.3, 3.0)), falling._replace(penalties=(50.0, 10.0, 2.0, 0.4))
    elif table.trains_in_batches:  # so many rows leave the penalty less to do
        rising = PenaltyPath((1.0, 8.0, 64.0))
    can_afford_both = table.rows * network.size * table.trials <= 1e8 and not table.trains_in_batches
    multiply_adds_per_shape = cells * table.trials * max(table.outputs, 2)
    # Least squares cannot grow too sure of a row, as log loss does, so it bears smaller leaves.
    rows_per_leaf, most_depth = (5, 7) if table.is_least_squares else (10, 6)
    depth = int(np.clip(np.log2(table.sampled_rows / rows_per_leaf), 3, most_depth))
    usual_columns = int(np.clip(np.ceil(0.7 * table.inputs), 4, 16))
    leaves_per_round = table.trials * Recipe.trees_per_round * 2**depth * table.outputs
    most_rounds = 60 if table.trials > 1 else 30  # a table that large has many rows to predict, too
    return Recipe(
        parts=tuple(part for part in parts if not (may_leave_out and is_idle.get(part))),
        trials=table.trials,
        line_patience=20 if table.is_least_squares else 2,
        curve_shapes=max(3, int(4e7 / multiply_adds_per_shape)),
        hidden=network.widths[1:],
        network_paths=(rising, falling) if can_afford_both else (rising,),
        trains_in_batches=table.trains_in_batches,
        refits_networks=table.tests_every_row and not table.trains_in_batches,
        tree_depth=depth,
        tree_columns=max(usual_columns, min(table.inputs // 8, 100_000 // table.rows)),
        tree_rounds=int(np.clip(_MOST_LEAF_VALUES // leaves_per_round, 4, most_rounds)),
        head_start=0.4 if table.is_least_squares else 0.0,
    )
