"""An operation was given memory or state from another device."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

_ON_GPU = r"(?:torch\.)?cuda"
_ON_HOST = r"(?:torch\.(?!cuda)|CPU)"

CAUSE = Cause(
    traits=Trait.BAD_ACCESS | Trait.BAD_HANDLE | Trait.PROBED | Trait.CHRONIC,
    meaning="""\
An operation on one GPU was given a tensor, a stream, a compiled kernel or a library handle that belongs to another
GPU or to the CPU. Frameworks catch the simple cases. Extensions and cached state often do not, and then fail with
an illegal access or an invalid handle, only on GPUs other than the first.""",
    confirm="""\
Run the job with `CUDA_VISIBLE_DEVICES` set to that one GPU. If it then works, some state lives on device 0.
`firstfault run` flags a launch whose pointers belong to another GPU, and `firstfault isolate` finds which settings
the failure needs.""",
    fix="""\
- Set the current device before creating any tensor, stream or handle.
- Create new tensors on the device of the input, and register constant tensors as buffers so that they move with the
  model.
- Guard an extension's launches with the device of its arguments.""",
    advice=(
        "Move every input to the same device, and set the current device before creating tensors, streams or handles.",
    ),
    leads_to=("illegal-memory-access", "invalid-handle"),
    clues=r"cuda:[1-9]|data_parallel|replica [1-9]",
    signatures=(
        *sign(
            "PyTorch, aten/src/ATen/TensorIterator.cpp and TensorUtils.cpp",
            "Expected all tensors to be on the same device",
            "arguments are located on different GPUs",
            "to have the same device as tensor for",
            "Input and parameter tensors are not at the same device",
            "Input and hidden tensors are not at the same device",
            "indices should be either on cpu or on the same device",
            "must be on the current device",
            "but got device type",
            "Expected object of backend CUDA but got backend CPU",
            "Expected object of backend CPU but got backend CUDA",
            "is on CPU, but expected",
            "Expected all tensors to be on the same",
            says="An operation got tensors from different devices.",
        ),
        *sign(
            "PyTorch, the checks of convolutions, and of all operators before 1.0",
            "and weight type (",
            "but found type torch.",
            pattern=rf"type \(?{_ON_GPU}.* type \(?{_ON_HOST}|type \(?{_ON_HOST}.* type \(?{_ON_GPU}",
            says="The input and the weights are not both on the GPU.",
        ),
        *sign(
            "PyTorch, torch/nn/parallel/data_parallel.py",
            "module must have its parameters and buffers on device",
            says="The model is not on the first of DataParallel's devices.",
        ),
        *sign(
            "CuPy, _core/_kernel.pyx",
            "Array device must be same as the current device",
            "is different from the current device",
            unless="PerformanceWarning",
            says="An array is on another GPU than the current one.",
        ),
        *sign(
            "Triton, third_party/nvidia/backend/driver.py",
            "cannot be accessed from Triton",
            says="A Triton kernel got a pointer that is not on the current GPU.",
        ),
        *sign(
            "JAX, jax/_src/pjit.py",
            "Received incompatible devices for",
            "arguments must be colocated on the same device",
            says="An operation got arrays from different devices.",
        )
        .also(
            "Chainer and MXNet, type and context checks",
            "numpy and cupy must not be used together",
            "was not initialized on context",
            "require all inputs live on the same context",
        )
        .also(
            "Chainer, CuPy and PyTorch, arrays on the host and on a GPU",
            "incompatible array types are mixed",
            "Implicit conversion to a NumPy array is not allowed",
            "Use Tensor.cpu() to copy the tensor to host memory",
        ),
        *sign(
            "TensorFlow, core/framework/resource_mgr.cc",
            "Trying to access resource",
            pattern="located in device",
            says="An operation used a variable on another device.",
        ),
        *hint(
            "PyTorch, c10d/ProcessGroupNCCL.cpp",
            "Tensor found on device",
            pattern="but backend constrained",
            says="A collective got a tensor from another GPU.",
        ),
        *sign(
            "PyTorch and its extensions, argument checks",
            "must be a CUDA tensor",
            "must be CUDA and dense",
            "must be on CUDA",
            "must be on the same device",
            "should be on the same device",
            "should be on the same place",
            "device type for generator but found",
            "Attempted to set the storage of a tensor on device",
            "No backend type associated with device type cpu",
            pattern="error",
            says="An operation got a tensor from the wrong device.",
        ).also(
            "PyTorch, checks of a tensor's device",
            "only dense CPU tensors can be pinned",
            "is not on the expected device",
            "is_cuda() to be true",
            pattern="error",
        ),
    ),
)
