"""Reads a launch's kernel and tensors from the Python file that Inductor generated. Nothing in it is executed."""

import ast
import re
from collections.abc import Mapping, Sequence

from firstfault.core.values import value_type
from firstfault.recording.facts import Work
from firstfault.recording.tensors import Parameter, Tensor
from firstfault.sources.launches.triton_parameters import matches, parameter_of

_GENERATED = re.compile(r"/c[a-z2-7]{51}\.py$")
_LAUNCH = re.compile(r"\s*(triton_\w+)\.run\(")
_SIGNATURE = re.compile(r"'signature': (\{[^{}]*\})")
_CONSTANTS = re.compile(r"'constants': (\{[^{}]*\})")
_WITH_LAYOUT = {"assert_size_stride": 1, "reinterpret_tensor": 1, "empty_strided_cuda": 0}
"""Which of a function's arguments is the shape. The strides follow it."""


@value_type
class GeneratedLaunch:
    """One recorded launch, joined with its source."""

    function: ast.FunctionDef
    parameters: tuple[Parameter, ...]
    numbers: Mapping[str, int]
    """The value of each integer parameter."""
    tensors: Mapping[str, Tensor]
    """By parameter. One whose layout is unknown has its address and type, and no elements."""


def wrapper_of(work: Work) -> tuple[str, int] | None:
    """The generated file and line that made this launch."""
    places = ((frame.file, frame.line) for frame in work.stack if frame.line and _GENERATED.search(frame.file))
    return next(places, None) if work.name.startswith("triton_") else None


def generated_launch(work: Work, lines: Sequence[str], line: int) -> GeneratedLaunch | None:
    """None unless that line of the wrapper launches a kernel whose parameters are those of the work."""
    try:
        return _join(work, lines, line)
    except (SyntaxError, ValueError, LookupError, StopIteration):  # another release's way of writing it
        return None


def _join(work: Work, lines: Sequence[str], line: int) -> GeneratedLaunch | None:
    launch = _LAUNCH.match(lines[line - 1])
    if not launch:
        return None
    start = next(at for at, text in enumerate(lines) if text.startswith(f"{launch[1]} = async_compile.triton("))
    end = next(at for at in range(start + 1, len(lines)) if lines[at].startswith("'''"))
    source = "".join(lines[start + 1 : end])
    function = [each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef)][-1]
    signature, constants = (ast.literal_eval(each.findall(source)[0]) for each in (_SIGNATURE, _CONSTANTS))
    passed = {name: kind for name, kind in signature.items() if kind != "constexpr" and name not in constants}
    if not work.data or not matches(list(passed.values()), work):
        return None
    call = _first_call(lines[line - 1])
    given = dict(zip((each.arg for each in function.args.args), call.args if call else (), strict=False))
    words = (int.from_bytes(work.data[at : at + size], "little", signed=True) for at, size in work.parameters)
    values = dict(zip(passed, words, strict=False))
    numbers = {name: value for name, value in constants.items() if isinstance(value, int)}
    numbers |= {name: values[name] for name, kind in passed.items() if kind[0] in "iu"}
    symbols = {node.id: numbers[name] for name, node in given.items() if isinstance(node, ast.Name) and name in numbers}
    parameters, tensors = [], {}
    for name, kind in passed.items():
        layout = _layout(given[name], lines[end : line - 1], symbols) if kind[0] == "*" else None
        parameters.append(parameter := parameter_of(name, kind, layout[0] if layout else None))
        if kind[0] == "*":
            tensors[name] = Tensor(values[name], parameter.type.rstrip("*"), *(layout or ((0,), (1,))))
    return GeneratedLaunch(function, tuple(parameters), numbers, tensors)


def _first_call(text: str) -> ast.Call | None:
    return next((node for node in ast.walk(ast.parse(text.strip())) if isinstance(node, ast.Call)), None)


def _layout(node: ast.expr, before: Sequence[str], symbols: Mapping[str, int]) -> tuple[tuple[int, ...], ...] | None:
    """The shape and strides of an argument, by the last line that made it or checked them."""
    if isinstance(node, ast.Call) and (at := _WITH_LAYOUT.get(ast.unparse(node.func))) is not None:
        layout = tuple(tuple(_size(each, symbols) for each in getattr(part, "elts", ())) for part in node.args[at:][:2])
        return layout if min((0, *layout[0], *layout[1])) == 0 and len(layout[0]) == len(layout[1]) else None
    if not isinstance(node, ast.Name):
        return None
    # The wrapper may be cut into functions, each with its own names.
    mention = re.compile(rf"\s*(?:def |assert_size_stride\({node.id},|{node.id} = (?!copy_\w*misaligned))")
    last = next((at for at in reversed(range(len(before))) if mention.match(before[at])), None)
    if last is None or before[last].lstrip().startswith("def "):
        return None
    statement = ast.parse(before[last].strip()).body[0]
    return _layout(statement.value, before[:last], symbols) if isinstance(statement, ast.Assign | ast.Expr) else None


def _size(node: ast.expr, symbols: Mapping[str, int]) -> int:
    """-1 for one that is not known."""
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return symbols.get(name, -1)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            factors = _size(left, symbols), _size(right, symbols)
            return -1 if min(factors) < 0 else factors[0] * factors[1]
    return -1
