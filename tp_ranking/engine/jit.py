"""The numba settings for this package's compiled loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from tp_common.interrupts import defer_sigint

# No function allocates or is a C callback. Without the code for either, compilation is faster.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _FaultTolerantCache(FunctionCache):
    """A compilation cache whose corruption, or a full disk, only causes a recompilation."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            with suppress(OSError):
                self.flush()  # reset the corrupt index
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def compile_lazily[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Return a decorator that compiles with numba on first call, and caches on disk if possible."""

    def decorate(function: F) -> F:
        dispatcher = numba.njit(function, **_OPTIONS, **options)
        if not is_jitted(dispatcher):  # NUMBA_DISABLE_JIT=1, for a debugger
            return function
        # An interrupt inside numba's loader can crash Python.
        dispatcher.compile = defer_sigint()(dispatcher.compile)
        with suppress(RuntimeError):  # no directory is writable
            dispatcher._cache = _FaultTolerantCache(function)
        return dispatcher

    return decorate
