"""Gives the preloaded library its long name, which recorder/proxy/names.h explains.

The name can't be in the wheel: eCryptfs and rootless containers' overlays would refuse the install.
"""

import contextlib
import os
import zlib
from collections.abc import Mapping
from pathlib import Path

from firstfault.agent.proxy import PRELOAD, PRELOAD_LINK, PROXY


def linked_folder(libraries: Path, environment: Mapping[str, str], spare: Path | None) -> Path | None:
    """A folder for `LD_LIBRARY_PATH`: the libraries' own, or else one in the user's cache, or else `spare`.

    Not one with a fixed name in /tmp: the path outlives the run and reaches other nodes, where anyone could fill it.
    """
    cache = Path(environment.get("XDG_CACHE_HOME") or os.path.join(environment.get("HOME", ""), ".cache"))
    for folder in (libraries, cache / "firstfault" / f"lib-{zlib.crc32(bytes(libraries)):08x}", spare):
        if folder and folder.is_absolute() and not {":", ";"} & set(str(folder)):
            with contextlib.suppress(OSError):
                if folder != libraries:
                    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
                    _link(folder / PROXY, libraries / PROXY)
                _link(folder / PRELOAD_LINK, Path(PRELOAD) if folder == libraries else libraries / PRELOAD)
                return folder
    return None


def _link(link: Path, target: Path) -> None:
    with contextlib.suppress(FileExistsError):
        link.symlink_to(target)
    if not link.samefile(link.parent / target):
        raise FileExistsError(link)
