"""The finding for a NaN or an infinity that mattered."""

from dataclasses import replace

from firstfault.core.report import Finding, Frame, Launch, OriginStep
from firstfault.core.sites import user_frame
from firstfault.sources.checks.arithmetic import reason_for
from firstfault.sources.checks.facts import Holds, Made, Nan

_REACHED = {
    "loss": "It reached the loss",
    "weights": "It reached the weights",
    "choice": "A choice was made from it",
    "host": "The job read it",
    "gradient": "It was in a gradient at the job's end",
    "test": "The job met it just before its end",
}
_CAME_FROM = {
    "found": "came in with a tensor that no recent operator wrote: from the data, a checkpoint or another library",
    "unwritten": "was in memory that no operator had written",
    "collective": "came out of a collective, so another rank made it or the sum overflowed",
}
_GAPS = "Part of its input was written by no operator, so the value may have been there already."


def nan_finding(nan: Nan) -> Finding:
    """Its launch is the operator that made the first."""
    made = nan.made
    what = "a NaN" if made.tensor.kinds & Holds.NAN else "an infinity"
    reason, advice = reason_for(nan)
    if made.kind in _CAME_FROM:
        summary = f"A{what[1:]} {_CAME_FROM[made.kind]}."
    else:
        inputs = " from finite inputs" if nan.inputs and not any(each.kinds for each in nan.inputs) else ""
        summary = f"{made.name} made {what}{inputs * nan.knows_inputs}{_phase(made)}."
    launch = _launch(made, nan.module)
    fused = {site: each.operator for each in reversed(nan.fused) if (site := user_frame(each.stack))}
    candidates = [OriginStep("written", site, f"its {fused[site]} is in this kernel") for site in reversed(fused)]
    if len(candidates) == 1:
        launch = replace(launch, site=candidates[0].site, forward_site=candidates[0].site if made.node else None)
    return Finding(
        "nan-or-infinity",
        "confirmed" if nan.knows_inputs and not fused and made.kind not in ("unwritten", "collective") else "likely",
        summary,
        launches=(launch,),
        step=made.step,
        mechanism="never-written" if made.kind == "unwritten" else None,
        why=" ".join(filter(None, (reason, f"{_REACHED[nan.end]}."))),
        origin=(*candidates, *_steps(nan)[bool(fused) :]),
        notes=() if nan.knows_inputs else (_GAPS,),
        advice=(advice,) if advice else (),
    )


def _phase(made: Made) -> str:
    if made.node:
        return ", in the backward pass"
    return ", in the optimizer" if any("/torch/optim/" in each.file for each in made.stack[:4]) else ""


def _site(made: Made) -> Frame | None:
    """In a backward pass it is the forward line, unless the user wrote the backward."""
    own = user_frame(made.stack)
    inner = made.stack[: made.stack.index(own)] if own else ()
    is_engines = not own or any(each.function == "_engine_run_backward" for each in inner)
    return (user_frame(made.forward) or own) if is_engines else own


def _launch(made: Made, module: str | None) -> Launch:
    site = _site(made)
    return Launch(
        made.name or "a tensor",
        site,
        made.stack,
        operator=made.name if "::" in made.name and made.kind != "launch" else None,
        module=module,
        autograd_node=made.node,
        forward_site=site if site == user_frame(made.forward) else None,
    )


def _steps(nan: Nan) -> tuple[OriginStep, ...]:
    tensor = nan.made.tensor
    holds = "NaN" if tensor.kinds & Holds.NAN else "inf" if tensor.kinds & Holds.PLUS_INFINITY else "-inf"
    told = (
        (nan.made, f"{tensor.dtype}{list(tensor.shape)} holds {holds}"),
        (nan.given, "the infinity is put in here"),
        (nan.became_nan, f"{nan.became_nan and nan.became_nan.name} makes a NaN of it"),
    )
    return tuple(OriginStep("written", _site(made), text, made.stack) for made, text in told if made)
