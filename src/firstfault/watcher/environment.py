"""The environment that puts the recorder into a job."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import firstfault
from firstfault.agent.proxy import PRELOAD, PRELOAD_LINK, PROXY
from firstfault.watcher.preload_link import linked_folder

DRIVER_LOGS = "FIRSTFAULT_DRIVER_LOGS"

_ANY_ORDER = "verify_asan_link_order=0"
_TRIAL_SECONDS = 5


class RecorderMissing(Exception):
    """The recorder can't be loaded. The message says why."""


class DriverMissing(RecorderMissing):
    """There is no driver to stand in front of."""


def library_folder(environment: Mapping[str, str]) -> Path:
    """Where the recorder's libraries are: in the package, or in `$FIRSTFAULT_LIBRARIES` for a build of one's own."""
    chosen = environment.get("FIRSTFAULT_LIBRARIES")
    for folder in [Path(chosen)] if chosen else [Path(part, "lib") for part in firstfault.__path__]:
        if (folder / PROXY).is_file():
            return folder.absolute()
    raise RecorderMissing("this installation has no recorder; reinstall firstfault with a C compiler present")


def recording_environment(
    original: Mapping[str, str], watcher: str, marks: str, spare: Path | None = None
) -> dict[str, str]:
    """`original`, plus what loads the recorder and the agent. Where the first can't load, the agent loads the proxy."""
    folder, agent = library_folder(original), str(Path(__file__).parents[1] / "agent" / "site")
    environment = {**original, **_preloading(original, folder, spare)}
    environment.pop(DRIVER_LOGS, None)  # It names the folder of a watcher further up.
    if agent not in (theirs := _entries(original, "PYTHONPATH")):
        environment["PYTHONPATH"] = ":".join([agent, *theirs])
    own = {"FIRSTFAULT_WATCHER": watcher, "FIRSTFAULT_MARKS": marks, "FIRSTFAULT_PROXY": str(folder / PROXY)}
    return environment | own


def _entries(environment: Mapping[str, str], name: str) -> list[str]:
    """An empty entry means the working directory, but an empty variable has none."""
    return environment[name].split(":") if environment.get(name) else []


def _preloading(original: Mapping[str, str], libraries: Path, spare: Path | None) -> dict[str, str]:
    if not (libraries / PRELOAD).is_file() or not (folder := linked_folder(libraries, original, spare)):
        return {}
    # Under another `firstfault run`, this one's library takes over.
    folders = [each for each in _entries(original, "LD_LIBRARY_PATH") if not os.path.isfile(f"{each}/{PRELOAD_LINK}")]
    preloads = [each for each in _entries(original, "LD_PRELOAD") if each != PRELOAD_LINK]
    changes = {"LD_LIBRARY_PATH": ":".join([*folders, str(folder)]), "LD_PRELOAD": ":".join([*preloads, PRELOAD_LINK])}
    # The library tells AddressSanitizer this too, but a program's own default options replace the library's.
    if _ANY_ORDER not in original.get("ASAN_OPTIONS", ""):
        changes["ASAN_OPTIONS"] = ":".join([_ANY_ORDER, *_entries(original, "ASAN_OPTIONS")])
    return changes if _preload_works(folder) else {}


def _preload_works(folder: Path) -> bool:
    """The loader would complain of a damaged library in every process; the job must not see that."""
    try:
        trial = subprocess.run(
            ["/bin/sh", "-c", ":"],
            env={"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": PRELOAD_LINK},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except FileNotFoundError:  # A container without a shell is no reason to go without.
        return True
    except (OSError, subprocess.SubprocessError):
        return False
    return trial.returncode == 0 and PRELOAD_LINK.encode() not in trial.stderr
