"""Read pickled arrays without executing any code that the pickle refers to."""

import io
import pickle
from typing import Any

import numpy as np

from tp_common.arrays import Array

_KEYS = ("X", "Y", "XT", "YT")
_CONSTRUCTORS = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
_MAX_READS = 10_000  # a few arrays need a few hundred reads


class _ForbiddenContentError(ValueError):
    """The pickle is valid, but holds something other than arrays."""


class _LimitedStream(io.BytesIO):
    """A stream that limits its reads, so that millions of small objects cannot exhaust memory."""

    _read_count = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._read_count += 1
        if self._read_count > _MAX_READS:
            raise _ForbiddenContentError(
                "the pickle holds many objects, and only a few plain arrays are allowed"
            )
        return super().read(size)


class _RecordedCall:
    """Replaces a NumPy constructor, and only stores its arguments and its state."""

    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _to_bytes(data: str | bytes, _encoding: str = "latin1") -> bytes:
    """Return array data as bytes. Python 2 pickles hold it as a Latin-1 string."""
    return data.encode("latin1") if isinstance(data, str) else data


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler. The C one allocates whatever memory that a pickle requests."""

    dispatch = pickle._Unpickler.dispatch | {  # allocate bytes only as they are read
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]]
    }

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in _CONSTRUCTORS:
            return _RecordedCall
        if (module, name) == ("_codecs", "encode"):
            return _to_bytes
        raise _ForbiddenContentError(
            f"the pickle would run {module}.{name}, and only plain arrays are allowed"
        )


def _build_array(recorded: Any) -> Array:
    """Build the array that a `_RecordedCall` describes."""
    try:
        if recorded.state is None:  # protocol 5
            data, dtype, shape, order = recorded.args[:4]
        else:
            _, shape, dtype, is_fortran, data = recorded.state
            order = "F" if is_fortran else "C"
        array_dtype = np.dtype(dtype.args[0]).newbyteorder(dtype.state[1])
        return np.frombuffer(_to_bytes(data), array_dtype).reshape(shape, order=order)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError("the pickle holds something other than arrays of numbers") from error


def read_pickled_arrays(content: bytes) -> list[Array]:
    """Return X, Y, XT, YT from the course's dict, or from mnist.pkl's (images, labels) pairs."""
    if content.startswith(b"(dp0\r\n"):  # a text pickle with Windows line endings
        content = content.replace(b"\r\n", b"\n")
    try:
        stored = _Unpickler(_LimitedStream(content), encoding="latin1").load()
    except (_ForbiddenContentError, MemoryError):
        raise
    except Exception:  # a corrupt pickle can raise any exception
        raise ValueError("the pickle is truncated or corrupt") from None
    match stored:
        case {"X": X, "Y": Y, "XT": XT, "YT": YT} | ((X, Y), (XT, YT)):
            return list(map(_build_array, (X, Y, XT, YT)))
        case ((X, Y), (XV, YV), (XT, YT)):  # the validation part was cut from the training part
            joined = [
                np.concatenate((_build_array(a), _build_array(b))) for a, b in ((X, XV), (Y, YV))
            ]
            return [*joined, _build_array(XT), _build_array(YT)]
    raise ValueError(
        f"expected a pickled dict with the keys {', '.join(_KEYS)}, or pairs of arrays"
    )
