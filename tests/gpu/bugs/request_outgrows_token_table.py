"""SGLang: a kernel appends each request's token to its row, and the last request outgrows the table.

mechanism: overrun
"""

import cupy
import numpy
import torch
from torch import nn

REQUESTS, CAPACITY, SPECIAL, VOCABULARY = 8, 128, 256, 8000
SOURCE = """extern "C" __global__ void append(long long* history, int* lengths, const long long* tokens, int room) {
    int request = threadIdx.x;
    history[request * room + lengths[request]++] = tokens[request];
}"""
append = cupy.RawKernel(SOURCE, "append")

torch.manual_seed(0)
torch.set_grad_enabled(False)
history = torch.zeros(REQUESTS, CAPACITY, dtype=torch.int64, device="cuda")  # ROOT
slots = torch.arange(REQUESTS, device="cuda")
assert slots.data_ptr() == history.data_ptr() + history.nbytes, "the allocator did not place them side by side"
lengths = torch.tensor([12, 40, 7, 66, 31, 18, 54, 110], dtype=torch.int32, device="cuda")
states = torch.randn(REQUESTS, 256, device="cuda")
mix, head = nn.Linear(256, 256).cuda(), nn.Linear(256, VOCABULARY).cuda()
for _ in range(32):
    hidden = states.index_select(0, slots)  # FAULT index-out-of-range
    states = mix(hidden).tanh()
    tokens = head(states)[:, SPECIAL:].argmax(-1) + SPECIAL
    pointers = [numpy.uint64(tensor.data_ptr()) for tensor in (history, lengths, tokens)]
    append((1,), (REQUESTS,), (*pointers, numpy.int32(CAPACITY)))  # ROOT
print(history.max().item())
