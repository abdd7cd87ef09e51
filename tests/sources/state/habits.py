"""What real training loops do beside the optimizer's step. training.py runs each in a fork, to import PyTorch once."""

import os
import sys
import threading
import warnings

import torch
from torch import nn, optim
from torch.optim import lr_scheduler

FAILS_AFTER, FAILS_AGAIN_AFTER, STEPS = 6, 9, 11


class Counting(optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {})
        self.count = 0

    def step(self):
        self.count += 1
        for each in self.param_groups[0]["params"]:
            each.data -= each.grad / self.count / 9


class Lookahead(optim.Optimizer):
    def __init__(self, inner):
        self.optimizer = inner


class Tidy:
    """All of this can be restored. Nothing is listed in the order in which it steps."""

    def __init__(self, seed):
        torch.manual_seed(seed)
        self.models = first, second, critic, _ = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 2), nn.Linear(2, 1)
        first.register_buffer("total", torch.zeros(3))
        second.register_buffer("total", torch.zeros(3))
        both = optim.SGD([*second.parameters(), *first.parameters()], 0.1, 0.9)
        self.optimizers = both, optim.SGD(critic.parameters(), 0.1, 0.9), Counting(self.models[3].parameters())
        self.schedulers = [lr_scheduler.ExponentialLR(each, 0.9) for each in self.optimizers[:2]]
        self.kept = []

    def step(self, number, fails):
        first, both = self.models[0], self.optimizers[0]
        loss = nn.Sequential(*self.models)(torch.randn(4, 3) + first.total).square().mean()
        loss.backward()
        for each in reversed(self.optimizers):
            each.step(), each.zero_grad()
        self.kept.append(first.state_dict())
        first.total = first.total + 0.1
        if fails:
            raise KeyError("before the schedulers")
        for each in self.schedulers:
            each.step()
        if number == 1:
            first.weight.data = first.weight.data / 2
        if number == 2:
            self.kept.append(self.schedulers[1])
            self.schedulers[1] = lr_scheduler.ExponentialLR(self.optimizers[1], 0.5)
        assert threading.active_count() == 1 and both.state
        return loss.item()

    def train(self, start, end, *, failing=False):
        return [self.step(number, failing and number == end - 1) for number in range(start, end)]

    def load(self, folder):
        import firstfault

        return firstfault.load_state(folder, self.models, self.optimizers, self.schedulers)


def tidy(folder):
    Tidy(0).train(0, FAILS_AFTER, failing=True)


def resumed(folder):
    job = Tidy(1)
    job.train(job.load(f"{folder}/state-tidy"), FAILS_AGAIN_AFTER, failing=True)


def untidy(folder):
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    wrapper = Lookahead(optimizer := Counting(model[1].parameters()))
    model.append(nn.Linear(3, 3).requires_grad_(False))
    optimizer.moments, optimizer.state["k"] = [torch.ones(3)], torch.ones(1)
    generator = optim.SGD(model[0].parameters())
    for number in range(1, 10):
        model(torch.ones(3)).sum().backward()
        wrapper.optimizer.step()
        if number in (3, 6):
            generator.step()
    model[2].reset_parameters()
    raise KeyError("in validation")


def aliased(_):
    import aliasing

    aliasing.main()


def crash(folder):
    import torch._dynamo  # noqa: F401 - once, before the forks

    for job in (aliased, tidy, resumed, untidy):
        if not (child := os.fork()):
            try:
                job(folder)
            except KeyError:
                sys.exit(1)
            except BaseException:
                sys.__excepthook__(*sys.exc_info())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        if job is not aliased:
            os.rename(f"{folder}/state", f"{folder}/state-{job.__name__}")


def check(folder):
    import firstfault

    losses, job = Tidy(0).train(0, STEPS), Tidy(2)
    assert job.load(f"{folder}/state-resumed") == FAILS_AGAIN_AFTER
    assert job.train(FAILS_AGAIN_AFTER, STEPS) == losses[FAILS_AGAIN_AFTER:]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        firstfault.load_state(f"{folder}/state-tidy", job.models, job.optimizers)
    assert "models, optimizers, schedulers" in str(said[0].message)
    job.optimizers[1].param_groups[0]["params"].pop()
    try:
        job.load(f"{folder}/state-tidy")
    except firstfault.FirstfaultError:
        return
    raise AssertionError("a weight's momentum was dropped")
