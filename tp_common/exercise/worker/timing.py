"""Measure the CPU time of a call, and the resolution of the clock."""

import gc
import time
from collections.abc import Callable
from functools import cache
from typing import Any


def time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    """Call `function`, and return its value and its CPU time in seconds.

    Under RLIMIT_CPU, Linux advances the process clock in coarse ticks. The thread clock stays
    precise but excludes other threads, so the larger of the two is used.
    """
    gc.disable()  # a collection's cost depends on all that is loaded, not on this call
    thread_start, process_start = time.thread_time(), time.process_time()
    try:
        value = function()
        return value, max(time.thread_time() - thread_start, time.process_time() - process_start)
    finally:
        gc.enable()


@cache
def measure_clock_tick() -> float:
    """Return one step of the clock, in seconds: a microsecond on Linux, 1/64 on Windows."""
    start = time.thread_time()
    while (now := time.thread_time()) == start:
        pass
    return now - start
