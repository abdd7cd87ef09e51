"""This rank's PyTorch process, and through it the store that the ranks share."""

import time
from collections.abc import Iterable
from typing import TypeVar

from firstfault.core.typed import from_json, to_json
from firstfault.preflight.doctor.cluster.launch import Launch
from firstfault.preflight.doctor.probe_process import Child
from firstfault.preflight.doctor.probes.facts import Facts

_T = TypeVar("_T")
_PROTOCOL = 1
_KEYS_AT_ONCE = 256
SLACK = 10.0
"""Seconds allowed on top of a request's own time limit."""


class WorkerError(Exception):
    """The process failed or stopped answering, or it lost the store."""


class Worker(Child):
    def __init__(self, python: str) -> None:
        super().__init__(python, "collective", 0)

    def ask(self, request: str, patience: float, **arguments: object) -> Facts:
        self.send({"do": request, "with": arguments})
        deadline = time.monotonic() + patience + SLACK
        while message := self.receive(deadline):
            if message["topic"] == "reply" and not message.get("running"):
                if "error" in message:
                    raise WorkerError(message["error"])
                return message
        raise WorkerError(f"it {self.last_words()}" if self.ended else f"no answer within {patience + SLACK:g} s")

    def connect(self, launch: Launch, seconds: float) -> None:
        prefix = f"firstfault/{_PROTOCOL}/{launch.attempt}"
        address = launch.address, launch.port
        self.ask("connect", seconds, address=address, serve=launch.serves, prefix=prefix, seconds=seconds)

    def put(self, key: str, value: object) -> None:
        self.ask("put", SLACK, key=key, value=to_json(value).decode())

    def gather(self, prefix: str, numbers: Iterable[int], seconds: float, shape: type[_T]) -> dict[int, _T]:
        """The values under `prefix/NUMBER` that appear in time."""
        deadline = time.monotonic() + seconds
        keys = {f"{prefix}/{number}": number for number in numbers}
        names = list(keys)
        found: dict[int, _T] = {}
        for start in range(0, len(names), _KEYS_AT_ONCE):
            left = max(0.0, deadline - time.monotonic())
            values = self.ask("take", left, keys=names[start : start + _KEYS_AT_ONCE], seconds=left)["values"]
            found.update((keys[key], from_json(shape, value)) for key, value in values.items())
        return found
