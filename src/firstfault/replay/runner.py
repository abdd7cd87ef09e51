#!/usr/bin/env python3
"""Runs saved GPU kernel launches again. It needs only Python 3 and NVIDIA's driver.

Memory is put back at the addresses that it had, so the pointers in arguments and in memory hold.
Exits with 1 at the first launch that faults, with 0 when none does, and with 2 when it can't run them.
A launch that outlasts --timeout is ended by SIGALRM.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import hashlib
import json
import os
import signal
import socket
import struct
import sys
import time
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

RESERVATION = 32 << 20
"""The driver grants a wish for an address only in these units."""
STARTS = 8
"""Each start of a process lays its libraries out anew, which may free an address that was taken."""
TURN_SECONDS = 40
NO_CODE_FOR_GPU = (209, 218, 222)
MPS_ENABLED = 133


class Refused(Exception):
    """The message says why a launch can't be run."""


class AddressTaken(Refused):
    """Something of this process's own lies where the job's memory was."""


class Driver:
    """Any call by its name. Integers are passed as 64 bits."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise Refused(f"no NVIDIA driver was found ({error})") from None

    def result(self, name: str, *arguments: object) -> int:
        if not hasattr(self._library, name):
            raise Refused(f"this driver is too old: it has no {name}")
        return int(self._library[name](*(c_uint64(each) if isinstance(each, int) else each for each in arguments)))

    def error_name(self, code: int) -> str:
        name = c_char_p()
        self.result("cuGetErrorName", code, byref(name))
        return (name.value or b"error %d" % code).decode()

    def call(self, name: str, *arguments: object) -> None:
        code = self.result(name, *arguments)
        if code in NO_CODE_FOR_GPU:
            raise Refused("its code was built for another architecture, or a later driver, than this GPU's")
        if code:
            raise Refused(f"{name} returned {self.error_name(code)}")

    def get(self, name: str, *arguments: object) -> int:
        """For a call whose first parameter is its result."""
        value = c_uint64()
        self.call(name, byref(value), *arguments)
        return value.value


class Replay:
    """One context, with the job's memory at the job's addresses."""

    def __init__(self, folder: Path, saved: Any, gpu: int | None) -> None:
        self._folder, self._pieces = folder, {each["address"]: each for each in saved["pieces"]}
        self._modules: dict[str, int] = {}
        self._files: dict[str, bytes] = {}
        self._mappings = saved["mappings"]
        self._mapped: list[list[int]] = []
        self._intact: set[int] = set()
        """The pieces that the last launch left as they were saved."""
        self._room = bytearray()
        self._driver = driver = Driver()
        driver.call("cuInit", 0)
        uuids = [self._uuid(number) for number in range(driver.get("cuDeviceGetCount"))]
        self.gpu = gpu if gpu is not None else uuids.index(saved["gpu"]) if saved["gpu"] in uuids else 0
        if self.gpu >= len(uuids):
            raise Refused(f"there is no GPU {self.gpu}: CUDA sees {len(uuids)}, numbered from 0")
        self.uuid = uuids[self.gpu]
        self._device = device = driver.get("cuDeviceGet", self.gpu)
        is_shared = c_uint64()
        if not driver.result("cuDeviceGetAttribute", byref(is_shared), MPS_ENABLED, device) and is_shared.value:
            raise Refused(f"GPU {self.gpu} is shared through MPS, where a fault stops every other client too")
        self._turn = _await_turn(self.uuid)
        driver.call("cuCtxSetCurrent", driver.get("cuDevicePrimaryCtxRetain", device))
        for start, end in _reservations(saved["mappings"]):
            granted = c_uint64()
            if driver.result("cuMemAddressReserve", byref(granted), end - start, 0, start, 0) or granted.value != start:
                raise AddressTaken(f"the job's addresses from {start:#x} can't be reserved")

    def run(self, launch: Any, seconds: int, *, isolate: bool) -> dict[str, object]:
        """With `isolate`, each tensor is moved to an allocation of its own, whose bounds a sanitizer knows."""
        driver, function = self._driver, self._function(launch)
        self._map(self._mappings if launch.get("mappings") is None else launch["mappings"])
        for address in set(launch["pieces"]) - self._intact:
            driver.call("cuMemcpyHtoD_v2", address, data := self._piece(address), len(data))
        self._intact.clear()
        for address, value, bits, count in launch.get("fills", ()):
            driver.call(f"cuMemsetD{bits}_v2", address, value, count)
        arguments = bytearray.fromhex(launch["arguments"])
        moved = self._isolate(arguments, launch["tensors"]) if isolate else []
        driver.call("cuCtxSynchronize")
        began = time.monotonic()
        signal.alarm(seconds)  # Its default action ends the process, even inside the driver.
        self._launch(function, launch, bytes(arguments))
        error = driver.result("cuCtxSynchronize")
        signal.alarm(0)
        result = {"error": error, "name": driver.error_name(error), "seconds": time.monotonic() - began, "moved": moved}
        if not error and not isolate:
            changed, digest = self._read_back(launch["pieces"])
            self._intact = {*launch["pieces"]} - {*changed}
            result.update(digest=digest, changed=changed)
        return result

    def _map(self, mappings: list[list[int]]) -> None:
        """Memory that the job freed between two launches is there for the first alone."""
        if mappings == self._mapped:
            return
        for start, end in self._mapped:
            self._driver.call("cuMemUnmap", start, end - start)
        for start, end in mappings:
            memory = self._driver.get("cuMemCreate", end - start, struct.pack("4I16x", 1, 0, 1, self._device), 0)
            self._driver.call("cuMemMap", start, end - start, 0, memory, 0)
            self._driver.call("cuMemRelease", memory)  # It lasts for as long as it is mapped.
            self._driver.call("cuMemSetAccess", start, end - start, struct.pack("3I", 1, self._device, 3), 1)
            self._driver.call("cuMemsetD8_v2", start, 0, end - start)
        self._mapped, self._intact = mappings, set()

    def _uuid(self, number: int) -> str:
        raw = ctypes.create_string_buffer(16)
        self._driver.call("cuDeviceGetUuid_v2", raw, self._driver.get("cuDeviceGet", number))
        return "GPU-" + "-".join(part.hex() for part in struct.unpack("4s2s2s2s6s", raw.raw))

    def _piece(self, address: int) -> bytes:
        return self._read(f"{address:016x}.bin", self._pieces[address]["sha256"])

    def _read(self, name: str, sha256: str) -> bytes:
        """Once, since candidates share most of their memory."""
        if name not in self._files:
            try:
                data = (self._folder / name).read_bytes()
            except OSError as error:
                raise Refused(f"{self._folder / name} can't be read ({error.strerror})") from None
            if hashlib.sha256(data).hexdigest() != sha256:
                raise Refused(f"{self._folder / name} is damaged")
            self._files[name] = data
        return self._files[name]

    def _function(self, launch: Any) -> int:
        driver, image = self._driver, launch["image"]
        if image not in self._modules:
            self._modules[image] = driver.get("cuModuleLoadData", self._read(f"{image}.image", image))
        function = driver.get("cuModuleGetFunction", self._modules[image], launch["symbol"].encode())
        if launch["shared_bytes"]:
            driver.call("cuFuncSetAttribute", function, 8, launch["shared_bytes"])  # MAX_DYNAMIC_SHARED_SIZE_BYTES
        if any(launch["cluster"]):
            driver.call("cuFuncSetAttribute", function, 14, 1)  # NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        return function

    def _isolate(self, arguments: bytearray, tensors: list[list[int]]) -> list[tuple[int, int, int]]:
        """Returns where each was, its size, and where it is now."""
        places: dict[tuple[int, int], int] = {}
        for offset in range(0, len(arguments) - 7, 8):
            (word,) = struct.unpack_from("<Q", arguments, offset)
            for start, size in [(start, end - start) for start, end in tensors if start <= word < end][:1]:
                if (start, size) not in places:
                    places[start, size] = self._driver.get("cuMemAlloc_v2", size)
                    self._driver.call("cuMemcpyDtoD_v2", places[start, size], start, size)
                struct.pack_into("<Q", arguments, offset, word - start + places[start, size])
        return [(start, size, place) for (start, size), place in places.items()]

    def _launch(self, function: int, launch: Any, arguments: bytes) -> None:
        attributes = [struct.pack("I4x3I52x", 4, *launch["cluster"])] if any(launch["cluster"]) else []
        attributes += [struct.pack("I4xi60x", 2, 1)] if launch["cooperative"] else []
        listed = ctypes.create_string_buffer(b"".join(attributes))
        shape = (*launch["launch"]["grid"], *launch["launch"]["block"], launch["shared_bytes"])
        config = struct.pack("7IPPI4x", *shape, 0, ctypes.addressof(listed), len(attributes))
        packed, size = ctypes.create_string_buffer(arguments), c_size_t(len(arguments))
        start = ctypes.addressof(packed)
        each = (c_void_p * len(launch["parameters"]))(*(start + offset for offset, _ in launch["parameters"]))
        whole = (c_void_p * 5)(1, start, 2, ctypes.addressof(size), 0) if arguments else None
        self._driver.call("cuLaunchKernelEx", config, function, *((each, None) if len(each) else (None, whole)))

    def _read_back(self, addresses: list[int]) -> tuple[list[int], str]:
        """The pieces that changed, and the SHA-256 of all the pieces' own, in hexadecimal and by address."""
        changed, digest = [], hashlib.sha256()
        for address in sorted(addresses):
            saved = self._piece(address)
            self._room = self._room if len(self._room) >= len(saved) else bytearray(len(saved))
            now = (ctypes.c_char * len(saved)).from_buffer(self._room)
            self._driver.call("cuMemcpyDtoH_v2", now, address, len(saved))
            if self._room.startswith(saved):
                digest.update(self._pieces[address]["sha256"].encode())
            else:
                changed.append(address)
                digest.update(hashlib.sha256(now).hexdigest().encode())
        return changed, digest.hexdigest()


