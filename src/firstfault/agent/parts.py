"""Which of the agent's parts starts when. This runs in every Python of the job, so it imports next to nothing."""

import os

from .guard import guarded
from .imports import plugin_after
from .proxy import PRELOAD_LINK

_CHECKPOINT_WRITERS = (
    "torch",
    "safetensors.torch",
    "torch.distributed.checkpoint.state_dict_saver",
    "lightning.fabric.utilities.cloud_io",
    "lightning_fabric.utilities.cloud_io",
)


def install() -> None:
    """A part is imported only once the job has imported what it is about. Those of one module start in this order."""
    with guarded():
        if names := os.environ.get("FIRSTFAULT_CHECKING"):
            from .checks.start import start

            start(names.split(","))
    with guarded():
        _load_proxy()
    plugin_after("torch", "pytorch")
    plugin_after("torch._dynamo.output_graph", "compiled")
    if os.environ.get("FIRSTFAULT_MEMORY") != "0":
        plugin_after("torch", "pools", "watch_pinned_tensors")
        plugin_after("torch", "pools", "watch_tensors")
        plugin_after("cupy", "pools", "watch_cupy_blocks")
        plugin_after("cupy", "pools", "watch_cupy_pool")
    if "FIRSTFAULT_WATCHER" not in os.environ:
        return
    plugin_after("torch.distributed.distributed_c10d", "ranks")
    if os.environ.get("FIRSTFAULT_SAVE_STATE") == "1":
        plugin_after("torch", "state.tracker")
    if os.environ.get("FIRSTFAULT_STEPS") != "0":
        plugin_after("torch", "optimizers")
        for writer in _CHECKPOINT_WRITERS:
            plugin_after(writer, "checkpoints")


def _load_proxy() -> None:
    """Into a Python that the preloaded library has not reached.

    Apptainer, for one, replaces the library path out of that library's sight, and keeps the other variables.
    """
    folders = reversed(os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    on_the_path = any(os.path.exists(f"{folder}/{PRELOAD_LINK}") for folder in folders)
    if not on_the_path or PRELOAD_LINK not in os.environ.get("LD_PRELOAD", ""):
        import ctypes

        ctypes.CDLL(os.environ["FIRSTFAULT_PROXY"], os.RTLD_GLOBAL)
