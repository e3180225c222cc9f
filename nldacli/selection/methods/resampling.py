"""The cross-fitted resampling test: does the error on unseen rows rise when an input is redrawn from the others?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from nldacli.models.interface import Sample
from nldacli.models.network.recipe import Trials, stage_epochs
from nldacli.models.network.trainer import TrainedNetwork, Trainer
from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.methods.resampling_draws import conditional_draws
from nldacli.selection.methods.wald import wald
from nldacli.selection.network.inputs import EncodedTest, Inputs
from nldacli.selection.network.trained import shape_for_input_tests
from nldacli.selection.problem import Problem

# Row i helps to fit the network that row j is tested on, and j that of i. For an irrelevant input the two terms are
# alike, which can double the variance of the mean.
_CROSS_FITTING = 2.0
_ONE_AT_A_TIME = 25  # with more inputs than this, several may go in a step
_UNRELATED = 0.5  # the largest correlation between two that go together
_MOST_WALD_WORK = 3e10  # rows × outputs × weights², for the statistic shown beside the resampling test


def resampling(
    sample: Sample,
    networks: Sequence[TrainedNetwork],
    held: Sequence[np.ndarray],
    spans: Sequence[range],
    rng: np.random.Generator,
) -> list[Verdict]:
    """`held` are the rows that each network has not seen."""
    priors, unseen = sample.priors, sample.subset(np.concatenate(held))
    indicators = np.eye(len(priors))[unseen.target]
    cuts = np.cumsum([len(rows) for rows in held])[:-1]

    def losses(x: np.ndarray) -> np.ndarray:
        """‖Uᵀh − s‖², written with the estimates of the class indicators, which are cut to [0, 1]."""
        estimates = np.vstack([net.estimates(part) for net, part in zip(networks, np.split(x, cuts), strict=True)])
        return (estimates.clip(0, 1) - indicators) ** 2 @ (1 / priors)

    before, verdicts = losses(unseen.x), []
    inflation = 1 + (_CROSS_FITTING - 1) * (len(held) > 1) * len(unseen.x) / len(sample.x)
    for span in spans:
        x, rises = unseen.x.copy(), []
        for draw in conditional_draws(unseen.x, span, rng):
            x[:, span] = draw
            rises.append(losses(x) - before)
        verdicts.append(_mean_above_zero(np.mean(rises, axis=0), unseen, inflation))
    return verdicts


def _mean_above_zero(rises: np.ndarray, rows: Sample, inflation: float) -> Verdict:
    """A one-sided t-test, in which the rows of a group count as one."""
    shares = np.full(len(rises), 1 / len(rises)) if rows.weights is None else rows.weights / rows.weights.sum()
    mean = float(shares @ rises)
    terms = shares * (rises - mean)
    if rows.groups is not None:
        terms = np.bincount(np.unique(rows.groups, return_inverse=True)[1], terms)
    error = np.sqrt(inflation * (terms @ terms) * len(terms) / max(1, len(terms) - 1))
    if len(terms) < 2 or not error > 1e-14:
        return Verdict(0.0, 1.0, {"loss_rise": mean})
    return Verdict(float(mean / error), float(stdtr(len(terms) - 1, -mean / error)), {"loss_rise": mean})


class ResamplingTest(EncodedTest):
    """A network for each fold. After a drop each is retrained from its own weights, so it never sees its fold."""

    def __init__(self, problem: Problem) -> None:
        inputs, options, seed = Inputs.of(problem, problem.parts), problem.network, problem.seed
        super().__init__(inputs)
        self._options, self._seed, self._rng = options, seed, np.random.default_rng(seed)
        self._trials = Trials(options, shape_for_input_tests(options, inputs), inputs.sample, seed)
        self._networks = self._trials.ranked_stages()[0].networks

    def verdicts(self) -> list[Verdict]:
        sample, spans, network = self.inputs.sample, self.inputs.spans, self._networks[0]
        verdicts = resampling(sample, self._networks, self._trials.held, spans, self._rng)
        size = network.shape.size
        if (len(sample.x) * len(sample.priors) + 10 * size) * size**2 <= _MOST_WALD_WORK:
            trainer = Trainer.on(self._options, network.shape, sample)
            whole = trainer.train(network.weights, network.penalty)
            for verdict, beside in zip(verdicts, wald(trainer, whole, self._options.criterion, 0, spans), strict=True):
                verdict.details.update(wald_statistic=beside.statistic, **beside.details)
        return verdicts

    def droppable_together(self, parts: list[int]) -> list[int]:
        """Each of two near-copies looks irrelevant beside the other, so related inputs never go in one step."""
        most = min(len(parts) // 3, len(self.kept) - _ONE_AT_A_TIME)
        if most < 2:
            return parts[:1]
        with np.errstate(invalid="ignore", divide="ignore"):
            related = np.abs(np.corrcoef(self.inputs.sample.x.T)) > _UNRELATED
        chosen = parts[:1]
        for part in parts[1:]:
            pairs = np.ix_(self.inputs.columns_of([part]), self.inputs.columns_of(chosen))
            if len(chosen) < most and not related[pairs].any():
                chosen.append(part)
        return chosen

    def drop(self, parts: list[int]) -> None:
        columns, is_chosen = self.inputs.columns_of(parts), self._options.fixed_penalty is None
        super().drop(parts)
        shapes, starts = zip(*(net.shape.without(net.weights, 0, columns) for net in self._networks), strict=True)
        self._trials = Trials(self._options, shapes[0], self.inputs.sample, self._seed)
        epochs = 2 * stage_epochs(self._options) if is_chosen else None
        self._networks = self._trials.stage(list(starts), self._networks[0].penalty, epochs, None, is_chosen).networks

    def snapshot(self) -> Snapshot:
        return Snapshot(self.inputs.table_columns, self._networks[0].shape.widths[1:], None, None)
