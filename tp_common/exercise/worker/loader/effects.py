"""Static analysis of the global names that code reads, binds or may mutate.

The results are conservative: a possible effect counts as an effect.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

ANY_NAME = "*"  # bound by `import *`, `exec` and interpreter settings

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_DYNAMIC_BUILTINS = {"exec", "eval", "globals", "locals", "vars"}
_READ_ONLY_BUILTINS = {
    "print",
    "display",
    "len",
    "range",
    "isinstance",
    "type",
    "str",
    "repr",
    "help",
}
_CONFIGURATION_CALL = re.compile(
    r"seterr|set_(?!print)|simplefilter|filterwarnings"
)  # configures a library


def walk_executed(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that execute when `node` does, excluding function bodies."""
    yield node
    for field, value in ast.iter_fields(node):
        if field == "body" and isinstance(node, Function):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from walk_executed(child)


def find_bound_names(node: ast.AST) -> set[str]:
    """Return the names that `node` binds in its own scope."""
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.Lambda | ast.comprehension):
        return set()
    return set().union(*map(find_bound_names, ast.iter_child_nodes(node)))


def find_block_targets(node: ast.AST) -> set[str]:
    """Return the names that the ``for`` and ``with`` headers in `node` bind."""
    if isinstance(node, _Definition):
        return set()
    target = node.target if isinstance(node, ast.For) else getattr(node, "optional_vars", None)
    own_targets = find_bound_names(target) if target else set()
    return own_targets.union(*map(find_block_targets, ast.iter_child_nodes(node)))


def find_imported_modules(nodes: list[ast.AST]) -> list[str]:
    """Return the module of each import statement among `nodes`."""
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return names + [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module
    ]


def find_read_names(node: ast.AST) -> set[str]:
    """Return the names that `node` reads when it runs."""
    nodes = list(walk_executed(node))
    names = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    for inner in nodes:
        if isinstance(inner, _Comprehension):
            loop_variables = set().union(
                *(find_bound_names(loop.target) for loop in inner.generators)
            )
            inner_nodes = set(walk_executed(inner)) - set(walk_executed(inner.generators[0].iter))
            names = [
                name for name in names if name.id not in loop_variables or name not in inner_nodes
            ]
    result = {name.id for name in names}
    result |= {_get_root_name(n.target) for n in nodes if isinstance(n, ast.AugAssign)}
    for annotation in (
        getattr(n, field, None) for n in nodes for field in ("annotation", "returns")
    ):
        result |= (
            set(re.findall(r"\w+", ast.unparse(annotation))) if annotation else set()
        )  # if quoted
    if result & _DYNAMIC_BUILTINS:
        strings = (n.value for n in nodes if isinstance(n, ast.Constant))
        result |= set(re.findall(r"\w+", " ".join(map(str, strings))))
    return result


def find_deferred_reads(node: ast.AST) -> set[str]:
    """Return the global names that the functions defined by `node` read when they are called."""
    result: set[str] = set()
    for function in (n for n in walk_executed(node) if isinstance(n, Function)):
        inside = (find_read_names(part) | find_deferred_reads(part) for part in _get_body(function))
        result |= set().union(*inside) - _find_local_names(function)
    return result


def _get_body(function: Function) -> list[ast.AST]:
    """Return the statements of a function, or the expression of a lambda in a list."""
    return [function.body] if isinstance(function, ast.Lambda) else list(function.body)


def _list_parameters(function: Function) -> list[str]:
    """Return the names of a function's parameters."""
    return [n.arg for n in walk_executed(function.args) if isinstance(n, ast.arg)]


def _find_local_names(function: Function) -> set[str]:
    """Return the names that are local to `function`."""
    nodes = [n for part in _get_body(function) for n in walk_executed(part)]
    declared = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
    return (
        set(_list_parameters(function)).union(*map(find_bound_names, _get_body(function)))
        - declared
    )


