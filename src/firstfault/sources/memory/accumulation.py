"""Sites whose memory piles up from step to step, as against a model being loaded or one deep forward pass."""

import re
from collections.abc import Callable, Iterable, Sequence

from firstfault.core.grouping import grouped
from firstfault.core.report import Frame
from firstfault.core.sites import place, user_frame
from firstfault.core.values import value_type
from firstfault.core.wording import counted, size_text
from firstfault.recording.facts import Recording
from firstfault.sources.memory.facts import DEVICE_KINDS, Ledger, Site, Stack, Tally, When
from firstfault.sources.memory.wording import library_name

_FEWEST_ENTRIES = 4
_SLACK = 8
_MORE_THAN_LAYERS = 256
_LONGER_THAN_A_PASS = 30.0
_FEWEST_TURNS = 5
_CLOCK_TICK = 0.005
_MANY_SIZES = 8
_SET_UP = re.compile(
    r"""
      /torch/nn/modules/\w+\.py:(?:__init__|_apply|reset_parameters|load_state_dict)$
    | /torch/optim/ | /torch/serialization\.py: | /safetensors/ | :from_pretrained$
    """,
    re.VERBOSE,
)


@value_type
class Accumulation:
    """What one of the user's lines holds, over all its call stacks."""

    line: Frame | None
    largest: Site
    bytes: int
    count: int
    since: float

    @property
    def has_new_sizes(self) -> bool:
        """Whether it keeps asking for sizes that it has not had before."""
        return self.largest.sizes >= max(_MANY_SIZES, self.largest.peak.entries // 4)  # Pools round sizes.

    @property
    def things(self) -> str:
        """As `412 tensors`."""
        about = "about " if self.largest.peak.count != self.largest.peak.entries else ""
        noun = "tensor" if self.largest.kind == "tensors" else "allocation"
        return about + counted(self.count, noun)

    @property
    def sizes(self) -> str:
        """As `490 different sizes, falling from 250 MiB to 5.5 MiB`."""
        first, last = self.largest.first_size, self.largest.last_size
        course = "rising" if last > first else "falling"
        return f"{self.largest.sizes:,} different sizes, {course} from {size_text(first)} to {size_text(last)}"

    def __str__(self) -> str:
        library = library_name(self.largest.library)
        by = f" by {library}" if library else ""
        sizes = f", of {self.sizes}" if self.has_new_sizes else ""
        return f"{place(self.line)} holds {size_text(self.bytes)} in {self.things}{by}{sizes}"


def by_line(sites: Iterable[Site], tally_of: Callable[[Site], Tally]) -> list[Accumulation]:
    """Largest first, but those with no line last."""
    holding = (site for site in sites if tally_of(site).bytes)
    groups = grouped(holding, lambda site: (user_frame(site.stack), site.kind, site.library))
    holders = [
        Accumulation(
            line,
            max(group, key=lambda site: tally_of(site).bytes),
            sum(tally_of(site).bytes for site in group),
            sum(tally_of(site).count for site in group),
            min(tally_of(site).since.time for site in group),
        )
        for (line, _, _), group in groups.items()
    ]
    return sorted(holders, key=lambda holder: (holder.line is None, -holder.bytes))


def is_pools(site: Site) -> bool:
    """Whether these are the blocks that a framework's pool took from the driver."""
    return site.kind in ("plain", "virtual") and library_name(site.library) in ("PyTorch", "CuPy")


def holders(ledger: Ledger, device: int) -> list[Site]:
    """The sites that hold a device's memory, with PyTorch's tensors in place of the blocks that they lie in."""
    sites = [site for site in ledger.sites if site.device == device]
    tensors = [site for site in sites if site.kind == "tensors"]
    blocks = [site for site in sites if site.kind in DEVICE_KINDS]
    return tensors + [site for site in blocks if not (tensors and "/libc10_cuda" in site.library)]


def is_still_growing(tally: Tally, now: When) -> bool:
    """Whether its next new high is not yet overdue."""
    return tally.entries >= _FEWEST_ENTRIES and now.work - tally.grew.work <= 2 * tally.pause + _SLACK


def is_piling(site: Site, tally: Tally, now: When) -> bool:
    """Whether it is still growing, and is not the job's set-up."""
    return is_still_growing(tally, now) and not any(_SET_UP.search(f"{f.file}:{f.function}") for f in site.stack)


def spans_steps(site: Site, tally: Tally, ledger: Ledger, recording: Recording | None) -> bool:
    """Inside a module, a loop over layers piles up tensors just as a loop over steps does. This tells them apart."""
    if _outside_modules(site.stack) == site.stack or tally.count >= _MORE_THAN_LAYERS:
        return True
    if tally.grew.time - tally.since.time >= _LONGER_THAN_A_PASS:
        return True
    return recording is not None and _turns(recording, ledger.started + tally.since.time) >= _FEWEST_TURNS


def _outside_modules(stack: Sequence[Frame]) -> Stack:
    calls = (index for index, frame in enumerate(stack) if frame.file.endswith("/torch/nn/modules/module.py"))
    return tuple(stack[max(calls, default=-1) + 1 :])


def _turns(recording: Recording, since: float) -> int:
    """How often the launches since then came back to a line, outside all modules, that they had left."""
    lines: dict[int, Stack] = {}
    visited: set[Stack] = set()
    turns, last = 0, None
    for record in recording.records:
        if record.is_work and record.stack and record.time / 1e9 >= since - _CLOCK_TICK:
            if record.stack not in lines:
                lines[record.stack] = _outside_modules(recording.decoder.work(record).stack)
            line = lines[record.stack]
            turns += line != last and line in visited
            visited.add(last := line)
    return turns
