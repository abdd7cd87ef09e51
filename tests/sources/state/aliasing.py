"""Ways to touch a weight through `.data` between two steps. habits.py runs it in a fork, under `--save state`."""

import sys
import weakref

import torch
from _firstfault_agent.steps import COUNTER
from torch import nn


def main():
    model = nn.Linear(3, 3)
    optimizer = torch.optim.Adam(model.parameters(), foreach=True)
    early, average = model.bias.data.view(-1), torch.ones(3)

    def in_inference():
        with torch.inference_mode():
            model.bias.data.copy_(average)

    def long_ago():
        model.bias.data.clamp_(-1, 1)
        return [model.weight.data.shape for _ in range(600)]

    def traced():
        graph = torch.jit.trace(lambda x: x + model.bias.data, average, check_trace=False).graph
        assert "detach" not in str(graph)

    writes = [
        lambda: model.bias.data[1:].zero_(),
        lambda: torch._foreach_copy_([model.bias.data], [average]),
        lambda: model.state_dict()["bias"].data.mul_(2),
        lambda: optimizer.state[model.bias]["exp_avg"].data.zero_(),
        lambda: early.add_(1),
        in_inference,
        long_ago,
    ]
    reads = [
        lambda: torch._foreach_lerp_([average.data], [model.bias.data], 0.1),
        lambda: (model.bias.data * 2).data.zero_(),
        lambda: (model.bias.grad.data.mul_(2), average.to_sparse().data, average.to("meta").data),
        traced,
    ]
    for touch in (*writes, *reads):
        model(average).sum().backward()
        optimizer.step()
        touch()
        COUNTER.listener._look()
        changed = COUNTER.listener._schedule["changed"]
        assert "bias" in changed if touch in writes else changed is None, (touch, changed)
    storage = weakref.ref(model.weight.data.untyped_storage())
    model.weight.data = torch.ones(3, 3)
    assert storage() is None
    print("aliases were followed", file=sys.stderr)
