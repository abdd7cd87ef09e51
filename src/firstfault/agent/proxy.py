"""The recorder's proxy in this process."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

PROXY, PRELOAD = "libfirstfault_proxy.so", "libutil.so.01"
PRELOAD_LINK = "libutil.so." + "1".zfill(244)
"""The name in `LD_PRELOAD`, which recorder/proxy/names.h explains."""


def beside_proxy(name: str) -> str:
    """The path of another of our libraries."""
    return os.path.join(os.path.dirname(os.environ["FIRSTFAULT_PROXY"]), name)


def proxy() -> ctypes.CDLL:
    """Loads the driver. Raises OSError if there is none, or if the proxy is not in front of it."""
    import ctypes

    ctypes.CDLL("libcuda.so.1")
    library = ctypes.CDLL(PROXY, os.RTLD_NOLOAD)
    library.firstfault_has_driver.restype = ctypes.c_bool
    if not library.firstfault_has_driver():
        raise OSError("the driver was loaded without the recorder")
    return library
