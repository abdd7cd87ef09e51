"""Part of the evidence is missing. Only ever a warning."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    action="investigate",
    traits=Trait.GAP,
    meaning="""\
Some of the evidence could not be read: a recording is cut short or corrupt, a process ran unrecorded, or a log went
past a limit. The report rests on what was left. It may have missed an earlier fault, and finding nothing does not
show that all was well.""",
    confirm="""\
The warning names the file or the process, and what was left out.""",
    fix="""\
Copy the file again if it was cut in transfer, unpack or split a log that is past a limit, or run the job again with
`firstfault run` around the command that starts the processes.""",
    advice=("Read the verdict with care: an earlier fault may be in the part that is missing.",),
)
