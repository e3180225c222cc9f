"""The vector work of one L-BFGS iteration, which in NumPy would cost more than a small network's gradient."""

import numpy as np

from nldacli.kernels.compiling import kernel, summing_helper


@summing_helper
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def remember(
    memory: np.ndarray,
    count: int,
    before: np.ndarray,
    after: np.ndarray,
    slope_before: np.ndarray,
    slope_after: np.ndarray,
) -> int:
    """Store a step and its change of gradient in the ring `memory` (pairs, 2, weights), if it curves upwards."""
    curvature = 0.0
    for i in range(len(before)):
        curvature += (after[i] - before[i]) * (slope_after[i] - slope_before[i])
    if not curvature > 1e-300:
        return count
    slot = count % len(memory)
    for i in range(len(before)):
        memory[slot, 0, i] = after[i] - before[i]
        memory[slot, 1, i] = slope_after[i] - slope_before[i]
    return count + 1


@kernel
def two_loop(memory: np.ndarray, count: int, gradient: np.ndarray) -> np.ndarray:
    """Minus the gradient times the inverse Hessian that the remembered pairs imply."""
    pairs, size = min(count, len(memory)), len(gradient)
    direction, notes = np.empty(size), np.empty(2 * pairs)
    for i in range(size):
        direction[i] = -gradient[i]
    for age in range(pairs):
        step, change = memory[(count - 1 - age) % len(memory), 0], memory[(count - 1 - age) % len(memory), 1]
        notes[pairs + age] = _dot(step, change)
        share = notes[age] = _dot(step, direction) / notes[pairs + age]
        for i in range(size):
            direction[i] -= share * change[i]
    for age in range(pairs - 1, -1, -1):
        step, change = memory[(count - 1 - age) % len(memory), 0], memory[(count - 1 - age) % len(memory), 1]
        if age == pairs - 1:
            newest = memory[(count - 1) % len(memory), 1]
            scale = notes[pairs] / _dot(newest, newest)
            for i in range(size):
                direction[i] *= scale
        share = notes[age] - _dot(change, direction) / notes[pairs + age]
        for i in range(size):
            direction[i] += share * step[i]
    return direction
