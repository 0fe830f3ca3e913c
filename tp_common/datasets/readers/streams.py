"""Size limits, decompression and error messages that all readers share."""

import bz2
import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tp_common.arrays import Array
from tp_common.errors import UserError

MAX_ARRAY_BYTES = 2**30
MAX_TEXT_BYTES = 2**28
MAX_CELLS = 2**26  # in a text table or a directory of images; MNIST has 2**25.5
MAX_LINES = 2**21

Arrays = list[Array]


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert any error raised while reading `path` into a `UserError` that names it."""
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise ValueError("the file is empty; download it again")
        yield
    except UserError:
        raise
    except (EOFError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, struct.error) as error:
        problem = "it is truncated or corrupt; download it again"
        raise UserError(f"cannot read {path}: {problem}.") from error
    except MemoryError as error:
        problem = "it declares more data than fits in memory"
        raise UserError(f"cannot read {path}: {problem}.") from error
    except (ValueError, OSError, RuntimeError, OverflowError) as error:
        raise UserError(f"cannot read {path}: {str(error).rstrip('.')}.") from error


def check_byte_count(size: int, is_text: bool = False) -> None:
    """Raise a ValueError if `size` bytes exceed the limit for arrays, or for text."""
    limit = MAX_TEXT_BYTES if is_text else MAX_ARRAY_BYTES
    if size > limit:
        raise ValueError(f"it unpacks to more than the limit of {limit // 2**20:,} MiB")


def check_value_count(value_count: int, line_count: int = 0) -> None:
    """Raise a ValueError if a table or a set of images exceeds the limits."""
    if value_count > MAX_CELLS or line_count > MAX_LINES:
        raise ValueError(
            f"it holds more than the limit of {MAX_CELLS:,} values or {MAX_LINES:,} lines"
        )


def read_magic_bytes(path: Path) -> bytes:
    """Return the first bytes of a file, which identify its format."""
    with path.open("rb") as file:
        return file.read(8)


def open_compressed(path: Path) -> io.BufferedIOBase:
    """Open a file that may be compressed with gzip or bzip2, whatever its suffix."""
    magic = read_magic_bytes(path)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(path)
    return bz2.BZ2File(path) if magic.startswith(b"BZh") else path.open("rb")


def read_decompressed(path: Path) -> bytes:
    """Return the decompressed content of a file, within the limit for text."""
    with open_compressed(path) as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    check_byte_count(len(content), is_text=True)
    return content


def _count_most_frequent(content: bytes, candidates: bytes) -> int:
    """Return the highest count of any of `candidates`. `bytes.count` is ten times slower."""
    values = np.frombuffer(content, np.uint8)
    return max(int(np.count_nonzero(values == candidate)) for candidate in candidates)


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file, after checking its size against the limits."""
    from tp_common.encoding import decode_text

    content = read_decompressed(path)
    check_value_count(
        _count_most_frequent(content, b",;\t "), _count_most_frequent(content, b"\r\n")
    )
    text = decode_text(content)
    del content
    if text.isspace() or not text:
        raise ValueError("the file is empty; download it again")
    return text.split("\n")
