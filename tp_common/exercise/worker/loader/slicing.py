"""Keep only the statements that can affect given names: a backward slice (Weiser, 1981).

The statements are read from the last to the first, with the set of *live* names: those whose
value at that point is used later. A statement is kept if it sets or may change a live name, and
the names that it reads then become live.
"""

import ast
import builtins
import copy
from dataclasses import dataclass
from functools import cache

from tp_common.exercise.worker.loader import effects
from tp_common.exercise.worker.loader.effects import ANY_NAME, MutationAnalyzer
from tp_common.exercise.worker.loader.stubs import find_stubs

Block = list[ast.stmt]
_Jump = ast.Break | ast.Continue | ast.Raise


@dataclass(frozen=True)
class Step:
    """A top-level statement, and the file or cell that holds it."""

    location: str
    statement: ast.stmt


def select_required_steps(steps: list[Step], names: set[str]) -> tuple[list[Step], set[str]]:
    """Return the steps that `names` depend on, and the required names that no step binds."""
    steps = _remove_redundant_stubs(
        [split_step for step in steps for split_step in _split_imports(step)]
    )
    kept, missing = _compute_slice([s for s in steps if not _is_main_block(s.statement)], names)
    # The `__main__` block holds experiments. It is used only if it binds a required name.
    blocks = [s.statement for s in steps if _is_main_block(s.statement)]
    if any(effects.find_bound_names(block) & missing for block in blocks):
        kept, missing = _compute_slice(
            [split_step for s in steps for split_step in _split_imports(s, True)], names
        )
    return kept, missing


def _compute_slice(steps: list[Step], names: set[str]) -> tuple[list[Step], set[str]]:
    """Return the backward slice of `steps` for `names`, and the names that remain unbound."""
    slicer = _Slicer(MutationAnalyzer([step.statement for step in steps]))
    kept, undefined = slicer.slice_steps(steps, names)
    # Cells can be run in any order, so an import may lie below the code that needs it.
    if (
        names_defined_later := undefined
        - slicer.find_names_bound_before_use(kept)
        - set(dir(builtins))
    ):
        kept = _Slicer(slicer.analyzer).slice_steps(steps, names_defined_later)[0] + kept
    return kept, undefined - set().union(
        *(effects.find_bound_names(step.statement) for step in kept)
    )


def _is_main_block(statement: ast.stmt) -> bool:
    """Return whether `statement` is an ``if __name__ == ...`` block."""
    return isinstance(statement, ast.If) and "__name__ ==" in ast.unparse(statement.test)


def _split_imports(step: Step, expand_main: bool = False) -> list[Step]:
    """Split ``import a, b`` into one step per name, so that a missing module affects no other."""
    statement = step.statement
    if expand_main and isinstance(statement, ast.If) and _is_main_block(statement):
        return [
            split_step
            for s in statement.body
            for split_step in _split_imports(Step(step.location, s))
        ]
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return [step]
    split_steps = []
    for alias in statement.names:
        split_step = copy.copy(statement)
        split_step.names = [alias]
        split_steps.append(Step(step.location, split_step))
    return split_steps


def _remove_redundant_stubs(steps: list[Step]) -> list[Step]:
    """Remove each stub that follows the student's own definition of the same name."""
    implemented_names: set[str] = set()
    kept = []
    for step in steps:
        if isinstance(statement := step.statement, ast.FunctionDef | ast.ClassDef):
            if not find_stubs(ast.unparse(statement)):
                implemented_names.add(statement.name)
            elif statement.name in implemented_names:
                continue
        kept.append(step)
    return kept


