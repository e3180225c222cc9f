"""What a careful user would write instead of our kernels: log J3 of one tanh layer, with V eliminated."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)

Evaluate = Callable[[], tuple[Any, Any]]


def log_criterion(xp: Any, weights: Any, x: Any, scores: Any) -> Any:
    """`x` ends in a column of ones, and `scores` has a row for each of its rows."""
    h = xp.tanh(x @ weights.T)
    h = h - h.mean(0)
    covariance = h.T @ scores
    return -xp.log((covariance * xp.linalg.solve(h.T @ h, covariance)).sum() / len(x))


def by_hand(xp: Any, weights: Any, x: Any, scores: Any) -> tuple[Any, Any]:
    """The value and its derived gradient, in place where the library allows it."""
    h = xp.tanh(x @ weights.T)
    mean = h.mean(0)
    covariance = h.T @ scores / len(x)
    regression = xp.linalg.solve(h.T @ h / len(x) - xp.outer(mean, mean), covariance)
    explained = (covariance * regression).sum()
    errors = h @ regression
    errors -= scores
    errors -= mean @ regression
    deltas = errors @ (regression.T * (2 / (len(x) * explained)))
    h *= h
    h *= deltas
    deltas -= h
    return -xp.log(explained), deltas.T @ x


def versions(weights: np.ndarray, x: np.ndarray, scores: np.ndarray) -> Iterator[tuple[str, Evaluate]]:
    """Each library in more than one way. The fastest of them counts."""
    for order in "CF":
        arrays = [np.asarray(array, order=order) for array in (weights, x, scores)]
        yield "NumPy", lambda arrays=arrays: by_hand(np, *arrays)

    tensors = [torch.from_numpy(array) for array in (weights, x, scores)]
    leaf = tensors[0].clone().requires_grad_()

    def autograd() -> tuple[Any, Any]:
        value = log_criterion(torch, leaf, *tensors[1:])
        return value.detach(), torch.autograd.grad(value, leaf)[0]

    yield "PyTorch", autograd
    yield "PyTorch", torch.inference_mode()(lambda: by_hand(torch, *tensors))

    placed = [jnp.asarray(array) for array in (weights, x, scores)]
    for function in (jax.value_and_grad(lambda *a: log_criterion(jnp, *a)), lambda *a: by_hand(jnp, *a)):
        yield "JAX jit", lambda compiled=jax.jit(function): jax.block_until_ready(compiled(*placed))  # noqa: B008


def products(size: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    """A product of square matrices in each library, as their BLAS may suit the processor more or less well."""
    product = jax.jit(jnp.matmul)
    for name, dtype in ("dgemm", "f8"), ("sgemm", "f4"):
        for convert in (np.asarray, torch.from_numpy):
            left, right = map(convert, np.ones((2, size, size), dtype))
            yield name, lambda left=left, right=right: left @ right
        square = jnp.ones((size, size), dtype)
        yield name, lambda square=square: product(square, square).block_until_ready()


class _Reached(Exception):
    pass


def torch_fit(weights: np.ndarray, x: np.ndarray, scores: np.ndarray, target: float, iterations: int) -> bool:
    """PyTorch's L-BFGS, with our memory and line search conditions. Whether J3 fell to the target."""
    leaf, table = torch.tensor(weights, requires_grad=True), [torch.from_numpy(x), torch.from_numpy(scores)]
    optimiser = torch.optim.LBFGS(
        [leaf], max_iter=iterations, history_size=20, line_search_fn="strong_wolfe", tolerance_change=0
    )

    def closure() -> Any:
        optimiser.zero_grad()
        value = log_criterion(torch, leaf, *table)
        if value.item() <= np.log(target):
            raise _Reached
        value.backward()
        return value

    try:
        optimiser.step(closure)
    except _Reached:
        return True
    return False