def _await_turn(uuid: str) -> socket.socket:
    """Faults that come at once on one card have stalled its driver. The name is ours until this process ends."""
    turn = socket.socket(socket.AF_UNIX)
    for _ in range(TURN_SECONDS * 10):
        with contextlib.suppress(OSError):
            turn.bind(f"\0firstfault-replay-{uuid}")
            return turn
        time.sleep(0.1)
    raise Refused("another replay is still running on this GPU")


def _reservations(mappings: list[list[int]]) -> list[tuple[int, int]]:
    """They can't be kept free with `mmap` beforehand: the driver never grants what was taken when it started."""
    spans: list[tuple[int, int]] = []
    for start, end in mappings:
        start, end = start - start % RESERVATION, end + -end % RESERVATION
        spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, end))
    return spans


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("launches", nargs="*", type=int, help="which to run, from 0 (default: all, in turn)")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent, help="where launches.json is")
    parser.add_argument("--gpu", type=int, help="CUDA's number for it (default: the job's GPU, or else 0)")
    parser.add_argument("--timeout", type=int, default=30, help="seconds for each launch")
    parser.add_argument("--isolate", action="store_true", help="for compute-sanitizer: one allocation per tensor")
    parser.add_argument("--log", default=os.devnull, help="a file for the results, as lines of JSON")
    parser.add_argument("--start", type=int, default=1, help=argparse.SUPPRESS)
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)

    running: dict[str, object] = {}

    def log(text: str, **event: object) -> None:
        print(text, flush=True)
        with open(options.log, "a") as file:
            print(json.dumps({**running, **event}), file=file)

    try:
        saved = json.loads((options.folder / "launches.json").read_bytes())
        runnable = [at for at, each in enumerate(saved["launches"]) if not each["obstacle"]]
        if not runnable or set(options.launches) - set(runnable):
            raise Refused(f"the launches that can be run are {runnable}")
        replay = Replay(options.folder, saved, options.gpu)
        for index in options.launches or runnable:
            launch = saved["launches"][index]
            running.update(launch=index, gpu=replay.gpu, uuid=replay.uuid)
            log(f"{index}: {launch['launch']['kernel']} on GPU {replay.gpu}")
            result = replay.run(launch, options.timeout, isolate=options.isolate)
            same = ", as in the job" if result["error"] == saved["error"] else ""
            log(f"   {result['name']}{same}" if result["error"] else "   ran clean", **result)
            if result["error"]:
                return 1
    except (Refused, OSError, ValueError, LookupError, TypeError, struct.error) as error:
        if isinstance(error, AddressTaken) and options.start < STARTS:
            os.execv(sys.executable, [sys.executable, "-I", *sys.argv, f"--start={options.start + 1}"])
        reason = str(error) if isinstance(error, Refused) else f"launches.json is damaged ({error!r})"
        log(f"cannot replay: {reason}", refused=reason)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
