"""Ranks share a GPU, or ask for one that does not exist."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import proof, remedy_if, sign

CAUSE = Cause(
    title="duplicate or missing GPU",
    traits=Trait.GPU_CONTENTION,
    meaning="""\
Two ranks chose the same GPU, which NCCL refuses, or a process asked for a device number beyond those that it can
see. Either more processes were started than there are GPUs, or the code does not select its device by local rank.
`CUDA_VISIBLE_DEVICES` renumbers the visible devices from 0.""",
    confirm="""\
Print the local rank, `CUDA_VISIBLE_DEVICES` and the device count in each process. `firstfault doctor`, run under
the same launcher, shows which GPUs each rank sees.""",
    fix="""\
Start one process for each visible GPU, and call `torch.cuda.set_device(local_rank)` before the first collective.
Use the local rank, not the global one.""",
    advice=(
        "Start no more processes on a node than it has visible GPUs, and select each one's device by its local rank.",
    ),
    remedies=(
        remedy_if(
            r"",
            "Make --nproc_per_node and the parallel sizes fit the GPUs in CUDA_VISIBLE_DEVICES, and call "
            "torch.cuda.set_device(local_rank) before any collective.",
        ),
    ),
    settle="nvidia-smi -L",
    leads_to=("gpu-out-of-memory",),
    signatures=(
        *proof(
            "NCCL, src/init.cc",
            "Duplicate GPU detected",
            pattern=r"rank (?P<rank>\d+) and rank (?P<other>\d+)",
            says="Ranks {rank} and {other} use the same GPU.",
        ),
        *sign(
            "NCCL, src/init.cc",
            "Duplicate GPU detected",
            "Multiple Ranks are using the same GPU",
            vague=True,
            says="Two ranks use the same GPU.",
        ),
        *sign(
            "PyTorch, torch/cuda/__init__.py, serialization.py and ATen/cuda/CUDAContext.cpp",
            "Invalid device id",
            "but torch.cuda.device_count() is",
            "num_gpus INTERNAL ASSERT FAILED",
            unless=r"device_count\(\) is 0",
            says="The job asked for a GPU that it cannot see.",
        )
        .also(
            "TensorFlow, core/common_runtime/gpu/gpu_device.cc",
            "listed an invalid GPU id",
            "listed an invalid Device id",
        )
        .also(
            "Paddle and Lightning, device checks",
            "Device id must be less than GPU count",
            "But your machine only has",
            unless=r"has: \[\]|count is: 0",
        ),
        *sign(
            "nccl-tests, src/common.cu", "Invalid number of GPUs", says="The job asked for more GPUs than it can see."
        )
        .also(
            "vLLM, config/parallel.py and executor/ray_utils.py",
            "is larger than the number of available GPUs",
            "exceeds the total number of available GPUs",
            pattern="error",
        )
        .also(
            "vLLM and verl, checks of the GPU count",
            "DP adjusted local rank",
            "is less than total desired GPUs",
            unless="for 0 devices|GPUs 0 is",
        ),
        *sign(
            "Paddle, pybind",
            "Invalid CUDAPlace(",
            pattern=r"CUDAPlace\((?P<index>\d+)\).*machine is (?P<count>[1-9]\d*)",
            says="The job asked for GPU {index} on a machine that has {count}.",
        ),
    ),
)
