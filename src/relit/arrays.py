"""Array types, and the compiler settings of relit's inner loops."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relit.cache import private_folder

type Array = NDArray[Any]
"""Any array. Each function states shapes, types and units in its docstring."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with numba: cached on disk, without the GIL, and free to vectorise.

    NaN and infinity keep their meaning, which numba's blanket `fastmath` would give up.
    """
    import numba

    flags = {"reassoc", "contract", "arcp", "nsz", "afn"}
    options: dict[str, Any] = {
        "cache": True,
        "nogil": True,
        "fastmath": flags,
        "error_model": "numpy",
    }
    try:
        return cast(Function, numba.njit(**options)(function))
    except RuntimeError:  # numba can write neither beside the package nor in a home folder.
        numba.config.CACHE_DIR = str(private_folder() / "kernels")  # type: ignore[attr-defined]
        return cast(Function, numba.njit(**options)(function))


def floats(values: ArrayLike) -> Array:
    """As float32, in which relit keeps pixels and points; copied only if need be."""
    return np.asarray(values, np.float32)


def unit(vectors: Array) -> Array:
    """Scale vectors along the last axis to length one. Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
