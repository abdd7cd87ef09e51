"""Settings contradict each other, the model or the launch."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    traits=Trait.VARIED,
    meaning="""\
A library checked its settings and refused them: they contradict each other, the model, the checkpoint, or the number
of processes that were started. It fails the same way every time.""",
    confirm="""\
Find the setting that the message names in the command line, the configuration files and the environment.""",
    fix="""\
Change that setting. Parallel sizes must multiply to the number of ranks, and divide the model's heads and layers.""",
    advice=("Compare the settings with the model and the launch: it will fail the same way until one changes.",),
    settle="COMMAND --help",
    signatures=(
        *sign(
            "CPython, argparse",
            "error: unrecognized arguments",
            "error: the following arguments are required",
            "error: argument ",
            "error: ambiguous option",
            pattern=r"^\S+: error: (?P<what>.{1,200})",
            remedy="Correct that argument. If it is spelt right, it belongs to another version of the program.",
            says="The program refused its command line: {what}",
        ),
        *sign(
            "vLLM, v1/worker/gpu and platforms/interface.py",
            "UVA is not available",
            says="vLLM needs pinned memory, which is turned off, as it is by default under WSL 2.",
            remedy="Under WSL 2, set VLLM_WSL2_ENABLE_PIN_MEMORY=1.",
        ),
        *sign(
            "TensorRT-LLM, runtime/worldConfig.cpp",
            "mpiSize == tp * pp",
            "!= Runtime world size",
            says="The engine was built for another number of ranks than were started.",
            remedy="Start it with mpirun -n N (or --world_size N), where N is the engine's tp_size times its pp_size.",
        ),
        *sign(
            "Slurm, sbatch and srun",
            "Batch job submission failed",
            "Unable to allocate resources",
            "Unable to create step for job",
            pattern=r"(?:failed|resources|job \d+): (?P<why>.{1,120})",
            says="Slurm refused the request: {why}",
            remedy="Fit --nodes, --ntasks, --gres, --mem and the partition to what sinfo lists and the allocation "
            "holds.",
        ),
        *sign(
            "Open MPI, rmaps",
            "There are not enough slots available",
            says="mpirun was asked for more processes than it has slots.",
            remedy="List the slots in a hostfile, lower -np, or pass --oversubscribe.",
        ),
        *sign(
            "Open MPI, help-ess-base.txt",
            "OMPI was not built with SLURM",
            says="This Open MPI cannot be started by srun.",
            remedy="Use srun --mpi=pmix (or pmi2), or start the job with mpirun.",
        ),
        *sign(
            "Slurm, slurmstepd",
            "error: execve(): ",
            pattern=r"execve\(\): (?P<name>\S+): (?:No such file|Not a dir|Exec format)",
            suspects="library-mismatch",
            says="Slurm could not run {name}.",
            remedy="Put {name} on the job's PATH on every node: activate its environment or load its module in the "
            "script, or give its full path.",
        ),
        *sign(
            "Open MPI, help-orterun.txt",
            "was unable to find the specified executable",
            "was unable to launch the specified application",
            says="mpirun could not run the program.",
            remedy="Give the program's full path, and check that it exists on every node.",
        ),
        *sign(
            "Ray, autoscaler, and Kubernetes, the scheduler",
            "No available node types can fulfill resource request",
            "Insufficient nvidia.com/gpu",
            last=True,
            says="The log ends while the job waits for resources that no node has.",
            remedy="Ask for no more GPUs and CPUs than a node has free (ray status, kubectl describe node).",
        ),
        *sign(
            "NCCL, src/enqueue.cc",
            "no algorithm/protocol available",
            says="No algorithm that NCCL may use can run this collective.",
            remedy="Unset NCCL_ALGO and NCCL_PROTO.",
        ),
        *sign(
            "Slurm, sbatch, through which sites print notices too",
            "sbatch: error: ",
            pattern=r"error: (?P<why>.{1,160})",
            unless=r"timed out|contact slurm",
            last=True,
            says="Slurm refused the request: {why}",
        ),
        *sign(
            "CPython, Modules/main.c",
            "t open file ",
            pattern=r"^\S*python[\d.]*(?:\.exe)?: (?P<what>.{1,200})",
            says="Python could not start the program: {what}",
            remedy="Check the script's path: on every node, inside the container, and from the working directory.",
        ),
    ),
)
