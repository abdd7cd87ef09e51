"""Follows a record's references to the kernel, stack, arguments and operator that it stands for."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from struct import Struct

from firstfault.core.report import Note
from firstfault.core.typed import convert
from firstfault.host.demangle import demangle
from firstfault.recording import layout
from firstfault.recording.arenas import Arena, Cursor, Missing
from firstfault.recording.facts import Code, Kind, Node, Record, Stack, Work
from firstfault.recording.stacks import Stacks, without_launch_stubs
from firstfault.recording.tensors import Opaque, Operand, Tensor
from firstfault.recording.watcher_notes import Notes

_WORD = Struct("<q")
_RANK_LIMIT = 8
_NOTED_LIMIT = 16 << 10


class Decoder:
    """For a recording's two arenas, or a graph's single one. It works on demand: only a few records matter."""

    def __init__(self, names: Arena, details: Arena, header: layout.Header, notes: Notes, slots: Sequence[int]) -> None:
        self._names, self._details, self._header, self._notes, self._slots = names, details, header, notes, slots
        self._arguments = layout.FORMAT_1_ARGUMENTS if header.version == 1 else layout.ARGUMENTS
        self._origin = layout.FORMAT_1_ORIGIN if header.version == 1 else layout.ORIGIN
        self._graphs: dict[int, tuple[Node, ...]] = {}
        self._noted_at: dict[int, tuple[Note, ...]] = {}
        self._stacks = Stacks(names, header.python, notes)
        self.mangled: set[str] = set()
        """The names that have been demangled so far."""

    def work(self, record: Record) -> Work:
        """What a record launched, as far as the recording still holds it."""
        return self._work(record.kind, record.subject, record.stack, record.detail)

    def graph(self, record: Record) -> tuple[Node, ...]:
        """The nodes of the graph that a record launched; none when they are not known."""
        if record.subject not in self._graphs:
            self._graphs[record.subject] = ()
            with contextlib.suppress(Missing):
                self._graphs[record.subject] = self._nodes(self._names.entry(record.subject, layout.GRAPH_ENTRY))
        return self._graphs[record.subject]

    def stack(self, offset: int) -> Stack:
        """The stack of a record or of an entry of the journal."""
        return without_launch_stubs(self._stacks.at(offset), "")

    def payload(self, record: Record) -> bytes:
        """Only the `data` of a record's work, which is much quicker."""
        try:
            return self._details.entry(record.detail, layout.ARGUMENTS_ENTRY).rest()[self._arguments.size :]
        except Missing:
            return b""

    def _nodes(self, graph: Cursor) -> tuple[Node, ...]:
        node_count, edge_count = graph.read(layout.GRAPH)
        nodes, edges = graph.read_many(layout.NODE, node_count), graph.read_many(layout.EDGE, edge_count)
        arena = Arena([(0, graph.rest())])
        inner = Decoder(arena, arena, self._header, self._notes, ())
        inner.mangled = self.mangled
        after: list[list[int]] = [[] for _ in nodes]
        for source, target, _ in edges:
            if not source < target < node_count:
                raise Missing
            after[target].append(source)
        decoded = []
        for index, (subject, stack, detail, kind, slot, beside) in enumerate(nodes):
            slot = slot if slot < len(self._slots) else 0
            done = bool(slot) and self._slots[slot] > index
            decoded.append(Node(inner._work(kind, subject, stack, detail), tuple(after[index]), slot, done, beside))
        return tuple(decoded)

    def _work(self, kind: int, subject: int, stack: int, detail: int) -> Work:
        work = Work(kind)
        with contextlib.suppress(Missing):
            name, risk, parameters, code = self._name(subject)
            work = Work(kind, self._demangled(name), risk, parameters=parameters, code=code)
        work = replace(work, stack=without_launch_stubs(self._stacks.at(stack), work.name))
        with contextlib.suppress(Missing):
            arguments = self._details.entry(detail, layout.ARGUMENTS_ENTRY)
            origin, *sizes = arguments.read(self._arguments)
            work = replace(work, data=arguments.rest())
            if kind == Kind.KERNEL:
                work = replace(work, grid=tuple(sizes[:3]), block=tuple(sizes[3:6]))
            if kind == Kind.KERNEL and sizes[6:]:
                work = replace(work, shared_bytes=sizes[6])
            work = self._with_origin(work, self._details.entry(origin, layout.ORIGIN_ENTRY))
        return work

    def _with_origin(self, work: Work, origin: Cursor) -> Work:
        node, forward_stack, operator, module, notes, *captured_at = origin.read(self._origin)
        words = iter([word for (word,) in origin.read_many(_WORD)])
        return replace(
            work,
            operator=self._name(operator)[0] if operator else None,
            operands=tuple(_operand(tag, words) for tag in words),
            module=module,
            autograd_node=self._demangled("_Z" + self._name(node)[0].lstrip("*")) if node else None,
            forward_stack=self._stacks.at(forward_stack),
            notes=self._noted(notes),
            captured_at=captured_at[0] if captured_at else 0,
        )

    def _noted(self, offset: int) -> tuple[Note, ...]:
        if offset not in self._noted_at:
            self._noted_at[offset] = ()
            with contextlib.suppress(Missing):
                self._noted_at[offset] = tuple(parse_noted(self._details.entry(offset, layout.NOTES_ENTRY).rest()))
        return self._noted_at[offset]

    def _name(self, offset: int) -> tuple[str, int, tuple[tuple[int, int], ...], Code | None]:
        entry = self._names.entry(offset, layout.NAME_ENTRY)
        risk, count = entry.read(layout.NAME)
        parameters = tuple((start, size) for start, size in entry.read_many(layout.PARAMETER, count))
        text, zero, more = entry.rest().partition(b"\0")
        name, code = text.decode(errors="replace"), None
        if len(zero + more) == layout.REPLAY.size:
            _, image, size, cluster, cooperative = layout.REPLAY.unpack(zero + more)
            code = Code(name, image, size, tuple(cluster), any(cooperative))
        return name, risk, parameters, code

    def _demangled(self, name: str) -> str:
        self.mangled.add(name)
        return self._notes.names.get(name) or demangle(name)


def parse_noted(text: bytes) -> Iterator[Note]:
    """What the job gave to `firstfault.note`. A line that is anything but a name and a value is left out."""
    for line in text[:_NOTED_LIMIT].splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            name, value = convert(tuple[str, object], json.loads(line))
            yield convert(Note, {"name": name, "value": value})


def _take(words: Iterator[int], count: int) -> list[int]:
    taken = [word for _, word in zip(range(min(count, _RANK_LIMIT)), words, strict=False)]
    if len(taken) != count:
        raise Missing
    return taken


def _operand(tag: int, words: Iterator[int], *, nested: bool = False) -> Operand:
    if tag == layout.NO_OPERAND:
        return None
    if tag == layout.INTEGER_OPERAND:
        return _take(words, 1)[0]
    if tag == layout.LIST_OPERAND and not nested:
        return tuple(_operand(_take(words, 1)[0], words, nested=True) for _ in range(_take(words, 1)[0]))
    if tag != layout.TENSOR_OPERAND:
        return Opaque()
    address, dtype, rank = _take(words, 3)
    return Tensor(address, layout.DTYPES.get(dtype, "other"), tuple(_take(words, rank)), tuple(_take(words, rank)))
