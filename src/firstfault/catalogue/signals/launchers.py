"""What launchers, shells and wrappers print when a process has ended."""

from firstfault.catalogue.signature import Signature, ending

_LAUNCHERS = "torchrun, DeepSpeed, multiprocessing, Slurm, Open MPI and Kubernetes, exit reports"
_UNSEEN = "rank-died python-exception host-out-of-memory native-crash"


def _died_of(number: int, name: str, words: str, suspects: str) -> tuple[Signature, ...]:
    """The many ways to report death by one signal."""
    says = f"A process died of {name}, and the log does not say why."
    by_code = rf"(?:code|status)(?: of)?\W{{1,5}}(?:-{number}|{128 + number})\b|(?:signal|WTERMSIG)\W{{1,3}}{number}\b"
    by_word = rf"(?-i:(?:^|\d |signal: |: |\]){words}(?:\.?$| \(core dumped\)|\s\s+\S))"
    codes = (
        "exitcode",
        "exit code",
        "return code",
        "exit status",
        "non-zero status of",
        "with code",
        "caught signal",
        "on signal",
        "with signal",
        "by signal",
        "WTERMSIG",
    )
    return (
        *ending(_LAUNCHERS, *codes, pattern=by_code, suspects=suspects, says=says)
        .also(_LAUNCHERS, name, pattern=r"died with|terminated|received|killed by", unless=_SENT)
        .also("The shell, Slurm and PyTorch's data loader", words, pattern=by_word, unless=r"State: "),
    )


_SENT = r"sending|potential root causes|common causes include|forcefully|handler"

