"""vLLM: a graph captures a tensor whose only owner is an LRU cache, and later calls evict it.

mechanism: use-after-free
"""

import functools

import torch

SPLITS, CAPTURED = 32, 1024


@functools.lru_cache(maxsize=4)  # ROOT
def split_points(tokens):
    return torch.arange(0, tokens + 1, tokens // SPLITS, device="cuda")


def split_sums(scores):
    points = split_points(len(scores) - 1)  # ROOT
    running = scores.cumsum(0).index_select(0, points)  # FAULT index-out-of-range
    return running[1:] - running[:-1]


torch.manual_seed(0)
static_scores = torch.rand(CAPTURED + 1, 64, device="cuda")
long_scores = torch.rand(8193, 64, device="cuda")
split_sums(static_scores)
torch.cuda.synchronize()
decode = torch.cuda.CUDAGraph()
with torch.cuda.graph(decode):
    static_sums = split_sums(static_scores)
peaks = []
for step in range(60):
    tokens = 2048 + step * SPLITS
    peaks.append(long_scores[split_points(tokens)].max())  # ROOT
    decode.replay()
print(static_sums.sum().item(), torch.stack(peaks).max().item())
