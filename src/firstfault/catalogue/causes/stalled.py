"""The job is alive and makes no progress."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    action="investigate",
    traits=Trait.WAITING,
    meaning="""\
The job is alive, but has made no progress for much longer than its steps take, and waits for no collective or
kernel. A data loader, a lock or a dead mount is the usual reason.""",
    confirm="""\
Read the stacks in the report, or take them with `py-spy dump --pid PID`, of the loader's workers too.""",
    fix="""\
Fix what the innermost frame waits for. Give reads over the network a timeout, and start loader workers with `spawn`
if the parent holds locks when it forks.""",
    advice=("Look at what the innermost frame waits for: a data loader, a lock, or storage that does not answer.",),
    settle="py-spy dump --pid PID",
)
