"""An allocation on the GPU failed."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, hint, remedy_if, sign

CAUSE = Cause(
    title="GPU out of memory",
    traits=Trait.GPU_SHORTAGE | Trait.MEMORY_USE | Trait.GPU_CONTENTION | Trait.WORKED_AROUND,
    meaning="""\
The GPU had no room for an allocation. The job may need more than the GPU has, another process may hold part of it,
or a framework's pool may hold it all, which leaves nothing for cuBLAS, cuDNN and NCCL. Those libraries allocate
outside the pool, and report the failure under other names, such as `CUBLAS_STATUS_ALLOC_FAILED` or
`CUDNN_STATUS_INTERNAL_ERROR`.""",
    confirm="""\
Watch `nvidia-smi` for other processes and for the job's peak. A failure in the first steps means that the job is
too large; one after many steps suggests `memory-growth` or one unusually large batch. `firstfault run` records who
allocated what.""",
    fix="""\
- Use a smaller batch or shorter sequences, with gradient accumulation to make up for it.
- Use activation checkpointing, lower precision or sharding, and turn gradients off for evaluation.
- If much memory is reserved but unused, set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`.
- Stop TensorFlow and JAX from taking everything at the start: `TF_FORCE_GPU_ALLOW_GROWTH=true`,
  `XLA_PYTHON_CLIENT_PREALLOCATE=false`.""",
    advice=(
        "Lower the batch size or sequence length, use gradient checkpointing or sharding, and check with nvidia-smi "
        "that no other process holds the GPU's memory.",
    ),
    remedies=(
        remedy_if(
            r"estimated maximum model length is (?P<most>\d+)|stored in KV cache \((?P<stored>\d+)",
            "Set --max-model-len (max_model_len) to {most:}{stored:} or less, or raise --gpu-memory-utilization.",
        ),
        remedy_if(
            r"less than desired GPU memory utilization",
            "Lower --gpu-memory-utilization (gpu_memory_utilization), or stop the other processes on this GPU "
            "(nvidia-smi).",
        ),
        remedy_if(
            r"cache blocks|KV cache memory",
            "Raise --gpu-memory-utilization (gpu_memory_utilization), lower --max-model-len, or use more GPUs "
            "(--tensor-parallel-size).",
        ),
        remedy_if(
            r"(?:enough|no) .{0,20}memory.*mem.fraction.static",
            "Raise --mem-fraction-static, or use more GPUs (--tp) or a smaller model.",
        ),
        remedy_if(r"", "Lower --mem-fraction-static, --chunked-prefill-size or --cuda-graph-max-bs.", near=r"sglang"),
        remedy_if(
            r"",
            "Lower --gpu-memory-utilization (gpu_memory_utilization), --max-num-seqs or --max-model-len, or pass "
            "--enforce-eager. If the weights do not fit, raise --tensor-parallel-size.",
            near=r"vllm",
        ),
        remedy_if(
            r"", "Lower kv_cache_free_gpu_memory_fraction, max_batch_size or max_num_tokens.", near=r"tensorrt.llm"
        ),
        remedy_if(
            r"",
            "Lower the batch size. If other libraries or processes share the GPU, set "
            "XLA_PYTHON_CLIENT_PREALLOCATE=false or XLA_PYTHON_CLIENT_MEM_FRACTION.",
            near=r"\bjax|XlaRuntime",
        ),
        remedy_if(
            r"",
            "Lower the batch size, or let TensorFlow take memory as it needs it: TF_FORCE_GPU_ALLOW_GROWTH=true "
            "(set_memory_growth).",
            near=r"tensorflow|keras",
        ),
        remedy_if(
            r"(?P<spare>[\d.]+ GiB) is reserved by PyTorch but unallocated",
            "{spare} is reserved but unused: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        ),
        remedy_if(
            r"",
            'Load the checkpoint with map_location="cpu", so that ranks do not all put it on one GPU.',
            near=r"torch.serialization\.py",
        ),
    ),
    leads_to=("invalid-handle",),
    clues=r"tensorflow|\bjax|xla|keras",
    signatures=(
        *sign(
            "PyTorch, c10/cuda/CUDACachingAllocator.cpp",
            "out of memory. Tried to allocate",
            pattern=r"Tried to allocate (?P<size>(?:more than )?[\d.]+ ?\w+)",
            suspects="memory-growth",
            says="The GPU had no room for {size} more.",
        ),
        *sign(
            "PyTorch, c10/cuda/CUDAMallocAsyncAllocator.cpp",
            "would exceed allowed memory",
            "OutOfMemoryError: Allocation on device",
            "torch.OutOfMemoryError",
            "cuda.OutOfMemoryError",
            "RayTaskError(OutOfMemoryError)",
            suspects="memory-growth",
            says="The GPU ran out of memory.",
        )
        .also(
            "TensorFlow and XLA, tsl/framework/bfc_allocator.cc",
            "OOM when allocating",
            "Out of memory while trying to allocate",
            "exhausted: Out",
            "Failed to allocate request for",
            "Dst tensor is not initialized",
            "failed to allocate memory [Op",
            "RESOURCE_EXHAUSTED: failed to allocate",
            unless=r"allocator cpu|allocator mklcpu|device:CPU:0 by|cuda_host|gpu_host",
        )
        .also("CuPy, cuda/memory.pyx", "Out of memory allocating", "out of memory to allocate")
        .also("Paddle, memory/allocation/cuda_allocator.cc", "Out of memory error on GPU")
        .also(
            "MXNet, storage/pooled_storage_manager.h, and HugeCTR",
            "Memory allocation failed out of memory",
            "Runtime error: out of memory",
        ),
        *sign(
            "PyTorch, c10/cuda/CUDACachingAllocator.cpp",
            "NVML_SUCCESS == r INTERNAL ASSERT FAILED",
            pattern="CachingAllocator",
            says="PyTorch's allocator failed while writing its out-of-memory message, as it does on a MIG slice.",
        ),
        *alarm(
            "TensorFlow and XLA, tsl/framework/bfc_allocator.cc",
            "ran out of memory trying to allocate",
            unless=r"not a failure|cpu|host",
            says="The GPU ran out of memory.",
        ),
        *hint(
            "TensorFlow and XLA, tsl/framework/bfc_allocator.cc",
            "ran out of memory trying to allocate",
            pattern="not a failure",
            says="GPU memory was too tight for an optional workspace.",
        ),
        *sign(
            "ONNX Runtime, core/framework/bfc_arena.cc",
            "Failed to allocate memory for requested buffer of size",
            "is smaller than requested bytes of",
            says="ONNX Runtime's memory arena could not grow.",
        ),
        *sign(
            "NCCL, src/include/alloc.h",
            "Failed to CUDA calloc",
            "Failed to CUDA malloc",
            vague=True,
            says="NCCL could not allocate GPU memory.",
        ),
        *sign(
            "vLLM, worker and v1/core/kv_cache_utils.py, and SGLang",
            "No available memory for the cache blocks",
            "that can be stored in KV cache",
            "larger than the available KV cache memory",
            "is less than desired GPU memory utilization",
            "Not enough memory. Please try to increase --mem-fraction-static",
            says="The model and its KV cache do not fit in the GPU's free memory.",
        ).also(
            "SGLang, the sizing of its pools",
            "mem-fraction-static",
            "mem_fraction_static",
            pattern=r"^\w+Error: .*(?:enough|no) .{0,20}memory",
        ),
        *sign(
            "llama.cpp, ggml-alloc.c",
            "failed to allocate CUDA",
            "unable to allocate CUDA",
            says="A llama.cpp buffer does not fit on the GPU.",
        ),
        *sign(
            "RAPIDS RMM and TensorRT, allocators",
            "out_of_memory: CUDA error",
            "Maximum pool size exceeded",
            "OutOfMemory (no further information)",
            says="The GPU ran out of memory.",
        )
        .also("RMM, detail/error.hpp", "std::bad_alloc: CUDA error")
        .also("TensorRT, the builder", "Requested amount of memory (", "OutOfMemory Error in ")
        .also(
            "HIP, MIOpen and the ROCm runtime",
            "hipErrorOutOfMemory",
            "miopenStatusAllocFailed",
            "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
            unless="^Call returned",  # rocminfo, which can't reach the driver
        ),
        *sign(
            "cuDNN, cuFFT, cuSOLVER and cuSPARSE, status codes",
            "CUDNN_STATUS_ALLOC_FAILED",
            "DEVICE_ALLOCATION_FAILED",
            "CUFFT_ALLOC_FAILED",
            "CUSOLVER_STATUS_ALLOC_FAILED",
            "CUSPARSE_STATUS_ALLOC_FAILED",
            "CURAND_STATUS_ALLOCATION_FAILED",
            says="A CUDA library could not allocate GPU memory.",
        ),
        *sign(
            "XLA, buffer assignment",
            "Ran out of memory in memory space",
            "Error allocating device buffer",
            unless="space vmem",
            says="The program does not fit in the device's memory.",
        ),
        *hint(
            "The NVIDIA kernel module",
            "[NV_ERR_NO_MEMORY]",
            vague=True,
            suspects="host-out-of-memory",
            says="The driver could not allocate memory.",
        ),
        *sign(
            "Accelerate, utils/memory.py, and Paddle, platform/gpu_info.cc",
            "No executable batch size found",
            "Insufficient GPU memory",
            says="The job does not fit in the GPU's memory.",
        ),
        *sign(
            "TensorFlow, core/kernels",
            "failed to allocate memory",
            near="ResourceExhausted",
            vague=True,
            suspects="memory-growth",
            says="The GPU ran out of memory.",
        ),
        *sign(
            "XLA and TensorFlow, the status of a failed allocation",
            "RESOURCE_EXHAUSTED: ",
            pattern=r"^(?:jax|tensorflow)[\w.]*Error: |^XlaRuntimeError: ",
            unless="cpu|host|quota|grpc|message|disk|space left|open files|tpu|parameter",
            vague=True,
            says="The GPU ran out of memory.",
        ),
        *sign(
            "SGLang, model_runner.py",
            "The memory capacity is unbalanced",
            pattern="Error: ",
            says="Other processes hold memory on some of the GPUs.",
        ),
        *sign(
            "SGLang, its scheduler",
            "Prefill out of memory",
            says="The key-value cache on the GPU is full.",
        ),
    ),
)
