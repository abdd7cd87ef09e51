"""The earliest tensor, on the way back from a fault, that holds its bad value."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from firstfault.sources.launches.bounds import bounds_of
from firstfault.sources.origins.inquiry import Inquiry
from firstfault.sources.origins.kernel_kinds import can_make_nan, only_moves
from firstfault.sources.origins.trail import Link, State

_INFINITY_DEPTH = 4
"""How far before the first NaN a minus infinity is taken for its cause, and not for an ordinary mask."""
_INTEGERS = 2
_WRITTEN_AT = attrgetter("written_at")


def first_appearance(inquiry: Inquiry) -> Link | None:
    """Where memory is gone, the tensor that the value must have been moved from. None if no input stands out."""
    root = min(inquiry.trail.roots, key=lambda each: suspicion(inquiry, each), default=None)
    if not root or suspicion(inquiry, root) > _INTEGERS:
        return None
    found = min([root, *(each for each in _holders(inquiry, root) if each.wanted != "-inf")], key=_WRITTEN_AT)
    near = (each for each in _holders(inquiry, found) if each.depth - found.depth <= _INFINITY_DEPTH)
    found = min([found, *(each for each in near if each.wanted == "-inf")], key=_WRITTEN_AT)
    while found.writer and only_moves(found.writer.step.work):
        sources = [each for each in found.inputs_of(found.writer) if not each.past_clean]
        if len(sources) != 1 or not sources[0].writers or _was_valid_there(inquiry, sources[0]):
            break
        found = sources[0]
    return _maker_of_nan(found) or found


def suspicion(inquiry: Inquiry, root: Link) -> int:
    """The lower, the likelier this input is to have led the kernel astray. Without a bad value, integers are."""
    if root.state == State.BAD and inquiry.is_proven(root):
        return 0
    if not root.is_searched or "int" in (root.read.access.dtype or root.written_dtype or ""):
        return 1 if root.state == State.BAD else _INTEGERS
    return 5 if "float" in (root.dtype or "") else 3


def _maker_of_nan(link: Link) -> Link | None:
    """Where memory is gone and this launch only passed NaN on, the nearest before it that can make one."""
    gone = [link, *_behind(link, lambda each: each.state == State.UNKNOWN)] if link.wanted == "nan" else []
    return next((each for each in gone if each.writer and can_make_nan(each.writer.step.work)), None)


def _holders(inquiry: Inquiry, link: Link) -> Iterator[Link]:
    """The reads behind this one that hold the bad value."""
    behind = _behind(link, lambda each: each.state != State.BAD or not _was_valid_there(inquiry, each))
    return (each for each in behind if each.state == State.BAD and (each.writers or not each.read.is_on_host))


def _behind(link: Link, may_pass: Callable[[Link], bool]) -> list[Link]:
    """The nearest first, as far as the bad value can have come."""
    found, seen = [link], {link}
    for reached in found:
        found += [each for each in reached.inputs if each not in seen and not each.past_clean and may_pass(each)]
        seen.update(reached.inputs)
    return found[1:]


def _was_valid_there(inquiry: Inquiry, link: Link) -> bool:
    """The same number has served as an index of a larger tensor, so what went wrong came later."""
    value, lifetime = link.wanted, link.read.lifetime
    if not isinstance(value, int) or value < 0 or not lifetime or not link.writers:
        return False
    return any(
        lifetime.base <= bound.tensor.address < lifetime.end and value < (bound.high or 0)
        for each in inquiry.history.users(lifetime, link.written_at, inquiry.history.fault.order)
        for bound in bounds_of(each.step.work).each
    )
