"""Dataclasses that are values, and that are cheap to define.

`dataclass(frozen=True)` compiles six methods for each class, which would be a fifth of a short command's time. These
compile only `__init__`, and are quicker to make too. It is mypy that refuses an assignment to a field.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda decorator: decorator


_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_type(cls: _Class) -> _Class:
    """A dataclass that is compared and hashed by its fields, and is never changed."""
    made: Any = dataclass(eq=False, repr=False)(cls)
    key = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    made.__eq__ = lambda self, other: key(self) == key(other) if isinstance(other, cls) else NotImplemented
    made.__hash__ = lambda self: hash(key(self))
    made.__repr__ = _repr
    return cls


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
