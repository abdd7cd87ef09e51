"""Errors that no signature knows: the line that decides, its cause, its action and its remedy."""

import pytest

USER = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n'
EXIT = "srun: error: n01: task 0: Exited with exit code 1\n"


def raised(message, *frames):
    inside = "".join(f'  File "/env/site-packages/{file}", line 7, in {name}\n    call()\n' for file, name in frames)
    return f"{USER}{inside}{message}\n"


def chained(*exceptions):
    return "\nThe above exception was the direct cause of the following exception:\n\n".join(exceptions)


ERRORS = {
    "a-stale-handle": (
        raised("OSError: [Errno 116] Stale file handle: '/nfs/a.tar'"),
        "shared-filesystem",
        "/nfs/a.tar",
    ),
    "no-locks": (raised("OSError: [Errno 37] No locks available"), "shared-filesystem", "flock"),
    "no-home": (raised("PermissionError: [Errno 13] Permission denied: '/.cache'"), "permission-denied", "Set HOME"),
    "a-device": (raised("PermissionError: [Errno 13] Permission denied: '/dev/kfd'"), "permission-denied", "--device"),
    "a-full-disk": (raised("OSError: [Errno 28] No space left on device: '/runs/a.pt'"), "disk-full", "/runs/a.pt"),
    "open-files": (raised("OSError: [Errno 24] Too many open files"), "resource-limit", "ulimit -n"),
    "mappings": (
        raised("RuntimeError: unable to mmap 64 bytes from file </torch_1_2>: Cannot allocate memory (12)"),
        "resource-limit",
        "max_map_count",
    ),
    "one-large-mapping": (
        raised("RuntimeError: unable to mmap 9876543210 bytes from file <m.safetensors>: Cannot allocate memory (12)"),
        "host-out-of-memory",
        "overcommit",
    ),
    "threads": (
        "terminate called after throwing an instance of 'std::system_error'\n  what():  Resource temporarily "
        "unavailable\n",
        "resource-limit",
        "ulimit -u",
    ),
    "a-missing-package": (
        raised("ModuleNotFoundError: No module named 'einops'"),
        "library-mismatch",
        "install einops",
    ),
    "the-projects-module": (raised("ModuleNotFoundError: No module named 'utils'"), "python-exception", "PYTHONPATH"),
    "a-refused-setting": (
        raised("ValueError: block_size must be a power of two", ("server/cache.py", "build")),
        "bad-configuration",
        "block_size",
    ),
    "a-refused-tensor": (
        raised(
            "ValueError: Expected input batch_size (8) to match target batch_size (4).", ("torch/nn/loss.py", "forward")
        ),
        "python-exception",
        "shapes",
    ),
    "the-chains-telling-link": (
        chained(raised("KeyError: 'x9'"), raised("ValueError: Transformers does not recognize this architecture.")),
        "library-mismatch",
        "upgrade transformers",
    ),
    "behind-a-compiler-call": (
        "/tmp/a/main.c:5:10: fatal error: Python.h: No such file or directory\n"
        + raised("subprocess.CalledProcessError: Command '['gcc', 'main.c']' returned non-zero exit status 1."),
        "build-toolchain",
        "python3-dev",
    ),
    "behind-a-launcher": (
        f"mkdir: cannot create directory '/out': Permission denied\n{EXIT}",
        "permission-denied",
        "/out",
    ),
    "its-own-numbers": (
        "ValueError: 9 GiB KV cache is needed, which is larger than the available KV cache memory (2 GiB). Based "
        "on the "
        "available memory, the estimated maximum model length is 8112.\n",
        "gpu-out-of-memory",
        "to 8112",
    ),
    "its-own-advice": (
        raised("RuntimeError: No index. Please run make_index.py first."),
        "python-exception",
        "make_index",
    ),
    "hip": (raised("RuntimeError: HIP error: invalid device function"), "arch-mismatch", "HSA_OVERRIDE_GFX_VERSION"),
    "a-probe": (raised("KeyboardInterrupt: terminated"), "preempted", "probe"),
}


@pytest.mark.parametrize(("log", "cause", "remedy"), ERRORS.values(), ids=ERRORS)
def test_the_first_line_of_advice_is_for_this_message(log, cause, remedy, explain):
    first = explain(log).findings[0]
    assert first.cause == cause
    assert remedy in first.advice[0]


@pytest.mark.parametrize(
    ("log", "action"),
    [
        (
            raised("ConnectionResetError: [Errno 104] Connection reset by peer", ("urllib3/response.py", "read")),
            "retry",
        ),
        (raised("requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: x"), "retry"),
        (raised("requests.exceptions.HTTPError: 403 Client Error: Forbidden for url: x"), "fix"),
        (raised("OSError: [Errno 5] Input/output error"), "retry"),
        (raised("OSError: [Errno 37] No locks available"), "fix"),
        ("NCCL WARN NET/IB : Got completion with error 12, opcode 0, vendor err 129\n", "retry"),
    ],
)
def test_only_a_passing_fault_asks_for_a_retry(log, action, explain):
    assert explain(log).findings[0].action == action


