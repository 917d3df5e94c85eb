"""Compile a hot loop with Numba, keeping the machine code in the user's cache."""

from collections.abc import Callable
from typing import Any, cast

import numba

from citybook.common.resources import cache_folder


def compiled[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Like `numba.njit(cache=True, nogil=True, **options)`, but never writes beside the source."""

    def decorate(function: Function) -> Function:
        config: Any = numba.config
        chosen = config.CACHE_DIR
        config.CACHE_DIR = chosen or str(cache_folder() / "compiled")
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
        finally:
            config.CACHE_DIR = chosen

    return decorate
