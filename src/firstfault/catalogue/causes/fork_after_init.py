"""A forked child used CUDA after its parent had initialised it."""

from firstfault.catalogue.cause import Cause
from firstfault.catalogue.signature import hint, proof, sign

CAUSE = Cause(
    title="fork after CUDA initialisation",
    meaning="""\
CUDA does not survive `fork`. Once a process has initialised it, which even a query for the number of devices can
do, every CUDA call in a forked child fails, usually with "initialization error". Data loader workers and
`multiprocessing` pools fork by default on Linux.""",
    confirm="""\
The failure is in a child process and goes away with `num_workers=0` or the `spawn` start method. `firstfault run`
shows the parent's first CUDA call.""",
    fix="""\
Use `multiprocessing.set_start_method("spawn")`, keep GPU tensors out of data sets and collate functions, or fork
before anything touches CUDA.""",
    advice=("Start child processes with the spawn method, or keep CUDA out of the parent until after the fork.",),
    leads_to=("native-crash",),
    clues=r"fork|multiprocessing|_worker_loop",
    signatures=(
        *proof(
            "PyTorch, torch/cuda/__init__.py",
            "Cannot re-initialize CUDA in forked subprocess",
            says="A forked child used CUDA after its parent had initialised it.",
        ).also("Numba, cuda/cudadrv/driver.py", "CUDA initialized before forking"),
        *sign(
            "CUDA, error 3 in a child process",
            "initialization error",
            "cudaErrorInitializationError",
            "CUDA_ERROR_NOT_INITIALIZED",
            pattern="cuda",
            near=r"(?<!got )fork|multiprocessing|DataLoader worker|_worker_loop|Process Process-|billiard|celery"
            r"|gunicorn"
            r"|concurrent.futures",
            says="CUDA failed to initialise in a child process, as it does after a fork.",
        ),
        *hint("JAX, jax/_src/xla_bridge.py", "os.fork() was called", says="The process forked after JAX had started."),
        *sign(
            "PyTorch, torch/csrc/autograd/engine.cpp",
            "in combination with fork-based multiprocessing",
            says="A forked child ran a backward pass after its parent had.",
        ),
        *sign(
            "Lightning and Accelerate, their launchers",
            "new processes if CUDA is already initialized",
            "could create a forked subprocess",
            says="The program used CUDA before it forked its workers.",
        ),
    ),
)
