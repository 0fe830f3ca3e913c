"""Replace the package's solutions, inside the worker, by symbols that raise when called."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from tp_common.exercise.worker import PACKAGES

ALLOWED_MODULES = (
    "tp_common.delimited",
    "tp_common.datasets",
    "tp_common.errors",
    "tp_common.encoding",
    "tp_common.i18n",
)


_PLOT_MODULE_SUFFIXES = (".plots", ".report.interactive")


class SolutionAccessError(BaseException):
    """The answer called the package's solution. ``except Exception`` does not catch this."""


def raise_solution_access(*args: Any, **kwargs: Any) -> NoReturn:
    """Accept any arguments, and raise `SolutionAccessError`."""
    raise SolutionAccessError


@contextmanager
def patch_attributes(owner: Any, values: dict[str, Any]) -> Iterator[None]:
    """Within the block, set `values` as attributes of a class, or entries of a namespace."""
    entries = owner if isinstance(owner, dict) else vars(owner)
    set_value = dict.__setitem__ if isinstance(owner, dict) else setattr
    original_values = {name: entries.get(name) for name in values}
    try:
        for name, value in values.items():
            set_value(owner, name, value)
        yield
    finally:
        for name, value in original_values.items():
            set_value(owner, name, value)


class _AnyAttributeType(type):
    """A metaclass whose classes return themselves for any public attribute."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return cls


class BlockedSymbol(metaclass=_AnyAttributeType):
    """Can be imported under any name, but raises when called."""

    __new__ = raise_solution_access


def disable_plots(module: ModuleType) -> ModuleType:
    """Make every function of `module`, which stands for a lab's ``plots``, do nothing."""

    def get_function(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: None

    vars(module)["__getattr__"] = get_function
    return module


class SolutionBlocker(MetaPathFinder, Loader):
    """An import hook that serves `BlockedSymbol` for every project module not yet imported.

    `ALLOWED_MODULES` are imported normally. `substitutes` maps names to other replacements.
    """

    def __init__(self, substitutes: dict[str, Any]) -> None:
        self._substitutes = {"check": lambda *objects: None, **substitutes}  # in exported notebooks

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, submodule = name.partition(".")
        is_blocked = package in PACKAGES and submodule and not name.startswith(ALLOWED_MODULES)
        return ModuleSpec(name, self, is_package=True) if is_blocked else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__.endswith(_PLOT_MODULE_SUFFIXES):
            disable_plots(module)
            return
        vars(module)["__getattr__"] = lambda name: (
            self._substitutes.get(name) or getattr(BlockedSymbol, name)
        )
