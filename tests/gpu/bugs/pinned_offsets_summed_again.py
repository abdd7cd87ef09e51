"""vLLM: the next step's query offsets are summed into the pinned buffer from which this step's are yet to be copied.

mechanism: host-buffer-reused
"""

import numpy
import torch
from torch import nn

REQUESTS, WIDTH = 8, 4096


class MirroredBuffer:
    def __init__(self, size):
        self.host = torch.zeros(size, dtype=torch.int32, pin_memory=True)
        self.array, self.device = self.host.numpy(), torch.zeros(size, dtype=torch.int32, device="cuda")

    def upload(self):
        return self.device.copy_(self.host, non_blocking=True)  # ROOT


def execute(lengths):
    numpy.cumsum(lengths, out=offsets.array[1:])  # ROOT
    last_tokens = offsets.upload()[1:] - 1
    hidden = prompts[: sum(lengths)]
    for _ in range(4):
        hidden = layers(hidden)
    return head(hidden[last_tokens]).argmax(-1)  # FAULT index-out-of-range 5119


torch.manual_seed(0)
torch.set_grad_enabled(False)
layers = nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(4))).cuda()
head, prompts = nn.Linear(WIDTH, 1000).cuda(), torch.randn(8192, WIDTH, device="cuda")
offsets = MirroredBuffer(REQUESTS + 1)
for length in (1024, 512):
    print(execute([length] * REQUESTS).tolist())
sampled = [execute([length] * REQUESTS) for length in (512, 512, 512, 512, 1024)]
print(torch.stack(sampled).tolist())
