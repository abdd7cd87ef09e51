"""Calls that were given a dead handle, one that was never created, or another GPU's."""

from firstfault.core.report import Confidence, Finding
from firstfault.core.sites import at, user_frame
from firstfault.sources.memory.facts import Ledger, Misuse
from firstfault.sources.memory.wording import fact, located, titled

_LIBRARIES = ("cudnn", "cublas", "curand")
_MADE_UNSEEN = ("stream", "event", "cuDNN backend descriptor")
"""The driver and cuDNN make these for themselves too, perhaps at a dead one's address."""
_ADVICE = {
    "never-created": "Check the status of every create call, start each handle as null, and destroy only what was "
    "created.",
    "destroyed": "Keep it alive for as long as anything uses it, and set every copy to null when it is destroyed.",
    "other-device": "Keep one for each GPU, and create it while that GPU is the current device.",
}
_DEAD_STREAM = (
    "Before a stream's owner, such as a data pipeline, is rebuilt or deleted, move every handle and tensor that uses "
    "the stream to a live one."
)


def is_certain(misuse: Misuse) -> bool:
    """Whether it is wrong, however the job fared. A call that is still under way settles nothing."""
    if misuse.problem == "other-device" or misuse.result:
        return True
    by_driver = not misuse.call.startswith(_LIBRARIES)
    made_unseen = misuse.kind in _MADE_UNSEEN and (by_driver or misuse.kind != "stream")
    return misuse.result == 0 and misuse.problem == "destroyed" and not made_unseen


def describe(misuse: Misuse) -> str:
    """What the call was given, as a clause."""
    kind = misuse.kind + ("'s states" if misuse.problem == "other-device" and "descriptor" in misuse.kind else "")
    thing = f"{'an' if kind[0] == 'e' else 'a'} {kind}"
    given = f"{misuse.call}{at(user_frame(misuse.stack))} was given"
    if misuse.kind == "stream" and misuse.call.startswith(_LIBRARIES) and "SetStream" not in misuse.call:
        thing = "a handle set to a stream"
    if misuse.problem == "other-device":
        return f"{given} {thing} of GPU {misuse.own_device}, for work on GPU {misuse.device}"
    if misuse.problem == "destroyed":
        return f"{given} {thing} that had been destroyed{at(user_frame(misuse.destroyed))}"
    fate = "was never created" if misuse.problem == "never-created" else "is not known to exist"
    return f"{given} {thing} that {fate} ({misuse.handle:#x})"


def outcome(misuse: Misuse, *, ended: bool) -> str:
    """How the call went, as a clause."""
    if misuse.result is None:
        return "the process died in that call" if ended else "the call has not returned"
    return f"the call returned status {misuse.result}" if misuse.result else "the call reported no error"


def misuse_finding(ledger: Ledger, misuse: Misuse, confidence: Confidence) -> Finding:
    """As a finding or a warning."""
    site = user_frame(misuse.stack)
    times = f", {misuse.count:,} times" if misuse.count > 1 else ""
    how = outcome(misuse, ended=ledger.ended)
    advice = _ADVICE.get(misuse.problem, _ADVICE["never-created"])
    found = Finding(
        "wrong-device" if misuse.problem == "other-device" else "invalid-handle",
        confidence,
        f"{describe(misuse)}, and {how}.",
        site=site,
        evidence=(fact(ledger, f"{misuse.call} on {misuse.kind} {misuse.handle:#x}{times}", misuse.at.time, site),),
        advice=(_DEAD_STREAM if (misuse.kind, misuse.problem) == ("stream", "destroyed") else advice,),
        stacks=(*titled("it was destroyed at", misuse.destroyed), *titled("it was created at", misuse.made)),
    )
    return located(ledger, misuse.own_device if misuse.device < 0 else misuse.device, found)
