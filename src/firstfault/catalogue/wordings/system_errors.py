"""Errors of the operating system and the network, told apart by errno, by the call and by the path."""

from firstfault.catalogue.signature import guess, wording

_CACHE = r"triton|inductor|torch_extensions|torch_compile_cache|flashinfer|miopen|deep_gemm"
_HOME_CACHE = r"""(?:["' ]|/home/[\w.-]+|/root|/nonexistent)/\.(?:cache|config|triton|local|nv|deep_gemm|ccache)\b"""
_REMOTE = r"https?\b|urllib|requests\b|httpx|boto|s3fs|gcsfs|fsspec|aiohttp|\bssl|huggingface_hub|hf_transfer|api_core"
_REMOTE += r"|azure|\b(?:s3|gs)://"
_RANKS = r"nccl|gloo|c10d|TCPStore|\bUCX\b"
_DENIED = r"Permission denied|PermissionError|\bEACCES\b|Read-only file system|Access is denied|PERMISSION_DENIED"
_DENIED += r"|readonly database"
_LOCAL_CACHES = "Keep TRITON_CACHE_DIR, TORCHINDUCTOR_CACHE_DIR and other caches on a local disk, one for each job."
_RACED = (
    "If several processes write {path:that path}, let only rank 0 of the whole job do it, with a barrier after it "
    "(or pass exist_ok=True), or give each node a local folder."
)


def _errno(*numbers: int) -> str:
    """Linux's numbers, which stay the same where the text is translated or left out."""
    return rf"(?:errno|os error)\W{{1,3}}(?:{'|'.join(map(str, numbers))})\b"


