"""The versions of the frameworks that are installed beside a job's program."""

import glob
import os
import re
import shutil

from firstfault.core.values import value_type

_NAMES = {
    "torch": "PyTorch",
    "triton": "Triton",
    "jax": "JAX",
    "jaxlib": "jaxlib",
    "tensorflow": "TensorFlow",
    "cupy": "CuPy",
    "numba": "Numba",
    "vllm": "vLLM",
    "sglang": "SGLang",
    "tensorrt_llm": "TensorRT-LLM",
    "deepspeed": "DeepSpeed",
    "megatron_core": "Megatron",
    "lightning": "Lightning",
    "transformers": "Transformers",
    "flash_attn": "FlashAttention",
    "nvidia_cuda_runtime": "CUDA runtime",
    "nvidia_cudnn": "cuDNN",
    "nvidia_nccl": "NCCL",
}


@value_type
class Packages:
    versions: dict[str, str]


def packages_beside(program: str, search_path: str | None) -> Packages:
    """Those of the environment whose `bin` holds the program. A shell's or a launcher's has none."""
    prefix = os.path.dirname(os.path.dirname(os.path.abspath(shutil.which(program, path=search_path) or "/")))
    # Debian's own Python keeps what pip installs under /usr/local.
    is_debians = prefix == "/usr" and os.path.basename(program).startswith("python")
    versions: dict[str, set[str]] = {title: set() for title in _NAMES.values()}
    for folder in glob.glob(
        f"{glob.escape('/usr/local' if is_debians else prefix)}/lib/python3.*/*-packages/*.dist-info"
    ):
        name, _, version = os.path.basename(folder).removesuffix(".dist-info").partition("-")
        if title := _NAMES.get(re.sub(r"_cu(?:da)?\d+x?$", "", name.lower())):
            versions[title].add(version)
    # One prefix can hold several Pythons, and which of them the job runs is not known.
    return Packages({title: found.pop() for title, found in versions.items() if len(found) == 1})
