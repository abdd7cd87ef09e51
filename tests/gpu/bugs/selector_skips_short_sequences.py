"""vLLM: a sparse attention's selector skips short sequences, whose rows of chosen pools are used all the same.

mechanism: never-written
"""

import torch
import triton
import triton.language as tl

ROWS, TOP, POOLS = 8192, 512, 4096


@triton.jit
def choose_pools(lengths, chosen, TOP: tl.constexpr):
    row = tl.program_id(0)
    length = tl.load(lengths + row)
    if length >= TOP:
        tl.store(chosen + row * TOP + tl.arange(0, TOP), length - 1 - tl.arange(0, TOP))


def gate(hidden):
    return (hidden @ gate_weight).sigmoid_().mean(1)


def attend(hidden, lengths):
    gates = gate(hidden)
    chosen = torch.empty(ROWS, TOP, dtype=torch.int32, device="cuda")  # ROOT
    choose_pools[(ROWS,)](lengths, chosen, TOP)  # ROOT
    pools = chosen.to(torch.int64)
    return gates * summaries[pools].sum(1)  # FAULT index-out-of-range


torch.manual_seed(0)
gate_weight, summaries = torch.randn(64, TOP, device="cuda") / 8, torch.randn(POOLS, device="cuda")
hidden = torch.randn(ROWS, 64, device="cuda")
for short_rows in (0, 0, 40):
    lengths = torch.randint(TOP, POOLS, (ROWS,), dtype=torch.int32)
    lengths[ROWS - short_rows :] = 100
    print(attend(hidden, lengths.cuda()).mean().item())
