"""The few calls of the CUDA driver that the probes need, and the way to call its libraries."""

from __future__ import annotations

import ctypes
import uuid
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from .facts import Device
from .protocol import ProbeError

_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _DMA_BUF_SUPPORTED = 75, 76, 124


class Library:
    """One whose functions return a status. `namer` is its function that names one."""

    def __init__(self, library: ctypes.CDLL, namer: str = "") -> None:
        self._library, self._namer = library, namer

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            raise ProbeError(function, self._name(status) or f"status {status}")

    def _name(self, status: int) -> str | None:
        if namer := getattr(self._library, self._namer, None):
            namer.restype = c_char_p
        return namer and namer(status).decode()

    def number(self, function: str, *arguments: Any) -> int:
        """Calls a function whose first parameter receives an int."""
        result = c_int()
        self.call(function, byref(result), *arguments)
        return result.value

    def handle(self, function: str, *arguments: Any) -> c_void_p:
        """Calls a function whose first parameter receives a handle."""
        result = c_void_p()
        self.call(function, byref(result), *arguments)
        return result


class Driver(Library):
    def __init__(self) -> None:
        super().__init__(ctypes.CDLL("libcuda.so.1"))

    def _name(self, status: int) -> str | None:
        name = c_char_p()
        self._library.cuGetErrorName(status, byref(name))
        # A stub library can't even name its own error.
        return name.value.decode() if name.value else "CUDA_ERROR_STUB_LIBRARY" if status == 34 else None

    def devices(self) -> list[Device]:
        """Starts CUDA, but makes no context."""
        self.call("cuInit", 0)
        return [self._describe(ordinal) for ordinal in range(self.number("cuDeviceGetCount"))]

    def _describe(self, ordinal: int) -> Device:
        device = self.number("cuDeviceGet", ordinal)
        name, address, identity = (ctypes.create_string_buffer(size) for size in (256, 32, 16))
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDeviceGetPCIBusId", address, len(address), device)
        # The second version tells MIG instances apart.
        self.call("cuDeviceGetUuid" + "_v2" * hasattr(self._library, "cuDeviceGetUuid_v2"), identity, device)
        major = self.number("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = self.number("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        dma_buf = c_int()
        self._library.cuDeviceGetAttribute(byref(dma_buf), _DMA_BUF_SUPPORTED, device)  # old drivers leave it at 0
        return {
            "ordinal": ordinal,
            "name": name.value.decode(errors="replace"),
            "address": address.value.decode().lower(),
            "uuid": f"GPU-{uuid.UUID(bytes=identity.raw)}",
            "capability": major * 10 + minor,
            "dma_buf": bool(dma_buf.value),
        }

    def use(self, ordinal: int) -> None:
        """Makes the GPU's primary context, which cuBLAS and cuDNN also use, this thread's."""
        self.call("cuCtxSetCurrent", self.handle("cuDevicePrimaryCtxRetain", self.number("cuDeviceGet", ordinal)))

    def upload(self, values: list[float]) -> c_uint64:
        array = (c_float * len(values))(*values)
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(ctypes.sizeof(array)))
        self.call("cuMemcpyHtoD_v2", address, array, c_size_t(ctypes.sizeof(array)))
        return address

    def expect(self, address: c_uint64, values: list[float]) -> None:
        """Waits for the GPU and compares. The probes use small whole numbers, which every precision holds exactly."""
        array = (c_float * len(values))()
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", array, address, c_size_t(ctypes.sizeof(array)))
        if list(array) != values:
            raise ProbeError("the GPU", "wrong numbers")
