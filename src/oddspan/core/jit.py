"""Compiling a function with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_HELPER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Numba's ``njit`` with these options, cached on disk wherever a cache can be written."""

    def decorate(function: Function) -> Function:
        kernel = njit(**options)(function)
        # Numba raises this when no folder is writable, as in a read-only container. Each process
        # then compiles for itself. With NUMBA_DISABLE_JIT there is nothing to cache.
        if kernel is not function:
            with suppress(RuntimeError):
                kernel.enable_caching()
        return kernel

    return decorate


def helper(function: Function) -> Function:
    """A function that only compiled code calls, and that allocates nothing."""
    return cast(Function, njit(**_HELPER)(function))


def inlined(function: Function) -> Function:
    """A ``helper`` whose code goes into its caller's."""
    return cast(Function, njit(forceinline=True, **_HELPER)(function))
