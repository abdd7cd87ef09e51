"""What a program says of another process: that it could not start it or reach it, lost it, or waited in vain."""

from firstfault.catalogue.signature import RAISED_IN_LIBRARY, guess, wording

_PROCESS = (
    r"(?:rank|worker|actor|node|raylet|owner|scheduler|engine|executor|(?:sub)?process|child|instance|server|daemon)"
)
_TRANSFER = r"nixl|mooncake|transfer.?engine|kv.?transfer|\brdma\b|\bucx\b|libfabric"

WORDINGS = (
    wording(
        "preempted",
        r"Job not requeued because: timed-out|\b(?:was|been) preempted"
        r"|MaxRuntimeExceeded|state: (?:TIMEOUT|PREEMPTED|CANCELLED)|\bpod \S+ (?:was|has been) (?:deleted|evicted)",
    ),
    wording(
        "python-exception",
        r"daemonic processes are not allowed to have children",
        remedy="Use num_workers=0 inside a worker process, or start that process with daemon=False.",
    ),
    wording(
        "bad-configuration",
        r"""(?<![^\s:"])(?P<name>[^\s:"]+)"?: (?:command|executable file) not found""",
        unless=r"\b(?:nvcc|hipcc|ninja|gcc|g\+\+|c\+\+|cmake|make|nvidia-smi):",
        suspects="library-mismatch",
        remedy="Put {name} on the job's PATH on every node: activate its environment or load its module "
        "in the script, or give its full path.",
    ),
    wording(
        "bad-configuration",
        r"not allocate any GPUs|available GPUs \d+ is less than"
        r"|(?:cluster|placement group).{0,60}(?:not have enough|infeasible)",
        suspects="duplicate-gpu",
        remedy="Ask for no more GPUs, CPUs and nodes than the cluster has free (ray status, kubectl describe node).",
    ),
)
GUESSES = (
    guess(
        "network-config",
        r"\bssh\b.*(?:status|code) 255|not reachable via ssh",
        suspects="permission-denied",
        is_enough=True,
        remedy="Check that ssh reaches every node of the hostfile without a password.",
    ),
    guess(
        "collective-mismatch",
        r"(?:not the same|differs?|mismatch\w*|inconsistent) .{0,20}(?:on each|across|between) (?:\w+ )?"
        r"(?:process|rank|host)|sync_global_devices|Rank \d+ has (?:a )?different",
        suspects="bad-configuration",
    ),
    guess(
        "rank-died",
        rf"check rank \d+ logs for faulty|(?:Died|Dead|Lost|ActorUnavailable|WorkerCrashed)Error"
        rf"|{_PROCESS}\b.{{0,60}}\b(?:died|dead|crashed"
        r"|(?:exited|terminated|stopped) (?:unexpectedly|abnormally|prematurely)|no longer (?:alive|running))\b",
        unless=r"^(?:Key|Name|Attribute|Type)Error",
        suspects="host-out-of-memory native-crash",
    ),
    guess(
        "network-config",
        rf"^(?=.*(?:fail|_ERR_)).*(?:{_TRANSFER})",
        suspects="network-fabric rank-died memlock-limit",
        remedy="Check that both sides are up, that they use an active RDMA device (ibv_devinfo), and that ulimit -l "
        "is unlimited.",
    ),
    guess(
        "network-config",
        r"\b(?:fail\w* to|cannot|can.t|could not|couldn.t|unable to) (?:be )?(?:connect|reach|bind|register worker)"
        r"|Stop_waiting response is expected"
        r"|unique IP address|node timed out during startup"
        r"|\b(?:Connect(?:ion)?|Comm)Error\b|gaierror|while connecting|gloo.transport.|ZMQError"
        r"|Dist(?:Network|Store)Error|\bUNAVAILABLE(?:: | details)|DEADLINE_EXCEEDED",
        suspects="rank-died straggler python-exception",
        remedy="Check the address and port, that the other side is running, and that no firewall or proxy "
        "(NO_PROXY) is between them.",
    ),
    guess(
        "straggler",
        rf"^(?=.*(?:Timeout(?:Error|Expired)\b|timed out|timeout (?:after|while|waiting)|n.t finish|not finish)).*"
        rf"(?:{_PROCESS}|\bray\.|\brpc\b|barrier)|monitoredBarrier",
        suspects="stalled rank-died network-config",
        remedy="Find the process that did not answer. If it was only slow, raise the timeout.",
    ),
    guess(
        "stalled",
        r"Timeout(?:Error|Expired)\b|\btimed out\b|(?:within|after) (?:the )?timeout",
        near=rf"{RAISED_IN_LIBRARY}|\A[^\n]*/lib/python|\A(?:\n|\Z)",
        suspects="python-exception network-config",
        remedy="Find what this call was waiting for. If that was only slow, raise the timeout.",
    ),
)
