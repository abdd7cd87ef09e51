"""PyTorch: an activation's kernel loads 16 bytes at a time from any contiguous tensor, and is given a shifted view.

mechanism: misaligned
"""

import cupy
import numpy
import torch

SOURCE = """extern "C" __global__ void leaky(const float4* x, float4* y) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    float4 v = x[at];
    y[at] = make_float4(fmaxf(v.x, v.x / 8), fmaxf(v.y, v.y / 8), fmaxf(v.z, v.z / 8), fmaxf(v.w, v.w / 8));
}"""
leaky_kernel = cupy.RawKernel(SOURCE, "leaky")
WINDOW = 4096


def leaky(x):
    x, y = x.contiguous(), torch.empty_like(x)
    pointers = numpy.uint64(x.data_ptr()), numpy.uint64(y.data_ptr())
    leaky_kernel((x.numel() // 1024,), (256,), pointers)  # FAULT illegal-memory-access
    return y


def forecast_error(series, horizon):
    past = series[:WINDOW]
    future = series.narrow(0, horizon, WINDOW)  # ROOT
    return (leaky(past) - leaky(future)).square().mean()


torch.manual_seed(0)
series = torch.randn(2 * WINDOW, device="cuda").cumsum(0)
errors = [forecast_error(series, horizon) for horizon in (96, 48, 24, 12, 6)]
print(torch.stack(errors).tolist())
