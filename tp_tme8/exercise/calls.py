"""The functions through which the worker calls a student's code. They verify nothing."""

from functools import partial
from typing import Any

import numpy as np

from tp_common.exercise.worker.recording import call_reference
from tp_common.exercise.worker.solution_blocker import patch_attributes

Namespace = dict[str, Any]

SUBSTITUTES: Namespace = {}


def function(definitions: Namespace, replacements: Namespace, name: str, **inputs: Any) -> Any:
    """Call the student's function `name`, with `replacements` for the failed earlier tasks."""
    namespace = getattr(definitions[name], "__globals__", definitions)
    substitutes = {
        key: partial(call_reference, reference, namespace.get(key))
        for key, reference in replacements.items()
    }
    with patch_attributes(namespace, substitutes):
        return definitions[name](*inputs.values())


def ascend(definitions: Namespace, replacements: Namespace, **inputs: Any) -> Any:
    """Call the student's `ascend` on a copy of w, which it may update in place."""
    return function(definitions, replacements, "ascend", **inputs | {"w": inputs["w"].copy()})


def estimate_gradient(
    definitions: Namespace, replacements: Namespace, a: Any, w: Any, h: float
) -> Any:
    """Call the student's `estimate_gradient` on the function v -> <a, v>³."""
    return definitions["estimate_gradient"](lambda v: (a @ v) ** 3, w, h)


def run_logistic_layer(
    definitions: Namespace, replacements: Namespace, X: Any, w: Any, b: float
) -> Any:
    """Build the student's layer. Return its outputs on X, before and after zeroing its weights."""
    layer = definitions["build_logistic_layer"](w, b)
    import keras

    is_own_class = type(layer).__module__.partition(".")[0] != "keras"
    if not (isinstance(layer, keras.layers.Layer) and is_own_class):
        return None
    outputs = keras.ops.convert_to_numpy(layer(X))
    for weight in layer.trainable_weights:
        weight.assign(keras.ops.zeros_like(weight))
    return outputs, keras.ops.convert_to_numpy(layer(X))


def generate(definitions: Namespace, replacements: Namespace, seed: int, **inputs: Any) -> Any:
    """Call the student's `generate` with a generator seeded by `seed`."""
    np.random.seed(seed)  # noqa: NPY002 - for answers that ignore `rng`
    return function(
        definitions, replacements, "generate", **inputs, rng=np.random.default_rng(seed)
    )
