"""Load MNIST and USPS from the package, a cache or the network."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from tp_common.datasets.dataset import Dataset
from tp_common.datasets.download import RemoteFile, fetch_files, get_data_directory
from tp_common.datasets.readers.dispatch import read_dataset
from tp_common.errors import UserError

BUNDLED_ROWS = 1000
BUNDLED_FILE = Path(__file__).with_name("mnist_lab.npz")

MNIST = RemoteFile(
    "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz",
    "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1",
)
USPS = (
    RemoteFile(
        "https://hastie.su.domains/ElemStatLearn/datasets/zip.train.gz",
        "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16",
    ),
    RemoteFile(
        "https://hastie.su.domains/ElemStatLearn/datasets/zip.test.gz",
        "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f",
    ),
)
_USPS_COUNTS = [1194, 1005, 731, 658, 652, 556, 664, 645, 542, 644]
_USPS_MEAN, _USPS_MEAN_TOLERANCE = 0.508961, 2e-5  # covers the course's float16 rounding


def load_dataset(source: str, row_count: int | None = BUNDLED_ROWS) -> Dataset:
    """Load ``"mnist"``, ``"usps"`` or a path, with pixels as stored.

    `row_count` is the number of training images needed, or None for all. It decides whether the
    bundled part of MNIST suffices. ``"MNIST"`` is a path if one of that name exists.
    """
    path = Path(source).expanduser()
    name = source if path.exists() else source.lower()
    if name == "mnist":
        return (
            _load_bundled_mnist()
            if row_count is not None and row_count <= BUNDLED_ROWS
            else _load_full_mnist()
        )
    if name == "usps":
        return _load_usps()
    return _load_from_path(path)


def list_downloaded_files() -> list[Path]:
    """Return the files of the data directory from which USPS or MNIST would be read."""
    patterns = ("zip.train*", "zip.test*", "usps.pkl.zip", "mnist*.npz")
    return [
        path
        for pattern in patterns
        for path in get_data_directory().glob(pattern)
        if path.is_file()
    ]


def _load_from_path(path: Path) -> Dataset:
    """Read `path`. The result is named "usps" only if it has the classes and the pixels of USPS."""
    data = read_dataset(path)
    counts = np.unique(data.y_train, return_counts=True)[1].tolist()
    has_usps_shape = counts == _USPS_COUNTS and data.x_test.shape == (2007, 256)
    if (
        has_usps_shape
        and abs(data.x_train.mean(dtype=np.float64) - _USPS_MEAN) < _USPS_MEAN_TOLERANCE
    ):
        return replace(data, name="usps")
    return replace(data, name=f"{data.name}/") if data.name in ("usps", "mnist") else data


def _load_bundled_mnist() -> Dataset:
    """Load the 1,000 training images and the test images that ship in the package."""
    return replace(read_dataset(BUNDLED_FILE), name="mnist")


def _read_full_mnist(path: Path) -> Dataset:
    """Read a copy of MNIST, and verify its pixels: valid copies differ in their checksum."""
    data, bundled = read_dataset(path), _load_bundled_mnist()
    if len(data.y_train) != 60_000 or not np.array_equal(
        data.x_train[:BUNDLED_ROWS], bundled.x_train
    ):
        raise UserError(f"{path} is not MNIST. Move it away, or name it with --data.")
    return replace(data, name="mnist")


def _load_full_mnist() -> Dataset:
    """Load all of MNIST from Keras's cache or the data directory, downloading it if necessary."""
    directory = get_data_directory()
    keras_home = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    for path in (keras_home / "datasets" / MNIST.name, *sorted(directory.glob("mnist*.npz"))):
        try:
            return _read_full_mnist(path)
        except UserError:
            continue
    fetch_files(MNIST)
    return _read_full_mnist(directory / MNIST.name)


def _load_usps() -> Dataset:
    """Load USPS from the data directory, downloading it if necessary."""
    directory = get_data_directory()
    path = directory
    if not all(any(directory.glob(remote.name.removesuffix(".gz") + "*")) for remote in USPS):
        path = directory / "usps.pkl.zip"
        if not path.exists():
            fetch_files(*USPS)
            path = directory
    data = _load_from_path(path)
    if data.name != "usps":
        raise UserError(f"the USPS data in {path} is incomplete. Delete it to download it again.")
    return data


def list_shadowing_notices(source: str | None) -> list[str]:
    """Return a notice if `source` names both a built-in dataset and an existing path."""
    if source in ("mnist", "usps") and Path(source).exists():
        return [f"This run uses the standard {source}. For your own, write --data ./{source}"]
    return []
