"""One run: a model fitted on one split and tested. It is sent to workers, and its settings are its key."""

import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.data.splits import Split, SplitKind, make_split, sklearn_split
from nldacli.errors import InputError, TrainingError
from nldacli.evidence.assessment import figures_of
from nldacli.evidence.comparison import Answers, Population, Truth
from nldacli.experiment.axes import fold_axes, has_axes, saved_axes
from nldacli.models.archive import SavedModel, model_bytes
from nldacli.models.interface import Fit
from nldacli.models.kinds import kind_of
from nldacli.models.network.history import HistoryOptions
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor, fit_predictor
from nldacli.models.steps import prior_ratios
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult
from nldacli.targets.interface import USUAL_LEVEL

BEST_MEMBER = "-best-member"
_POINTS_SHOWN = 1500


class Job(Protocol):
    def settings(self) -> Any:
        """All that the result depends on, besides the data and the code."""

    def perform(self, data: Dataset, threads: int) -> RunResult: ...


# Takes the share of the current job that is done. A job reads it here, so that one with nothing to report ignores it.
job_progress: ContextVar[Callable[[float], None] | None] = ContextVar("job_progress", default=None)


def attempt(job: Job, data: Dataset, threads: int = 1, progress: Callable[[float], None] | None = None) -> RunResult:
    """A failure is a result too, so that the other runs go on."""
    context = copy_context()
    context.run(job_progress.set, progress)
    try:
        return context.run(job.perform, data, threads)
    except (TrainingError, InputError) as error:
        return RunResult({"error": str(error)})
    except Exception as error:
        return RunResult({"error": f"{type(error).__name__}: {error}"})


class Draw(NamedTuple):
    """Which split, and so which seed. Models that share a draw share their rows and their first weights."""

    kind: SplitKind
    folds: int
    test_share: float
    spec_seed: int
    repeat: int
    fold: int
    by_sklearn: bool = False

    @property
    def seed(self) -> int:
        return int(np.random.SeedSequence([self.spec_seed, self.repeat, self.fold]).generate_state(1)[0])

    @property
    def columns(self) -> dict[str, int]:
        return {"repeat": self.repeat, "fold": self.fold}

    def split(self, data: Dataset) -> Split:
        if self.by_sklearn:
            return sklearn_split(data, self.folds, self.spec_seed, self.repeat, self.fold)
        settings: dict[str, Any] = {"folds": self.folds, "test_share": self.test_share, "seed": self.spec_seed}
        return make_split(data, self.kind, **settings, **self.columns)


@dataclass(frozen=True)
class Run:
    options: ModelOptions
    draw: Draw
    tracing: HistoryOptions | None
    is_final: bool  # fitted on all training rows, and saved
    is_tested: bool = True  # a final run is tested only where its split is also one of the experiment's

    def settings(self) -> Any:
        tracing = self.tracing and self.tracing.model_dump()
        return [self.options.model_dump(), self.options.foreign_code, self.draw, tracing, self.is_final, self.is_tested]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        split = self.draw.split(data)
        fit, seconds = timed_fit(self.options, data, split, self.draw.seed, threads, self.tracing, job_progress.get())
        results = {"": score_fit(fit, data, split, seconds)} if self.is_tested else {}
        if self.is_tested and fit.best_member is not None:
            results[BEST_MEMBER] = score_fit(fit.best_member, data, split, None)
        record: dict[str, Any] = {"results": results}
        if has_axes(fit.model) and self.is_tested and self.draw.repeat == 0:
            record["fold_axes"] = fold_axes(fit.model, data, split.train, split.test)
        if not self.is_final:
            return RunResult(record)
        if has_axes(fit.model):
            record["saved_axes"] = saved_axes(fit.model, data, split.train, self.options.kind)
        can_save = kind_of(self.options).archive is not None
        model = model_bytes(SavedModel.of(fit.model, data, self.options)) if can_save else None
        details = fit.details | _threshold(fit.model, data)
        points = drawn_points(fit.model, data, split.test)
        return RunResult(record | {"details": details, "points": points}, model)


