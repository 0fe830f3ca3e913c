"""Import public names on first use, so that ``--help`` and the checks start quickly."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tp_common.edition import raise_unavailable
from tp_common.errors import UserError
from tp_common.i18n import _

_LIBRARIES = {"numpy", "scipy", "sklearn", "matplotlib", "numba", "keras", *sys.stdlib_module_names}


def create_lazy_accessors(
    package: str, modules: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's ``__getattr__`` and ``__dir__``. `modules` maps names to modules."""

    def get_attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if not find_spec(modules[name], package):
            return lambda *args, **kwargs: raise_unavailable(name)  # `import *` still works
        try:
            return getattr(import_module(modules[name], package), name)
        except (AttributeError, ImportError):
            _check_hidden_modules()
            raise

    def list_attributes() -> list[str]:
        return sorted({*vars(sys.modules[package]), *modules})

    return get_attribute, list_attributes


def _check_hidden_modules() -> None:
    """Raise a `UserError` if a file in the current directory has the name of a library."""
    for path in Path.cwd().glob("*.py"):
        if path.stem in _LIBRARIES:
            message = _("your file {file} hides the library {name}. Rename it.")
            raise UserError(message.format(file=path.name, name=path.stem))