def _get_root_name(node: ast.AST) -> str:
    """Return `a` for a, a.b, a[i] or a.b(...), else an empty name."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Starred(inner):
            return _get_root_name(inner)
        case ast.Call(ast.Attribute(inner)):
            return _get_root_name(inner)
    return ""


def _find_aliased_names(value: ast.AST) -> set[str]:
    """Return the names of the objects that `value` may be, contain or be part of."""
    match value:
        case ast.Tuple(items) | ast.List(items) | ast.Dict(_, items):
            return set().union(*map(_find_aliased_names, items))
        case ast.Call(ast.Name("zip" | "enumerate" | "reversed"), items):
            return set().union(*map(_find_aliased_names, items))
    return {_get_root_name(value)} - {""}


class MutationAnalyzer:
    """Infers what a statement may mutate, from the answer's functions, modules and constants."""

    def __init__(self, statements: list[ast.stmt]) -> None:
        all_nodes = [node for statement in statements for node in ast.walk(statement)]
        top_level_nodes = [node for statement in statements for node in walk_executed(statement)]
        self._modules = {
            name for n in all_nodes if isinstance(n, ast.alias) for name in find_bound_names(n)
        }
        self._functions: dict[str, list[Function]] = defaultdict(list)
        for node in all_nodes:
            if isinstance(node, ast.FunctionDef):
                self._functions[node.name].append(node)
            elif isinstance(node, ast.ClassDef):
                methods = (n for n in node.body if isinstance(n, ast.FunctionDef))
                self._functions[node.name] += [m for m in methods if m.name == "__init__"]
        self._constants = _find_constants(top_level_nodes) | _find_unshadowed_builtins(all_nodes)
        self._aliases = self._find_aliases(top_level_nodes)
        self._call_effects: dict[str, tuple[set[str], bool]] = {}

    def find_mutated_names(self, node: ast.AST) -> set[str]:
        """Return the names whose objects `node` may mutate, and those that its calls may bind."""
        # A seed set inside a function affects only that function, so only top-level seeds count.
        seeded = {
            _get_root_name(n)
            for n in walk_executed(node)
            if isinstance(n, ast.Attribute) and n.attr == "seed"
        }
        return _add_aliases(self._find_direct_mutations(node), self._aliases) | seeded

    def _find_direct_mutations(self, node: ast.AST) -> set[str]:
        """Return the names that `node` may mutate, without following aliases."""
        result: set[str] = set()
        for inner in walk_executed(node):
            if isinstance(inner, ast.AugAssign):
                result.add(_get_root_name(inner.target))
            elif isinstance(inner, ast.Attribute | ast.Subscript):
                result |= set() if isinstance(inner.ctx, ast.Load) else {_get_root_name(inner)}
            elif isinstance(inner, ast.Call):
                result |= self._find_call_mutations(inner.func, [*inner.args, *inner.keywords])
            elif isinstance(inner, _Definition):
                for decorator in inner.decorator_list:
                    result |= self._find_call_mutations(decorator, [])
        return result - {""}

    def _find_call_mutations(self, callee: ast.expr, arguments: list[ast.AST]) -> set[str]:
        """Return the names that calling `callee` with `arguments` may mutate."""
        name = getattr(callee, "id", None) or getattr(callee, "attr", "")
        values = [a.value if isinstance(a, ast.keyword) else a for a in arguments]
        passed = set().union(*map(_find_aliased_names, values)) - self._constants
        receiver = _get_root_name(callee) if isinstance(callee, ast.Attribute) else ""
        if name in _READ_ONLY_BUILTINS and not receiver:
            return set()
        if name in ("exec", "globals") or (receiver in ("sys", "site") and name != "exit"):
            return {ANY_NAME}
        if name == "setattr":
            return _find_aliased_names(values[0]) if values else set()
        # Assume that a library does not mutate a function or class passed to it.
        mutable_arguments = (
            (passed | {receiver}) - self._modules - self._constants - set(self._functions)
        )
        if any(getattr(f, "decorator_list", None) for f in self._functions.get(receiver, ())):
            mutable_arguments.add(receiver)  # a decorator may add methods, such as `register`
        if receiver in self._modules:
            return mutable_arguments | ({receiver} if _CONFIGURATION_CALL.match(name) else set())
        if name not in self._functions:
            return mutable_arguments
        mutated_globals, mutates_arguments = self._analyze_function(name)
        if receiver:  # it may also be a library's method of the same name
            mutated_globals = mutated_globals | mutable_arguments
        return mutated_globals | (
            (passed | {receiver}) - self._modules if mutates_arguments else set()
        )

    def _analyze_function(self, name: str) -> tuple[set[str], bool]:
        """Return the globals that calling `name` may mutate, and whether its arguments too."""
        if name not in self._call_effects:
            self._call_effects[name] = set(), False  # the result for a recursive call
            mutated_globals: set[str] = set()
            mutates_arguments = False
            for function in self._functions[name]:
                nodes = [node for part in _get_body(function) for node in ast.walk(part)]
                inner = [n for n in nodes if isinstance(n, Function)]
                parts = [part for f in (function, *inner) for part in _get_body(f)]
                direct = set().union(*map(self._find_direct_mutations, parts))
                mutated = _add_aliases(direct, self._find_aliases(nodes))
                mutated = mutated.union(*(n.names for n in nodes if isinstance(n, ast.Global)))
                parameters = _list_parameters(function)
                if getattr(function, "name", "") == "__init__":
                    parameters = parameters[1:]  # mutating a new instance affects nothing else
                mutates_arguments |= bool(mutated & set(parameters))
                mutated_globals |= mutated - _find_local_names(function).union(
                    *map(_find_local_names, inner)
                )
            self._call_effects[name] = mutated_globals, mutates_arguments
        return self._call_effects[name]

    def _find_aliases(self, nodes: Iterable[ast.AST]) -> dict[str, set[str]]:
        """Map each name to those that may share an object with it, as after ``a = b[0]``."""
        aliases: dict[str, set[str]] = defaultdict(set)
        for node in nodes:
            match node:
                case ast.Assign(targets, value):
                    names = set().union(*map(find_bound_names, targets))
                    others = _find_aliased_names(value) | (names if len(targets) > 1 else set())
                case ast.For(target, value):
                    names, others = find_bound_names(target), _find_aliased_names(value)
                case _:
                    continue
            for other in others - self._modules - self._constants:
                aliases[other] |= names
                for name in names:
                    aliases[name].add(other)
        return aliases