def timed_fit(
    options: ModelOptions,
    data: Dataset,
    split: Split,
    seed: int,
    threads: int,
    tracing: HistoryOptions | None = None,
    progress: Callable[[float], None] | None = None,
) -> tuple[Fit, float]:
    def test_accuracy(predictor: Predictor) -> float:
        hits = predictor.predict(data.inputs, split.test).values == data.target[split.test]
        return float(np.average(hits, weights=None if data.weights is None else data.weights[split.test]))

    warm_up([options])
    started = time.perf_counter()
    fit = fit_predictor(
        options,
        data,
        split.train,
        seed,
        threads=threads,
        tracing=tracing,
        test_accuracy=test_accuracy,
        progress=progress,
    )
    return fit, time.perf_counter() - started


def truth_of(data: Dataset) -> Truth:
    return Truth(data.outcome, data.target, data.weights, data.cases.units, data.positive)


def score_fit(
    fit: Fit, data: Dataset, split: Split, seconds: float | None, priors: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """The figures of a run, and its answers for the test rows. `priors` are those of a model that was saved earlier."""
    predicted, probabilities = prediction = fit.model.predict(data.inputs, split.test, USUAL_LEVEL)
    if not all(np.isfinite(part).all() for part in prediction if part is not None):
        raise TrainingError("the model's outputs are not finite on the test rows")
    # The answers of all runs stay in memory until the end, so their whole numbers are kept short.
    predicted = predicted.astype(np.int16 if data.outcome.has_classes else float)
    answers = Answers(split.test.astype(np.int32), predicted, probabilities)
    truth = truth_of(data)
    constant = truth.best_constant(split.train if len(split.train) else split.test)
    if len(split.train):
        population = _population_of_fit(fit.model, constant)
    else:
        given = [priors.get(name, 0) for name in data.classes or ()] if priors else []
        population = population_of_new_rows(fit.model, constant, given)
    rows = truth.answered(answers, population=population)
    figures, by_event = figures_of(rows)
    sizes = {"seconds": seconds, "train_rows": len(split.train), "test_rows": len(split.test)}
    figures = fit.details | figures | _threshold(fit.model, data) | sizes
    result = {"figures": figures, "by_event": by_event, "answers": answers, "history": fit.history}
    result |= {"population": population, "constant": population or constant.tolist()}
    if data.outcome.has_classes:
        is_right = rows.actual == predicted
        hits = np.bincount(rows.actual[is_right], rows.weights[is_right], data.outcome.size)
        result["tallies"] = np.array(
            [hits, rows.class_weights, np.bincount(predicted, rows.weights, data.outcome.size)]
        )
    return result


def _population_of_fit(predictor: Predictor, training_shares: np.ndarray) -> Population | None:
    """The priors that the model was given, unless they are the shares of its training rows."""
    ratios = prior_ratios(predictor.steps)
    return None if np.allclose(ratios, 1) else _as_population(ratios * training_shares)


def population_of_new_rows(predictor: Predictor, shares: np.ndarray, priors: list[float]) -> Population | None:
    """The priors, if the new rows' classes are nearer to those of the training sample than to them.

    Otherwise the rows are a cohort, and weights would hide that the priors do not suit it.
    """
    if not priors or not all(priors) or not shares.all():
        return None
    from_priors = np.log(shares / priors)
    from_training = from_priors + np.log(prior_ratios(predictor.steps))
    return _as_population(np.array(priors)) if from_training.var() < from_priors.var() - 1e-9 else None


def _as_population(sizes: np.ndarray) -> Population:
    """Rounded, so that the same priors give the same population in every fold."""
    return tuple(float(f"{share:.10g}") for share in sizes / sizes.sum())


def _threshold(predictor: Predictor, data: Dataset) -> dict[str, float]:
    threshold = None if predictor.decision is None else predictor.decision.threshold(data.positive)
    return {} if threshold is None else {"threshold": threshold}


def shown_rows(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Few enough rows to plot, with every class's share capped so that a rare one is seen whole."""
    labels = data.outcome.split_strata(data.target[rows])
    present = np.unique(labels)
    most, rng = max(10, _POINTS_SHOWN // len(present)), np.random.default_rng(0)
    return np.sort(np.concatenate([rng.permutation(rows[labels == label])[:most] for label in present]))


def drawn_points(predictor: Predictor, data: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    """Predictions beside the truth, for an outcome that has no events."""
    if data.outcome.events:
        return []
    rows = shown_rows(data, rows)
    columns = {
        "row": data.row_numbers[rows],
        "actual": data.outcome.shown_target(data.target[rows], data.classes or ()),
        "predicted": predictor.predict(data.inputs, rows).values[:, 0],
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
