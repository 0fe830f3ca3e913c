"""The Keras objects give the same results on JAX and PyTorch as on TensorFlow."""

from importlib.util import find_spec

import pytest

from tests.helpers import ROOT, run_python, skip_unavailable


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "torch"])
@pytest.mark.parametrize("test_file", ["tests/ranking/test_losses.py", "tests/tme8/test_layers.py"])
def test_keras_tests_pass_on_another_backend(keras, backend, test_file):
    if backend == "torch" and not find_spec(backend):
        pytest.skip("PyTorch is not a test requirement, since it installs gigabytes of CUDA")
    if not find_spec(backend):
        skip_unavailable(f"needs {backend}")
    # Keras triggers these warnings by itself. Compiling with PyTorch takes minutes.
    options = "-W", "ignore::UserWarning", "-W", "ignore::DeprecationWarning"
    environment = {"KERAS_BACKEND": backend, "TORCHDYNAMO_DISABLE": "1"}
    run = run_python("-m", "pytest", test_file, *options, cwd=ROOT, **environment)
    assert run.returncode == 0, run.stdout
