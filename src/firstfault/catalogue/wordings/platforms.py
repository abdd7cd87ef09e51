"""Errors of what a job runs on, read by who printed them: the kernel, the scheduler, the container runtime, the shell.

None of these prints a traceback, so a log that ends with such a line shows a failure.
"""

from firstfault.catalogue.signature import guess, wording

_SLURM = r"\b(?:srun|sbatch|salloc): (?:error|fatal): "
_STEP_DAEMON = r"\bslurmstepd\S*: error: "
_CONTAINER = (
    r"(?:Error response from daemon|OCI runtime \w+ failed|failed to create (?:containerd |shim )?task|FATAL: {3}"
    r"|\bWarning\s+(?:Failed\w*|Unexpected\w+)\s|(?:Create|Run)Container\w*Error|\bpyxis: |nvidia-container-cli)"
)
_RAY = r" [EC] \d+ \d+\] .{0,80}\.(?:cc|h):\d+: "
_CHECK_THE_NODE = "Run the job on another node, and check this one's dmesg and driver."

_STATED = (
    wording(
        "driver-mismatch",
        rf"^(?=.*{_CONTAINER}).*(?:/dev/(?:nvidia|kfd|dri)|CDI devices|runtime\W+(?:name|for)\W+nvidia|libnvidia"
        r"|nvidia-container|load library failed)",
        unless=r"permission denied",
        suspects="bad-configuration",
        remedy="Check that nvidia-smi works on the host, then install the NVIDIA Container Toolkit, run nvidia-ctk "
        "runtime configure (or nvidia-ctk cdi generate), and restart the runtime.",
    ),
    wording(
        "driver-mismatch",
        r"modprobe: (?:FATAL|ERROR): .*(?:nvidia(?!.peermem)|amdgpu)|ROCk module is NOT loaded",
        remedy="Reinstall the driver for the running kernel (dkms status). Under Secure Boot, sign the module.",
    ),
    wording(
        "driver-mismatch",
        r"fabric.?manager\S*: .*(?:failed|aborted)",
        suspects="hardware-fault",
        remedy="Run nvidia-fabricmanager in the driver's exact version, and only on a machine with NVSwitches.",
    ),
    wording(
        "permission-denied",
        r"^(?:\S*sh|docker|mkdir|\S+: line \d+): .*(?:Permission denied|Read-only file system)"
        r"|Error from server \(Forbidden",
        remedy="Give the job's user the right to {path:that} (chmod, chown, its groups), or use another folder.",
    ),
    wording(
        "host-out-of-memory",
        r"\bkilled\b.{0,40}exceed\w* (?:\w+ )?memory limit|earlyoom\S*: sending SIG",
    ),
    wording(
        "arch-mismatch",
        r"exec format error|CPU does not support|built using AVX|platform .* does not match the detected host",
        suspects="library-mismatch",
        remedy="This program was built for another CPU: use an image or a wheel for this machine (uname -m).",
    ),
    wording(
        "bad-configuration",
        r"Lmod has detected the following error|^qsub: .*(?:reject|invalid|unknown|exceed)"
        r"|Unable to locate a modulefile|Could not find conda environment"
        r"|(?:script|\.s(?:h|lurm|batch)): (?:line )?\d+: .*(?:No such file|unbound variable|syntax error)",
        suspects="library-mismatch",
        remedy="Correct that line of the job's script: its modules, environments and paths must exist on every node.",
    ),
    wording(
        "bad-configuration",
        r"\b(?:ErrImagePull|ImagePullBackOff|InvalidImageName)\b|Failed to pull image|failed to import docker image",
        suspects="permission-denied network-config",
        remedy="Check the image's name and tag, the registry's credentials, and that the node reaches the registry.",
    ),
    wording(
        "bad-configuration",
        rf"{_SLURM}.*(?:plugin|MPI type|layout tasks|bind|gres|invalid (?!cred)|Requested|not available)",
        remedy="Fit --ntasks, --cpus-per-task, --gres, --cpu-bind and --mpi to the allocation, and to what this "
        "cluster has (sinfo, srun --mpi=list).",
    ),
)
_GUESSED = (
    guess(
        "memlock-limit",
        r"^(?=.*\b(?:infiniband|efa|mlx\d))(?=.*(?:fail|error)).*(?:register mr|REG_MR|pin |umem)",
        suspects="resource-limit p2p-broken",
    ),
    guess(
        "memlock-limit",
        r"^E\d{4} .*Failed to register memory|\bmlock failed",
        suspects="p2p-broken host-out-of-memory",
    ),
    guess(
        "network-config",
        r"^E\d{4} .*(?:\b|_)(?:rdma|ibv|RoCE)(?:\b|_)|^pdsh@.*(?:refused|timed out|route)",
        suspects="network-fabric",
        remedy="Check that the nodes reach each other, and that each has an active RDMA device (ibv_devinfo).",
    ),
    guess(
        "network-fabric",
        r"(?:\binfiniband \w+|\bmlx\d_\w+ [\d:.a-f]+|\bbnxt_\w+ [\d:.a-f]+):.*(?:fatal|error cqe|CQ overrun|timeout)"
        r"|ib_mlx5_log\.c.* error on |libfabric:.*(?:Unresponsive receiver|err: \d)",
        suspects="network-config hardware-fault",
    ),
    guess(
        "shared-filesystem",
        r"\bLustreError: |\bWarning\s+Failed(?:Mount|AttachVolume)\s|\bNFS: .*(?:error|fail)",
        remedy="Check that this node can mount and read the volume, and that its server is up.",
    ),
    guess(
        "illegal-memory-access",
        r"amdgpu.*(?:page fault \(|PROTECTION_FAULT_STATUS|sq_intr: error)",
        suspects="hardware-fault driver-mismatch",
    ),
    guess(
        "kernel-hang",
        r"amdgpu.*(?:GPU reset|failed to respond|[pP]reemption (?:failed|time)|failed to (?:evict|remove hardware))",
        suspects="hardware-fault driver-mismatch",
        remedy=_CHECK_THE_NODE,
    ),
    guess(
        "hardware-fault",
        r"NVRM: .*(?:fail|timed? ?out)|RIP: .*\[(?:nvidia\w*|amdgpu)\]"
        r"|BUG: (?:soft lockup|unable to handle|kernel NULL)|Kernel panic - |no healthy devices"
        r"|Machine Check Exception|EDAC \w+: \d+ UE ",
        unless=r"NV_ERR_NOT_SUPPORTED|NV_ERR_NO_MEMORY|NoLog: ",
        suspects="driver-mismatch",
        remedy=_CHECK_THE_NODE,
    ),
    guess(
        "stalled",
        r"task \S+ blocked for more than \d+ seconds|JOB NOT ENDING WITH SIGNALS",
        suspects="shared-filesystem kernel-hang hardware-fault",
        remedy="A process is stuck in the kernel: its stack in dmesg shows whether on storage or in the GPU's driver.",
    ),
    guess(
        "network-config",
        rf"{_SLURM}.*(?:socket|timeout|connect|communicat|contact|Zero Bytes|resolve|unknown host|slurm_receive_msg)",
        suspects="rank-died bad-configuration",
        is_enough=True,
        remedy="Slurm's own daemons did not answer: retry, and check scontrol ping, name resolution and the firewall.",
    ),
    guess(
        "bad-configuration",
        rf"{_SLURM}.*(?:credential|munge|authenticat)",
        suspects="permission-denied network-config",
        remedy="Have the nodes' clocks and munge keys checked, and whether a slow prolog holds the launch up.",
    ),
    guess(
        "bad-configuration",
        rf"(?:{_SLURM}(?!\S+: tasks? \d)|{_STEP_DAEMON}(?=.*(?:spank|container|launch|setup|stdout|prolog)))"
        rf".*(?:fail|unable|could not|cannot)|{_CONTAINER}.*(?:fail|error|invalid|nodes are available)",
        unless=r"step abort|forward signal|continuing",
        suspects="permission-denied shared-filesystem",
        remedy="The job's program never started: correct what this message names in the request, or pass it to the "
        "cluster's operators.",
    ),
    guess(
        "network-config",
        r"No components were able to be opened|slurmstepd.*pmixp_.*failed|"
        r"\b(?:PMIX|OPAL) ERROR: (?:UNREACH|Not init|TIMEOUT)|Fatal error in P?MPI_Init|ORTE_ERROR_LOG: ",
        suspects="library-mismatch bad-configuration",
        remedy="Start the job with the launcher of the MPI that it was built with (under Slurm, srun --mpi=pmix), and "
        "check that the nodes reach each other.",
    ),
    guess(
        "network-config",
        rf"Timed out while waiting for GCS|{_RAY}.*(?:Failed to connect to|register worker)",
        unless=r"metrics|exporter",
        suspects="rank-died resource-limit",
        is_enough=True,
        remedy="Run ray stop and start Ray again, and check that every node reaches the head's address. With many "
        "cores, give ray.init a lower num_cpus.",
    ),
    guess(
        "network-config",
        r"WARN: .* NET/OFI .*fail",
        suspects="library-mismatch",
        remedy="Check fi_info -p efa: the instance needs EFA interfaces and their driver.",
    ),
    guess(
        "native-crash",
        r"thread .* panicked at|Unhandled exception caught in c10|^panic: |PanicException",
        suspects="library-mismatch",
    ),
    guess(
        "rank-died",
        rf"{_RAY}.*(?:is dead|it crashed|exited immediately)|reached the specified backoff limit",
        suspects="native-crash host-out-of-memory",
    ),
)

WORDINGS = tuple(one._replace(last=True) for one in _STATED)
GUESSES = tuple(one._replace(last=True) for one in _GUESSED)