class _Slicer:
    """Computes a backward slice by liveness analysis."""

    def __init__(self, analyzer: MutationAnalyzer) -> None:
        self.analyzer = analyzer
        self._find_mutated = cache(analyzer.find_mutated_names)
        self._find_read = cache(effects.find_read_names)
        self._find_deferred_reads = cache(effects.find_deferred_reads)
        self._find_bound = cache(effects.find_bound_names)
        # also the names that a kept function reads, at any later time
        self._always_live = {ANY_NAME}

    def slice_steps(self, steps: list[Step], names: set[str]) -> tuple[list[Step], set[str]]:
        """Return the steps that are kept, and the names that are live before the first."""
        while True:
            previously_live = set(self._always_live)
            live, kept = set(names), []
            for step in reversed(steps):
                block, live = self._slice_block([step.statement], live)
                kept += [Step(step.location, statement) for statement in block]
            if self._always_live == previously_live:
                return kept[::-1], live | previously_live

    def find_names_bound_before_use(self, steps: list[Step]) -> set[str]:
        """Return the names that `steps` bind before any of them reads the name."""
        bound_first: set[str] = set()
        read: set[str] = set()
        for step in steps:
            if not isinstance(step.statement, ast.For | ast.While | ast.With | ast.Try | ast.If):
                read |= self._find_read(step.statement)
            bound_first |= self._find_bound(step.statement) - read
            read |= self._find_read(step.statement)
        return bound_first

    def _affects_live_names(self, node: ast.AST, live: set[str]) -> bool:
        """Return whether `node` binds or may mutate a live name."""
        affected = self._find_bound(node) | self._find_mutated(node)
        return not affected.isdisjoint(live | self._always_live)

    def _record_reads(self, node: ast.AST) -> set[str]:
        """Return the names that `node` reads, and keep those that its functions read live."""
        self._always_live |= self._find_deferred_reads(node)
        return self._find_read(node)

    def _slice_block(
        self, block: Block, live: set[str], keep_jumps: bool = False
    ) -> tuple[Block, set[str]]:
        """Return what is kept of `block`, and the names that are live before it."""
        kept: Block = []
        for statement in reversed(block):
            if isinstance(statement, ast.If | ast.For | ast.While | ast.With | ast.Try):
                pruned, live = self._slice_compound(statement, live, keep_jumps)
                kept += pruned
            elif self._affects_live_names(statement, live) or (
                keep_jumps and isinstance(statement, _Jump)
            ):
                kept.append(statement)
                live = (live - self._find_killed_names(statement)) | self._record_reads(statement)
        return kept[::-1], live

    def _find_killed_names(self, statement: ast.stmt) -> set[str]:
        """Return the names that `statement` always rebinds. One that may raise rebinds none."""
        fallible_types = ast.Call | ast.Import | ast.ImportFrom | ast.Match
        can_fail = any(
            isinstance(node, fallible_types) for node in effects.walk_executed(statement)
        )
        return set() if can_fail else self._find_bound(statement)

    def _slice_compound(
        self, statement: ast.stmt, live: set[str], keep_jumps: bool
    ) -> tuple[Block, set[str]]:
        """Slice a loop, branch or ``with``. A kept body keeps its control expressions."""
        is_loop = isinstance(statement, ast.For | ast.While)
        has_jump = any(isinstance(node, _Jump) for node in effects.walk_executed(statement))
        if not self._affects_live_names(statement, live) and not (
            keep_jumps and has_jump and not is_loop
        ):
            return [], live
        if isinstance(statement, ast.Try):
            return self._slice_try(statement, live)
        control_nodes = [getattr(statement, name, None) for name in ("test", "iter", "target")]
        control_nodes = [node for node in control_nodes if node] + getattr(statement, "items", [])
        control_names = set().union(*map(self._record_reads, filter(None, control_nodes)))
        loop_variables = set().union(*map(self._find_bound, filter(None, control_nodes)))

        pruned = copy.copy(statement)
        live_before = live | control_names
        for name in ("orelse", "body"):
            block, live_after = getattr(statement, name, []), live
            kept, required = self._slice_block(block, live_after, keep_jumps=True)
            while (
                is_loop and not (required - loop_variables) | control_names <= live_after
            ):  # fixed point
                live_after = live_after | (required - loop_variables) | control_names
                kept, required = self._slice_block(block, live_after, keep_jumps=True)
            live_before |= required - loop_variables
            if block:
                setattr(pruned, name, kept or [ast.copy_location(ast.Pass(), statement)])
        return [pruned], live_before

    def _slice_try(self, statement: ast.Try, live: set[str]) -> tuple[Block, set[str]]:
        """Slice a ``try``. If a handler affects a live name, the whole statement is kept."""
        if any(
            self._affects_live_names(part, live)
            for part in (*statement.handlers, *statement.orelse)
        ):
            return [statement], live | self._record_reads(statement)
        pruned = copy.copy(statement)
        pass_block: Block = [ast.copy_location(ast.Pass(), statement)]
        finalbody, live = self._slice_block(statement.finalbody, live, keep_jumps=True)
        body, live_before = self._slice_block(statement.body, live, keep_jumps=True)
        pruned.body, pruned.orelse, pruned.finalbody = (
            body or pass_block,
            [],
            finalbody or pass_block,
        )
        return [pruned], live | live_before
