"""The tasks of the ranking exercise."""

from pathlib import Path
from typing import Any

from tp_common.exercise.checks.steps import build_step_check
from tp_common.exercise.session import check_objects
from tp_common.exercise.spec import Lab, Task
from tp_common.exercise.summary import Summary
from tp_common.i18n import N_
from tp_ranking.exercise.checks.ground_truth import check_ground_truth, check_ground_truth_at_scale
from tp_ranking.exercise.checks.model import (
    check_lai,
    check_lai_at_scale,
    check_psi,
    check_psi_at_scale,
)
from tp_ranking.exercise.hints import MISTAKE_HINTS
from tp_ranking.exercise.key import KEYS, REFERENCE_FUNCTIONS
from tp_ranking.exercise.progressive_hints import PROGRESSIVE_HINTS


def _build_step(name: str, task_name: str) -> Task:
    return Task(name, name, build_step_check(name, KEYS[name]), step_of=task_name)


LAB = Lab(
    package="tp_ranking",
    stem="ranking",
    directory=Path(__file__).parent,
    tasks=(
        _build_step("compute_ranked_ap", "ground_truth"),
        Task("ground_truth", "ground_truth", check_ground_truth, warm_up=True),
        _build_step("compute_alphas", "psi"),
        Task("psi", "SRanking", check_psi),
        _build_step("take_subgradient_step", "lai"),
        _build_step("compute_slot_gains", "lai"),
        _build_step("merge_by_slots", "lai"),
        Task("lai", "SRanking", check_lai, uses=("psi",)),
        Task("ground_truth_at_scale", "ground_truth", check_ground_truth_at_scale, "ground_truth"),
        Task("psi_at_scale", "SRanking", check_psi_at_scale, "psi"),
        Task("lai_at_scale", "SRanking", check_lai_at_scale, "lai"),
    ),
    reference_functions=REFERENCE_FUNCTIONS,
    mistake_hints=MISTAKE_HINTS,
    progressive_hints=PROGRESSIVE_HINTS,
    error_hints={
        r"ranking is not a permutation": N_(
            "A ranking holds every document's index exactly once, and nothing else."
        ),
        r"RankingOutput cannot be changed": N_("The code changes its input. Work on a copy."),
        r"name 'list_final'": N_("The original lab handout is at fault: it means list_lai there."),
        r"name '(SModel|RankingOutput)'": N_("Add `from tp_ranking import SModel, RankingOutput`."),
    },
)


def check(*objects: Any, hint: bool = False) -> Summary:
    """In a notebook, check your class and `ground_truth`; or one task, by name; or all.

    With `hint`, also locate the mistake in the first task that fails, and show one more hint.
    """
    return check_objects(LAB, objects, hint)