WORDINGS = (
    wording(
        "permission-denied",
        _DENIED,
        near=_HOME_CACHE,
        remedy="Set HOME (or XDG_CACHE_HOME, HF_HOME and TRITON_CACHE_DIR) to a writable folder, or mount a volume at "
        "{path:the cache}, or give it to the job's user with chown.",
    ),
    wording(
        "permission-denied",
        rf"(?:{_DENIED}|Operation not permitted).*/dev/(?!shm)|/dev/(?!shm).*(?:{_DENIED}|Operation not permitted)",
        remedy="Give the job {path:the device}: --device or --privileged in Docker, and the device's group (video, "
        "render) for its user.",
    ),
    wording(
        "permission-denied",
        rf"{_DENIED}|{_errno(13, 30)}",
        remedy="Make {path:the path} writable or readable for the job's user (chown, chmod, a volume that is not "
        "read-only), or use another folder.",
    ),
    wording(
        "permission-denied",
        r"Operation not permitted(?! when stream| on an event)|\bEPERM\b|ERR_NVGPUCTRPERM|Insufficient Permissions",
        remedy="The container or user lacks a right: try --privileged to confirm, then grant just that one "
        "(--cap-add SYS_PTRACE, IPC_LOCK, SYS_NICE or SYS_ADMIN, or --security-opt seccomp=unconfined).",
    ),
    wording(
        "permission-denied",
        r"getpwuid\(\): uid not found|No username set in the environment",
        remedy="The job's user id has no name: set USER (or LOGNAME) and HOME, or add it to /etc/passwd.",
    ),
    wording(
        "shared-filesystem",
        rf"Stale (?:NFS )?file handle|\bESTALE\b|{_errno(116)}",
        remedy="Retry. Another node replaced {path:the file} while it was open: keep caches such as TRITON_CACHE_DIR "
        "and HF_HOME on a local disk, not on NFS.",
    ),
    wording(
        "shared-filesystem",
        r"No locks available|\bENOLCK\b|not appear to support flock|unable to lock file|locking protocol"
        r"|Function not implemented|Operation not supported",
        near=r"lock",
        remedy="This file system can't lock files: put {path:the cache} on a local disk, or mount it with flock.",
        action="fix",
    ),
    wording(
        "shared-filesystem",
        r"file lock .* could not be acquired|database is locked|filelock\S*Timeout|Lock acquisition failed",
        remedy="Delete the stale lock {path:file} if no other job holds it, and keep that cache on a local disk.",
    ),
    wording(
        "shared-filesystem",
        r"Input/output error|Remote I/O error|disk I/O error|Transport endpoint is not connected|Host is down"
        r"|transport endpoint shutdown|Device or resource busy.*\.nfs|unable to open database file"
        rf"|Communication error on send|Structure needs cleaning|{_errno(5, 70, 108, 117, 121)}"
        rf"|{_errno(103, 104, 110)}\][\w ]*: .?/",
        unless=_RANKS,
        remedy="Retry, and check the mount that holds {path:the file}. If it recurs, copy it to a local disk.",
    ),
    wording(
        "shared-filesystem",
        r"FileNotFoundError|FileExistsError|Directory not empty|JSONDecodeError|Text file busy|EOFError|pickle",
        near=rf"""\.(?:{_CACHE})/|/(?:{_CACHE})\w*/(?:cache|\w{{2}}/)|torch_compile_cache/|triton/runtime/cache\.py"""
        r"|codecache\.py|autotune_cache",
        unless=r"nvcc|ptxas|ninja|gcc|g\+\+|ldconfig|cuobjdump",
        remedy=f"Processes raced over a compile cache: delete it and retry. {_LOCAL_CACHES}",
    ),
    wording(
        "shared-filesystem",
        r"(?:FileNotFound|FileExists|OS)Error.*huggingface/(?:datasets|modules|hub)/.*\.(?:incomplete|lock|arrow|py)\b"
        r"|module .transformers_modules\S+ has no attribute|No module named .transformers_modules\.\S+\.(?:mod|conf)",
        remedy="Ranks or jobs raced over Hugging Face's cache: fill it from one process first (main_process_first), or "
        "keep HF_HOME on a local disk.",
    ),
    wording(
        "shared-filesystem",
        r"No such device(?! or address)",
        near=r"mmap|safetensors|safe_open|memmap",
        remedy="This file system can't map files: copy {path:the file} to a local disk, or load it without mmap.",
        action="fix",
    ),
    wording(
        "resource-limit",
        rf"Too many open files|\bEMFILE\b|received 0 items of ancdata|{_errno(23, 24)}",
        remedy="Raise the limit on open files (ulimit -n 65535). For a DataLoader, use fewer workers or "
        'torch.multiprocessing.set_sharing_strategy("file_system").',
        suspects="handle-leak",
    ),
    wording(
        "resource-limit",
        r"Resource temporarily unavailable|\bEAGAIN\b",
        near=r"fork|thread|spawn|clone|subprocess|system_error|what\(\)|rayon|tokenizers|BlockingIOError|OMP|Error: R",
        unless=_RANKS,
        remedy="Raise the limit on threads and processes (ulimit -u, the container's pids limit), or start fewer: "
        "OMP_NUM_THREADS, OPENBLAS_NUM_THREADS, RAYON_NUM_THREADS, num_workers.",
    ),
    wording(
        "resource-limit",
        r"inotify (?:watch|instance) limit",
        remedy="Raise fs.inotify.max_user_watches and max_user_instances with sysctl.",
    ),
    wording(
        "resource-limit",
        r"File too large|File size limit exceeded|Argument list too long|filedescriptor out of range|No buffer space",
        remedy="Compare ulimit -a inside the job with the size that it needs.",
    ),
    wording(
        "bad-configuration",
        r"AF_UNIX path (?:too long|length)|ipc path .* is longer than|File name too long",
        remedy="Use a shorter path: for sockets, set TMPDIR (and RAY_TMPDIR) to a short folder such as /tmp.",
    ),
    wording(
        "network-config",
        rf"Address already in use|\bEADDRINUSE\b|Only one usage of each socket|{_errno(98, 10048)}",
        is_enough=True,
        remedy="Choose another port (--port), or kill the process that still holds this one.",
    ),
    wording(
        "permission-denied",
        r"gated repo|GatedRepoError|is restricted\. You must|Invalid (?:user token|credentials)|Token is required"
        r"|AuthenticationError",
        remedy="Accept the model's terms on its page, and give the job a token with access: HF_TOKEN, or hf auth "
        "login.",
    ),
    wording(
        "bad-configuration",
        r"(?:Repository|Revision|(?<!Local)Entry)NotFoundError"
        r"|is not a local folder and is not a valid|Repo id must (?:be in|use)"
        r"|Incorrect path_or_model_id|Invalid repository ID or local directory",
        remedy="Correct the model's path or id: a local path must exist where the job runs (is it mounted?), and a "
        "private repository needs HF_TOKEN.",
    ),
    wording(
        "permission-denied",
        r"\b40[13]\b.{0,30}(?:Unauthorized|Forbidden)|AccessDenied|NoCredentialsError|InvalidAccessKeyId|ExpiredToken"
        r"|api_key not configured",
        remedy="Give the job valid credentials (a token or key) with access to that address.",
    ),
    wording(
        "network-config",
        r"CERTIFICATE_VERIFY_FAILED|ProxyError|Unknown scheme for proxy",
        is_enough=True,
        remedy="Check HTTPS_PROXY, and point REQUESTS_CA_BUNDLE and SSL_CERT_FILE to your proxy's certificate.",
    ),
    wording(
        "shared-filesystem",
        r"Temporary failure in name resolution",
        near=_REMOTE,
        remedy="Retry. If the node never has DNS or internet, download beforehand and set HF_HUB_OFFLINE=1.",
    ),
    wording(
        "network-config",
        r"Network is unreachable|No route to host|Name or service not known|Failed to resolve|getaddrinfo failed"
        r"|couldn.t connect to .?https?|LocalEntryNotFoundError|OfflineModeIsEnabled|Couldn.t reach",
        unless=_RANKS,
        is_enough=True,
        remedy="The node can't reach that host. Download the files beforehand and use a local path (HF_HUB_OFFLINE=1), "
        "or set HTTPS_PROXY or a mirror in HF_ENDPOINT.",
    ),
    wording(
        "network-config",
        r"Address family not supported",
        is_enough=True,
        remedy="This node has no IPv6: use an IPv4 address, such as 127.0.0.1, in place of a host name.",
    ),
    wording(
        "network-config",
        rf"Connection refused|Cannot assign requested address|All connection attempts failed|{_errno(99, 111, 10061)}",
        unless=_RANKS,
        is_enough=True,
        remedy="Check the host and port, and that the server is up before its client starts.",
    ),
    wording(
        "shared-filesystem",
        r"\b429\b.{0,30}(?:Too Many|Client Error)|TooManyRequests|SlowDown|rate limit",
        remedy="The server limits requests: retry later, log in (HF_TOKEN), or download once to a local folder and "
        "set HF_HUB_OFFLINE=1.",
    ),
    wording(
        "shared-filesystem",
        r"Connection (?:reset|aborted|broken)|RemoteDisconnected|ServerDisconnected|IncompleteRead|timed out|Timeout"
        r"|ChunkedEncodingError|EndpointConnectionError|ClientPayloadError|RemoteProtocolError|SSLEOFError"
        r"|UNEXPECTED_EOF|\b50[0234]\b.{0,20}(?:Server|Gateway|Unavailable)|ServiceUnavailable|CAS service error"
        r"|\(InternalError\)|response code 5\d\d|Deadline of \S+ exceeded"
        r"|CURL error|while downloading using|curlCode|\bUNAVAILABLE: |DEADLINE_EXCEEDED",
        near=_REMOTE,
        unless=_RANKS,
        remedy="Retry: the remote store failed one request. If it recurs, raise the client's timeout and retries "
        "(HF_HUB_DOWNLOAD_TIMEOUT), or download the data to a local disk first.",
    ),
)
GUESSES = (
    guess(
        "shm-exhausted",
        r"FileNotFoundError",
        near=r"\A[^\n]*(?:SemLock|shm_open)",
        suspects="rank-died",
        remedy="Something emptied /dev/shm while the job ran: set RemoveIPC=no in logind.conf.",
    ),
    guess(
        "shm-exhausted",
        r"unable to open shared memory object|/dev/shm/|No such file or directory: ./psm_",
        suspects="rank-died resource-limit",
        remedy="Enlarge /dev/shm (--shm-size, --ipc=host), and check that nothing empties it while the job runs "
        "(RemoveIPC in logind.conf).",
    ),
    guess(
        "shared-filesystem",
        r"Directory not empty|Device or resource busy|Text file busy|\[Errno (?:2|17)\].*' -> '|Bad address\b"
        r"|(?:FileNotFound|FileExists)Error.*(?:tmp-checkpoint|\.(?:incomplete|lock|tmp|nfs\w*)\b)",
        unless=r"cuda|/dev/",
        suspects="python-exception",
        remedy=_RACED,
    ),
    guess(
        "shared-filesystem",
        r"FileExistsError|FileNotFoundError",
        near=r"\A[^\n]*(?:shutil\.py _?rmtree|os(?:\.py|>) makedirs)(?=[\s\S]*(?:checkpoint|cache))",
        suspects="python-exception",
        remedy=_RACED,
    ),
    guess(
        "shared-filesystem",
        r"(?:FileNotFound|FileExists)Error.*(?:\.cache/|huggingface/|/cache-\w+\.arrow)",
        suspects="corrupt-file",
        remedy="A cached file is missing: put the cache (HF_HOME, HF_DATASETS_CACHE) where every node can reach it, "
        "and fill it from one process first. If it is damaged, delete it.",
    ),
    guess(
        "shared-filesystem",
        _errno(18, 19, 38, 61, 95, 524),
        unless=_RANKS,
        suspects="permission-denied python-exception",
        remedy="This file system does not support that call, as mounted buckets and network shares often don't: "
        "write {path:the file} to a local disk, and copy it afterwards.",
    ),
    guess(
        "bad-configuration",
        r"(?:FileNotFound|NotADirectory|IsADirectory)Error.*(?:checkpoint|ckpt|\.(?:pth?|safetensors|bin|gguf)\b"
        r"|config\w*\.json|tokenizer)|FileNotFoundError: (?!\[)",
        suspects="python-exception shared-filesystem",
        remedy="Check that {path:the path} exists where the job runs: on every node, inside the container, and "
        "relative to the working directory.",
    ),
)
