"""One way to compile a kernel, and the array types that kernels exchange."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk and release the GIL, so that plain threads run kernels in parallel."""
    import numba  # here, so that modules without kernels start quickly

    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def in_parallel(work: Callable[[int, int], object], size: int, grain: int) -> None:
    """Call `work(low, high)` over `range(size)` in pieces of `grain`, on every core if there are several."""
    lows = range(0, size, grain)
    if len(lows) == 1:
        work(0, size)
        return
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda low: work(low, min(low + grain, size)), lows))
