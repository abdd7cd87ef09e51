"""GPU memory in a folder: one file for each range, named by its address."""

from pathlib import Path

from firstfault.device.memory import DeviceMemory, Unreadable, split
from firstfault.runs.private_files import replacing

_PATTERN = "[0-9a-f]" * 16 + ".bin"


def save_range(memory: DeviceMemory, address: int, size: int, folder: Path) -> Path:
    """Write a file that only its owner can read. It is there whole or not at all. Raises `Unreadable` or `OSError`."""
    path = folder / f"{address:016x}.bin"
    with replacing(path) as file:
        file.writelines(memory.stream(address, size))
    return path


class SavedMemory(DeviceMemory):
    """What `save_range` wrote to a folder."""

    def __init__(self, folder: Path) -> None:
        self._files = sorted((int(path.stem, 16), path.stat().st_size, path) for path in folder.glob(_PATTERN))

    def read_into(self, address: int, buffer: memoryview) -> None:
        parts = split(self._files, address, buffer)
        if parts is None:
            raise Unreadable("that memory was not saved")
        for path, offset, part in parts:
            try:
                with path.open("rb") as file:
                    file.seek(offset)
                    count = file.readinto(part)
            except OSError as error:
                raise Unreadable(f"{path} can't be read ({error.strerror})") from None
            if count < len(part):
                raise Unreadable(f"{path} was cut short")
