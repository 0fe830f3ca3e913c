"""The small changes of one expression. They use nothing but the student's own names."""

import ast
from collections.abc import Iterator
from copy import copy
from functools import cache
from typing import Any

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow, ast.MatMult)
_OPERATOR_FAMILIES: tuple[tuple[type, ...], ...] = (
    _ARITHMETIC,
    (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Mult),
    (ast.And, ast.Or),
    (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
)
_NAME_FAMILIES = (
    "sum mean prod max min cumsum median any all",
    "var std mean",
    "argmax argmin max min",
    "sort argsort unique",
    "log log1p log2 log10 exp sqrt abs square",
    "maximum minimum logical_and logical_or",
    "zeros ones",
    "zeros_like ones_like",
    "normal standard_normal random uniform randn rand",
    "append extend",
    "int float",
    "dot multiply outer",
    "bisect_left bisect_right",
    "any all",
)
_AXIS_FUNCTIONS = (
    "sum mean prod max min amax amin cumsum median any all var std argmax argmin "
    "sort argsort partition argpartition flip diff concatenate stack norm logsumexp"
)
_KEYWORD_FUNCTIONS = {  # a keyword argument, and the functions that it may be added to
    **dict.fromkeys(("axis=0", "axis=1", "axis=-1", "keepdims=True"), _AXIS_FUNCTIONS),
    "reverse=True": "sorted sort",
    "dtype=float": "array asarray zeros_like ones_like full full_like",
    "side='right'": "searchsorted",
}
# `_` stands for the expression, `V` for one of the function's variables, and `__np__` for NumPy.
COMMON_WRAPPERS = ("-_", "_ + 1", "_ - 1", "__np__.argsort(_)", "_[::-1]")
RARE_WRAPPERS = (
    *("_.T", "abs(_)", "__np__.sqrt(_)", "_ ** 2", "2 * _", "_ / 2", "1 - _", "1 / _"),
    *("__np__.logical_not(_)", "__np__.sum(_)", "__np__.array(_, float)", "__np__.array(_)"),
    *("__np__.sort(_)", "__np__.log(_)", "__np__.exp(_)", "_[:, None]", "_[1:]", "_[:-1]"),
    *("_[-1]", "_[0]", "len(_)", "_ == 1"),
)
WRAPPERS_WITH_VARIABLE = (
    *("V[_]", "_[V]", "_ * V", "_ / V", "_ + V", "_ - V", "_ / len(V)", "_ * len(V)", "_ == V"),
)


def iter_variants(node: Any) -> Iterator[ast.AST]:
    """Yield `node` with one of its own parts changed, moved or left out."""
    yield from _iter_other_operators(node)
    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            others = dict.fromkeys(
                (value + 1, value - 1, 0, 1, -1, 2, -value, 2 * value, value / 2)
            )
            yield from (ast.Constant(other) for other in others if other != value)
            yield from [ast.Constant(float("inf"))] * (value == 0)
        case ast.Name(name):
            yield from (ast.Name(other, ast.Load()) for other in _list_related_names(name))
        case ast.Attribute(value, name):
            yield value
            yield from (replace_fields(node, attr=other) for other in _list_related_names(name))
        case ast.UnaryOp(operator, operand):
            yield operand
            if isinstance(operand, ast.BinOp):
                yield replace_fields(operand, left=ast.UnaryOp(operator, operand.left))
        case ast.BinOp():
            yield from _iter_regrouped(node)
        case ast.BoolOp(values=values):
            yield from values
        case ast.IfExp(test, body, orelse):
            yield from (body, orelse, ast.IfExp(test, orelse, body))
        case ast.Call():
            yield from _iter_call_variants(node)
        case ast.Subscript(value):
            yield value
        case ast.Slice():
            for field in node._fields:
                for bound in (None, ast.Constant(1), ast.Constant(-1)):
                    yield replace_fields(node, **{field: bound})
            yield ast.Slice(node.upper, node.lower, node.step)
        case ast.Tuple(elements) | ast.List(elements):
            yield from (replace_fields(node, elts=other) for other in iter_swapped(elements))


def wrap_expression(template: str, node: ast.AST, variable: ast.AST | None = None) -> ast.AST:
    """Return the expression `template`, with `node` for its ``_`` and `variable` for its ``V``."""

    def substitute(part: Any) -> Any:
        if isinstance(part, ast.Name):
            return {"_": node, "V": variable}.get(part.id, part)
        if isinstance(part, list):
            return list(map(substitute, part))
        if isinstance(part, ast.AST):
            return type(part)(**{name: substitute(value) for name, value in ast.iter_fields(part)})
        return part

    return substitute(_parse_expression(template))


def replace_fields[T: ast.AST](node: T, **fields: Any) -> T:
    """Return a shallow copy of `node` with other `fields`."""
    result = copy(node)
    vars(result).update(fields)
    return result


def iter_swapped[T](items: list[T]) -> Iterator[list[T]]:
    """Yield `items` with each pair swapped."""
    for second in range(len(items)):
        for first in range(second):
            swapped = list(items)
            swapped[first], swapped[second] = items[second], items[first]
            yield swapped


def list_other_operators(operator: ast.AST) -> list[Any]:
    family: tuple[type, ...] = next((f for f in _OPERATOR_FAMILIES if type(operator) in f), ())
    return [other() for other in family if other is not type(operator)]


@cache
def _parse_expression(text: str) -> Any:
    return ast.parse(text, mode="eval").body


@cache
def _list_related_names(name: str) -> list[str]:
    families = (family.split() for family in _NAME_FAMILIES)
    related = (other for family in families if name in family for other in family)
    return [other for other in dict.fromkeys(related) if other != name]


def _iter_other_operators(node: Any) -> Iterator[ast.AST]:
    if isinstance(node, ast.BinOp | ast.BoolOp):
        yield from (replace_fields(node, op=other) for other in list_other_operators(node.op))
    elif isinstance(node, ast.Compare):
        for other in list_other_operators(node.ops[0]):
            yield replace_fields(node, ops=[other, *node.ops[1:]])


def _iter_regrouped(node: ast.BinOp) -> Iterator[ast.AST]:
    """Yield the operation without an operand, with its operands swapped, or with other brackets."""
    left, operator, right = node.left, node.op, node.right
    yield from (left, right, ast.BinOp(right, operator, left))
    if isinstance(left, ast.BinOp):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, operator, right))
        yield ast.BinOp(ast.BinOp(left.left, operator, right), left.op, left.right)
        for other in (ast.Mult(), ast.Div()):  # an operator that binds more tightly
            yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, other, right))
        for loose in (ast.Add(), ast.Sub()):
            yield ast.BinOp(left.left, loose, ast.BinOp(left.right, operator, right))
    if isinstance(right, ast.BinOp):
        yield ast.BinOp(ast.BinOp(left, operator, right.left), right.op, right.right)
        for loose in (ast.Add(), ast.Sub()):
            yield ast.BinOp(ast.BinOp(left, operator, right.left), loose, right.right)
    if isinstance(left, ast.UnaryOp):
        yield ast.UnaryOp(left.op, ast.BinOp(left.operand, operator, right))
    for field, operand in (("left", left), ("right", right)):
        if (argument := _get_argument(operand)) is not None:
            yield _replace_argument(operand, replace_fields(node, **{field: argument}))


