"""vLLM: the event that the main stream waits for is recorded before the drafts are verified, not after.

mechanism: stream-race
"""

import torch
from torch import nn

REQUESTS, DRAFTS = 64, 4

torch.manual_seed(0)
torch.set_grad_enabled(False)
target = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(4))).cuda()
drafted, states = torch.randn(8192, 4096, device="cuda"), torch.randn(REQUESTS, DRAFTS + 1, device="cuda")
accepted = torch.zeros(REQUESTS, dtype=torch.int64, device="cuda")
verifier, verified = torch.cuda.Stream(), torch.cuda.Event()


def verify():
    accepted.zero_()
    verifier.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(verifier):
        verified.record()  # ROOT
        for _ in range(4):
            agreement = target(drafted)
        accepted.copy_((agreement[:REQUESTS, :DRAFTS] > 0).cumprod(1).sum(1) + 1)  # ROOT


def resume():
    torch.cuda.current_stream().wait_event(verified)
    last = accepted - 1
    return states.gather(1, last[:, None])  # FAULT index-out-of-range -1


for step in range(6):
    verify()
    if step < 2:
        torch.cuda.synchronize()  # the warm-up is timed
    print(resume().sum().item())
    torch.cuda.synchronize()
