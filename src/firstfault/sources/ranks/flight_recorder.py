"""PyTorch's Flight Recorder dumps, as a pickle or as JSON."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypedDict

from firstfault.core.files import start_of
from firstfault.core.frame import Frame
from firstfault.core.sites import user_frame
from firstfault.sources.ranks import plain_pickle
from firstfault.sources.ranks.facts import Collective, Group, Member, Node

HISTORY = 32
"""How many of a rank's latest collectives are kept, beside each group's last and its oldest unfinished ones."""

_FILE_LIMIT = 64 << 20
_RANK = re.compile(r"(\d{1,7})\D*$")
_NEARLY = 0.95
_MOST_ELEMENTS = 1 << 62
_MOST_FRAMES = 200


class _Entry(TypedDict, total=False):
    """What we use of one collective. `_text` and `_number` check each value that is kept."""

    profiling_name: str
    process_group: list[object]
    pg_id: object
    collective_seq_id: object
    p2p_seq_id: object
    seq_id: object
    is_p2p: object
    state: object
    retired: object
    input_sizes: list[list[object]]
    input_dtypes: list[str | None]
    frames: list[dict[str, object]]
    time_created_ns: object
    timeout_ms: object


class _GroupStatus(TypedDict):
    last_enqueued_collective: object
    last_completed_collective: object


def read_dumps(paths: Iterable[str], gaps: list[tuple[str, str]]) -> list[Node]:
    """Those that PyTorch, or the job, wrote to files: one for each rank. Those that can't be read go to `gaps`."""
    members = {}
    for path in paths:
        try:
            members[path] = _read(path)
        except ValueError as error:
            gaps.append((f"{os.path.basename(path)} is left out: {error}.", path))
    # A dump does not give the world's size, but its groups' members and the other dumps do.
    listed = (max(group.ranks) for member in members.values() for group in member.groups)
    world = 1 + max([*listed, *(member.rank or 0 for member in members.values())], default=0)
    return [Node(members=(replace(member, world=world),), source=path) for path, member in members.items()]


def _read(path: str) -> Member:
    named = _RANK.search(os.path.basename(path))
    if not named:
        raise ValueError("its name does not end in its rank's number")
    if len(data := start_of(path, _FILE_LIMIT + 1)) > _FILE_LIMIT:
        raise ValueError(f"it is larger than {_FILE_LIMIT >> 20} MB")
    return replace(parse(data), rank=int(named[1]))


def parse(data: bytes, now: float | None = None) -> Member:
    """`now` is when it was taken, where that is known. Raises ValueError with a clause that says what is wrong."""
    try:
        dump = plain_pickle.loads(data) if data[:1] == b"\x80" else _json(data)
        groups = (Group(_text(name), _ranks(each["ranks"])) for name, each in dump.get("pg_config", {}).items())
        entries = dump.get("entries", [])
        unfinished = _unfinished(entries, dump.get("pg_status", {}))
        collectives = (
            _collective(entries[at], at not in unfinished, now if at in unfinished or at == len(entries) - 1 else None)
            for at in _worth_keeping(entries, unfinished)
        )
        return Member(0, answered=True, collectives=tuple(collectives), groups=tuple(g for g in groups if g.ranks))
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ValueError("it does not have the fields of a Flight Recorder dump") from None


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        raise ValueError("it is cut short or corrupt") from None


def _text(value: object) -> str:
    if not isinstance(value, str | int):
        raise TypeError
    return str(value)[:1000]


def _number(value: object) -> int:
    if not isinstance(value, int) or abs(value) > _MOST_ELEMENTS:
        raise TypeError
    return value


def _ranks(listed: object) -> tuple[int, ...]:
    return tuple(map(_number, _json(listed.encode()) if isinstance(listed, str) else listed))  # type: ignore[arg-type]


def _unfinished(entries: list[_Entry], status: dict[str, _GroupStatus]) -> list[int]:
    """Gloo has no events to ask, and only retires its entries. NCCL also retires one that timed out.

    The parts of a coalesced NCCL call never get a state: what follows them, or their group's counters, must tell.
    """
    drained = {
        key for key, each in status.items() if each["last_enqueued_collective"] == each["last_completed_collective"]
    }
    found = []
    for at, entry in reversed(list(enumerate(entries))):
        name, group = entry["profiling_name"], _text(entry.get("pg_id", entry["process_group"][0]))
        if name.startswith("gloo"):
            found += [] if entry["retired"] else [at]
        elif entry["state"] == "completed":
            drained.update([] if entry.get("is_p2p") and "coalesced" not in name else [group])
        elif group not in drained:
            found.append(at)
    return found[::-1]


def _worth_keeping(entries: list[_Entry], unfinished: list[int]) -> list[int]:
    last = {(_text(each["process_group"][0]), bool(each.get("is_p2p"))): at for at, each in enumerate(entries)}
    before = range(max(unfinished[0] - HISTORY, 0), unfinished[0]) if unfinished else ()
    return sorted({*last.values(), *before, *unfinished[:HISTORY], *range(len(entries))[-HISTORY:]})


def _collective(entry: _Entry, finished: bool, now: float | None) -> Collective:
    backend, _, kind = _text(entry["profiling_name"]).partition(":")
    alone = bool(entry.get("is_p2p"))
    shapes, dtypes = entry.get("input_sizes") or [], entry.get("input_dtypes") or [None]
    frames = [
        Frame(_text(each["filename"]), _number(each["line"]), _text(each["name"]))
        for each in entry.get("frames", [])[:_MOST_FRAMES]
    ]
    age = round(max(now - _number(entry["time_created_ns"]) / 1e9, 0), 1) if now else 0.0
    return Collective(
        backend,
        _text(entry["process_group"][0]),
        _number(entry["p2p_seq_id" if alone else "collective_seq_id"] if "p2p_seq_id" in entry else entry["seq_id"]),
        "barrier" if kind == "all_reduce_barrier" else kind.lstrip("_"),
        finished,
        alone,
        _number(sum(math.prod(map(_number, shape[:16])) for shape in shapes[:1024])) if shapes else None,
        dtypes[0] and _text(dtypes[0]),
        user_frame(frames),
        age,
        age >= _NEARLY * _number(entry.get("timeout_ms") or _MOST_ELEMENTS) / 1e3,
    )
