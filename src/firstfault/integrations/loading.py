"""Puts the recorder in front of the driver in a process that is already running.

It is too late there to preload anything. So the proxy is loaded globally, and then hears by itself of each library
that follows: see recorder/proxy/arrivals.c.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType

from firstfault.agent.proxy import PRELOAD, PROXY
from firstfault.host.processes import Process
from firstfault.integrations.recorder import Recorder
from firstfault.watcher.environment import DriverMissing, RecorderMissing

_AGENT = "_firstfault_agent"
_SEARCH_SECONDS = 5
_FIND_DRIVER = (
    "import ctypes; ctypes.CDLL('libcuda.so.1');"
    "print(*{l.split(None, 5)[5] for l in open('/proc/self/maps') if '/libcuda.so' in l}, sep='', end='')"
)


def is_recorder_in_the_way() -> bool:
    """Whether a driver that this process loads from now on gets the proxy."""
    return any(os.path.basename(each.path) in (PRELOAD, PROXY) for each in Process.find(os.getpid()).mappings())


def library_path() -> str:
    """`LD_LIBRARY_PATH` as the loader read it, when this process began."""
    at_start = Process.find(os.getpid()).environment()
    # A new process title overwrites them all.
    return (at_start if "PATH" in at_start else os.environ).get("LD_LIBRARY_PATH", "")


def require_driver(environment: Mapping[str, str]) -> None:
    """Raises `DriverMissing` if a Python with this environment would load no driver, or a stub."""
    try:
        found = subprocess.run(
            [sys.executable, "-ISc", _FIND_DRIVER],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SEARCH_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise RecorderMissing(f"the recorder could not be set up ({error})") from None
    if not found or b"/stubs/" in found:
        raise DriverMissing("no NVIDIA driver was found")


def load() -> Recorder:
    """Load the proxy that the environment names, and then the driver."""
    if not is_recorder_in_the_way():
        ctypes.CDLL(os.environ["FIRSTFAULT_PROXY"], os.RTLD_GLOBAL)
    return Recorder()


def start_agent() -> None:
    """As the agent's `sitecustomize` does in a Python that starts under a watcher."""
    if _AGENT not in sys.modules:
        sys.modules[_AGENT] = package = ModuleType(_AGENT)
        package.__path__ = [str(Path(__file__).parents[1] / "agent")]
    import_module(f"{_AGENT}.imports").watch()
