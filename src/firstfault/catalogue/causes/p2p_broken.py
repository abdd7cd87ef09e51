"""Direct transfers between GPUs, or between a GPU and a network card, do not work."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, sign

_NOT_THE_LINK = r"out of memory|illegal|assert|launch fail|uncorrectable|shutting down|not yet init|driver version"

CAUSE = Cause(
    title="GPU peer-to-peer broken",
    traits=Trait.WAITING | Trait.NETWORK,
    machine_facts=r"GPUDirect RDMA module|NCCL_P2P.*",
    meaning="""\
NCCL moves data straight from GPU to GPU, and from GPU to network card. PCIe access control (ACS), an IOMMU, a
virtual machine, or GPUs that do not support it can block that path. The job then hangs in its first collective, or
fails with a peer-access or local protection error.""",
    confirm="""\
If the job works with `NCCL_P2P_DISABLE=1`, or across nodes with `NCCL_NET_GDR_LEVEL=0`, this is the cause.
`firstfault doctor` checks ACS and the IOMMU.""",
    fix="""\
Turn ACS off on the PCIe switches and put the IOMMU in pass-through mode. Load `nvidia-peermem` for GPUDirect RDMA.
Keep the variables above only as a stopgap, since they cost bandwidth.""",
    advice=("Try NCCL_P2P_DISABLE=1 (across nodes, NCCL_NET_GDR_LEVEL=0); if that helps, check ACS and the IOMMU.",),
    settle="NCCL_P2P_DISABLE=1 NCCL_NET_GDR_LEVEL=0 COMMAND",
    signatures=(
        *sign(
            "NCCL, src/transport/p2p.cc",
            "failed to open CUDA IPC handle",
            "failed to peer with device",
            unless="out of memory",
            says="NCCL could not map another GPU's memory.",
        ),
        *sign(
            "NCCL, src/graph/paths.cc",
            "P2P is disabled between NVLINK connected GPUs",
            unless="NCCL INFO",
            suspects="hardware-fault",
            says="Peer access is off between GPUs that NVLink connects.",
        ),
        *sign(
            "NCCL, src/misc/ibvwrap.cc",
            "ibv_reg_mr",
            "ibv_reg_dmabuf_mr",
            pattern=r"failed.*(?:Bad address|Invalid argument|not supported)",
            suspects="memlock-limit",
            says="The network card could not register GPU memory.",
        ),
        *sign(
            "Accelerate, state.py",
            "support faster communication broadband via P2P",
            says="These GPUs do not support peer-to-peer transfers.",
        ),
        *alarm(
            "Linux, IOMMU drivers",
            "IO_PAGE_FAULT",
            "DMAR: [DMA",
            near="nvidia|NVRM",
            says="The IOMMU blocked a device's transfer.",
        ),
        *sign(
            "NCCL and RCCL, src/transport/p2p.cc",
            "IpcGetMemHandle failed",
            "IpcOpenMemHandle failed",
            says="A GPU's memory could not be shared with another process.",
            remedy="Set NCCL_P2P_DISABLE=1, and for vLLM --disable-custom-all-reduce. On ROCm, first try "
            "HSA_ENABLE_IPC_MODE_LEGACY=0 and iommu=pt.",
        ),
        *sign(
            "vLLM and SGLang, custom_all_reduce.cuh",
            "custom_all_reduce.cuh",
            pattern=r"invalid argument|peer access",
            says="The custom all-reduce could not share a GPU's memory.",
            remedy="Pass --disable-custom-all-reduce, or take expandable_segments out of PYTORCH_CUDA_ALLOC_CONF.",
        ),
        *sign(
            "NVSHMEM, host/topo/topo.cpp",
            "is not accessible, exiting",
            pattern=r"Peer GPU",
            suspects="network-config",
            says="NVSHMEM has no transport that reaches another GPU.",
            remedy="Load nvidia_peermem, and check that the GPUs have peer access or RDMA cards (nvidia-smi topo -m).",
        ),
        *sign(
            "NCCL, src/transport/nvls.cc",
            "NCCL WARN",
            pattern=r"nvls\.cc:\d+.* NCCL WARN (?:Failed to bind|Cuda failure)",
            unless=_NOT_THE_LINK,
            suspects="driver-mismatch hardware-fault",
            says="NCCL could not set up multicast over NVLink (NVLS).",
            remedy="Restart the fabric manager and reset the GPUs, or reboot the node. NCCL_NVLS_ENABLE=0 does "
            "without it.",
        ),
        *sign(
            "NCCL, src/transport/p2p.cc",
            "NCCL WARN Cuda failure",
            pattern=r"p2p\.cc:\d+",
            unless=_NOT_THE_LINK,
            suspects="driver-mismatch duplicate-gpu",
            says="NCCL could not map another GPU's memory.",
            remedy="Let every rank see all the node's GPUs, or try NCCL_CUMEM_ENABLE=0, then NCCL_P2P_DISABLE=1.",
        ),
        *sign(
            "NCCL, src/mnnvl.cc",
            "is available but not working on this system",
            says="NVLink between nodes (MNNVL) does not work.",
            remedy="Check the IMEX daemon and its channels, or set NCCL_MNNVL_ENABLE=0.",
        ),
    ),
)
