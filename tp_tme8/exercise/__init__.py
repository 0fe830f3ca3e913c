"""The lab as an exercise: ``python -m tp_tme8.exercise``, and `check` for notebooks."""

from typing import TYPE_CHECKING

from tp_common.lazy import create_lazy_accessors

if TYPE_CHECKING:
    from tp_tme8.exercise.lab import LAB, check

__all__ = ["LAB", "check"]

__getattr__, __dir__ = create_lazy_accessors(__name__, dict.fromkeys(__all__, ".lab"))
