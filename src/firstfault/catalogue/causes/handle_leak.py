"""Handles are created and never destroyed."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    traits=Trait.MEMORY_USE | Trait.CHRONIC,
    meaning="""\
Streams, events, library handles, descriptors or file descriptors are created at each step and not destroyed. Each
holds a little memory or a slot in a table, so the job fails after a fixed number of steps. Handles that are created
once and live until exit are no leak.""",
    confirm="""\
`firstfault run` counts live GPU handles by the line that created them. For files, watch `ls /proc/PID/fd | wc -l`
grow.""",
    fix="""\
Create the handle once and reuse it, or destroy it on every path, error paths included. If the count of open files
is high but steady, raise `ulimit -n`.""",
    advice=("Create the handle once and reuse it, or destroy it on every path.",),
)
