"""SGLang: a draft graph advances every position, and nobody resets those of the rows that only pad the batch."""

import torch
from torch import nn

ROWS, CONTEXT, DRAFTS = 8, 256, 3

torch.manual_seed(0)
torch.set_grad_enabled(False)
angles, layer = torch.randn(CONTEXT, 128, device="cuda"), nn.Linear(128, 128).cuda()
positions, hidden = torch.zeros(ROWS, dtype=torch.int64, device="cuda"), torch.randn(ROWS, 128, device="cuda")


def draft():
    state = hidden
    for _ in range(DRAFTS):
        rotation = angles.index_select(0, positions)  # FAULT index-out-of-range 256
        state = layer(state * rotation.cos()).tanh()
        positions.add_(1)  # ROOT
    return state


draft()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    drafted = draft()
for step in range(120):
    running = ROWS if step < 10 else 6
    lengths = torch.arange(20, 20 + running) + step
    positions[:running].copy_(lengths)  # ROOT
    graph.replay()
print(drafted.sum().item())
