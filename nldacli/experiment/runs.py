"""One run: a model fitted on one split and tested. It is sent to workers, and its settings are its key."""

import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.data.splits import Split, SplitKind, make_split
from nldacli.errors import InputError, TrainingError
from nldacli.evidence.curves import ranking_curves
from nldacli.evidence.figures import figures_of
from nldacli.evidence.tested import Tested
from nldacli.models.archive import SavedModel, model_bytes
from nldacli.models.interface import Fit
from nldacli.models.kinds import kind_of
from nldacli.models.network.history import HistoryOptions
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import Predictor, fit_predictor
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult

BEST_MEMBER = "-best-member"
_REPEATS_WITH_CURVES = 5
_POINTS_SHOWN = 1500


class Job(Protocol):
    def settings(self) -> Any:
        """All that the outcome depends on, besides the data and the code."""

    def perform(self, data: Dataset, threads: int) -> RunResult: ...


# Takes the share of the current job that is done. A job reads it here, so that one with nothing to report ignores it.
job_progress: ContextVar[Callable[[float], None] | None] = ContextVar("job_progress", default=None)


def attempt(job: Job, data: Dataset, threads: int = 1, progress: Callable[[float], None] | None = None) -> RunResult:
    """A failure is an outcome too, so that the other runs go on."""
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

    @property
    def seed(self) -> int:
        return int(np.random.SeedSequence([self.spec_seed, self.repeat, self.fold]).generate_state(1)[0])

    @property
    def columns(self) -> dict[str, int]:
        return {"repeat": self.repeat, "fold": self.fold}

    def split(self, data: Dataset) -> Split:
        settings: dict[str, Any] = {"folds": self.folds, "test_share": self.test_share, "seed": self.spec_seed}
        return make_split(data, self.kind, **settings, **self.columns)


@dataclass(frozen=True)
class Run:
    options: ModelOptions
    draw: Draw
    tracing: HistoryOptions | None
    is_final: bool  # fitted on all training rows, and saved

    def settings(self) -> Any:
        return [self.options.model_dump(), self.draw, self.tracing and self.tracing.model_dump(), self.is_final]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        split = self.draw.split(data)
        fit, seconds = timed_fit(self.options, data, split, self.draw.seed, threads, self.tracing, job_progress.get())
        results = {"": tested(fit, data, split, seconds)}
        if fit.best_member is not None:
            results[BEST_MEMBER] = tested(fit.best_member, data, split, None)
        if not self.is_final:
            return RunResult({"results": results})
        model = None if kind_of(self.options).archive is None else model_bytes(SavedModel.of(fit.model, data))
        return RunResult({"results": results, "points": _points(fit.model, data, split.test)}, model)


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


def tested(fit: Fit, data: Dataset, split: Split, seconds: float | None) -> dict[str, Any]:
    prediction, actual = fit.model.predict(data.inputs, split.test), data.target[split.test]
    weights = np.ones(len(actual)) if data.weights is None else data.weights[split.test]
    if not all(np.isfinite(part).all() for part in prediction if part is not None):
        raise TrainingError("the model's outputs are not finite on the test rows")
    rows = Tested(actual, *prediction, weights, None if data.classes is None else len(data.classes))
    figures, by_class = figures_of(rows)
    sizes = {"seconds": seconds, "train_rows": len(split.train), "test_rows": len(split.test)}
    result = {"figures": fit.details | figures | sizes, "history": fit.history}
    if classes := rows.classes:
        with_curves = split.repeat < _REPEATS_WITH_CURVES
        hits, cells = actual == prediction.values, actual * classes + prediction.values
        tallies = np.bincount(actual[hits], weights[hits], classes), rows.class_weights
        result["confusion"] = np.column_stack(np.unique(cells, return_counts=True)).tolist()
        result["tallies"] = [part.tolist() for part in (*tallies, np.bincount(prediction.values, weights, classes))]
        result["rankings"] = [
            {"class": label}
            | {name: values[label] for name, values in by_class.items()}
            | {n: y.round(4).tolist() for n, y in ranking_curves(ranking).items() if with_curves}
            for label in rows.present
            if (ranking := rows.one_class(label).ranking) is not None
        ]
    return result


def shown_rows(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Few enough rows to plot, with every class's share capped so that a rare one is seen whole."""
    labels = np.zeros(len(rows), int) if data.classes is None else data.target[rows]
    present = np.unique(labels)
    most, rng = max(10, _POINTS_SHOWN // len(present)), np.random.default_rng(0)
    return np.sort(np.concatenate([rng.permutation(rows[labels == label])[:most] for label in present]))


def _points(predictor: Predictor, data: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    rows = shown_rows(data, rows)
    if data.classes is None:
        columns = {"actual": data.target[rows, 0], "predicted": predictor.predict(data.inputs, rows).values[:, 0]}
    elif predictor.projects:
        y = predictor.transform(data.inputs, rows)[:, :2]
        columns = {"class": np.array(data.classes)[data.target[rows]]} | dict(zip(("y1", "y2"), y.T, strict=False))
    else:
        return []
    columns = {"row": rows + 1} | columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
