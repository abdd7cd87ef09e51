"""Ways for an operator to reach the dispatcher. Each runs in a child of its own, beside the stand-in driver.

One with a `# FAULT` must be stopped for that line, and any other must end as it does bare. Prints how each ended.
"""

import contextlib
import json
import multiprocessing
import signal
import sys
import threading

import torch
import torch._dynamo
from cuda.fakecuda import Gpu
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

SITUATIONS = []
situation = SITUATIONS.append


def minus_ones(*shape, **options):
    return torch.full(shape, -1.0, **options)


@situation
def on_a_thread():
    def work():
        minus_ones(3).log().sum().item()  # FAULT aten::log

    (thread := threading.Thread(target=work)).start()
    thread.join()


@situation
def in_the_cast_of_autocast():
    with torch.autocast("cpu", torch.float16):
        y = torch.mm(torch.full((2, 2), 1e6), torch.zeros(2, 2))  # FAULT aten::_to_copy
    y.sum().item()


@situation
def in_a_part_of_a_composite_under_inference_mode():
    with torch.inference_mode():
        torch.nn.functional.normalize(torch.zeros(2, 2), eps=0).argmax()  # FAULT aten::div


@situation
def under_vmap():
    torch.vmap(lambda row: row.sqrt())(minus_ones(2, 2)).sum().item()  # FAULT aten::sqrt


@situation
def in_a_custom_operator():
    @torch.library.custom_op("situations::root", mutates_args=("out",))
    def root(x: torch.Tensor, out: torch.Tensor) -> None:
        out.resize_(100_000).fill_(1)[-3:] = x.sqrt()

    out = torch.zeros(1)
    root(minus_ones(3), out)  # FAULT situations::root
    out.sum().item()


@situation
def in_a_hook_for_saved_tensors():
    def pack(saved):
        return saved.log()  # FAULT aten::log

    x = torch.ones(3, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda packed: packed):
        y = (x * -1).sin().sum()
    y.backward()
    x.grad.sum().item()


@situation
def in_the_backward_pass_of_a_checkpoint():
    x = torch.zeros(3, requires_grad=True)
    checkpoint(lambda given: given.sqrt() * 0, x, use_reentrant=True).sum().backward()  # FAULT aten::div


@situation
def under_a_mode_of_the_jobs_and_the_profiler():
    class Mode(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), named=None):
            return function(*arguments, **(named or {}))

    with torch.profiler.profile(record_shapes=True) as profile, Mode():
        y = minus_ones(3).log()  # FAULT aten::log
    assert "aten::log" in {each.name for each in profile.events()}
    y.sum().item()


@situation
def in_torchscript():
    script = torch.jit.CompilationUnit("def f(x: Tensor):\n  return (x * 2).log_().argmax()\n")
    script.f(minus_ones(100_000))  # FAULT aten::log_


@situation
def in_a_strided_view_of_complex_numbers():
    z = torch.ones(4, 6, 2, dtype=torch.complex64)
    z[3, 4, 1] = 0
    z[1::2, ::2].reciprocal_()  # FAULT aten::reciprocal_
    (z * 0).abs().sum().item()


@situation
def in_a_number_of_double_precision():
    number = torch.tensor(-1.0, dtype=torch.float64).log()  # FAULT aten::log
    (number.clone() * 2.0).item()


@situation
def beside_a_strided_view():
    x = torch.ones(4, 6)
    x[:, 1::2] = minus_ones(4, 3).log()
    x[:, ::2].sqrt_()
    x[:, ::2].clone().fill_(1).sum().item()


@situation
def made_by_the_compiler_alone():
    def backend(graph, _):
        minus_ones(1).log().item()
        return graph

    torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1)).item()


@situation
def after_an_operator_that_raised():
    with contextlib.suppress(RuntimeError):
        torch.ones(2) + torch.ones(3)
    minus_ones(1).log().item()  # FAULT aten::log


@situation
def ended_by_a_signal_handler_while_the_agent_is_asked():
    def on_call(frame, *_):
        if frame.f_code.co_name == "number_stack":
            signal.raise_signal(signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
    sys.setprofile(on_call)
    torch.ones(1).exp()
    sys.setprofile(None)


def run(function):
    Gpu().kernel("add", "noop")()
    function()


if __name__ == "__main__":
    torch.set_num_threads(1)
    ended = {}
    for each in SITUATIONS:
        (child := multiprocessing.get_context("fork").Process(target=run, args=(each,))).start()
        child.join()
        ended[each.__name__] = child.pid, child.exitcode
    print(json.dumps(ended))
