"""PyTorch: a product's launcher works out its shared memory at the first call only, and a wider layer follows.

mechanism: shared-memory
"""

import cupy
import numpy
import torch

SOURCE = """extern "C" __global__ void gemv(const float* weight, const float* x, float* y, int columns) {
    extern __shared__ float staged[];
    for (int at = threadIdx.x; at < columns; at += blockDim.x) staged[at] = x[at];
    __syncthreads();
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int at = 0; at < columns; at++) sum += weight[(long long)row * columns + at] * staged[at];
    y[row] = sum;
}"""


class Gemv:
    kernel, shared = cupy.RawKernel(SOURCE, "gemv"), None

    def __call__(self, weight, x):
        rows, columns = weight.shape
        self.shared = self.shared or x.nbytes  # ROOT
        y = x.new_empty(rows)
        arguments = *(numpy.uint64(tensor.data_ptr()) for tensor in (weight, x, y)), numpy.int32(columns)
        self.kernel((rows // 128,), (128,), arguments, shared_mem=self.shared)  # FAULT illegal-memory-access
        return y


torch.manual_seed(0)
gemv, hidden = Gemv(), torch.randn(1024, device="cuda")
attention, up, down = (torch.randn(shape, device="cuda") / 32 for shape in ((1024, 1024), (11008, 1024), (1024, 11008)))
for _ in range(4):
    hidden = hidden + gemv(attention, hidden)
    hidden = hidden + gemv(down, gemv(up, hidden).relu())
print(hidden.norm().item())
