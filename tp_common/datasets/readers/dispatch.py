"""Select the reader for ``--data``. A single file is identified by its content, not its suffix."""

import math
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tp_common.datasets.dataset import Dataset
from tp_common.datasets.readers.directories import is_part_of_dataset, read_directory
from tp_common.datasets.readers.pickles import read_pickled_arrays
from tp_common.datasets.readers.streams import (
    Arrays,
    check_byte_count,
    read_decompressed,
    read_magic_bytes,
    wrap_read_errors,
)
from tp_common.errors import UserError

_NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")
_HDF5_KEYS = ("train/data", "train/target", "test/data", "test/target")


def read_dataset(path: Path) -> Dataset:
    """Read a file or a directory in any supported form."""
    if not path.exists():
        raise UserError(f"{path} does not exist. --data takes mnist, usps, a file or a directory.")
    with wrap_read_errors(path):
        arrays = read_directory(path) if path.is_dir() else _read_file(path)
        return Dataset.from_arrays(path.resolve().name, *arrays)


def _read_file(path: Path) -> Arrays:
    """Read an .npz, a zipped pickle, an HDF5 file or a pickle."""
    if read_magic_bytes(path).startswith(b"PK"):
        return _read_zip(path)
    if read_magic_bytes(path).startswith(b"\x89HDF"):
        return _read_hdf5(path)
    if is_part_of_dataset(path):
        raise ValueError("it is one file of several; give the directory that holds them")
    content = read_decompressed(path)
    if not content.startswith((b"(", b"}", b"\x80")):
        kind = "a web page" if content[:999].lstrip().startswith(b"<") else "something else"
        raise ValueError(f"expected an .npz, an .h5, a pickle or a zipped pickle, but it is {kind}")
    return read_pickled_arrays(content)


def _read_zip(path: Path) -> Arrays:
    """Read an .npz, or a zip that holds one pickle."""
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
        check_byte_count(sum(member.file_size for member in members))
        pickles = [member for member in members if member.filename.endswith(".pkl")]
        if len(pickles) == 1:
            check_byte_count(pickles[0].file_size, is_text=True)
            with archive.open(pickles[0]) as file:
                return read_pickled_arrays(file.read(pickles[0].file_size))
        names = {member.filename.removesuffix(".npy").lower(): member for member in members}
        if not names.keys() >= set(_NPZ_KEYS):
            raise ValueError(
                f"expected the arrays {', '.join(_NPZ_KEYS)} or one .pkl file, "
                f"found {', '.join(list(names)[:6]) or 'nothing'}. Unzip it, and give the directory"
            )
        return [np.lib.format.read_array(archive.open(names[key])) for key in _NPZ_KEYS]


def _read_hdf5(path: Path) -> Arrays:
    """Read the four arrays of an HDF5 file, under either set of keys."""
    if not find_spec("h5py"):
        raise ValueError("HDF5 needs h5py, which supports Python up to 3.14. Convert it to .npz")
    import h5py

    with h5py.File(path) as file:
        keys = _NPZ_KEYS if _NPZ_KEYS[0] in file else _HDF5_KEYS
        arrays = [file.get(key) for key in keys]
        if not all(isinstance(array, h5py.Dataset) and array.shape for array in arrays):
            raise ValueError(f"expected the arrays {', '.join(keys)}")
        check_byte_count(sum(array.dtype.itemsize * math.prod(array.shape) for array in arrays))
        return [array[()] for array in arrays]
