"""What a check gives back, and how a list of them becomes a report."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from firstfault import catalogue
from firstfault.core.claim import Basis, Claim, Context, Defect, Fate
from firstfault.core.report import Check, Confidence, Evidence, Finding, Report, Version
from firstfault.verdict.resolver import resolve

_NODE = re.compile(r"(?:(?<=NodeName=)|(?<=--exclude=)|(?<=srun -w ))NODE\b")
DRAIN = "Drain the node until it is repaired: scontrol update NodeName=NODE State=DRAIN Reason=firstfault"


@dataclass(frozen=True)
class Fix:
    host: str
    docker: str
    slurm: str

    @classmethod
    def of_host(cls, text: str) -> Fix:
        """For what only the machine's administrator can change."""
        return cls(text, "Do that on the host, not in the container, and then start the container again.", DRAIN)

    @classmethod
    def of_python(cls, text: str) -> Fix:
        """For the job's own packages."""
        return cls(
            text,
            "Make the same change in the image, or start from an image that needs none.",
            "Make the same change in the environment that the job script activates, and check what `module load` adds.",
        )

    @classmethod
    def of_variable(cls, name: str, text: str) -> Fix:
        return cls(
            text,
            f"Set it with docker run -e {name}=..., by what the container sees, which can differ from the host.",
            f"Set {name} in the job script, by what the compute nodes have: sbatch copies the login node's variables.",
        )


@dataclass(frozen=True)
class Result:
    check: Check
    finding: Finding | None = None

    def amended(self, *evidence: Evidence, **changes: Any) -> Result:
        """With further evidence for its finding, and other values in the finding's fields."""
        assert self.finding
        return Result(self.check, replace(self.finding, evidence=self.finding.evidence + evidence, **changes))

    def at(self, host: str | None, rank: int | None = None) -> Result:
        finding = self.finding
        if finding:
            # A host's name can come from somebody else's copy, and these commands are there to be pasted.
            node = shlex.quote(host.partition(".")[0]) if host else "NODE"
            advice = tuple(_NODE.sub(lambda _: node, line) for line in finding.advice)
            finding = replace(finding, host=host, rank=rank, advice=advice)
        return Result(replace(self.check, host=host), finding)


@dataclass(frozen=True)
class Topic:
    """One check's name, the value that it wants to see, and the cause that another value points to."""

    name: str
    wanted: str | None = None
    cause: str = ""

    def but(self, **changes: str) -> Topic:
        return replace(self, **changes)

    def passed(self, seen: str) -> Result:
        return Result(Check(self.name, "passed", seen, self.wanted))

    def skipped(self, why: str) -> Result:
        return Result(Check(self.name, "skipped", why, self.wanted))

    def warning(self, seen: str, summary: str, fix: Fix, source: str, sure: Confidence = "confirmed") -> Result:
        return self.failed(seen, summary, fix, source, sure, warns=True)

    def failed(
        self, seen: str, summary: str, fix: Fix, source: str, sure: Confidence = "confirmed", *, warns: bool = False
    ) -> Result:
        """`source` is where the value was read. With `warns` it is only a warning."""
        evidence = (Evidence(source, None, f"{self.name}: {seen}; wanted: {self.wanted}"),)
        advice = f"Host: {fix.host}", f"Docker: {fix.docker}", f"Slurm: {fix.slurm}"
        action = catalogue.get(self.cause).action
        finding = Finding(self.cause, sure, summary, action=action, evidence=evidence, advice=advice)
        return Result(Check(self.name, "warning" if warns else "failed", seen, self.wanted), finding)


def report_of(results: Sequence[Result], versions: Iterable[Version], *, conclusive: bool) -> Report:
    """Without a fault, only a `conclusive` examination is healthy."""
    checks = tuple(each.check for each in results)
    claims: list[Claim] = [
        Fate(Basis.PREFLIGHT, "succeeded" if conclusive else "unseen"),
        Context(Basis.PREFLIGHT, versions=tuple(dict.fromkeys(versions)), checks=checks),
    ]
    for order, each in enumerate(results):
        if each.finding:
            claims.append(Defect(Basis.PREFLIGHT, each.finding, each.check.status == "failed", order=order))
    return resolve(claims)
