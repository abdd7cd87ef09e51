"""The NVIDIA driver is missing, too old, or at odds with itself."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, hint, remedy_if, sign

CAUSE = Cause(
    traits=Trait.CPU_FALLBACK,
    machine_facts=r"driver",
    meaning="""\
The driver is older than the CUDA runtime needs, is not loaded or not passed into the container, or its library and
kernel module have different versions, as after an upgrade with no reboot. On machines with NVSwitch, CUDA also
refuses to start (error 802) until a fabric manager of the driver's own version is running.""",
    confirm="""\
Run `firstfault doctor`. `nvidia-smi` should work where the job runs, and the CUDA version that it shows should be
at least the framework's major version.""",
    fix="""\
- Update the driver, or install a build for an older CUDA.
- Reboot after a driver upgrade.
- Start containers with `--gpus all`, and keep `stubs` and unneeded `compat` folders off `LD_LIBRARY_PATH`.
- For error 802, start `nvidia-fabricmanager`.""",
    advice=(
        "Check that nvidia-smi works where the job runs and that the driver is new enough for the framework's CUDA.",
        "On an NVSwitch machine, check that the fabric manager is running.",
    ),
    remedies=(
        remedy_if(
            r"not yet initialized|SystemNotReady|SYSTEM_NOT_READY",
            "Start nvidia-fabricmanager, in the driver's exact version.",
        ),
        remedy_if(
            r"forward compatibility|unsupported display driver|DRIVER_MISMATCH",
            "Take CUDA's compat folder off LD_LIBRARY_PATH and out of ldconfig, or upgrade the host's driver. After a"
            " driver update, reboot.",
        ),
        remedy_if(
            r"too old|insufficient|unsatisfied condition|newer|unsupported toolchain|UNSUPPORTED_?PTX",
            "Upgrade the driver, or install a build or image for an older CUDA version that this driver supports.",
        ),
        remedy_if(r"stub", "Take the stubs folder off LD_LIBRARY_PATH."),
    ),
    settle="firstfault doctor",
    leads_to=("library-mismatch", "duplicate-gpu"),
    signatures=(
        *sign(
            "PyTorch, c10/cuda/CUDAFunctions.cpp",
            "The NVIDIA driver on your system is too old",
            says="The driver is too old for this PyTorch build.",
        ),
        *sign(
            "PyTorch, c10/cuda/CUDAFunctions.cpp",
            "Found no NVIDIA driver on your system",
            says="No NVIDIA driver is visible to the job.",
            remedy="Install the driver, or give the container or job its GPUs (--gpus all, --gres=gpu).",
        ),
        *sign(
            "NVML and the kernel module",
            "Driver/library version mismatch",
            "NVRM: API mismatch",
            "NVML_ERROR_LIB_RM_VERSION_MISMATCH",
            "NVMLError_LibRmVersionMismatch",
            says="The driver's library and its kernel module have different versions.",
            remedy="Reboot, or reload the nvidia kernel modules: the driver was updated while the old one was loaded.",
        ),
        *sign(
            "nvidia-smi and NVML",
            "communicate with the NVIDIA driver",
            "NVML: Driver Not Loaded",
            "nvml error: driver not loaded",
            says="The NVIDIA driver is not loaded.",
        ),
        *sign(
            "TensorFlow, stream_executor/cuda/cuda_diagnostics.cc",
            "does not match DSO version",
            says="The driver's library and its kernel module have different versions.",
        ),
        *sign(
            "NVIDIA Container Toolkit",
            "unsatisfied condition: cuda",
            "This container was built for NVIDIA Driver Release",
            says="The driver is too old for this container's CUDA.",
        ),
        *sign(
            "NVIDIA Fabric Manager",
            "match with driver version",
            "Failed to start NVIDIA fabric manager",
            says="The fabric manager is not running, or does not match the driver.",
        ),
        *sign(
            "The dynamic loader",
            "libcuda.so",
            "libnvidia-ml.so",
            pattern=r"cannot open shared object|undefined symbol|cannot found|file too short",
            unless=r"Could not load dynamic library|NCCL INFO",
            says="The driver's library is missing, or older than the program needs.",
        ),
        *hint(
            "XLA, service/gpu/nvptx_compiler.cc",
            "which is older than the ptxas CUDA version",
            "which is older than the PTX compiler version",
            says="The driver is older than the CUDA toolkit.",
        ),
        *sign(
            "NCCL, src/transport/nvls.cc",
            "Failed to bind NVLink SHARP",
            says="NVLink SHARP failed, as it does when the fabric manager is in a bad state.",
            remedy="Restart the fabric manager and reset the GPUs. NCCL_NVLS_ENABLE=0 works around it.",
        ),
        *sign(
            "Docker and the NVIDIA Container Toolkit",
            "could not select device driver",
            "nvidia-container-cli: initialization error",
            says="The container was not given a working NVIDIA driver.",
            remedy="Install the NVIDIA Container Toolkit, run nvidia-ctk runtime configure, and restart Docker.",
        ),
        *hint(
            "NVIDIA's containers, start-up checks",
            "The NVIDIA Driver was not detected",
            says="The container sees no NVIDIA driver.",
        ),
        *hint(
            "TensorFlow, which goes on without a GPU", "failed call to cuInit", says="TensorFlow found no usable GPU."
        ),
        *sign(
            "Numba, cuda/cudadrv/driver.py",
            "CUDA driver library cannot be found",
            says="The driver's library is missing.",
        ),
        *alarm(
            "NVIDIA's kernel module",
            "Legacy drivers",
            pattern="NVRM: ",
            says="This driver no longer supports the GPU.",
        ),
        *sign(
            "ROCm, rocminfo",
            "Unable to open /dev/kfd",
            pattern=r"No such file|Invalid argument",
            says="The amdgpu driver's device is missing or does not work.",
            remedy="Load the amdgpu module that fits this ROCm, and give a container --device /dev/kfd --device "
            "/dev/dri.",
        ),
        *hint(
            "NCCL, its wrappers of the driver",
            "NCCL WARN",
            pattern=r"(?:nvml|cuda)wrap\.cc:\d+.* NCCL WARN (?P<what>.{1,200})",
            vague=True,
            says="NCCL warned: {what}",
        ),
    ),
)
