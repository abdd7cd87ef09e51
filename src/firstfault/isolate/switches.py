"""The usual suspects, each of which can be switched off with no change to the program."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from firstfault.isolate.settings import Invocation

_HOOK = str(Path(__file__).with_name("hook"))

Change = str | Callable[[str | None], str]
"""A variable's new value, or how to make it from the old, which is None if it was unset."""


@dataclass(frozen=True)
class Switch:
    name: str
    title: str
    variables: Mapping[str, Change] = field(compare=False)
    if_avoided: str
    if_not: str
    by_hand: str = ""
    """How to do it in the program, where variables are not enough."""
    in_pytorch: bool = False
    """Whether it works through PyTorch, wholly or in part."""

    def changes(self, invocation: Invocation) -> dict[str, str]:
        old = _environment(invocation)
        return {name: to if isinstance(to, str) else to(old.get(name)) for name, to in self.variables.items()}

    def applied_to(self, invocation: Invocation) -> Invocation:
        variables = {**dict(invocation.variables), **self.changes(invocation)}
        if self.in_pytorch:
            path = os.pathsep.join(filter(None, [_HOOK, _environment(invocation).get("PYTHONPATH")]))
            variables.update(PYTHONPATH=path, FIRSTFAULT_SWITCH=self.name)
        return Invocation(invocation.arguments, tuple(variables.items()))


def _environment(invocation: Invocation) -> dict[str, str | None]:
    return {**os.environ, **dict(invocation.variables)}


SWITCHES = (
    Switch(
        "cudnn",
        "cuDNN off",
        {},
        "The failure needs cuDNN: a bug in it, a library of the wrong version, or earlier damage that only its kernels "
        "run into. Try another cuDNN version, and check the installation with firstfault doctor.",
        "cuDNN is not the cause, even where an error names it.",
        by_hand="torch.backends.cudnn.enabled = False",
        in_pytorch=True,
    ),
    Switch(
        "cudnn-autotune",
        "cuDNN autotuning off",
        {},
        "One of the algorithms that cuDNN tries, or the workspace that it takes for them, brings the failure on.",
        "The search for cuDNN algorithms is not the cause.",
        by_hand="torch.backends.cudnn.benchmark = False",
        in_pytorch=True,
    ),
    Switch(
        "tf32",
        "TF32 off",
        {"NVIDIA_TF32_OVERRIDE": "0", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0"},
        "The failure needs TF32: look for a result that is sensitive to rounding, or a bug in a TF32 kernel.",
        "TF32's rounding is not the cause.",
        by_hand="torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False",
        in_pytorch=True,
    ),
    Switch(
        "launch-blocking",
        "launch blocking",
        {"CUDA_LAUNCH_BLOCKING": "1"},
        "The failure depends on timing: look for a missing wait between streams, or a buffer that is reused or freed "
        "while a kernel or a non-blocking copy still needs it.",
        "It does not need kernels to overlap, so a race between streams is unlikely.",
    ),
    Switch(
        "caching-allocator",
        "caching allocator off",
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        "The failure needs memory to be reused or held: look for a read of uninitialised memory, an overrun into a "
        "neighbouring tensor, a tensor used on another stream without record_stream, or fragmentation.",
        "The reuse of cached blocks is not the cause.",
        in_pytorch=True,
    ),
    Switch(
        "one-gpu",
        "one visible GPU",
        {"CUDA_VISIBLE_DEVICES": lambda visible: "0" if visible is None else visible.split(",")[0]},
        "The failure needs another GPU: look for a tensor, stream or handle on the wrong device, for transfers between "
        "GPUs, or for a faulty card.",
        "One GPU is enough for it.",
    ),
    Switch(
        "compile",
        "torch.compile off",
        {"TORCHDYNAMO_DISABLE": "1", "TORCH_COMPILE_DISABLE": "1"},
        "The failure needs compiled code. Compile with backend='aot_eager' to tell tracing from generated kernels.",
        "torch.compile is not the cause.",
        in_pytorch=True,
    ),
    Switch(
        "cuda-graphs",
        "CUDA graphs off",
        {
            "TORCHINDUCTOR_CUDAGRAPHS": "0",
            "GGML_CUDA_DISABLE_GRAPHS": "1",
            "XLA_FLAGS": lambda flags: f"{flags or ''} --xla_gpu_enable_command_buffer=".strip(),
        },
        "The failure needs CUDA graphs: look for a tensor that is freed or replaced after capture, or an output that "
        "the next replay overwrites.",
        "The graphs of torch.compile, XLA and llama.cpp are not the cause. Any that the program captures itself ran.",
        by_hand="torch.compile with a mode that has no CUDA graphs",
        in_pytorch=True,
    ),
    Switch(
        "nccl-p2p",
        "NCCL P2P off",
        {"NCCL_P2P_DISABLE": "1"},
        "The failure needs direct transfers between GPUs: check PCIe ACS, the IOMMU and NVLink with firstfault doctor.",
        "NCCL's direct transfers between GPUs are not the cause.",
    ),
    Switch(
        "nccl-shm",
        "NCCL shared memory off",
        {"NCCL_SHM_DISABLE": "1"},
        "The failure needs NCCL's shared-memory transport: check the size of /dev/shm, and that the ranks share it.",
        "NCCL's shared-memory transport is not the cause.",
    ),
    Switch(
        "nccl-ib",
        "NCCL InfiniBand off",
        {"NCCL_IB_DISABLE": "1"},
        "The failure needs InfiniBand or RoCE: check the ports and the locked-memory limit with firstfault doctor.",
        "NCCL's own InfiniBand transport is not the cause.",
    ),
)
