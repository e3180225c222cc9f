"""The one way in which kernels are compiled."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]
# Of fast-math, only fused multiply-adds: the rest would remove the checks for NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk where that is possible."""
    # Numba's cache misses an edit to a callee in another file, so the entry is named after all the sources.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return _quick_to_load(_safe_across_processes(numba.njit(cache=True, **_OPTIONS)(function)))
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


def _safe_across_processes(compiled: Any) -> Any:
    """Numba numbers a kernel's cached files without a lock, so two processes that compile it for different types can
    take the same number, and one type then gets the other's code. Random numbers cannot collide."""
    with suppress(AttributeError):  # these names are private to Numba, and a test notices if they change
        files = compiled._cache._cache_file
        numbered = files._data_name
        files._data_name = lambda _: numbered(secrets.randbits(48))
    return compiled


def _quick_to_load(compiled: Any) -> Any:
    """Before it reads its cache, Numba imports all that it could compile, a tenth of a short command's time. Machine
    code needs only the runtime, and the compiler imports the rest if it is called."""
    with suppress(AttributeError):  # private names again
        cache = compiled._cache
        load, guard = cache._load_overload, cache._guard_against_spurious_io_errors

        def load_overload(signature: Any, context: Any) -> Any:
            rtsys.initialize(context)
            with guard():
                return load(signature, context)

        cache.load_overload = load_overload
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined and cached with them, and has no Python entry point."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def shared_helper(function: Function) -> Function:
    """A helper too large to copy into each place that calls it."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined_helper(function: Function) -> Function:
    """A helper that calls large ones. Compiled by itself, it would have them all optimised once more."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def is_cached(compiled: Any) -> bool | None:
    """Whether an earlier process has left this kernel's machine code on disk. None where no process can."""
    folder = compiled.stats.cache_path
    return None if folder is None else any(Path(folder).glob(f"*{compiled.__qualname__}*.nbi"))


def summing_helper(function: Function) -> Function:
    """A helper whose sums may be reordered, which lets them vectorise."""
    return numba.njit(no_cpython_wrapper=True, **(_OPTIONS | {"fastmath": {"contract", "reassoc"}}))(function)


@intrinsic
def borrowed(_: Any, arrays: Any) -> Any:
    """Arrays that the caller keeps alive, without their reference counts, which every view would update atomically."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        views = []
        for position, array in enumerate(arrays):
            view = context.make_array(array)(context, builder, builder.extract_value(arguments[0], position))
            view.meminfo = view.meminfo.type(None)
            views.append(view._getvalue())
        return context.make_tuple(builder, arrays, views)

    return arrays(arrays), emit
