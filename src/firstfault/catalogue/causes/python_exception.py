"""An ordinary exception ended a process."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    title="Python exception",
    traits=Trait.VARIED | Trait.EXCEPTION | Trait.PROBED,
    meaning="""\
The program's own error ended one process: an exception, or a last error line, that points to no other cause. In a
distributed job the other ranks then lose their connections or time out, and the launcher adds a traceback of its
own, so the one that matters is easy to miss.""",
    confirm="""\
Read the traceback that the report quotes. Unlike that of a CUDA error, its line is the right one. If the log shows
only the launcher's summary, look in the failing rank's own log, or run on a single GPU.""",
    fix="""\
Correct the code or the input at that line. With torchrun, decorate `main` with
`torch.distributed.elastic.multiprocessing.errors.record` to get the traceback into the launcher's summary.""",
    advice=("Start from this error's own line: it is the first that the log shows, and later ones follow from it.",),
)
