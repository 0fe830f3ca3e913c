"""Execute the required statements of an answer and of its helper modules."""

import __future__

import ast
import multiprocessing
import os
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from tp_common.exercise.worker import PACKAGES
from tp_common.exercise.worker.loader import effects, parsing
from tp_common.exercise.worker.loader.slicing import Step, select_required_steps
from tp_common.exercise.worker.tracebacks import build_error_report

_POSTPONED_ANNOTATIONS_FLAG = __future__.annotations.compiler_flag  # annotations are not evaluated


def enable_process_pools() -> None:
    """Start child processes by fork: the answer's module cannot be imported by a new Python.

    joblib starts new ones whatever the start method, so it runs its jobs in this process.
    """
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    if "fork" in multiprocessing.get_all_start_methods():
        multiprocessing.set_start_method("fork", force=True)


class Program:
    """The statements of one script or notebook that `names` depend on, to be run in `module`.

    `errors` describes each syntax error and each statement that raised.
    """

    def __init__(self, module: ModuleType, cells: Mapping[str, str], names: Collection[str]):
        self.namespace = vars(module)
        self.namespace |= {
            parsing.SYNTAX_ERROR_FUNCTION: parsing.raise_syntax_error,
            "display": print,
        }
        errors: list[SyntaxError] = []
        steps = [
            Step(location, statement)
            for location, text in cells.items()
            for statement in parsing.parse_statements(location, text, errors)
        ]
        self.steps, self.undefined = select_required_steps(steps, set(names))
        self.errors = [build_error_report(error) for error in errors]

    def run_step(self, step: Step) -> None:
        """Execute one statement, and record its error. Only the tasks that depend on it fail.

        An experiment may reuse a name that a task needs. So a function or a class is never replaced
        by data, and the target of a ``for`` or ``with`` regains its previous value afterwards.
        """
        statement = step.statement
        if not self.namespace.get("__package__"):
            statement = _make_import_absolute(statement)
        _unquote_annotations(statement)
        bound_names = effects.find_bound_names(statement) & self.namespace.keys()
        previous_values = {name: self.namespace[name] for name in bound_names}
        try:
            module = ast.Module([statement], [])
            exec(
                compile(module, step.location, "exec", _POSTPONED_ANNOTATIONS_FLAG), self.namespace
            )
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            unbound_names = sorted(effects.find_bound_names(statement))
            self.errors.append(replace(build_error_report(error), unbound_names=unbound_names))
        block_targets = effects.find_block_targets(statement)
        for name, value in previous_values.items():
            is_replaced_by_data = callable(value) and not callable(self.namespace.get(name))
            if is_replaced_by_data or name in block_targets:
                self.namespace[name] = value

    def list_nodes(self) -> list[ast.AST]:
        """Return every syntax node of the required statements."""
        return [node for step in self.steps for node in ast.walk(step.statement)]


def _unquote_annotations(statement: ast.stmt) -> None:
    """Remove the quotes of variable annotations, which postponed evaluation would double."""
    for node in ast.walk(statement):
        if isinstance(node, ast.AnnAssign) and isinstance(node.annotation, ast.Constant):
            with suppress(SyntaxError):
                node.annotation = ast.parse(str(node.annotation.value), mode="eval").body


def _make_import_absolute(statement: ast.stmt) -> ast.stmt:
    """Convert ``from .tools import f`` to ``from tools import f``: an answer is not a package."""
    if not isinstance(statement, ast.ImportFrom) or not statement.level:
        return statement
    if statement.module:
        return ast.copy_location(ast.ImportFrom(statement.module, statement.names, 0), statement)
    return ast.copy_location(ast.Import(statement.names), statement)


def _find_imported_members(nodes: list[ast.AST]) -> set[str]:
    """Return every `b` of a ``from a import b`` or of an ``a.b`` where `a` was imported."""
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    modules = set().union(*map(effects.find_bound_names, aliases))
    names = {alias.name for alias in aliases}
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] in modules:
            names.add(node.attr)
    return names


class AnswerLoader(MetaPathFinder, Loader):
    """Writes an answer's files under `directory`, and builds its `Program`.

    As an import hook in ``sys.meta_path``, it loads the answer's helper modules in the same way.
    """

    def __init__(
        self,
        directory: Path,
        path: str,
        cells: Mapping[str, str],
        files: Mapping[str, bytes],
        names: Collection[str],
    ) -> None:
        self.working_directory = (directory / path).parent
        self.working_directory.mkdir(parents=True, exist_ok=True)
        module = sys.modules["student_answer"] = ModuleType("student_answer")
        module.__file__ = str(directory / path)
        self.program = Program(module, cells, names)
        self.helpers: list[Program] = []
        self._required_names = self.program.undefined | _find_imported_members(
            self.program.list_nodes()
        )
        self._directories = [self.working_directory]
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)
            if name.endswith(".py") and name != path:
                self._directories += [(directory / name).parent, (directory / name).parent.parent]
                statements = parsing.parse_statements(name, content.decode(), [])
                self._required_names |= _find_imported_members(
                    [n for s in statements for n in ast.walk(s)]
                )
        self._directories = [
            f for f in dict.fromkeys(self._directories) if f.is_relative_to(directory)
        ]

    def preload_libraries(self) -> None:
        """Import each installed library that the required statements import, in functions too."""
        nodes = [node for program in (self.program, *self.helpers) for node in program.list_nodes()]
        for name in effects.find_imported_modules(nodes):
            package = name.partition(".")[0]
            if package not in PACKAGES and not self.find_spec(package, None):
                with suppress(Exception):  # the task that needs it will report the error
                    import_module(name)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        search_path = [str(directory) for directory in self._directories]
        spec = PathFinder.find_spec(
            name, search_path if path is None else [p for p in path if p in search_path]
        )
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = self
        elif spec and path is None and PathFinder.find_spec(name):
            return None  # a directory without code does not shadow an installed module
        return spec

    def exec_module(self, module: ModuleType) -> None:
        file = Path(str(module.__file__))
        helper = Program(module, {file.name: file.read_text("utf-8")}, set(self._required_names))
        self._required_names |= helper.undefined
        self.helpers.append(helper)
        for step in helper.steps:
            helper.run_step(step)
