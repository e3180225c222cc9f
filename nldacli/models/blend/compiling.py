"""Compiling the blend's kernels on two cores. Numba compiles one function at a time, so it takes two processes."""

import gc
import importlib
import subprocess
import sys
from functools import cache

import numpy as np

from nldacli.kernels.activation import activated
from nldacli.kernels.compiling import is_cached
from nldacli.kernels.criteria import J3, eliminated
from nldacli.kernels.passes import sum_gradient
from nldacli.kernels.trees import choose_splits
from nldacli.models.blend.fitting import plan_job
from nldacli.models.blend.members import Rows
from nldacli.models.blend.trees import fit_trees
from nldacli.models.interface import FitContext, Sample
from nldacli.models.linear.folds import Folds
from nldacli.models.network.batch import Batch, Passes
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.recipe import FoldPlan
from nldacli.targets.classes import Classes

_X, _LABELS = np.arange(20.0)[:, None], np.arange(20) // 10


@cache
def compile_side_by_side() -> None:
    """Another process leaves half of the kernels in the cache, while this one compiles the passes over the table.

    Whatever is missing afterwards is compiled on first use, so a failure of the other process costs only time.
    """
    if is_cached(sum_gradient) is not False or is_cached(choose_splits):
        return
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL) as other:
        try:
            passes, one = Passes(Batch.of(_X, _LABELS, dtype=np.float32), Shape((1, 1))), np.ones((1, 1), np.float32)
            passes.moments(np.zeros(2))
            passes.gradient(one, np.ones((2, 1), np.float32), one)
            activated(one, 1.0)
            importlib.import_module("scipy.special")  # needed next, and the other process has a little more to do
        except BaseException:
            other.kill()
            raise


if __name__ == "__main__":
    gc.disable()  # compiling makes many objects and little garbage
    eliminated(np.ones((4, 1)), np.ones((2, 1)), np.ones(2), J3, 1.0, np.ones(1, np.float32))
    rng = np.random.default_rng(0)
    rows = Rows(_X, Folds.of(Sample(_X, _LABELS, Classes(2)), rng, FoldPlan(2, 1)))
    fit_trees(plan_job(NldaOptions(kind="nlda"), rows, FitContext(0), rng))
    gc.freeze()  # and so there is nothing to search for at exit
