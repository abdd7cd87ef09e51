"""The second process. It opens the job's allocations, and copies from them into a window shared with the watcher.

It needs only the standard library, so it starts quickly. A request is a JSON array of a method of `Gpu` and its
arguments, which a descriptor may follow. The reply is `DONE` or a problem.
"""

import ctypes
import json
import mmap
import os
import signal
import socket
import sys
from contextlib import ExitStack
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cached_property

from firstfault.device.memory import Unreadable

DONE = b"."
MESSAGE_LIMIT = 1024
_ORPHAN_SECONDS = 60
"""A watcher ends a stuck reader long before this. If it has died, the alarm does."""
_PROBLEMS = {2: "the GPU has no room for a second context", 46: "the GPU allows only one process at a time"}
_LAZY_PEER_ACCESS = _POSIX_DESCRIPTOR = _DEVICE_LOCATION = _READ = 1


class _IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


class Gpu:
    """This process's own contexts, and the allocations that it has opened. It only ever reads them.

    An allocation is known by its `base` in the job, and a GPU by its UUID.
    """

    def __init__(self, driver: str, window: mmap.mmap) -> None:
        self._path, self._window = driver, ctypes.c_char.from_buffer(window)
        self._contexts: dict[str, tuple[int, c_void_p]] = {}
        self._opened: dict[int, tuple[str, int]] = {}
        self._undoing = ExitStack()

    def close(self) -> None:
        """Give everything back. CUDA asks that of an importer, before the owner frees its memory."""
        self._undoing.close()

    def open(self, base: int, gpu: str, handle: str) -> None:
        """Open memory from cuMemAlloc, by its IPC handle in hexadecimal."""
        self._enter(gpu)
        address, by_value = c_uint64(), _IpcHandle.from_buffer_copy(bytes.fromhex(handle))
        self._call("cuIpcOpenMemHandle_v2", byref(address), by_value, _LAZY_PEER_ACCESS)
        self._at_close(gpu, "cuIpcCloseMemHandle", address)
        self._opened[base] = gpu, address.value

    def map(self, base: int, gpu: str, offset: int, size: int, descriptor: int) -> None:
        """Open memory from cuMemCreate."""
        device = self._enter(gpu)
        handle, address, length = c_uint64(), c_uint64(), c_size_t(size)
        self._call("cuMemImportFromShareableHandle", byref(handle), c_void_p(descriptor), _POSIX_DESCRIPTOR)
        self._at_close(gpu, "cuMemRelease", handle)
        self._call("cuMemAddressReserve", byref(address), length, c_size_t(0), c_uint64(0), c_uint64(0))
        self._call("cuMemMap", address, length, c_size_t(offset), handle, c_uint64(0))
        self._at_close(gpu, "cuMemUnmap", address, length)
        self._call("cuMemSetAccess", address, length, (c_int * 3)(_DEVICE_LOCATION, device, _READ), c_size_t(1))
        self._opened[base] = gpu, address.value

    def copy(self, base: int, offset: int, size: int) -> None:
        """Copy from an opened allocation to the window."""
        gpu, address = self._opened[base]
        self._enter(gpu)
        self._call("cuMemcpyDtoH_v2", byref(self._window), c_uint64(address + offset), c_size_t(size))

    @cached_property
    def _driver(self) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(self._path)
        except OSError as error:
            raise Unreadable(f"the driver could not be loaded ({error})") from None

    def _call(self, name: str, *arguments: object) -> None:
        if result := getattr(self._driver, name)(*arguments):
            raise Unreadable(_PROBLEMS.get(result, f"{name} returned error {result}"))

    def _at_close(self, gpu: str, name: str, *arguments: object) -> None:
        self._undoing.callback(getattr(self._driver, name), *arguments)
        self._undoing.callback(self._enter, gpu)

    def _enter(self, gpu: str) -> int:
        if gpu not in self._contexts:
            self._call("cuInit", 0)
            device, context = self._find(gpu), c_void_p()
            self._call("cuDevicePrimaryCtxRetain", byref(context), device)
            self._contexts[gpu] = device, context
            self._at_close(gpu, "cuDevicePrimaryCtxRelease_v2", device)
        device, context = self._contexts[gpu]
        self._call("cuCtxSetCurrent", context)
        return device

    def _find(self, gpu: str) -> int:
        count, raw = c_int(), ctypes.create_string_buffer(16)
        self._call("cuDeviceGetCount", byref(count))
        get_uuid = "cuDeviceGetUuid_v2" if hasattr(self._driver, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
        for device in range(count.value):
            self._call(get_uuid, raw, device)
            if raw.raw.hex() == gpu.removeprefix("GPU-").replace("-", ""):
                return device
        raise Unreadable("the job's GPU is not visible to the watcher")


def main() -> None:
    """Serve until the watcher hangs up. The arguments are the driver's path, the socket and the window."""
    channel, window = socket.socket(fileno=int(sys.argv[2])), mmap.mmap(int(sys.argv[3]), 0)
    gpu = Gpu(sys.argv[1], window)
    while True:
        message, descriptors, _, _ = socket.recv_fds(channel, MESSAGE_LIMIT, 1)
        signal.alarm(_ORPHAN_SECONDS)
        if not message:
            gpu.close()
            os._exit(0)
        method, *arguments = json.loads(message)
        try:
            getattr(gpu, method)(*arguments, *descriptors)
            channel.send(DONE)
        except Unreadable as problem:
            channel.send(str(problem).encode())
        signal.alarm(0)
        for descriptor in descriptors:
            os.close(descriptor)
