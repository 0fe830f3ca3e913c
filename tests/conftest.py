import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.helpers import skip_unavailable
from tp_common.datasets import load_dataset

os.environ.update(TP_OFFLINE="1", LC_MESSAGES="C", MPLBACKEND="Agg")  # "C" selects English
for name in ("TP_LANG", "LC_ALL"):
    os.environ.pop(name, None)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: a long quality or end-to-end test")
    config.addinivalue_line("filterwarnings", "error")
    # TensorFlow's autograph triggers these by itself.
    config.addinivalue_line("filterwarnings", "ignore::DeprecationWarning:gast")
    if "PYTEST_XDIST_WORKER" in os.environ:  # there is already one test process per core
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        threadpool_limits(1)


@pytest.fixture
def confined():
    if sys.platform != "linux" or not shutil.which("bwrap"):
        skip_unavailable("needs bubblewrap")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_file():
    """Find a data file that the project may not ship."""

    def find(pattern):
        directory = os.environ.get("TP_DATA_DIR")
        found = sorted(Path(directory).glob(pattern)) if directory else []
        return found[0].resolve() if found else skip_unavailable(f"no {pattern} in TP_DATA_DIR")

    return find


@pytest.fixture(scope="session")
def usps(real_file):
    return load_dataset(str(real_file("zip.train.gz").parent)).scale_pixels("float64")


@pytest.fixture(scope="session")
def full_mnist(real_file):
    return load_dataset(str(real_file("mnist*.npz"))).scale_pixels("float32")


@pytest.fixture(scope="session")
def mnist():
    return load_dataset("mnist").scale_pixels("float32")


@pytest.fixture(scope="session")
def keras():
    from tp_common.backend import import_keras, resolve_backend

    return import_keras() if resolve_backend("auto") == "keras" else skip_unavailable("needs Keras")


@pytest.fixture(params=["numpy", "keras"])
def backend(request):
    if request.param == "keras":
        request.getfixturevalue("keras")
    return request.param


@pytest.fixture
def small_data(tmp_path, rng):
    """An .npz of three easy classes of 6 x 6 images, labelled 2, 3 and 8."""
    shapes = rng.integers(0, 160, (9, 6, 6))
    arrays = {}
    for part, n in (("train", 90), ("test", 45)):
        labels = rng.permutation(np.resize([2, 3, 8], n))
        arrays[f"x_{part}"] = (shapes[labels] + rng.integers(0, 96, (n, 6, 6))).astype(np.uint8)
        arrays[f"y_{part}"] = labels
    np.savez(tmp_path / "small.npz", **arrays)
    return tmp_path / "small.npz"
