"""Find a dataset's files in a directory, or up to two levels below it."""

import math
import re
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tp_common.datasets.readers import images, tables
from tp_common.datasets.readers.streams import (
    Arrays,
    check_byte_count,
    open_compressed,
    wrap_read_errors,
)

_MAX_DEPTH = 3  # the directory itself and two levels below
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_COMPRESSION_SUFFIX = r"(\.gz|\.bz2)?"


def _read_idx(path: Path) -> Arrays:
    """Read an idx file: two zero bytes, a type code, the axis count, their sizes, the values."""
    with wrap_read_errors(path), open_compressed(path) as file:
        zeros, type_code, axis_count = struct.unpack(">HBB", file.read(4))
        if zeros or type_code not in _IDX_TYPES:
            raise ValueError("it is not an idx file")
        shape = struct.unpack(f">{axis_count}I", file.read(4 * axis_count))
        dtype = np.dtype(_IDX_TYPES[type_code])
        size = math.prod(shape) * dtype.itemsize
        check_byte_count(size)
        content = file.read(size + 1)
        if len(content) != size:
            raise EOFError
        return [np.frombuffer(content, dtype).reshape(shape)]


# Each format has a reader, and maps the usual name of each of its files to a pattern.
_FORMATS: list[tuple[Callable[[Path], Arrays], dict[str, str]]] = [
    (tables.read_usps_text, {"zip.train.gz": r"zip\.train", "zip.test.gz": r"zip\.test"}),
    (
        _read_idx,
        {
            "train-images-idx3-ubyte": r".*train-images[-.]idx3-ubyte",
            "train-labels-idx1-ubyte": r".*train-labels[-.]idx1-ubyte",
            "t10k-images-idx3-ubyte": r".*(t10k|test)-images[-.]idx3-ubyte",
            "t10k-labels-idx1-ubyte": r".*(t10k|test)-labels[-.]idx1-ubyte",
        },
    ),
    (tables.read_csv, {"train.csv": r".*train.*\.[ct]sv", "test.csv": r".*test.*\.[ct]sv"}),
    (tables.read_csv, {"train.txt": r".*train.*\.(txt|dat)", "test.txt": r".*test.*\.(txt|dat)"}),
    (tables.read_libsvm, {"usps.bz2": r"usps", "usps.t.bz2": r"usps\.t"}),
    (
        images.read_image_directory,
        {"train/": r"train(ing)?(_?set)?/", "test/": r"test(ing)?(_?set)?/"},
    ),
]


def is_part_of_dataset(path: Path) -> bool:
    """Return whether `path` is named like one file of a format that has several."""
    return any(
        _matches_pattern(pattern, path) for _, files in _FORMATS for pattern in files.values()
    )


def _matches_pattern(pattern: str, path: Path) -> bool:
    """Return whether `path` is a file, or a directory of images, whose name matches `pattern`."""
    if pattern.endswith("/"):
        name_match = re.fullmatch(pattern[:-1], path.name, re.IGNORECASE)
        return bool(name_match and images.list_image_files(path))
    return bool(
        re.fullmatch(rf"(?!\._){pattern}{_COMPRESSION_SUFFIX}", path.name, re.IGNORECASE)
        and path.is_file()
    )


def read_directory(directory: Path) -> Arrays:
    """Read the first format whose files are all found, searching the shallowest level first."""
    entries: list[Path] = []
    missing_name = None
    for depth in range(1, _MAX_DEPTH + 1):
        entries += sorted(
            p for p in directory.glob("/".join("*" * depth)) if "__MACOSX" not in p.parts
        )
        for read, files in _FORMATS:
            paths_by_name = {
                name: [p for p in entries if _matches_pattern(files[name], p)] for name in files
            }
            if all(paths_by_name.values()):
                return [
                    array
                    for name in files
                    for array in read(_select_unique_path(name, paths_by_name[name], directory))
                ]
            if any(paths_by_name.values()):
                missing_name = missing_name or next(
                    name for name in files if not paths_by_name[name]
                )
    if missing_name:
        raise ValueError(f"{missing_name} is missing from the directory")
    raise ValueError(
        "the directory holds no idx files, no zip.train.gz, no training and test CSV, no usps.bz2, "
        "and no train/ and test/ directories of images"
    )


def _select_unique_path(name: str, paths: list[Path], directory: Path) -> Path:
    """Return the one file among `paths`. A compressed copy of it is not a second candidate."""

    def get_identity(path: Path) -> tuple[Path, str]:
        parent = path.parent.parent if path.parent.name == path.name else path.parent
        return parent, re.sub(rf"{_COMPRESSION_SUFFIX}$|[-.]", "", path.name)

    if other := next(
        (path for path in paths if get_identity(path) != get_identity(paths[0])), None
    ):
        first, second = paths[0].relative_to(directory), other.relative_to(directory)
        raise ValueError(f"{first} and {second} could both be {name}")
    return paths[0]
