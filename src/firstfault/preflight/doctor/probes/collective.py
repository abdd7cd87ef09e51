"""One rank's hands in `doctor --collectives`: it holds the ranks' shared store and runs what its parent asks for.

It imports PyTorch once and never starts CUDA itself, so each trial can be a fresh fork.
"""

from __future__ import annotations

import os
import re
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from . import libraries
from .bandwidth import measure
from .cuda import Driver
from .facts import Facts, Job
from .forking import Fork
from .protocol import hear, step


class _Rank:
    def describe(self, seconds: float) -> Facts:
        if not dist.is_available():
            raise ImportError("this build of PyTorch has no torch.distributed")
        families = _apart(lambda: {"families": libraries.describe({}, [])}, seconds).get("families", {})
        versions = {
            "Python": ".".join(map(str, sys.version_info[:3])),
            "PyTorch": str(torch.__version__),
            "CUDA runtime": torch.version.cuda,
            **{name: family["copies"][0]["version"] for name, family in families.items() if family["copies"]},
        }
        devices = _apart(lambda: {"devices": Driver().devices()}, seconds).get("devices", [])
        return {"versions": versions, "devices": devices, "has_nccl": dist.is_nccl_available()}

    def connect(self, address: tuple[str, int], serve: bool, prefix: str, seconds: float) -> Facts:
        self._address, self._prefix = (address[0], address[1]), prefix
        store = self._serve(seconds) if serve else self._client(seconds)
        self._store = dist.PrefixStore(prefix, store)
        return {}

    def _client(self, seconds: float) -> Any:
        return dist.TCPStore(*self._address, is_master=False, timeout=timedelta(seconds=seconds))

    def _serve(self, seconds: float) -> Any:
        options = {"is_master": True, "timeout": timedelta(seconds=seconds), "wait_for_workers": False}
        if self._address[0].startswith("127."):  # left to itself, the store listens on every interface
            with socket.create_server(self._address) as listener:
                # PyTorch 2.4 takes a socket only with its older server, and 2.0 takes none.
                for server in ({}, {"use_libuv": False}):
                    with suppress(TypeError, NotImplementedError):
                        store = dist.TCPStore(*self._address, master_listen_fd=listener.fileno(), **server, **options)
                        listener.detach()
                        return store
        return dist.TCPStore(*self._address, **options)

    def put(self, key: str, value: str) -> Facts:
        self._store.set(key, value)
        self._store.check([key])  # `set` doesn't wait for the server, and we may be about to exit
        return {}

    def take(self, keys: list[str], seconds: float) -> Facts:
        """The values of those keys that are set in time."""
        deadline, pause = time.monotonic() + seconds, 0.005
        while not self._store.check(keys) and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(pause * 1.3, 0.25)
        return {"values": {key: self._store.get(key).decode() for key in keys if self._store.check([key])}}

    def trial(self, name: str, job: Job) -> Facts:
        with tempfile.NamedTemporaryFile() as log, tempfile.TemporaryFile() as output:
            with closing(Fork(lambda: self._in_fork(name, job, log.name), job["seconds"], output.fileno())) as fork:
                facts = self._watch(fork, name, job)
            output.seek(0)
            return {"trial": {**facts, **_digest((log.read() + output.read()).decode(errors="replace"))}}

    def _in_fork(self, name: str, job: Job, log: str) -> Any:
        os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="INIT,NET", NCCL_DEBUG_FILE=log)
        store = dist.PrefixStore(f"{self._prefix}/{name}/group", self._client(job["seconds"] + 5))
        return measure(store, job)

    def _watch(self, fork: Fork, name: str, job: Job) -> Facts:
        """Waits for the whole group, and ends everybody's wait at the first failure."""
        deadline = time.monotonic() + job["seconds"]
        while (facts := fork.answer(0.1)) is None:
            if self._store.check([f"{name}/failures"]):
                return fork.answer(0.3) or {"stopped": True}
            if time.monotonic() > deadline:
                return {"timed_out": True}
        if "error" in facts:
            facts["first"] = self._store.add(f"{name}/failures", 1) == 1
            return facts
        done = self._store.add(f"{name}/done", 1)
        while done < job["ranks"] and time.monotonic() < deadline and not self._store.check([f"{name}/failures"]):
            time.sleep(0.02)
            done = self._store.add(f"{name}/done", 0)
        return facts


def _apart(work: Callable[[], Facts], seconds: float) -> Facts:
    """For anything that may start CUDA, after which a process's forks can't use it."""
    with closing(Fork(work, seconds)) as fork:
        return fork.answer(seconds) or {}


def _digest(log: str) -> Facts:
    """What NCCL said of its transports (src/init.cc and src/transport), and its first complaints."""
    network = re.search(r"NCCL INFO Using network (.+)", log)
    paths = re.findall(r" via ((?:NET|P2P|SHM)/\S+)", log)
    return {
        "network": network[1].strip() if network else None,
        "paths": sorted({re.sub(r"/\d+(\(\d+\))?(\[\d+\])?", "", path) for path in paths}),
        "warnings": [line[:300] for line in dict.fromkeys(re.findall(r"NCCL WARN .+", log))][:3],
    }


def main() -> None:
    rank = _Rank()
    while request := hear():
        with step("reply") as facts:
            facts.update(getattr(rank, request["do"])(**request["with"]))
