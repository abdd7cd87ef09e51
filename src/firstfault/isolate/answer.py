"""What a search found. Its JSON form is a public contract: add to it, never rename or remove."""

import dataclasses
from dataclasses import dataclass, field
from typing import Literal

SCHEMA_VERSION = 1

Values = dict[str, str]
Result = Literal["failed", "passed", "other-failure", "timed-out", "unknown"]
"""Of one trial, or of all the trials of a case."""


@dataclass(frozen=True)
class Seen:
    """A failure, and how many trials ended with it."""

    cause: str
    """An id from the catalogue, `timeout`, or `exit-status` for a failure that was not diagnosed."""
    summary: str
    trials: int
    settings: Values
    """Of one of those trials."""
    folder: str | None
    """Where one of them left its recording and report."""
    confidence: str | None
    """Of the diagnosis."""
    site: str | None


@dataclass(frozen=True)
class Span:
    """The failing integers of a range, with both ends included, and the nearest that were seen to pass."""

    low: int
    high: int
    passes_below: int | None
    passes_above: int | None


@dataclass(frozen=True)
class Clause:
    """One condition that is enough for the failure."""

    condition: dict[str, list[str]]
    """Each setting that matters, with its failing values. For a range, the two ends of those that fail."""
    ranges: dict[str, Span]
    combinations: int
    """How many fit the condition."""
    tested: int
    """How many of the combinations were seen to fail. The rest are inferred."""


@dataclass(frozen=True)
class Change:
    """One setting, changed alone."""

    name: str
    value: str
    result: Result


@dataclass(frozen=True)
class SwitchResult:
    """The failing trial, repeated with one of `--switches`. `environment` and `by_hand` say how to do the same."""

    name: str
    title: str
    result: Result
    implies: str
    environment: Values
    by_hand: str | None


@dataclass(frozen=True)
class Tested:
    """One combination, and how many of its trials ended in each way."""

    settings: Values
    switch: str | None
    failed: int
    passed: int
    other: int
    timed_out: int


@dataclass(frozen=True)
class Answer:
    """What `isolate` found. The values of settings are strings."""

    outcome: Literal["isolated", "no-failure", "incomplete"]
    trials: int
    resumed: int
    """How many of the trials came from the journal."""
    journal: str
    """Its path."""
    tested: list[Tested]
    other_failures: list[Seen]
    parametrize: str | None = None
    """The cases, as a `pytest.mark.parametrize` block."""
    explored: int | None = None
    """The size of the covering set."""
    failure: Seen | None = None
    condition: dict[str, list[str]] = field(default_factory=dict)
    """The first of `conditions`."""
    conditions: list[Clause] = field(default_factory=list)
    more_conditions: bool = False
    """Whether it also failed outside all of them."""
    irrelevant: list[str] = field(default_factory=list)
    """The settings that don't matter."""
    undetermined: list[str] = field(default_factory=list)
    """Those whose other values gave no verdict."""
    avoided_by: list[Change] = field(default_factory=list)
    """Single changes that passed."""
    inconclusive: list[Change] = field(default_factory=list)
    """Single changes that gave no verdict."""
    passed_outside: int = 0
    """How many combinations outside all the conditions were tried and passed."""
    switches: list[SwitchResult] = field(default_factory=list)
    flaky: bool = False
    failure_rate: float | None = None
    """The estimated chance that a trial shows the failure, where it can."""
    confidence: float | None = None
    """That no pass on which the answer rests was luck."""

    def to_dict(self) -> dict[str, object]:
        return {"schema": SCHEMA_VERSION, **dataclasses.asdict(self)}