SIGNATURES = (
    *_died_of(9, "SIGKILL", "Killed", "host-out-of-memory rank-died preempted"),
    *_died_of(7, "SIGBUS", "Bus error", "shm-exhausted disk-full native-crash"),
    *_died_of(6, "SIGABRT", "Aborted", "native-crash rank-died library-mismatch straggler"),
    *(
        signature._replace(vague=True)
        for signature in _died_of(15, "SIGTERM", "Terminated", "preempted rank-died host-out-of-memory")
    ),
    *ending(
        "libstdc++, glog and ggml",
        "terminate called",
        "Check failed: ",
        "Check failure stack trace",
        "RET_CHECK failure",
        "GGML_ASSERT",
        "runner process has terminated",
        "Fatal Python error",
        "(core dumped)",
        unless=r"^[\w.]+(?:Error|Exception): |^Exception: |NVRM: ",
        suspects="native-crash library-mismatch illegal-memory-access",
        says="A process aborted in native code.",
        vague=True,
    ).also("Paddle, platform/init.cc", "Process abort signal"),
    *ending(
        "PyTorch, utils/data/dataloader.py",
        "exited unexpectedly",
        pattern="DataLoader worker",
        unless="with exit code",
        suspects="host-out-of-memory shm-exhausted native-crash python-exception",
        says="A data loader worker died.",
        vague=True,
    ),
    *ending(
        _LAUNCHERS,
        "exitcode",
        "exits with return code",
        "with exit code",
        "non-zero status of",
        "returned non-zero exit status",
        "Exit Code:",
        "terminated with code",
        "exited with code",
        pattern=r"(?:code|status)(?: of)?\W{1,5}[1-9]",
        unless=r"code\W+(?:15|143)\b|CalledProcessError(?!.*(?:python|torchrun|deepspeed))|ptxas|ninja|gcc|nvcc"
        r"|command .\S+. failed",
        suspects=_UNSEEN,
        says="A process failed, and its own error is not in this log.",
        vague=True,
    )
    .also(
        _LAUNCHERS,
        "ChildFailedError",
        "ProcessRaisedException",
        "ProcessExitedException",
        "a non-zero exit code. Per user-direction",
        "exited with non-zero status",
        "Process name: [[",
        "MPI_ABORT was invoked",
        "Job step aborted",
        "CrashLoopBackOff",
        "Test failure",
        unless=r"^raise |Test failures",
    )
    .also(
        "Open MPI and Hydra, exit reports", "mpirun has exited due to process rank", "BAD TERMINATION OF ONE OF YOUR"
    ),
    *ending(
        "Slurm, slurmstepd",
        "CANCELLED AT",
        pattern=r"\*\*\* STEP ",
        unless="DUE TO (?!SIGNAL|TASK)",
        suspects="preempted rank-died",
        says="Slurm cancelled a step, on request or because one of its tasks had failed.",
    ),
    *ending(
        "Slurm, sacct",
        "FAILED",
        pattern=r"(?-i:^\d[\d_.a-z+]*[\s|].*[\s|]FAILED[\s|]+\d+:\d|JobState=FAILED)",
        suspects=_UNSEEN,
        says="Slurm gives the job's state as FAILED.",
        vague=True,
    ),
    *ending(
        "Ray, exceptions.py",
        "RayActorError",
        "ActorDiedError",
        "WorkerCrashedError",
        "The actor died unexpectedly",
        "The actor is dead because",
        "Worker unexpectedly exits",
        "A worker died or was killed",
        suspects="rank-died host-out-of-memory native-crash",
        says="A worker process died.",
        vague=True,
    ),
    *ending(
        "concurrent.futures, Datasets and Jupyter",
        "BrokenProcessPool",
        "One of the subprocesses has abruptly died",
        "DeadKernelError",
        suspects="host-out-of-memory rank-died native-crash",
        says="A worker process died.",
        vague=True,
    ),
    *ending(
        "vLLM, v1/engine/core_client.py",
        "EngineDeadError",
        near=r"Engine core proc \w+ died unexpectedly|engine core exited unexpectedly",
        suspects="rank-died host-out-of-memory native-crash",
        says="The engine core's process died without an error of its own.",
        vague=True,
    ),
    *ending(
        "vLLM, v1/executor/multiproc_executor.py",
        "shutting down executor",
        pattern=r"Worker proc (?P<worker>VllmWorker-(?P<rank>\d{1,7})) died unexpectedly(?! \(exit code: -9\))",
        suspects="rank-died host-out-of-memory native-crash",
        says="The process {worker} died without an error of its own.",
    ),
    *ending(
        "vLLM, v1/executor/multiproc_executor.py",
        "died unexpectedly (exit code: -9)",
        pattern=r"Worker proc (?P<worker>VllmWorker-(?P<rank>\d{1,7}))",
        suspects="host-out-of-memory rank-died",
        says="The process {worker} was killed by SIGKILL.",
    ),
    *ending(
        "vLLM, SGLang and Ray, wrappers around a worker's error",
        "EngineDeadError",
        "Engine core initialization failed",
        "Engine process failed to start",
        "Background loop has errored",
        "WorkerProc initialization failed",
        "died unexpectedly",
        "Received sigquit from a child proces",
        "It usually means one child failed",
        "RayTaskError",
        suspects="rank-died gpu-out-of-memory host-out-of-memory python-exception",
        says="A worker failed, and its own error is not in this log.",
        vague=True,
    ).also("vLLM, v1/engine/core.py", "RuntimeError: Executor failed"),
    *ending(
        "Paddle, platform/init.cc",
        "Termination signal",
        pattern="is detected by the operating system",
        suspects="preempted rank-died",
        says="A process died of SIGTERM, and the log does not say why.",
        vague=True,
    ),
    *ending(
        "Windows, STATUS_STACK_BUFFER_OVERRUN",
        "0xC0000409",
        "-1073740791",
        suspects="native-crash library-mismatch gpu-out-of-memory",
        says="A process aborted in native code.",
    ),
    *ending(
        "PyTorch, utils/data/dataloader.py",
        "Pin memory thread exited unexpectedly",
        suspects="host-out-of-memory shm-exhausted handle-leak",
        says="The data loader's pinning thread died.",
        vague=True,
    ),
    *ending(
        "TensorFlow and LLVM, fatal messages",
        "Non-OK-status",
        "LLVM ERROR",
        suspects="native-crash library-mismatch arch-mismatch",
        says="A process aborted in native code.",
        vague=True,
    ),
    *ending(
        "The C library, assert",
        ": Assertion ",
        pattern=r"^\S+: \S+:\d+: .*Assertion .*failed",
        suspects="native-crash library-mismatch",
        says="A process failed an assertion in native code.",
        vague=True,
    ),
    *ending(
        "llama.cpp, tools/server",
        "exiting due to model loading error",
        suspects="python-exception gpu-out-of-memory host-out-of-memory",
        says="The server could not load its model.",
        vague=True,
    ),
    *ending(
        "joblib and Jupyter",
        "the executor was unexpectedly terminated",
        "KernelRestarter: restarting kernel",
        "The Kernel crashed while executing",
        suspects="host-out-of-memory native-crash rank-died",
        says="A worker process died.",
    ),
    *ending(
        "Hydra, _internal/utils.py",
        "Error executing job with overrides",
        suspects="python-exception rank-died",
        vague=True,
        says="The program raised an exception.",
    ),
    *ending(
        "libstdc++, an uncaught exception",
        "what():",
        pattern=r"what\(\): +(?P<what>\S.{0,200})",
        vague=True,
        suspects="native-crash library-mismatch illegal-memory-access",
        says="A process aborted in native code: {what}",
    ),
    *ending(
        "Triton Inference Server, Ollama, SGLang and Uvicorn",
        "failed to load all models",
        "Initialization failed. warmup error",
        "Application startup failed",
        vague=True,
        suspects="bad-configuration python-exception gpu-out-of-memory library-mismatch",
        says="The server could not start.",
    ),
    *ending(
        "Triton Inference Server, the state of a model",
        "UNAVAILABLE: ",
        " version 1: ",
        pattern=r"(?-i:UNAVAILABLE|failed to load \S+ version \d+): (?:Internal|Invalid \w+|Not found):",
        vague=True,
        suspects="bad-configuration library-mismatch gpu-out-of-memory",
        says="The server could not load a model.",
    ),
    *ending(
        "pdsh",
        "ssh exited with exit code 255",
        suspects="network-config permission-denied rank-died",
        says="ssh could not reach a node, or lost it.",
    ),
    *ending(
        "Open MPI, the fatal error handler",
        "An error occurred in MPI_Init",
        "_init failed for some reason",
        suspects="library-mismatch network-config bad-configuration",
        says="MPI could not start.",
        vague=True,
        remedy="Start the job with the launcher of the MPI that it was built with; under Slurm, try srun --mpi=pmix.",
    ),
    *ending(
        "TensorRT-LLM, builder.py",
        "Engine building failed",
        "Engine build failed",
        suspects="bad-configuration gpu-out-of-memory library-mismatch",
        says="TensorRT could not build the engine.",
        vague=True,
    ),
    *ending(
        "Hydra, _internal/utils.py",
        "HYDRA_FULL_ERROR=1 for a complete stack trace",
        suspects="python-exception bad-configuration",
        vague=True,
        says="The program raised an exception.",
    ),
    *ending(
        "vLLM, device_communicators/shm_broadcast.py",
        "RuntimeError: cancelled",
        near="shm_broadcast",
        suspects="rank-died host-out-of-memory gpu-out-of-memory",
        vague=True,
        says="A worker failed, and its own error is not in this log.",
    ),
    *ending(
        "unittest and pytest, their totals",
        "FAILED",
        pattern=r"^FAILED \((?:errors|failures)=|^=+ \d+ failed\b",
        vague=True,
        suspects="python-exception",
        says="A test failed.",
    ),
)
