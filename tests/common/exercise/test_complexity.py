"""The bonus check on simulated machines, and the real clock that it reads."""

import gc
import math
from itertools import count

import numpy as np
import pytest

from tests.ranking.answers import CORRECT
from tp_common.exercise.checker import Checker
from tp_common.exercise.checks import complexity
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Wrong
from tp_common.exercise.worker.timing import measure_clock_tick, time_call
from tp_ranking.exercise import LAB
from tp_ranking.exercise.checks.outputs import build_large_inputs

# Seconds on n rows, and whether they earn the bonus.
COSTS = {
    "arrays": (lambda n: 1e-4 + 1e-8 * n * math.log2(n), True),
    "plain Python": (lambda n: 1e-4 + 1.5e-7 * n * math.log2(n), True),
    "slow plain Python": (lambda n: 1e-4 + 2e-6 * n * math.log2(n), True),
    "loops over pairs": (lambda n: 1e-4 + 4e-7 * n * n, False),
    "table of pairs": (lambda n: 1e-4 + 1e-9 * n * n, False),
    "an array a row": (lambda n: 3e-6 * n + 5e-10 * n * n, False),
}
TICKS = (1e-6, 1 / 250, 1 / 100, 1 / 64)


class SimulatedMachine:
    """Call k takes `slowdown(k)` times its cost, on a clock that moves by `step`."""

    def __init__(self, cost, slowdown, step, now):
        self.cost, self.slowdown, self.step, self.now = cost, slowdown, step, now
        self.calls = count()

    def run(self, rows):
        start = self.now
        self.now += self.cost(rows) * self.slowdown(next(self.calls))
        self.seconds = (self.now // self.step - start // self.step) * self.step

    def passes_bonus(self):
        try:
            complexity.check_complexity(
                self, lambda rows: (lambda: self.run(rows), lambda value: None), ""
            )
        except Wrong:
            return False
        return True


def iter_slowdowns():
    for at in range(20):
        yield lambda k, at=at: 3 if k >= at else 1  # a neighbour starts
        yield lambda k, at=at: 3 if k < at else 1  # a neighbour stops
        yield lambda k, at=at: 10 if k == at else 1  # one call is held up


@pytest.mark.parametrize("step", TICKS)
@pytest.mark.parametrize("code", COSTS)
def test_result_is_robust_to_clock_ticks_and_speed_changes(code, step, monkeypatch):
    monkeypatch.setattr(complexity, "measure_clock_tick", lambda: step)
    cost, expected = COSTS[code]
    rng = np.random.default_rng(0)
    for slowdown in iter_slowdowns():
        assert SimulatedMachine(cost, slowdown, step, rng.random()).passes_bonus() == expected


def test_worker_measures_short_calls_under_resource_limits():
    if measure_clock_tick() > 1e-5:
        pytest.skip("this system counts CPU time in ticks")
    with Checker(LAB, read_source("a.py", CORRECT["fast"].encode())) as checker:
        checker.client.start_task()
        for _ in range(20):
            checker.client("lai", **build_large_inputs(60))
            assert checker.client.seconds > 0


def test_garbage_is_collected_between_calls_only():
    assert time_call(gc.isenabled)[0] is False
    with pytest.raises(ZeroDivisionError):
        time_call(lambda: 1 / 0)
    assert gc.isenabled()
