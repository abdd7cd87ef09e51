"""A process crashed in compiled code on the host."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    action="investigate",
    traits=Trait.CRASH | Trait.GENERIC | Trait.MAY_BE_HARDWARE,
    meaning="""\
A process died of a segmentation fault, an abort or an illegal instruction on the CPU. Extensions built for another
version of the framework, two copies of one library, and use after free are common reasons. An abort that follows a
CUDA or NCCL error is only that error's last step.""",
    confirm="""\
`firstfault run` shows the crashing thread's native and Python stacks, and whether a GPU call failed first. Without
it, use `PYTHONFAULTHANDLER=1` or `gdb --args COMMAND`.""",
    fix="""\
Rebuild or update the library in the innermost frames, and check it with `firstfault doctor`. For an illegal
instruction, install a build that this CPU supports.""",
    advice=("Get the stack of the crash with PYTHONFAULTHANDLER=1 or gdb, and check the innermost library's version.",),
    signatures=(
        *sign(
            "The shell, CPython's faulthandler, MPI and Slurm",
            "Segmentation fault",
            "SIGSEGV",
            "Windows fatal exception: access violation",
            "segfault at",
            "0xC0000005",
            unless=r"potential root causes|common causes include|could be caused by|\bif\b"
            r"|handlers? (?:enabled )?(?:for|installed)|(?:install|regist)\w* .*handler",
            suspects="library-mismatch",
            says="A process died of a segmentation fault.",
        )
        .also(
            "torchrun, DeepSpeed and multiprocessing, exit codes",
            "exitcode",
            "exit code",
            "return code",
            "exit status",
            pattern=r"(?:code|status)\W{1,5}(?:-11|139|-1073741819|3221225477)\b",
        )
        .also(
            "TensorFlow, Triton Inference Server and UCX, signal handlers",
            "received signal",
            "caught signal",
            "Signal (",
            pattern=r"signal \(?11\b",
        ),
        *sign(
            "The shell and CPython's faulthandler",
            "Illegal instruction",
            "Floating point exception",
            "SIGILL",
            "SIGFPE",
            pattern=r"core dumped|Fatal Python|signal|^(?:Illegal instruction|Floating point exception)$",
            unless="cuda|warp",
            suspects="library-mismatch",
            says="A process died of an illegal instruction or an arithmetic fault on the CPU.",
        ).also(
            "torchrun, DeepSpeed and multiprocessing, exit codes",
            "exitcode",
            "exit code",
            "return code",
            "exit status",
            pattern=r"(?:code|status)\W{1,5}(?:-4|-8|132|136)\b",
        ),
        *sign(
            "The GNU C library, malloc checks",
            "double free or corruption",
            "free(): invalid",
            "free(): double free",
            "corrupted size vs. prev_size",
            "corrupted double-linked list",
            "malloc(): ",
            "munmap_chunk(): invalid pointer",
            "stack smashing detected",
            suspects="library-mismatch",
            says="The C library found the process's memory corrupted.",
        ),
    ),
)