@pytest.mark.parametrize("end", ["", EXIT])
def test_an_error_line_that_is_no_traceback_is_the_finding(end, explain):
    first = explain(f"loading\n[10:00:01] ERROR could not open the vocabulary\n{end}").findings[0]
    assert (first.evidence[0].line, first.confidence) == (2, "likely")


@pytest.mark.parametrize(
    "log",
    [
        "ERROR could not reach the dashboard\nstep 1 loss 2.0\n",
        "step 99 loss 0.1\nERROR could not flush the metrics\n",
        "FATAL: module nvidia not found\nstep 1 loss 2.0\nstep 2 loss 1.9\n",
        "training complete\n[rank1]: NCCL WARN socketProgress: Connection closed by remote peer n2<4410>\n",
        "n1:7:7 [0] NCCL WARN Could not open XML graph file /etc/graph.xml : No such file or directory\n",
    ],
)
def test_an_error_line_that_ended_nothing_is_no_failure(log, explain):
    assert explain(log).findings == ()


def test_a_workers_exception_is_reported_at_its_own_line(explain):
    worker = "Original Traceback (most recent call last):\n  File \"data.py\", line 4, in __getitem__\nKeyError: 'x'\n"
    late_output = "step 1 loss 2.0\nstep 2 loss 1.9\n"
    first = explain(
        raised("KeyError: Caught KeyError in DataLoader worker process 0.") + worker + late_output
    ).findings[0]
    assert (first.summary, first.site.file, first.site.line) == ("KeyError: 'x'", "data.py", 4)


def test_saving_in_a_handler_is_no_sign_of_life(explain):
    log = "CUDA out of memory. Tried to allocate 2.00 GiB\nAn emergency checkpoint was saved to /runs/a\n"
    assert explain(log).findings[0].cause == "gpu-out-of-memory"


def test_the_drivers_own_message_is_part_of_the_summary(explain):
    log = raised("torch.AcceleratorError: CUDA error: invalid device ordinal") + (
        "The CUDA driver logged these messages, which may provide useful details:\nInvalid device number 3 provided\n"
    )
    assert explain(log).findings[0].summary.endswith("The driver adds: Invalid device number 3 provided.")


@pytest.mark.parametrize(
    "log",
    [
        "Killed\n",
        raised("KeyboardInterrupt"),
        raised("KeyError: 3"),
        "Aborted (core dumped)\n",
        raised("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."),
    ],
)
def test_a_single_process_hears_nothing_of_ranks(log, explain):
    findings = explain(log).findings
    assert findings
    assert not any("rank" in " ".join((one.cause, one.summary, *one.advice)) for one in findings)


def test_a_launchers_lines_that_say_the_same_are_one_symptom(explain):
    launcher = "failed (exitcode: 1) local_rank: 0 (pid: 7) of binary: python\n"
    summary = (
        raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:") + "  exitcode  : 1 (pid: 7)\n"
    )
    assert len(explain(raised("KeyError: 3") + launcher + summary).symptoms) == 1


def test_the_first_bad_step_is_found_far_from_the_logs_end(explain):
    losses = ["nan" if step == 5 or step >= 20_000 else "2.5" for step in range(1, 50_000)]
    first = explain("".join(f"step {step} loss {loss}\n" for step, loss in enumerate(losses, 1))).findings[0]
    assert (first.cause, first.step, first.evidence[0].line) == ("diverged", 20_000, 20_000)


@pytest.mark.parametrize(
    ("message", "remedy"),
    [
        ("OSError: [Errno 98] Address already in use", "Choose another port"),
        ("torch.distributed.DistNetworkError: code: -98, name: EADDRINUSE", "Choose a free port"),
        ("RuntimeError: The server socket has failed to listen on any local network address.", "Choose a free port"),
        ("ValueError: port 30000 is used by a process already", "Choose another port"),
        ("ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED]", "Check HTTPS_PROXY"),
        ("OSError: We couldn't connect to 'https://example.com' to load this file", "The node can't reach"),
    ],
)
def test_a_network_error_that_is_not_between_ranks_gets_no_advice_on_ranks(message, remedy, explain):
    first = explain(raised(message)).findings[0]
    assert (first.cause, len(first.advice), first.advice[0][: len(remedy)]) == ("network-config", 1, remedy)


def test_ranks_that_cannot_reach_each_other_still_get_it(explain):
    first = explain(raised("RuntimeError: [gloo/transport/tcp/pair.cc:144] connect: No route to host")).findings[0]
    assert first.advice[-1] == "LAUNCHER firstfault doctor --collectives"
