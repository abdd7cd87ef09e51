"""The job exited with an error, and nothing shows why."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    title="exit with an error",
    action="investigate",
    traits=Trait.BARE_EXIT,
    meaning="""\
The job's exit status was not 0, but it left no traceback, no known message and no fault on a GPU. Programs end so
when they refuse their arguments or their input, and test runners when a test fails. A job that ends itself with a
signal, as `kill 0` does, counts too.""",
    confirm="""\
The evidence is the last that the job printed. Its whole output is in the run's folder.""",
    fix="""\
Act on the job's own message. If it printed none, look for a log file of its own, and give that to `firstfault explain`
together with the run's folder.""",
    advice=("Read the job's last lines. If it keeps a log of its own, give that to `firstfault explain` too.",),
    settle="firstfault explain RUN_FOLDER JOB_LOG",
)
