"""A small kernel, matrix product and convolution, each run on the GPU and compared with the right answer."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_float, c_size_t, c_void_p

from .cuda import Driver, Library

_ONE, _ZERO = c_float(1), c_float(0)

# values[thread] *= 2. The driver compiles it, so it runs on any GPU.
_PTX = """
.version 6.3
.target sm_%d
.address_size 64
.visible .entry twice(.param .u64 values)
{
    .reg .b32 thread;
    .reg .b64 base, offset;
    .reg .f32 value;
    ld.param.u64 base, [values];
    cvta.to.global.u64 base, base;
    mov.u32 thread, %%tid.x;
    mul.wide.u32 offset, thread, 4;
    add.s64 base, base, offset;
    ld.global.f32 value, [base];
    add.f32 value, value, value;
    st.global.f32 [base], value;
    ret;
}
"""


def kernel(driver: Driver, capability: int) -> None:
    values = [float(n) for n in range(256)]
    address = driver.upload(values)
    module = driver.handle("cuModuleLoadData", (_PTX % min(capability, 75)).encode())
    function = driver.handle("cuModuleGetFunction", module, b"twice")
    parameters = (c_void_p * 1)(ctypes.addressof(address))
    driver.call("cuLaunchKernel", function, 1, 1, 1, len(values), 1, 1, 0, None, parameters, None)
    driver.expect(address, [2 * value for value in values])


def matrix_product(driver: Driver, library: ctypes.CDLL) -> None:
    cublas = Library(library, "cublasGetStatusName")
    n = 32
    a, b = [float(i % 7) for i in range(n * n)], [float(i % 5) for i in range(n * n)]
    handle, c = cublas.handle("cublasCreate_v2"), driver.upload([0.0] * (n * n))
    operands = (driver.upload(a), n, driver.upload(b), n)
    cublas.call("cublasSgemm_v2", handle, 0, 0, n, n, n, byref(_ONE), *operands, byref(_ZERO), c, n)
    # cuBLAS stores matrices by column.
    driver.expect(c, [sum(a[k * n + row] * b[col * n + k] for k in range(n)) for col in range(n) for row in range(n)])


def convolution(driver: Driver, library: ctypes.CDLL) -> None:
    cudnn = Library(library, "cudnnGetErrorString")
    nchw = single = implicit_gemm = 0
    cross_correlation = 1
    size, width, out = 10, 3, 8
    image, weights = [float(i % 7) for i in range(size * size)], [float(i) for i in range(width * width)]
    handle = cudnn.handle("cudnnCreate")
    x, y, w, how = (
        cudnn.handle(f"cudnnCreate{kind}Descriptor") for kind in ("Tensor", "Tensor", "Filter", "Convolution")
    )
    cudnn.call("cudnnSetTensor4dDescriptor", x, nchw, single, 1, 1, size, size)
    cudnn.call("cudnnSetTensor4dDescriptor", y, nchw, single, 1, 1, out, out)
    cudnn.call("cudnnSetFilter4dDescriptor", w, single, nchw, 1, 1, width, width)
    cudnn.call("cudnnSetConvolution2dDescriptor", how, 0, 0, 1, 1, 1, 1, cross_correlation, single)
    result = driver.upload([0.0] * (out * out))
    operands = (x, driver.upload(image), w, driver.upload(weights), how, implicit_gemm)
    workspace = (driver.upload([0.0] * 16384), c_size_t(65536))
    cudnn.call("cudnnConvolutionForward", handle, byref(_ONE), *operands, *workspace, byref(_ZERO), y, result)
    window = [(i * size + j, weights[i * width + j]) for i in range(width) for j in range(width)]
    corners = [row * size + col for row in range(out) for col in range(out)]
    driver.expect(result, [sum(image[corner + at] * weight for at, weight in window) for corner in corners])
