"""List the small edits of some functions, from the most natural kind to the least."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from tp_common.exercise.worker.editing import expressions
from tp_common.exercise.worker.editing.expressions import replace_fields, wrap_expression

_BLOCK_FIELDS = ("body", "orelse")
_COMPOUND_STATEMENTS = (ast.For, ast.While, ast.If)


class Change(NamedTuple):
    """Put `value` at `container[key]`, in the definition `function`. `marked` is what is shown."""

    function: ast.FunctionDef
    container: Any  # a list of nodes, or the attributes of a node
    key: Any
    value: Any
    marked: ast.AST


Edit = tuple[Change, ...]


def iter_edits(functions: list[ast.FunctionDef]) -> Iterator[Edit]:
    """Yield the edits of `functions`. No edit may be in place when the next one is requested."""
    sites = [site for function in functions for site in _iter_expression_sites(function, function)]
    variables = {function: _list_variables(function) for function in functions}
    changes = [
        site._replace(value=value)
        for site in sites
        for value in expressions.iter_variants(site.value)
    ]
    renamings = [
        site._replace(value=other)
        for site in sites
        if _get_variable_name(site.value) in variables[site.function]
        for name, other in variables[site.function].items()
        if name != _get_variable_name(site.value)
    ]
    values = [site for site in sites if not _is_callee(site) and type(site.value) is not ast.Slice]

    def wrap_values(templates: tuple[str, ...]) -> list[Change]:
        return [
            site._replace(value=wrap_expression(template, site.value))
            for template, site in product(templates, values)
            if not isinstance(site.value, ast.Constant)  # those have their own variants
        ]

    yield from zip(changes)
    yield from zip(wrapped := wrap_values(expressions.COMMON_WRAPPERS))
    for function in functions:
        yield from _iter_statement_edits(function)
    yield from zip(renamings)
    yield from _iter_repeated_edits([*changes, *renamings, *wrapped])
    yield from zip(wrapped := wrap_values(expressions.RARE_WRAPPERS))
    yield from _iter_repeated_edits(wrapped)
    for template, site in product(("V", *expressions.WRAPPERS_WITH_VARIABLE), values):
        for variable in variables[site.function].values():
            yield (site._replace(value=wrap_expression(template, site.value, variable)),)


def _iter_expression_sites(function: ast.FunctionDef, parent: ast.AST) -> Iterator[Change]:
    """Yield an empty change for each expression that is read, after those of its parts."""
    for field, value in ast.iter_fields(parent):
        if isinstance(parent, ast.FunctionDef) and field != "body":
            continue
        children = enumerate(value) if isinstance(value, list) else [(field, value)]
        for key, child in children:
            if not isinstance(child, ast.AST) or isinstance(child, ast.Assert | ast.Raise):
                continue
            yield from _iter_expression_sites(function, child)
            is_read = not isinstance(getattr(child, "ctx", None), ast.Store | ast.Del)
            is_text = isinstance(child, ast.Constant) and isinstance(child.value, str)
            if (
                isinstance(child, ast.expr)
                and not is_text
                and (is_read or type(child) is ast.Tuple)
            ):
                container = value if isinstance(value, list) else vars(parent)
                yield Change(function, container, key, child, child)


def _is_callee(site: Change) -> bool:
    """Return whether an expression is no value: a function, a module, or a target."""
    is_module = isinstance(site.value, ast.Name) and site.value.id in (
        "np",
        "numpy",
        "math",
        "self",
    )
    return site.key == "func" or is_module or isinstance(getattr(site.value, "ctx", 0), ast.Store)


def _get_variable_name(node: ast.AST) -> str:
    """Return the text of a name, or of an attribute of `self`; otherwise ""."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name("self"), name):
            return f"self.{name}"
    return ""


def _list_variables(function: ast.FunctionDef) -> dict[str, ast.expr]:
    """Return an expression for each parameter and local variable, and for the ground truth."""
    nodes = list(ast.walk(function))
    names = [node.arg for node in nodes if isinstance(node, ast.arg)]
    names += [
        node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
    ]
    names += [_get_variable_name(node) for node in nodes if isinstance(node, ast.Attribute)]
    names += ["self.rankingoutput"] if "self" in names else []
    return {name: ast.parse(name, mode="eval").body for name in names if name not in ("", "self")}


