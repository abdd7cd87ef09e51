"""What a folder of saved launches holds. replay/runner.py reads the same file, and every release must open it."""

from pathlib import Path
from typing import Literal

from firstfault.catalogue.cuda_errors import driver_error
from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Launch
from firstfault.core.typed import convert, from_json
from firstfault.core.values import value_type

SUFFIX, NAME, VERSION = ".ffreplay", "launches.json", 1
Span = tuple[int, int]
"""The first address, and the one after the last."""
Fill = tuple[int, int, int, int]
"""An address, a value, its width in bits, and how many times it is written."""


@value_type
class Piece:
    """Saved memory, in the file that `device.saved` names for its address."""

    address: int
    size: int
    sha256: str


@value_type
class SavedLaunch:
    """One kernel, as it was launched."""

    role: Literal["candidate", "origin"]
    launch: Launch
    symbol: str = ""
    image: str = ""
    """The SHA-256 of its code, which is in `DIGEST.image`."""
    shared_bytes: int = 0
    cluster: tuple[int, ...] = (0, 0, 0)
    cooperative: bool = False
    arguments: str = ""
    """In hexadecimal."""
    parameters: tuple[tuple[int, int], ...] = ()
    """The offset and size of each in `arguments`."""
    pieces: tuple[int, ...] = ()
    """The addresses of those that it can reach."""
    tensors: tuple[Span, ...] = ()
    """The bounds of what its arguments point into, where they are known."""
    left_out: tuple[str, ...] = ()
    """Sentences on memory that it can reach, and that holds zeros in a replay."""
    keeps_inputs: bool = False
    """Whether it is known not to write to what it reads."""
    obstacle: str | None = None
    """Why it can't be run."""
    fills: tuple[Fill, ...] = ()
    """The memsets that came just before it. They clear the counters that a library's kernel then uses up."""
    mappings: tuple[Span, ...] | None = None
    """In place of the manifest's, where the job had freed some of those by this launch."""

    def __post_init__(self) -> None:
        is_whole = all(start + size <= len(self.arguments) // 2 for start, size in self.parameters)
        if self.image and not (is_whole and len(self.launch.grid) == len(self.launch.block) == 3):
            raise ValueError("a launch's arguments or dimensions are cut short")


@value_type
class Manifest:
    """The launches of one process, the most probable first."""

    version: int
    error: int
    """What the driver returned to the job."""
    launches: tuple[SavedLaunch, ...]
    pieces: tuple[Piece, ...]
    mappings: tuple[Span, ...]
    """Whole pages that the job had mapped, at and around what the launches reach."""
    unsaved: int = 0
    """How many more launches can have faulted."""
    gpu: str | None = None
    driver: str | None = None
    host: str | None = None
    pid: int | None = None
    rank: int | None = None

    def __post_init__(self) -> None:
        if not self.launches:
            raise ValueError("it has no launch")
        if {at for each in self.launches for at in each.pieces} - {each.address for each in self.pieces}:
            raise ValueError("a launch's memory is not listed")

    @property
    def error_name(self) -> str:
        error = driver_error(self.error)
        return error.name if error else f"error {self.error}"

    @property
    def size(self) -> int:
        """Of the user's tensors, in bytes."""
        return sum(piece.size for piece in self.pieces)


def read_manifest(folder: Path) -> Manifest:
    """Raises `FirstfaultError`."""
    try:
        plain = from_json(dict[str, object], (folder / NAME).read_bytes())
        if convert(int, plain.get("version")) > VERSION:
            raise FirstfaultError(f"{folder} was saved by a later release of firstfault")
        return convert(Manifest, plain)
    except (OSError, ValueError) as error:
        raise FirstfaultError(f"{folder / NAME} is damaged ({getattr(error, 'strerror', error)})") from None