def _iter_call_variants(node: ast.Call) -> Iterator[ast.AST]:
    """Yield the call left out, with other arguments, or applied to a part of its argument."""
    yield from node.args[:2]
    if isinstance(node.func, ast.Attribute):
        yield node.func.value
    for field, items in (("args", node.args), ("keywords", node.keywords)):
        for index in range(len(items)):
            yield replace_fields(node, **{field: [*items[:index], *items[index + 1 :]]})
    yield from (replace_fields(node, args=other) for other in iter_swapped(node.args))
    name = getattr(node.func, "attr", getattr(node.func, "id", ""))
    for text in (text for text, names in _KEYWORD_FUNCTIONS.items() if name in names.split()):
        (keyword,) = _parse_expression(f"f({text})").keywords
        if all(keyword.arg != other.arg for other in node.keywords):
            yield replace_fields(node, keywords=[*node.keywords, keyword])
    if isinstance(node.func, ast.Attribute) and node.func.attr == "append":
        insert = replace_fields(node.func, attr="insert")
        yield replace_fields(node, func=insert, args=[ast.Constant(0), *node.args])
    argument = _get_argument(node)
    if isinstance(argument, ast.BinOp):
        yield replace_fields(argument, left=_replace_argument(node, argument.left))
        yield replace_fields(argument, right=_replace_argument(node, argument.right))
    elif (inner_argument := _get_argument(argument)) is not None:
        yield _replace_argument(argument, _replace_argument(node, inner_argument))


def _get_argument(node: Any) -> Any:
    """Return the first argument of a call or, if it has none, the object of its method."""
    if not isinstance(node, ast.Call):
        return None
    return node.args[0] if node.args else getattr(node.func, "value", None)


def _replace_argument(call: Any, argument: ast.AST) -> ast.AST:
    if call.args:
        return replace_fields(call, args=[argument, *call.args[1:]])
    return replace_fields(call, func=replace_fields(call.func, value=argument))
