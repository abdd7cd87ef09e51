"""Reads a pickle of plain data. It has no instruction that imports, builds or calls anything.

Refusing every class in `pickle.Unpickler` is not as safe: nine bytes make its C code claim gigabytes for its memo, and
a deeply nested tuple as a key overflows the C stack. The Python one has a dict, and a table of instructions.
"""

import io
import pickle
import struct
from collections.abc import Callable
from typing import Any, ClassVar

_PLAIN = (
    *("PROTO", "FRAME", "STOP", "MARK", "BINGET", "LONG_BINGET", "BINPUT", "LONG_BINPUT", "MEMOIZE"),
    *("NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"),
    *("EMPTY_LIST", "APPEND", "APPENDS", "EMPTY_DICT"),
)


def _with_plain_keys(code: int, keys: slice) -> Callable[[Any], None]:
    """`keys` is where they lie on the stack, which starts at the last mark."""

    def set_items(unpickler: Any) -> None:
        if not {*map(type, unpickler.stack[keys])} <= {str, int}:
            raise pickle.UnpicklingError
        pickle._Unpickler.dispatch[code](unpickler)

    return set_items


class _PlainUnpickler(pickle._Unpickler):
    dispatch: ClassVar = {code: pickle._Unpickler.dispatch[code] for name in _PLAIN for code in getattr(pickle, name)}
    dispatch[pickle.SETITEM[0]] = _with_plain_keys(pickle.SETITEM[0], slice(-2, -1))
    dispatch[pickle.SETITEMS[0]] = _with_plain_keys(pickle.SETITEMS[0], slice(None, None, 2))


def loads(data: bytes) -> Any:
    """Dicts, lists, tuples, text and numbers. Raises ValueError for anything else, and for damage."""
    try:
        return _PlainUnpickler(io.BytesIO(data)).load()
    except KeyError as error:
        refused = f"pickle instruction {error.args[0]:#04x}"
        raise ValueError(f"it holds more than plain data ({refused}), and none of it was run") from None
    except (pickle.UnpicklingError, EOFError, IndexError, TypeError, AttributeError, ValueError, struct.error):
        raise ValueError("it is cut short or corrupt") from None
