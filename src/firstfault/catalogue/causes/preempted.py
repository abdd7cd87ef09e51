"""Something outside the job stopped it."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import proof, sign

CAUSE = Cause(
    title="stopped from outside",
    action="retry",
    traits=Trait.STOP,
    meaning="""\
The job did not fail by itself. A scheduler preempted it or ended it at its time limit, a node was drained, someone
cancelled it, or its terminal closed. The tracebacks and broken connections that follow are the job's reaction to
the signal.

If the job had stopped making progress long before, the stop only ended a hang.""",
    confirm="""\
Ask the scheduler: `sacct -j JOB -o JobID,State,Elapsed,Timelimit` or `kubectl describe pod`.""",
    fix="""\
Resume from a checkpoint. Ask for more time, or for a signal ahead of the limit (`sbatch --signal`) and save on it.
Start long jobs under `tmux` or a scheduler: torchrun handles SIGHUP itself, so `nohup` does not protect it.""",
    advice=("Run the job again from its last checkpoint, with a longer time limit if it reached one.",),
    settle="sacct -j JOB -o JobID,State,Elapsed,Timelimit",
    leads_to=("rank-died",),
    signatures=(
        *proof("Slurm, slurmstepd", "DUE TO PREEMPTION", says="Slurm preempted the job."),
        *sign(
            "Slurm, slurmstepd",
            "DUE TO TIME LIMIT",
            suspects="straggler",
            says="Slurm ended the job at its time limit.",
        ),
        *sign("Slurm, slurmstepd", "DUE TO JOB REQUEUE", says="Slurm stopped the job to requeue it."),
        *sign(
            "Slurm, slurmstepd",
            "CANCELLED AT",
            pattern=r"\*\*\* JOB ",
            unless="DUE TO (?!SIGNAL)",
            says="The job was cancelled in Slurm.",
        ),
        *sign(
            "Slurm, sacct and scontrol",
            "PREEMPTED",
            "CANCELLED",
            "DEADLINE",
            "TIMEOUT ",
            pattern=r"(?-i:(?:^\d[\d_]*[\s|].*[\s|]|State[=:] ?)(?P<state>PREEMPTED|CANCELLED|TIMEOUT"
            r"|DEADLINE)(?:\+| by \d+)?(?:[\s|]+(?:\d|\(exit|Reason)|\|?$))",
            says="Slurm gives the job's state as {state}.",
        ),
        *sign(
            "Slurm, sacct --parsable", "|TIMEOUT", pattern=r"^\d[\d_]*\|", says="Slurm ended the job at its time limit."
        ).also("Slurm, salloc", "has exceeded its time limit and its allocation"),
        *sign(
            "submitit, core/job_environment.py",
            "this job is preempted",
            "this job is timed-out",
            says="Slurm signalled the job to stop, for preemption or at its time limit.",
        ).also("Lightning, signal_connector.py", "handling auto-requeue signal"),
        *sign(
            "PBS and LSF",
            "job killed: walltime",
            "TERM_RUNLIMIT",
            "TERM_PREEMPT",
            "TERM_OWNER",
            says="The scheduler ended the job.",
        ).also(
            "Kubernetes, Kueue and Volcano",
            "Preempted to accommodate",
            "Job was active longer than",
            "because of preempt",
        ),
        *sign(
            "torchrun, elastic/agent/server/api.py",
            "death signal, shutting down workers",
            "got signal: ",
            pattern=r"Received (?P<signal>[\w.]+) death|got signal: (?P<number>\d+)",
            vague=True,
            says="The launcher was sent a signal from outside.",
        ),
        *sign(
            "torchrun, elastic/multiprocessing/api.py",
            "got signal: 1",
            "Received 1 death",
            "SIGHUP death",
            pattern=r"signal: 1$|Received (?:1|Signals.SIGHUP) death",
            says="The launcher got SIGHUP: its terminal was closed.",
            remedy="Start the job under tmux, setsid or a scheduler: nohup does not protect torchrun.",
        ),
        *sign(
            "CPython",
            "KeyboardInterrupt",
            pattern=r"^KeyboardInterrupt\b",
            suspects="straggler",
            says="The job was interrupted with Ctrl-C or SIGINT.",
        ),
        *sign(
            "Kubernetes, pod status and events",
            "Preempted by",
            "Preempted in order to admit",
            "PreemptionByScheduler",
            "TerminationByKubelet",
            "EvictionByEvictionAPI",
            "DeletionByTaintManager",
            "in response to imminent node shutdown",
            "was active on the node longer than the specified deadline",
            says="Kubernetes stopped the pod.",
        ),
        *sign(
            "Kubernetes, pod status",
            "Evicted",
            pattern=r"(?-i:reason\W+Evicted|Reason\W+Evicted|\d/\d\s+Evicted)",
            vague=True,
            says="Kubernetes evicted the pod.",
        ),
        *sign(
            "Amazon EC2, Google Compute Engine and Ray",
            "Spot instance interruption",
            "Instance was preempted",
            "compute.instances.preempted",
            "node was preempted",
            says="The cloud provider took the machine back.",
        ),
        *sign("Lightning, signal_connector.py", "Received SIGTERM: 15", vague=True, says="The job was sent SIGTERM."),
        *sign(
            "Lightning, trainer/call.py",
            "Detected KeyboardInterrupt",
            says="The job was interrupted with Ctrl-C or SIGINT.",
        ),
        *sign(
            "PyCharm",
            "interrupted by signal 2: SIGINT",
            says="The job was interrupted with SIGINT.",
        ),
        *sign(
            "vLLM's handler for SIGTERM",
            "KeyboardInterrupt: terminated",
            "KeyboardInterrupt: MQLLMEngine terminated",
            says="The server was sent SIGTERM before it was ready.",
            remedy="On Kubernetes, a probe probably ran out: raise the startup or liveness probe's failureThreshold "
            "or initialDelaySeconds.",
        ),
        *sign(
            "Kubernetes, kubelet events",
            "probe, will be restarted",
            pattern=r"failed (?P<kind>\w+) probe",
            action="fix",
            says="Kubernetes restarted the container because its {kind} probe failed.",
            remedy="If the model only loads slowly, raise the {kind} probe's failureThreshold or initialDelaySeconds.",
        ),
    ),
)
