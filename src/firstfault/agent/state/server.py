"""Gives the watcher descriptors of expandable segments, and copies memory where the GPU has no room for a reader."""

from __future__ import annotations

import ctypes
import mmap
import os
import socket
import struct
from array import array
from collections.abc import Callable, Iterable
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from ..guard import guarded
from ..proxy import proxy
from . import journal

EXPORT, READ, LOOK = b"X", b"R", b"L"
"""The first is that of recorder/proxy/channel.h."""
REQUEST, REPLY = struct.Struct("<ciQQ"), struct.Struct("<i")
"""`READ`, the GPU, the address and the size; then the driver's result."""
_NON_BLOCKING, _REQUEST_LIMIT = 1, 1024


def serve(channel: socket.socket, descriptor: int, look: Callable[[], None]) -> None:
    """Sleeps until the job has failed. The copies have a stream of their own, as the job's may be stuck."""
    with guarded(), channel:
        streams: dict[int, tuple[c_void_p, c_void_p]] = {}
        window = None
        while request := channel.recv(_REQUEST_LIMIT):
            if request.startswith(EXPORT):
                _export(channel, array("I", request[1:]))
            elif request == LOOK:
                look()
                os.pwrite(descriptor, b"\1", journal.LOOKED_AT)
            elif request.startswith(READ):
                window = window or mmap.mmap(descriptor, journal.WINDOW_SIZE, offset=journal.WINDOW_AT)
                _, device, address, size = REQUEST.unpack(request)
                into = c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(window)))
                result = _copy(streams, device, address, min(size, len(window)), into)
                channel.send(REPLY.pack(result), socket.MSG_NOSIGNAL)


def _export(channel: socket.socket, slots: Iterable[int]) -> None:
    descriptors = [proxy().firstfault_export_allocation(slot) for slot in slots]
    exported = [each for each in descriptors if each >= 0]
    socket.send_fds(channel, [EXPORT + bytes(each >= 0 for each in descriptors)], exported, socket.MSG_NOSIGNAL)
    for each in exported:
        os.close(each)


def _copy(streams: dict[int, tuple[c_void_p, c_void_p]], device: int, address: int, size: int, into: c_void_p) -> int:
    driver = ctypes.CDLL("libcuda.so.1")
    context, stream = streams.setdefault(device, (c_void_p(), c_void_p()))
    return int(
        (not context and driver.cuDevicePrimaryCtxRetain(byref(context), c_int(device)))
        or driver.cuCtxSetCurrent(context)
        or (not stream and driver.cuStreamCreate(byref(stream), _NON_BLOCKING))
        or driver.cuMemcpyDtoHAsync_v2(into, c_uint64(address), c_size_t(size), stream)
        or driver.cuStreamSynchronize(stream)
    )