def _add_aliases(names: set[str], aliases: dict[str, set[str]]) -> set[str]:
    """Return `names` and, transitively, all their aliases."""
    result, pending = set(names), list(names)
    while pending:
        new = aliases.get(pending.pop(), set()) - result
        result |= new
        pending += new
    return result


def _find_unshadowed_builtins(nodes: list[ast.AST]) -> set[str]:
    """Return the built-in names, such as ``int``, that no node rebinds."""
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return set(dir(builtins)) - stored - {n.arg for n in nodes if isinstance(n, ast.arg)}


def _find_constants(nodes: list[ast.AST]) -> set[str]:
    """Return the names that are only ever bound to immutable literals."""
    arithmetic = ast.Constant | ast.BinOp | ast.UnaryOp | ast.operator | ast.unaryop | ast.Tuple
    literal_targets: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if all(isinstance(n, arithmetic | ast.Load) for n in ast.walk(node.value)):
                literal_targets |= {n for target in targets for n in ast.walk(target)}
    stores = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return {n.id for n in stores if n in literal_targets} - {
        n.id for n in stores if n not in literal_targets
    }


def may_be_slow(statement: ast.stmt) -> bool:
    """Return whether `statement` contains a call or a loop, and is not a definition."""
    slow_node_types = ast.Call | ast.For | ast.While | ast.comprehension
    is_definition = isinstance(statement, _Definition)
    return not is_definition and any(
        isinstance(node, slow_node_types) for node in walk_executed(statement)
    )
