"""A model of any kind together with its encoder, its steps and its decision: what is tested, saved and applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.columns.encoding import MOST_FLAGGED_LEVELS, Encoder, Scaling, ScoreEncoding
from nldacli.data.dataset import Dataset
from nldacli.errors import InputError
from nldacli.models.baselines import Peer
from nldacli.models.cutoffs import Cutoff, ScoredRows, choose_cutoff, holds_out_enough, with_held_out
from nldacli.models.decisions import Decision
from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.kinds import kind_of
from nldacli.models.level_scores import fit_scores, score_count, unexplained
from nldacli.models.network.history import History, HistoryOptions
from nldacli.models.network.shape import row_blocks
from nldacli.models.options import ModelOptions
from nldacli.models.spread import Spread, fit_spreads
from nldacli.models.steps import Step, apply_steps
from nldacli.targets.interface import USUAL_LEVEL, Outcome, Values

_ROWS_AT_ONCE = 65_536


class Prediction(NamedTuple):
    values: np.ndarray  # (rows,) classes, or (rows, outputs)
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    model: Any
    outcome: Outcome
    decision: Decision | None = None  # None where the model makes its own
    steps: tuple[Step, ...] = ()  # from the model's scores to those that are reported
    spreads: tuple[Spread, ...] = ()  # one for each output, if predictions have intervals

    def predict(self, inputs: np.ndarray, rows: np.ndarray | None = None, level: float | None = None) -> Prediction:
        """Given a level, a model that has intervals puts their `bounds` after its values."""
        blocks = self._by_blocks(lambda x: self._predict_encoded(x, level), inputs, rows)
        values, probabilities = zip(*blocks, strict=True)
        return Prediction(np.concatenate(values), None if probabilities[0] is None else np.concatenate(probabilities))

    def at_horizons(self, horizons: Sequence[float]) -> "Predictor":
        """For a time to an event: with risks by other times. Giving none leaves it as it is."""
        return replace(self, outcome=self.outcome.with_horizons(horizons)) if horizons else self

    def transform(self, inputs: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        return np.concatenate(self._by_blocks(self.model.project, inputs, rows))

    @property
    def projects(self) -> bool:
        return self.classifies and hasattr(self.model, "project") and self.model.vectors.size > 0

    @property
    def classifies(self) -> bool:
        return self.outcome.has_classes

    @property
    def has_formula(self) -> bool:
        return not isinstance(self.model, Peer)

    def scores(self, x: Values) -> Values:
        """Of encoded inputs, after the steps. Prediction, reasons and export all take them from here."""
        return apply_steps(self.steps, self.model.scores(x))

    def expected(self, x: np.ndarray) -> np.ndarray:
        """The probabilities, or the predicted values, of encoded inputs."""
        return self.outcome.expected(self.scores(x)) if self.has_formula or self.steps else self.model.expected(x)

    def checked_level(self, asked: float | None) -> float:
        """The level of the intervals: the usual one, unless the user asks for one that this model can give."""
        if asked is None:
            return USUAL_LEVEL
        if not self.outcome.has_intervals:
            raise InputError(f"A level is for a quantity's intervals, and this model predicts {self.outcome.noun}.")
        if not self.spreads:
            raise InputError(
                "This model has no intervals: it is of an earlier release, or had too few cases to hold any out. "
                "Fit it again, on more cases if need be."
            )
        if not 0 < asked < 1:
            raise InputError(f"The level of an interval is a share between 0 and 1, such as 0.9, and not {asked:g}.")
        return asked

    def bounds(self, x: Values, expected: Values, level: float) -> list[Values]:
        """The low and the high of each output in turn, each (rows, 1)."""
        pairs = (spread.bounds(x, expected[:, [output]], level) for output, spread in enumerate(self.spreads))
        return [bound for pair in pairs for bound in pair]

    def nearness(self, x: Values) -> Values:
        """(rows, classes). The largest in each row is that of the class whose projected mean is nearest."""
        centre = self.model.class_means.mean(axis=0)
        means = self.model.class_means - centre
        return (self.model.project(x) - centre) @ means.T - (means**2).sum(axis=1) / 2

    def _by_blocks(self, apply: Callable[[np.ndarray], Any], inputs: np.ndarray, rows: np.ndarray | None) -> list[Any]:
        if rows is None:
            return [apply(self.encoder.encode(inputs[part])) for part in row_blocks(len(inputs), _ROWS_AT_ONCE)]
        return [apply(self.encoder.encode(inputs, rows[part])) for part in row_blocks(len(rows), _ROWS_AT_ONCE)]

    def _predict_encoded(self, x: np.ndarray, level: float | None) -> Prediction:
        expected = self.expected(x)
        if level is not None and self.spreads:
            return Prediction(np.hstack([expected, *self.bounds(x, expected, level)]))
        if not self.classifies:
            return Prediction(expected)
        if self.decision is None:
            return Prediction(self.model.estimator.predict(x), expected)
        if self.decision.costs is None:
            return Prediction(self.nearness(x).argmax(axis=1), expected)
        return Prediction(self.decision.labels(expected), expected)


def encoded_sample(
    data: Dataset,
    rows: np.ndarray,
    scaling: Scaling,
    most_flagged_levels: int = MOST_FLAGGED_LEVELS,
    threads: int = 1,
    dtype: str = "float64",
) -> tuple[Encoder, Sample]:
    levels = {index: len(column.categories or ()) for index, column in enumerate(data.columns)}
    most = max(most_flagged_levels, data.outcome.flagged_levels)
    scored = [index for index, count in levels.items() if count > most]
    blank = ScoreEncoding(np.zeros((1, score_count(data.outcome))))
    encoder = Encoder.fit(data.inputs, data.columns, rows, scaling, dict.fromkeys(scored, blank), threads)
    sample = _sample(data, rows, encoder, threads, dtype)
    if not scored:
        return encoder, sample
    codes, spans, residuals = list(encoder.codes), encoder.spans, unexplained(sample)
    for index in scored:
        codes[index], sample.x[:, spans[index]] = fit_scores(data.inputs[rows, index], levels[index], residuals, sample)
    return Encoder(tuple(codes)), sample


def _sample(data: Dataset, rows: np.ndarray, encoder: Encoder, threads: int = 1, dtype: str = "float64") -> Sample:
    weights = None if data.weights is None else data.weights[rows] / data.weights[rows].mean()
    groups = None if data.cases.units is None else data.cases.units[rows]
    if groups is not None and not np.ptp(groups):  # as in a series' first window: its halves must test each other
        groups = 2 * np.arange(len(rows)) // len(rows)
    return Sample(encoder.encode(data.inputs, rows, threads, dtype), data.target[rows], data.outcome, weights, groups)


def _sample_for(
    options: ModelOptions, data: Dataset, rows: np.ndarray, threads: int, dtype: str
) -> tuple[Encoder, Sample]:
    if own := options.own_encodings(data, rows):
        encoder = Encoder.fit(data.inputs, data.columns, rows, options.chosen_scaling, own)
        return encoder, _sample(data, rows, encoder)
    if not options.takes_plain_inputs:
        return encoded_sample(data, rows, options.chosen_scaling, options.most_flagged_levels, threads, dtype)
    encoder = Encoder.plain(data.inputs, data.columns, rows)
    categorical = tuple(index for index, column in enumerate(data.columns) if column.categories is not None)
    return encoder, replace(_sample(data, rows, encoder), categorical=categorical)


def fit_predictor(
    options: ModelOptions,
    data: Dataset,
    rows: np.ndarray,
    seed: int,
    *,
    threads: int = 1,
    tracing: HistoryOptions | None = None,
    test_accuracy: Callable[[Predictor], float] | None = None,
    progress: Callable[[float], None] | None = None,
    kind: Kind | None = None,
) -> Fit:
    """Fit on these rows and no others. The result's `model` is a Predictor, as is its best member's.

    `kind` takes the place of the options' own.
    """
    dtype = options.encoded_precision(len(rows)) if kind is None else "float64"
    encoder, sample = _sample_for(options, data, rows, threads, dtype)
    kind, goal, classes = kind or kind_of(options), options.cutoff_goal, data.classes or ()
    unfitted = Predictor(encoder, None, sample.outcome)
    if sample.outcome.has_classes:
        decision = options.decision(classes, sample.priors)
        if decision is not None and goal is not None:
            threshold = goal.value if goal.option == "threshold" else None
            decision = replace(decision, positive=data.positive, cutoff=threshold)
        unfitted = replace(unfitted, decision=decision, steps=options.steps(classes, sample.priors))

    def predictor_of(fit: Fit) -> Predictor:
        return replace(unfitted, model=fit.model, steps=fit.steps + unfitted.steps)

    watch = None if test_accuracy is None else lambda fit: test_accuracy(predictor_of(fit))
    history = None if tracing is None else History(tracing, watch)
    fit = kind.fit(options, sample, FitContext(seed, threads, history, progress=progress))
    if goal is not None and goal.option != "threshold" and data.positive is not None:
        if fit.held_out is not None and not holds_out_enough(fit.held_out, goal, sample, data.positive):
            fit = replace(fit, held_out=None)
        fit = with_held_out(fit, lambda part: kind.fit(options, part, FitContext(seed, threads)), sample, seed)

    def finish(fit: Fit) -> Fit:
        predictor = predictor_of(fit)
        if sample.outcome.has_intervals and fit.held_out is not None:
            predictor = replace(predictor, spreads=fit_spreads(sample, fit.held_out, seed, not kind.is_constant))
        if goal is None or predictor.decision is None:
            return replace(fit, model=predictor)
        cutoff = Cutoff(goal.value)
        if goal.option != "threshold" and fit.held_out is not None:
            shares = options.expected_shares(classes, sample.priors)
            held_out = replace(fit.held_out, scores=apply_steps(unfitted.steps, fit.held_out.scores))
            cutoff = choose_cutoff(goal, _score_held_out(predictor, sample, held_out, shares))
        details = fit.details | {"threshold": cutoff.probability}
        if cutoff.attainable_share is not None:
            details["attainable_share"] = cutoff.attainable_share
        predictor = replace(predictor, decision=replace(predictor.decision, cutoff=cutoff.probability))
        return replace(fit, model=predictor, details=details)

    return replace(finish(fit), best_member=fit.best_member and finish(fit.best_member))


def _score_held_out(predictor: Predictor, sample: Sample, held_out: HeldOut, class_shares: np.ndarray) -> ScoredRows:
    assert predictor.decision is not None
    positive, held = predictor.decision.positive, sample.subset(held_out.rows)
    inner, final = predictor.outcome.expected(held_out.scores), predictor.expected(held.x)
    # The held-out rows of a large table may favour a rare class, and the user's priors may differ from the table's.
    weights = held.row_weights * class_shares[held.target] / np.bincount(held.target, held.row_weights)[held.target]
    return ScoredRows(
        inner[:, positive], final[:, positive], held_out.folds, held.groups, weights, held.target == positive
    )