def _iter_repeated_edits(changes: list[Change]) -> Iterator[Edit]:
    """Yield each change that fits several expressions, at all of them and at those of each line."""
    groups: dict[tuple[object, ...], list[Change]] = defaultdict(list)
    for change in changes:
        identity = _describe_change(change)
        groups[identity, change.function].append(change)
        groups[identity, change.function, change.marked.lineno].append(change)  # type: ignore[attr-defined]
    distinct = {tuple(map(id, group)): tuple(group) for group in groups.values() if len(group) > 1}
    yield from distinct.values()


def _describe_change(change: Change) -> tuple[str, str]:
    """Return the old and the new text. If the parts stay as they are, only the operator counts."""
    old, new = change.marked, change.value
    if type(old) is type(new) and isinstance(old, ast.BinOp | ast.Compare | ast.Attribute):
        fields = [name for name in old._fields if getattr(old, name) is not getattr(new, name)]
        if fields in (["op"], ["ops"], ["attr"]):
            return repr(getattr(old, fields[0])), repr(getattr(new, fields[0]))
    return ast.unparse(old), ast.unparse(new)


def _iter_statement_edits(function: ast.FunctionDef) -> Iterator[Edit]:
    for parent, field in product(ast.walk(function), _BLOCK_FIELDS):
        block: Any = getattr(parent, field, [])
        for index, statement in enumerate(block) if isinstance(block, list) else ():
            change = partial(Change, function, vars(parent), field)
            before, after = block[:index], block[index + 1 :]
            for variants in _iter_statement_variants(statement):
                yield (change([*before, *variants, *after], statement),)
            others = [*before, *after]
            for position in range(len(block)):
                if position != index:
                    yield (change([*others[:position], statement, *others[position:]], statement),)
            for new_block, marked in _iter_moves_across_boundary(block, index):
                yield (change(new_block, marked),)


def _iter_statement_variants(statement: Any) -> Iterator[list[Any]]:
    """Yield the statements that may replace `statement`."""
    yield [ast.Pass()]
    match statement:
        case ast.AugAssign(target, operator, value):
            yield [ast.Assign([target], value)]
            yield [
                ast.Assign(
                    [target], ast.BinOp(replace_fields(target, ctx=ast.Load()), operator, value)
                )
            ]
            for other in expressions.list_other_operators(operator):
                yield [replace_fields(statement, op=other)]
        case ast.Assign([ast.Name() | ast.Subscript() as target], value):
            yield from (
                [ast.AugAssign(target, operator, value)] for operator in (ast.Add(), ast.Sub())
            )
        case ast.Break():
            yield [ast.Continue()]
        case ast.Continue():
            yield [ast.Break()]
        case ast.If(test, body, orelse):
            yield from (body, [ast.If(test, body), *orelse])
            yield [ast.If(test, [*body, ast.Break()], orelse)]
            yield [ast.While(test, body)]
        case ast.While(test, body):
            yield [ast.If(test, body)]


def _iter_moves_across_boundary(block: list[Any], index: int) -> Iterator[tuple[list[Any], Any]]:
    """Yield `block` with a statement moved out of the loop or `if` at `index`, or into it."""
    compound, before, after = block[index], block[:index], block[index + 1 :]
    if not isinstance(compound, _COMPOUND_STATEMENTS):
        return
    body = compound.body
    for position, moved in enumerate(body):
        rest = replace_fields(compound, body=[*body[:position], *body[position + 1 :], ast.Pass()])
        yield [*before, moved, rest, *after], moved
        yield [*before, rest, moved, *after], moved
        head = replace_fields(compound, body=[*body[:position], ast.Pass()])
        yield [*before, head, *body[position:], *after], moved
    for moved, position in product((*before, *after), range(len(body) + 1)):
        extended = replace_fields(compound, body=[*body[:position], moved, *body[position:]])
        # An earlier statement is repeated, since the loop may need its value from the start.
        yield [*before, extended, *(other for other in after if other is not moved)], moved
