"""The tasks of the USPS exercise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tp_common.exercise.session import check_objects
from tp_common.exercise.spec import Lab, Task
from tp_common.exercise.summary import Summary
from tp_common.i18n import N_
from tp_tme8.exercise.checks import steps
from tp_tme8.exercise.checks.tasks import CHECKS, RAGGED_ARRAY_HINT
from tp_tme8.exercise.hints import MISTAKE_HINTS
from tp_tme8.exercise.key import REFERENCE_FUNCTIONS
from tp_tme8.exercise.progressive_hints import PROGRESSIVE_HINTS

_DEPENDENCIES = {
    "ascend": ("log_likelihood", "gradient"),
    "one_against_all": ("log_likelihood", "gradient", "ascend"),
    "generate": ("learnGauss",),
}

_STEPS = {  # by the task that each follows
    "gradient": Task(
        "estimate_gradient", "estimate_gradient", steps.check_estimate_gradient, step_of="ascend"
    ),
    "ascend": Task(
        "build_logistic_layer",
        "build_logistic_layer",
        steps.check_logistic_layer,
        step_of="ascend",
        needs_keras=True,
    ),
    "reject": Task(
        "compute_full_log_density",
        "compute_full_log_density",
        steps.check_full_log_density,
        step_of="logpobs",
    ),
}


def _iter_tasks() -> Iterator[Task]:
    for name, task_check in CHECKS.items():
        yield Task(name, name, task_check, uses=_DEPENDENCIES.get(name, ()))
        if name in _STEPS:
            yield _STEPS[name]


LAB = Lab(
    package="tp_tme8",
    stem="tme8",
    directory=Path(__file__).parent,
    tasks=tuple(_iter_tasks()),
    progressive_hints=PROGRESSIVE_HINTS,
    reference_functions=REFERENCE_FUNCTIONS,
    mistake_hints=MISTAKE_HINTS,
    error_hints={
        r"inhomogeneous shape": RAGGED_ARRAY_HINT,
        r"math domain error|expected a positive input": N_("A function of `math` got 0 or less."),
        r"math range error": N_("exp overflows on a large logit. np.logaddexp does not."),
        r"matmul: Input operand|not aligned|not be broadcast together": N_(
            "Two shapes do not fit. X is (images, pixels), w is (pixels,) and y is (images,)."
        ),
    },
)


def check(*objects: Any, hint: bool = False) -> Summary:
    """In a notebook, check the given functions; or one task, by name; or all.

    With `hint`, also locate the mistake in the first task that fails, and show one more hint.
    """
    return check_objects(LAB, objects, hint)
