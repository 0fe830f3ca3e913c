"""Write a case's inputs as Python source, which a student can paste or debug."""

from typing import Any

import numpy as np

from tp_common.exercise.checks.answer_key import Inputs


def format_literal(value: Any) -> str:
    """Return an expression that evaluates to `value`, given ``import numpy as np``."""
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()!r})"
    return repr(value.item() if isinstance(value, np.generic) else value)


def format_function_call(name: str, inputs: Inputs, *extra_arguments: str) -> str:
    """Return the call of the function `name` on `inputs`, in their order."""
    return f"{name}({', '.join([*map(format_literal, inputs.values()), *extra_arguments])})"
