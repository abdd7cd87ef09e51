"""PyTorch: activations are offloaded on a side stream, and their storage is released before the copy has run.

mechanism: use-after-free
"""

import torch

TOKENS, WIDTH, EXPERTS = 1 << 21, 128, 64


class Offloader:
    def __init__(self):
        self.stream = torch.cuda.Stream()
        self.hidden = torch.zeros(TOKENS, WIDTH, pin_memory=True)
        self.experts = torch.zeros(TOKENS, dtype=torch.int64, pin_memory=True)

    def offload(self, hidden, experts, wait):
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.hidden.copy_(hidden, non_blocking=True)
            self.experts.copy_(experts, non_blocking=True)  # ROOT
        if wait:
            self.stream.synchronize()
        experts.untyped_storage().resize_(0)  # ROOT

    def reload_experts(self):
        self.stream.synchronize()
        return self.experts.to("cuda", non_blocking=True)


def step(number):
    experts = torch.randint(0, EXPERTS, (TOKENS,), device="cuda")
    offloader.offload(hidden, experts, wait=number < 2)
    jitter = torch.empty(TOKENS, 2, device="cuda").uniform_(0.9, 1.1)
    experts = offloader.reload_experts()
    return (scales.index_select(0, experts) * jitter[:, 0]).mean()  # FAULT index-out-of-range


torch.manual_seed(0)
hidden, scales = torch.randn(TOKENS, WIDTH, device="cuda"), torch.rand(EXPERTS, device="cuda")
offloader = Offloader()
for number in range(8):
    print(step(number).item())
