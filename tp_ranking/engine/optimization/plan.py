"""Choose the hinge solver's phases from the data, before any solving. See docs/solver.md."""

from typing import NamedTuple

from tp_ranking.engine.histogram import choose_bin_count
from tp_ranking.engine.optimization import preconditioner
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix

_MIN_LBFGS_ROWS_PER_FEATURE = 4  # per effective feature; with fewer, the hinge has too many kinks
_WARM_START_ROWS, _WARM_START_ENTRIES = 40_000, 10**7  # from either, a subsample saves time

_ROW_SPACE_COLUMNS_PER_ROW = 2
_ROW_SPACE_ENTRIES = 2**19  # products with a smaller X cost little
# X Xᵀ costs about one iteration for each 20 rows. A search has far more iterations than one fit.
_MAX_FIT_ROW_SPACE_ROWS, _MAX_SEARCH_ROW_SPACE_ROWS = 200, 4000


class Plan(NamedTuple):
    """What a solve does before dual ascent, which always comes last."""

    uses_row_space: bool = False
    has_warm_start: bool = False
    bin_count: int = 0  # per class, in a first run of L-BFGS; 0 for no such run
    uses_lbfgs: bool = False


def choose_plan(design: DesignMatrix, *, is_search: bool = False) -> Plan:
    """Return the plan for `design`. With `is_search`, many values of alpha will be solved."""
    row_count, column_count = design.shape
    entry_count = row_count * column_count
    feature_count = preconditioner.count_effective_features(design)

    if row_count < max(column_count, _MIN_LBFGS_ROWS_PER_FEATURE * feature_count):
        max_rows = _MAX_SEARCH_ROW_SPACE_ROWS if is_search else _MAX_FIT_ROW_SPACE_ROWS
        is_wide = row_count <= min(max_rows, column_count / _ROW_SPACE_COLUMNS_PER_ROW)
        return Plan(uses_row_space=design.is_dense and is_wide and entry_count > _ROW_SPACE_ENTRIES)

    is_large = row_count >= _WARM_START_ROWS or entry_count >= _WARM_START_ENTRIES
    return Plan(
        has_warm_start=is_large and preconditioner.can_estimate_hessian(design),
        bin_count=choose_bin_count(design.training_set.queries),
        uses_lbfgs=True,
    )
