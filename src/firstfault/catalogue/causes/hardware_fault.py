"""A GPU, its memory or its link failed."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, proof, sign

CAUSE = Cause(
    action="drain",
    traits=Trait.HARDWARE | Trait.MAY_BE_HARDWARE,
    meaning="""\
The GPU reported an uncorrectable memory error or an NVLink error, stopped answering, or dropped off the PCIe bus.
Whatever kernel was running is innocent. Poor power, heat and a badly seated card cause the same errors as a failing
one.""",
    confirm="""\
Look for `Xid` lines in `dmesg -T`, and give them to `firstfault explain`. Run `firstfault doctor` and `nvidia-smi
-q -d ECC,ROW_REMAPPER` on the node. A hardware fault stays with one GPU, whatever the program.""",
    fix="""\
Drain the node and restart the job elsewhere from a checkpoint. A reset or a reboot retires bad memory rows. If the
fault comes back, check power and cooling, and have the GPU replaced.""",
    advice=("Restart the job on another node, and check this one with firstfault doctor before it runs more work.",),
    settle="dmesg -T | firstfault explain -",
    leads_to=(
        "illegal-memory-access",
        "kernel-hang",
        "driver-mismatch",
        "network-fabric",
        "p2p-broken",
        "native-crash",
        "duplicate-gpu",
        "rank-died",
        "preempted",
    ),
    signatures=(
        *proof(
            "The NVIDIA kernel module",
            "fallen off the bus",
            sticky=True,
            vague=True,
            says="A GPU has fallen off the bus.",
        ),
        *sign(
            "nvidia-smi and NVML",
            "GPU is lost",
            "Unable to determine the device handle for GPU",
            "NVMLError_GpuIsLost",
            "GPU requires reset",
            sticky=True,
            says="A GPU no longer answers.",
        ).also("The NVIDIA kernel module", "NV_ERR_GPU_IS_LOST", "GPU lost from the bus"),
        *sign(
            "The NVIDIA kernel module",
            "RmInitAdapter failed",
            suspects="driver-mismatch",
            says="The driver could not start a GPU.",
        ),
        *sign(
            "The NVSwitch driver",
            "SXid (PCI",
            pattern=r"(?<!non-)fatal",
            unless="non-fatal",
            sticky=True,
            says="An NVSwitch reported a fatal error.",
        ),
        *sign(
            "Linux, PCIe error reporting",
            "severity=Uncorrected (Fatal)",
            "severity=Uncorrectable (Fatal)",
            "AER: Uncorrected (Fatal)",
            says="A PCIe link failed.",
        ),
        *hint(
            "Linux, machine checks and PCIe error reporting",
            "[Hardware Error]",
            "severity=Uncorrected (Non-Fatal)",
            says="The machine logged a hardware error.",
        ),
        *sign(
            "DCGM, dcgm_errors.h",
            "Uncorrectable ECC error",
            "double bit ECC error",
            "double-bit ECC error",
            "row remapping fail",
            pattern=r"detected|occurred|found|fail",
            unless=r"\bno\b|: *0\b|cuda",
            says="A health check found a memory fault in a GPU.",
        ),
        *sign(
            "NCCL, src/misc/nvmlwrap.cc",
            "nvmlDeviceGetHandleBy",
            pattern=r"failed: Unknown Error",
            suspects="driver-mismatch",
            says="A GPU no longer answers.",
        ),
        *sign(
            "Linux, the amdgpu driver",
            "uncorrectable hardware error",
            pattern=r"amdgpu",
            unless=r"\b0 uncorrectable",
            says="An AMD GPU reported an uncorrectable error.",
        ),
    ),
)
