"""Which statements of a Python file give their values to the names that a line uses.

A size, an offset or a host buffer leaves no trace on the GPU, so this goes by the source alone. It can't tell which
branch was taken.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from firstfault.core.values import value_type

_Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_CHANGING_METHODS = frozenset({"append", "extend", "insert", "update", "fill", "put", "half", "bfloat16", "to_empty"})
_LIMIT = 12


@value_type
class Assignment:
    """A statement that binds a name, or changes its object in place."""

    name: str
    line: int
    function: str
    in_place: bool
    source: str
    is_called: bool = False
    """The line that uses the name only calls it."""


class SourceFile:
    """Text that is no Python has no statements."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        try:
            self._module = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            self._module = ast.parse("")

    def assignments_for(self, line: int) -> list[Assignment]:
        """Those that can reach the statement at this line, the nearest first."""
        path = list(_path_to(self._module, line))
        if len(path) < 2 or isinstance(path[-1], (*_SCOPES, ast.ClassDef)):
            return []
        found = [each for name in dict.fromkeys(_names_used(path[-1])) for each in self._reaching(name, path)]
        callees = (node.func for node in ast.walk(path[-1]) if isinstance(node, ast.Call))
        called = {_own_name(each.value if isinstance(each, ast.Subscript) else each) for each in callees}  # k[grid]
        found = [replace(each, is_called=each.name in called) for each in found]
        found = [each for each in dict.fromkeys(found) if not path[-1].lineno <= each.line <= line]  # type: ignore[attr-defined]
        return sorted(found, key=lambda each: (each.line > line, abs(line - each.line)))[:_LIMIT]

    def _reaching(self, name: str, path: list[ast.AST]) -> list[Assignment]:
        if name.startswith("self."):
            holder = next((node for node in reversed(path) if isinstance(node, ast.ClassDef)), self._module)
            return [each for method in holder.body if isinstance(method, _SCOPES) for each in self._in(method, name)]
        line = getattr(path[-1], "lineno", 0)
        scopes = [node for node in reversed(path) if isinstance(node, (*_SCOPES, ast.Module))]
        for scope in scopes:
            found = self._in(scope, name)
            if found and scope is scopes[0]:
                loops = [node for node in path[path.index(scope) :] if isinstance(node, _LOOPS)]
                last = (loops[0].end_lineno or line) if loops else line
                before = _since_binding([each for each in found if each.line < line], scope, line)
                rebound = bool(loops and before and before[0].line >= loops[0].lineno and not before[0].in_place)
                return before + [each for each in found if line < each.line <= last and not rebound]
            if found or (not isinstance(scope, ast.Module) and name in _parameters(scope)):
                return found
        return []

    def _in(self, scope: _Scope, name: str) -> list[Assignment]:
        function = getattr(scope, "name", "<module>")
        return [
            Assignment(name, statement.lineno, function, in_place, self._lines[statement.lineno - 1].strip()[:300])
            for statement in _statements(scope)
            for target, in_place in _targets(statement)
            if target == name
        ]


def _since_binding(earlier: list[Assignment], scope: _Scope, line: int) -> list[Assignment]:
    """From the last binding that is sure to have run, because its block also holds the line."""
    around = [node for node in _path_to(scope, line) if not isinstance(node, ast.If)]
    sure = {child.lineno for node in around for child in _blocks(node) if not isinstance(child, ast.If)}
    start = max((at for at, each in enumerate(earlier) if not each.in_place and each.line in sure), default=0)
    return earlier[start:]


def _blocks(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _blocks(child)


def _path_to(node: ast.AST, line: int) -> Iterator[ast.AST]:
    yield node
    for child in _blocks(node):
        if child.lineno <= line <= (child.end_lineno or 0):
            yield from _path_to(child, line)
            return


def _statements(scope: ast.AST) -> Iterator[ast.stmt]:
    for statement in _blocks(scope):
        if not isinstance(statement, (*_SCOPES, ast.ClassDef)):
            yield statement
            yield from _statements(statement)


def _parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def _names_used(statement: ast.AST) -> Iterator[str]:
    heads = (child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr | ast.withitem))
    for node in (node for head in heads for node in ast.walk(head)):
        is_read = isinstance(getattr(node, "ctx", None), ast.Load) or isinstance(statement, ast.AugAssign)
        if is_read and isinstance(node, ast.Name | ast.Attribute) and (name := _own_name(node)):
            yield name


def _own_name(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name) if name != "self":
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=attribute):
            return f"self.{attribute}"
    return None


def _targets(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    match statement:
        case ast.Assign(value=ast.Constant(value=str())):
            return
        case ast.Assign(targets=targets):
            for target in targets:
                yield from _stored(target)
        case ast.AnnAssign(target=target, value=ast.expr()) | ast.For(target=target):
            yield from _stored(target)
        case ast.AugAssign(target=target):
            yield from ((name, True) for name, _ in _stored(target))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method), args=arguments, keywords=keywords)):
            changed = [each.value for each in keywords if each.arg == "out"]
            changed += arguments[:1] if method == "copyto" else []
            changed += [owner] if method.endswith("_") or method in _CHANGING_METHODS else []
            yield from ((name, True) for each in changed for name, _ in _stored(each))


def _stored(target: ast.expr) -> Iterator[tuple[str, bool]]:
    if name := _own_name(target):
        yield name, False
    elif isinstance(target, ast.Tuple | ast.List):
        yield from (each for item in target.elts for each in _stored(item))
    elif isinstance(target, ast.Subscript | ast.Attribute | ast.Starred | ast.Call):
        inner = target.func if isinstance(target, ast.Call) else target.value
        yield from ((name, not isinstance(target, ast.Starred)) for name, _ in _stored(inner))
