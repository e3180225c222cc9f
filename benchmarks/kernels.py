"""Our kernels beside NumPy, PyTorch and JAX, on one core: make benchmark

Every version must first give the same numbers. Then they take turns, and each one's best time counts.
"""

import os
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
if hasattr(os, "sched_setaffinity"):  # JAX has no other dependable limit on its threads
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import numpy as np
import peers
from markdown_table import print_table

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.models.network.batch import Batch, Passes, class_scores
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import ProfiledCriterion, Trainer
from nldacli.models.predictor import encoded_sample
from nldacli.models.thesis.alternating import AlternatingCriterion

SHAPES = [(150, 4, 5, 3), (3840, 21, 10, 3), (102_400, 30, 16, 2), (19_968, 16, 64, 26)]  # N, D, K, C
ROUNDS, GEMM_SIZE = 20, 1000
TARGETS, FIT_UNITS, FIT_SEEDS, MOST_ITERATIONS = (0.6, 0.56), 10, range(9), 5000

Cells = dict[str, str]


def best_seconds(versions: Iterable[tuple[str, Callable[[], object]]]) -> dict[str, float]:
    timers = []
    for name, call in versions:
        call()  # it may compile
        timer = timeit.Timer(call)
        timers.append((name, timer, max(1, timer.autorange()[0] // 10)))
    best: dict[str, float] = defaultdict(lambda: np.inf)
    for _ in range(ROUNDS):
        for name, timer, calls in timers:
            best[name] = min(best[name], timer.timeit(calls) / calls)
    return best


def problem(rows: int, inputs: int, units: int, classes: int) -> tuple[np.ndarray, np.ndarray, Shape, np.ndarray]:
    rng, shape = np.random.default_rng(0), Shape((inputs, units))
    labels = rng.integers(classes, size=rows)
    x = rng.normal(size=(rows, inputs)) + 0.5 * rng.normal(size=(classes, inputs))[labels]
    return x, labels, shape, shape.first_weights(rng)


def for_peers(x: np.ndarray, labels: np.ndarray, shape: Shape, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    scores = class_scores(np.bincount(labels) / len(x))[labels]
    return shape.layers(weights)[0], np.column_stack([x, np.ones(len(x))]), scores


def gradient_row(rows: int, inputs: int, units: int, classes: int) -> Cells:
    x, labels, shape, weights = problem(rows, inputs, units, classes)
    double, single = (
        ProfiledCriterion(Passes(Batch.of(x, labels, dtype=dtype), shape), "J3", 0) for dtype in ("f8", "f4")
    )
    point, arrays = double.evaluate(weights), for_peers(x, labels, shape, weights)
    others = list(peers.versions(*arrays))
    singles = [(f"{name}, float32", call) for name, call in peers.versions(*(array.astype("f4") for array in arrays))]
    ours = [("nlda", lambda: double.evaluate(weights)[1:3]), ("nlda, float32", lambda: single.evaluate(weights)[1:3])]
    for name, evaluate in (*ours, *others, *singles):
        value, gradient = evaluate()
        tolerance = 1e-3 if "float32" in name else 1e-7
        np.testing.assert_allclose(np.append(gradient, value), np.append(point.gradient, point.value), atol=tolerance)
    seconds = best_seconds([*ours, *others, *singles, *peers.products(GEMM_SIZE)])
    dgemm_rate, sgemm_rate = (2 * GEMM_SIZE**3 / seconds.pop(name) for name in ("dgemm", "sgemm"))
    # The layer forwards and backwards, half of the scatter, and the read-out both ways. The tanh is not counted.
    operations = rows * units * (4 * (inputs + 1) + units + 1 + 4 * (classes - 1))
    return {f"{name}, µs": f"{1e6 * value:.{1 if value < 1e-4 else 0}f}" for name, value in seconds.items()} | {
        "Times the fastest peer": f"{min(seconds[name] for name, _ in others) / seconds['nlda']:.1f}",
        "The same in float32": f"{min(seconds[name] for name, _ in singles) / seconds['nlda, float32']:.1f}",
        "Share of dgemm": f"{operations / seconds['nlda'] / dgemm_rate:.0%} of {dgemm_rate / 1e9:.0f} GFLOPS",
        "Share of sgemm": f"{operations / seconds['nlda, float32'] / sgemm_rate:.0%} of {sgemm_rate / 1e9:.0f} GFLOPS",
    }


def information_row(rows: int, inputs: int, units: int, classes: int) -> Cells:
    x, labels, shape, weights = problem(rows, inputs, units, classes)
    objective = AlternatingCriterion(Passes(Batch.of(x, labels), shape), "J3")
    point = objective.evaluate(weights)
    layer, with_ones, _ = for_peers(x, labels, shape, weights)
    vectors, priors = point.held.vectors, np.bincount(labels) / rows

    def with_blas() -> np.ndarray:
        h = np.tanh(with_ones @ layer.T)
        y = h @ vectors
        y -= y.mean(axis=0)
        means = np.array([np.bincount(labels, column) for column in y.T]).T / (rows * priors[:, None])
        inverse = np.linalg.inv(y.T @ y / rows)
        deltas = y @ (2 * point.value**2 * inverse @ (means.T * priors @ means) @ inverse @ vectors.T) * (1 - h * h)
        second, mean = np.zeros((shape.size,) * 2), (deltas.T @ with_ones).ravel() / rows
        for start in range(0, rows, 1024):
            z = deltas[start : start + 1024, :, None] * with_ones[start : start + 1024, None]
            z = z.reshape(len(z), -1)
            second += z.T @ z  # NumPy hands this to syrk
        return second / rows - np.outer(mean, mean) + np.outer(point.gradient, point.gradient)

    def ours() -> np.ndarray:
        return objective.information(point, "full").blocks[0]

    np.testing.assert_allclose(ours(), with_blas(), atol=1e-6 * np.abs(ours()).max())
    seconds = best_seconds([("nlda", ours), ("NumPy", with_blas)])
    ratio = {"Times NumPy": f"{seconds['NumPy'] / seconds['nlda']:.1f}"}
    return {f"{name}, µs": f"{1e6 * value:.0f}" for name, value in seconds.items()} | ratio


def whole_fits(target: float) -> dict[str, Cells]:
    """From the same first weights until J3 is at the target. A start that never gets there counts as endless."""
    data = load_dataset(DataSource(name="thyroid"))
    sample = encoded_sample(data, np.arange(data.test_start), "standard")[1]
    shape = Shape((sample.x.shape[1], FIT_UNITS))

    def ours(**method: object) -> Callable[[np.ndarray], bool]:
        options = NldaOptions(kind="nlda", penalty=0, target_value=target, tolerance=0, **method)
        return lambda weights: Trainer.on(options, shape, sample).train_unpenalised(weights).reason == "target"

    fits = {
        "nlda, `lbfgs`": ours(epochs=MOST_ITERATIONS),
        "PyTorch, L-BFGS": lambda weights: peers.torch_fit(
            *for_peers(sample.x, sample.target, shape, weights), target, MOST_ITERATIONS
        ),
        "The thesis's alternation, `bfgs`": ours(optimizer="bfgs", epochs=MOST_ITERATIONS // 30),
        "The thesis's alternation, `natural` with line search": ours(optimizer="natural", line_search=True),
    }
    seconds = defaultdict(list)
    for seed in (0, *FIT_SEEDS):  # the first round only warms up
        for name, fit in fits.items():
            started = time.perf_counter()
            reached = fit(shape.first_weights(np.random.default_rng(seed)))
            seconds[name].append(time.perf_counter() - started if reached else np.inf)
    medians = {name: np.median(values[1:]) for name, values in seconds.items()}
    return {
        name: {
            "Median ms": f"{1000 * median:.0f}",
            "Times `lbfgs`": f"{median / next(iter(medians.values())):.1f}",
            "Starts that got there": f"{np.isfinite(seconds[name][1:]).sum()} of {len(FIT_SEEDS)}",
        }
        for name, median in medians.items()
    }


if __name__ == "__main__":
    for title, row in (("Criterion and gradient", gradient_row), ("Information matrix", information_row)):
        print_table(f"{title}: N, D, K, C", {", ".join(map(str, shape)): row(*shape) for shape in SHAPES})
    for target in TARGETS:
        print_table(f"thyroid, {FIT_UNITS} units, to J3 = {target}", whole_fits(target))
