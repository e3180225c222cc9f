"""Matrix products over one block of rows, cut into register tiles."""

import numpy as np
from numba import intp

from nldacli.kernels.compiling import borrowed, helper, shared_helper
from nldacli.kernels.tiles import (
    DOT_HEIGHT,
    DOT_WIDTH,
    LINE_BYTES,
    PRODUCT_HEIGHT,
    VECTOR_BYTES,
    dot_tile,
    product_tile,
)


@helper
def _pace(block: np.ndarray, turns: int) -> int:
    """The bytes a turn that fetch one more block and no further: the rest would only push useful lines out."""
    return min(LINE_BYTES, block.nbytes // max(turns, 1) + 1)


@shared_helper
def multiply(matrix: np.ndarray, source: np.ndarray, target: np.ndarray, rows: int) -> None:
    """target[:M, :rows] = matrix @ source[:K, :rows], for a matrix of M × K."""
    matrix, source, target = borrowed((matrix, source, target))
    height, width = matrix.shape
    tiles = -(-height // PRODUCT_HEIGHT)
    turn, lines = intp(0), -(-2 * VECTOR_BYTES * width // (LINE_BYTES * tiles))  # one more block in all
    for first in range(0, height, PRODUCT_HEIGHT):
        turn = product_tile(matrix, source, target, first, min(PRODUCT_HEIGHT, height - first), rows, turn, lines)


@shared_helper
def add_dots(
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    rows: int,
    symmetric: np.bool_,
    blocks: tuple[np.ndarray, np.ndarray],
) -> None:
    """out += left[:M, :rows] @ right[:K, :rows].T, for `out` of M × K. If symmetric, only its lower triangle holds.

    What follows each of `blocks` is fetched from memory meanwhile.
    """
    height, width = out.shape
    tiles = -(-height // DOT_HEIGHT) * -(-width // DOT_WIDTH) // (1 + symmetric)
    turn, turns = intp(0), tiles * rows * left.itemsize // VECTOR_BYTES
    fetches = (blocks[0], _pace(blocks[0], turns)), (blocks[1], _pace(blocks[1], turns))
    for top in range(0, height, DOT_HEIGHT):
        bottom = min(top + DOT_HEIGHT, height)
        end = bottom if symmetric else width
        for side in range(0, end, DOT_WIDTH):
            turn = dot_tile(left, right, out, top, side, bottom - top, min(DOT_WIDTH, end - side), rows, turn, fetches)
