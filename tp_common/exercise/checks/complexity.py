"""The bonus check: whether an answer's CPU time grows about linearly or quadratically.

Four times as many rows take about 5 times as long at n log n, and 16 times at n². The speed of a
shared machine can halve within a second, so the result is a vote over several pairs of calls, each
timed back to back.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from tp_common.exercise.judging import case
from tp_common.exercise.spec import Call, StudentCodeError, WorkerTimeoutError, Wrong
from tp_common.exercise.worker.timing import measure_clock_tick
from tp_common.i18n import _

SIZES = tuple(60 * 2**k for k in range(11))  # starts small, to reject slow code quickly
_MIN_CONCLUSIVE_ROWS = 15_000  # a quadratic term dominates a slow linear one from this size
_MAX_LINEAR_RATIO, _MIN_QUADRATIC_RATIO = (
    5.5,
    9.0,
)  # ratios in between are tested on more rows
_MIN_MEASURABLE_SECONDS = 0.01  # shorter times mostly measure cache effects
_NEGLIGIBLE_SECONDS_PER_ROW = 5e-7  # no quadratic algorithm is this fast at 15,000 rows
_VOTE_MARGIN_TO_FAIL, _VOTE_MARGIN_TO_PASS = (
    3,
    2,
)  # votes for a result minus votes against it

PrepareCall = Callable[[int], tuple[Callable[[], Any], Callable[[Any], None]]]
GrowthTest = Callable[[float, float], bool]  # takes the times on a quarter of the rows and on all


def check_complexity(call: Call, prepare: PrepareCall, hint: str) -> None:
    """Raise `Wrong` unless the answer is correct on many rows and its time grows slower than n².

    ``prepare(row_count)`` returns a function that calls the answer, and one that verifies its
    value.
    """
    seconds: dict[int, float] = {}
    measure = partial(_measure_call, call, prepare, hint)

    def passes_majority_of_trials(test: GrowthTest, row_count: int, required_margin: int) -> bool:
        """Return whether most pairs pass the test, timing new ones until that is clear."""
        margin = int(
            row_count // 4 in seconds and test(seconds[row_count // 4], seconds[row_count])
        )
        losing_margin = -1 if row_count == SIZES[-1] else 0  # the last size gets one more attempt
        while losing_margin < margin < required_margin:
            margin += 1 if test(measure(row_count // 4), measure(row_count)) else -1
        return margin == required_margin

    for row_count in SIZES:
        seconds[row_count] = measure(row_count)
        if (
            row_count >= _MIN_CONCLUSIVE_ROWS
            and seconds[row_count] + measure_clock_tick() < _NEGLIGIBLE_SECONDS_PER_ROW * row_count
        ):
            return
        if passes_majority_of_trials(_is_quadratic_growth, row_count, _VOTE_MARGIN_TO_FAIL):
            reason = _("Too slow for the bonus: its time grows like the square of the rows.")
            raise Wrong(reason, hint=hint)
        if _MIN_CONCLUSIVE_ROWS <= row_count < SIZES[-1] and passes_majority_of_trials(
            _is_linear_growth, row_count, _VOTE_MARGIN_TO_PASS
        ):
            return


def _is_quadratic_growth(quarter_seconds: float, full_seconds: float) -> bool:
    """Return whether the time ratio is quadratic, allowing an error of one clock tick on each."""
    return (
        full_seconds >= _MIN_MEASURABLE_SECONDS
        and full_seconds - measure_clock_tick()
        > _MIN_QUADRATIC_RATIO * (quarter_seconds + measure_clock_tick())
    )


def _is_linear_growth(quarter_seconds: float, full_seconds: float) -> bool:
    """Return whether the time ratio is near-linear, allowing an error of one clock tick on each."""
    return full_seconds + measure_clock_tick() < _MAX_LINEAR_RATIO * (
        quarter_seconds - measure_clock_tick()
    )


def _measure_call(call: Call, prepare: PrepareCall, hint: str, row_count: int) -> float:
    """Call the answer on `row_count` rows, verify its value, and return its CPU time."""
    run, verify = prepare(row_count)
    try:
        with case(**{_("rows"): row_count}):
            verify(run())
    except StudentCodeError as error:
        if isinstance(error, WorkerTimeoutError) or "MemoryError" in error.failure.reason:
            reason = _("Too slow or too large for the bonus, on {rows} rows.", rows=row_count)
            raise Wrong(reason, hint=hint) from None
        raise
    return call.seconds
