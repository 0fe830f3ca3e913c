"""The checks of the optional steps. The expected values come from `key`."""

from tp_common.exercise.checks.answer_key import Inputs, Outputs
from tp_common.exercise.checks.case_runner import Check
from tp_common.exercise.checks.snippets import format_function_call, format_literal
from tp_common.exercise.checks.steps import RESULT, build_step_check
from tp_common.exercise.judging import numbers, unpack_results
from tp_common.exercise.spec import Call, Wrong
from tp_common.i18n import N_, _
from tp_tme8.exercise.key import KEYS

_ZEROED_OUTPUT = N_("the output once the trainable weights are set to 0")


def _call_estimate_gradient(call: Call, inputs: Inputs) -> Outputs:
    return {RESULT: numbers(call("estimate_gradient", **inputs), _(RESULT))}


def _format_gradient_call(inputs: Inputs) -> str:
    a, w, h = map(format_literal, inputs.values())
    return f"estimate_gradient(lambda v: ({a} @ v) ** 3, {w}, {h})"


def _call_logistic_layer(call: Call, inputs: Inputs) -> Outputs:
    outputs = call("run_logistic_layer", **inputs)
    if outputs is None:
        raise Wrong(_("The result is not an instance of your own subclass of keras.layers.Layer."))
    return unpack_results(outputs, "f", _ZEROED_OUTPUT)


def _format_layer_call(inputs: Inputs) -> str:
    layer = format_function_call("build_logistic_layer", {"w": inputs["w"], "b": inputs["b"]})
    return f"{layer}({format_literal(inputs['X'])})"


check_estimate_gradient = Check(
    KEYS["estimate_gradient"], _call_estimate_gradient, lambda inputs: {}, _format_gradient_call
)
check_logistic_layer = Check(
    KEYS["build_logistic_layer"], _call_logistic_layer, lambda inputs: {}, _format_layer_call
)
check_full_log_density = build_step_check(
    "compute_full_log_density", KEYS["compute_full_log_density"]
)
