"""Select the Keras or NumPy backend, and import Keras without its start-up messages."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tp_common.errors import UserError
from tp_common.i18n import _


def resolve_backend(choice: str) -> str:
    """Return "keras" or "numpy" for `choice`, which may also be "auto". Nothing is imported."""
    if choice not in ("auto", "keras", "numpy"):
        raise ValueError(f"backend must be 'auto', 'keras' or 'numpy', got {choice!r}")
    if choice == "numpy":
        return choice
    framework = os.environ.get("KERAS_BACKEND") or "tensorflow"
    if find_spec("keras") and find_spec(framework):
        return "keras"
    if choice == "keras":
        raise UserError(
            f"Keras and its backend are not both installed. Run `pip install {framework} keras` "
            "(TensorFlow needs Python 3.14), or use the numpy backend."
        )
    return "numpy"


def get_widest_float() -> str:
    """Return "float64" if `keras.ops` keeps that precision, as on TensorFlow; else "float32"."""
    import keras

    return "float64" if keras.backend.backend() == "tensorflow" else "float32"


def describe_backend(choice: str, backend: str) -> str:
    """Return the line that names `backend`. If Keras is missing, it also says how to get it."""
    line = _("Backend: {}").format(backend)
    if resolve_backend(choice) == "numpy" != choice:
        advice = _("To use Keras, install the labs on Python 3.14, which TensorFlow supports.")
        return f"{line}. {advice}"
    return line


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Redirect file descriptor 2, to which TensorFlow's C++ code writes during start-up."""
    sys.stderr.flush()
    original_stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(original_stderr, 2)
        os.close(original_stderr)


@cache
def import_keras() -> Any:
    """Import Keras and initialise its devices, without TensorFlow's start-up messages.

    This freezes TensorFlow's settings for the whole process, so only the commands may call it.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with _suppress_stderr():
            import keras

            keras.ops.zeros(1)
    except ImportError as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Keras does not start ({reason}). Reinstall it, or use the numpy backend."
        ) from error
    return keras
