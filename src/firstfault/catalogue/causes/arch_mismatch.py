"""The program holds no code that this GPU can run."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, hint, remedy_if, sign

CAUSE = Cause(
    title="GPU architecture mismatch",
    traits=Trait.REFUSED_LAUNCH,
    machine_facts=r"driver|GPU 0",
    meaning="""\
Kernels are compiled for particular GPU architectures. This build has none for this GPU, or has only PTX that is
newer than the driver can compile. A new GPU with an old framework, an old GPU with a new one, and an extension
built on another machine all do this. Old builds may fail with cuBLAS or cuDNN statuses instead.""",
    confirm="""\
Compare `nvidia-smi --query-gpu=compute_cap --format=csv` with `torch.cuda.get_arch_list()` or `cuobjdump --list-elf
LIBRARY`. `firstfault doctor` checks the installed framework.""",
    fix="""\
- Install a build made for this GPU's generation.
- Rebuild extensions with this GPU in `TORCH_CUDA_ARCH_LIST` or `CMAKE_CUDA_ARCHITECTURES`.""",
    advice=("Install or build the package for this GPU's compute capability; for PTX errors, update the driver.",),
    remedies=(
        remedy_if(
            r"\bHIP\b|gfx\d",
            "Install a ROCm build for this GPU (see rocminfo, PYTORCH_ROCM_ARCH), or set HSA_OVERRIDE_GFX_VERSION to "
            "the nearest one that it supports.",
        ),
        remedy_if(
            r"bfloat16|bf16",
            "Use float16 on this GPU (--dtype half, fp16=True): bfloat16 needs compute capability 8.0.",
        ),
        remedy_if(
            r"flash.?att|is_sm8",
            'Use another attention backend on this GPU (attn_implementation="sdpa" or "eager", --attention-backend).',
        ),
        remedy_if(
            r"fp8|quantiz|cutlass_scaled",
            "Use a quantization or dtype that this GPU supports: FP8 needs compute capability 8.9.",
        ),
        remedy_if(
            r"nvcc|ptxas|gpu.architecture|Unknown CUDA arch",
            "Upgrade the CUDA toolkit (and Triton) to one that knows this GPU, or name an architecture that it knows "
            "in TORCH_CUDA_ARCH_LIST.",
        ),
        remedy_if(
            r"PTX|\.version",
            "Upgrade the driver to one for the CUDA version that the package was built with, or install a build for "
            "an older CUDA.",
        ),
        remedy_if(
            r"kernel image|device function|not compatible with the current",
            "Install a build for this GPU's compute capability (for the newest GPUs, upgrade to a wheel for cu128 or "
            "later), or rebuild from source with TORCH_CUDA_ARCH_LIST.",
        ),
    ),
    settle="firstfault doctor",
    clues=r"\bHIP error: (?:invalid|the op)|THCBlas\.cu",
    leads_to=("build-toolchain", "illegal-memory-access", "device-assert", "invalid-launch"),
    signatures=(
        *alarm(
            "PyTorch, torch/cuda/__init__.py",
            "is not compatible with the current PyTorch installation",
            "PyTorch no longer supports this GPU",
            "Minimum and Maximum cuda capability supported",
            "requires CUDA_VERSION",
            says="This PyTorch build has no kernels for this GPU.",
        ),
        *hint(
            "TensorFlow, core/common_runtime/gpu/gpu_device.cc",
            "was not built with CUDA kernel binaries compatible with",
            "Ignoring visible gpu device",
            "ptxas does not support CC",
            says="This TensorFlow build has no kernels for this GPU.",
        ),
        *sign(
            "CUDA, nvcc, NVRTC and ptxas",
            "Unsupported gpu architecture",
            "invalid value for --gpu-architecture",
            "is not defined for option",
            "Unknown CUDA arch",
            "cannot be compiled to future architecture",
            pattern=r"arch|gpu-name",
            says="The CUDA compiler does not know this GPU's architecture.",
        ),
        *sign(
            "CUDA, ptxas",
            "Unsupported .version",
            "requires .target sm_",
            "not supported on .target",
            says="The PTX is too new for the driver, the assembler or this GPU.",
        ),
        *sign(
            "cuDNN, cuBLAS, cuSOLVER and cuSPARSE, status codes",
            "_ARCH_MISMATCH",
            says="A CUDA library does not support this GPU's architecture.",
        ),
        *sign(
            "FlashAttention, vLLM, Triton and Inductor, capability checks",
            "only supports Ampere GPUs or newer",
            "only supported on GPUs with compute capability of at least",
            "is not supported for the current GPU. Minimum capability",
            "too old to be supported by the triton GPU compiler",
            "not supported in this architecture",
            says="The code needs a newer GPU than this one.",
        ),
        *sign(
            "llama.cpp, CUTLASS and xFormers",
            "has no device code compatible with CUDA arch",
            "Arch conditional MMA instruction used without targeting",
            "was built for sm",
            says="This build has no kernels for this GPU.",
        ).also(
            "Paddle, TensorRT and tiny-cuda-nn",
            "Mismatched GPU Architecture",
            "is not supported by this TensorRT release",
            "find compatible tinycudann extension",
        ),
        *sign(
            "xFormers, ops/fmha/common.py",
            "but your GPU has capability",
            pattern="too old|too new",
            says="The code needs another GPU generation than this one.",
        )
        .also(
            "XLA and CUDA, architecture checks",
            "is not a recognized processor for this target",
            "requires compute capability",
            "does not support bfloat16",
            "only supported on compute capability",
            pattern="error|fatal|exception",
        )
        .also(
            "FlashInfer, Transformer Engine, vLLM and PyTorch, checks of the GPU",
            "requires GPUs with sm",
            "or higher required for FP8",
            "No compiled cutlass_scaled_mm",
            "Expected is_sm8",
            pattern="error",
        ),
        *sign(
            "TensorRT, engine deserialisation",
            "generated on an incompatible device",
            says="The TensorRT engine was built for another GPU generation.",
        ),
        *sign(
            "LLVM, as Triton and XLA use it",
            "Cannot select: intrinsic %llvm.nvvm",
            says="The compiler has no such instruction for this GPU's generation.",
        ),
        *alarm(
            "NVIDIA's containers, at start-up",
            "which is not supported by this container",
            says="The container does not support this GPU.",
        ),
        *sign(
            "HIP, rocBLAS and the ROCm runtime",
            "hipErrorNoBinaryForGpu",
            "TensileLibrary",
            "HSA_STATUS_ERROR_INVALID_ISA",
            pattern=r"NoBinary|Cannot read|Could not load|INVALID_ISA",
            says="This ROCm build has no kernels for this GPU.",
            remedy="Install a ROCm build for this GPU (see rocminfo, PYTORCH_ROCM_ARCH), or set "
            "HSA_OVERRIDE_GFX_VERSION to the nearest one that it supports.",
        ),
    ),
)
