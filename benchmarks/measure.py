"""Time functions alternately, and format the rows of a result table."""

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


@dataclass(frozen=True)
class Row:
    """One measurement in a table."""

    label: str
    value: float
    detail: str = ""
    format_string: str = "{:.2f}×"

    def format_cells(self) -> list[str]:
        return [self.label, self.format_string.format(self.value), self.detail]


def build_quality_row(label: str, value: float, detail: str = "") -> Row:
    return Row(label, value, detail, format_string="{:.4f}")


def measure_times(
    *functions: Callable[[], object], round_count: int = 7, warm_up: bool = True
) -> list[float]:
    """Return the median time of each function. They alternate, so noise affects all equally."""
    for function in functions if warm_up else ():
        function()
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(round_count):
        for function, samples in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            samples.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def limit_scipy_threads() -> AbstractContextManager[object]:
    """Limit SciPy's BLAS to one thread: contention with NumPy's slows scikit-learn's L-BFGS."""
    pools = ThreadpoolController()
    paths = [pool["filepath"] for pool in pools.info() if "scipy.libs" in pool["filepath"]]
    return pools.select(filepath=paths).limit(limits=1)


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def flag_unconverged(row: Row, baseline: Any) -> Row:
    """Return `row`, with a remark if the fitted scikit-learn `baseline` stopped at `max_iter`."""
    if np.max(baseline.n_iter_) < baseline.max_iter:
        return row
    return replace(row, detail=f"{row.detail}; **the baseline did not converge**")


def build_cost_row(label: str, own_seconds: float, baseline_seconds: float) -> Row:
    """Return a row with the ratio of a time to its baseline."""
    return Row(
        label,
        own_seconds / baseline_seconds,
        f"{format_duration(own_seconds)} / {format_duration(baseline_seconds)}",
    )


def build_speed_up_row(label: str, own_seconds: float, baseline_seconds: float) -> Row:
    """Return a row with the speed-up over a baseline."""
    return Row(
        label,
        baseline_seconds / own_seconds,
        f"{format_duration(own_seconds)} against {format_duration(baseline_seconds)}",
    )
