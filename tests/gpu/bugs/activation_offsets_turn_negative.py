"""Triton: an activation's offsets turn negative past 2^31 elements, and so pass its mask.

mechanism: offset-overflow
"""

import torch
import triton
import triton.language as tl

WIDTH, BLOCK = 16384, 2048


@triton.jit
def silu_in_place(values, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(values + at, mask=at < count).to(tl.float32)
    tl.store(values + at, x * tl.sigmoid(x), mask=at < count)


def expert(tokens):
    wide = up(tokens)
    silu_in_place[(triton.cdiv(wide.numel(), BLOCK),)](wide, wide.numel(), BLOCK)  # FAULT illegal-memory-access
    return down(wide)


torch.manual_seed(0)
torch.set_grad_enabled(False)
up = torch.nn.Linear(64, WIDTH, bias=False, dtype=torch.bfloat16, device="cuda")
down = torch.nn.Linear(WIDTH, 64, bias=False, dtype=torch.bfloat16, device="cuda")
for routed in (4096, 20480, 147456):
    print(expert(torch.randn(routed, 64, dtype=torch.bfloat16, device="cuda")).float().mean().item())
