"""One rank is late, and the others gave up waiting."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    action="investigate",
    traits=Trait.WAITING | Trait.LATE_RANK | Trait.MAY_BE_HARDWARE | Trait.CHRONIC,
    meaning="""\
One rank did not reach a collective before the others' timeout. It may be doing work of its own, such as
preprocessing, evaluating or saving, or be stuck on storage, a lock or a data loader. The ranks that report the
timeout are the healthy ones; the late one is often silent. As a warning, it is a rank that holds the others up in
every step.""",
    confirm="""\
Compare "last enqueued" across ranks in the watchdog's messages: the late rank's is lowest. While the job hangs,
take each rank's stack with `py-spy dump --pid PID`.""",
    fix="""\
Do long one-rank work before the job starts, or raise `timeout` in `init_process_group`. If the late rank is stuck,
fix what its stack shows. If it is always on the same node, run `firstfault doctor` there.""",
    advice=("Look at the rank that did not report the timeout; if its work is legitimately long, raise the timeout.",),
    settle="py-spy dump --pid PID_OF_EACH_RANK",
    clues=r"barrier|main_process_first|wait_for_everyone|save_",
    signatures=(
        *sign(
            "PyTorch, c10d/ProcessGroupGloo.cpp",
            "failed to pass monitoredBarrier",
            pattern=r"Ranks? (?P<rank>\d+)[\d, ]* failed to pass",
            suspects="rank-died collective-mismatch",
            says="Rank {rank} did not reach a barrier in time.",
        ),
    ),
)
