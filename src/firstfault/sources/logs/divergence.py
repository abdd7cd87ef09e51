"""Decides from a job's losses and gradient norms whether it has diverged. It does no I/O."""

import math
from dataclasses import dataclass

from firstfault.sources.logs.printed_scalars import Kind, Scalar

# A loss scaler starts high and halves its scale at each overflow, so many gradients in a row can be infinite.
_SKIPPED_STEPS = 32
_SPARSEST = 500
"""In steps. A scaler doubles its scale every 1,000 or 2,000, and may overflow each time."""


@dataclass
class Streak:
    """Bad values of one name, with no good one between or after them."""

    first: Scalar
    last: Scalar
    count: int = 1
    steady: int = 1
    """How many of the last came at one interval."""
    interval: int | None = None
    losses_since: int = 0

    def extend(self, scalar: Scalar) -> None:
        """A job may print the norm only when it overflows. Then the steps are uneven, or losses come without it."""
        interval = None if scalar.step is None or self.last.step is None else scalar.step - self.last.step
        is_steady = self.losses_since <= 1 if interval is None else interval == self.interval and interval <= _SPARSEST
        self.steady = self.steady + 1 if is_steady else 2
        self.last, self.count, self.interval, self.losses_since = scalar, self.count + 1, interval, 0

    @property
    def is_past_any_scaler(self) -> bool:
        """Steps that the log doesn't show prove nothing: they may all have been good."""
        return self.steady >= _SKIPPED_STEPS

    @property
    def summary(self) -> str:
        first = self.first
        what = "NaN" if math.isnan(first.value) else "infinite"
        when = "" if first.step is None else f" at step {first.step}"
        when += "" if first.epoch is None else f" of epoch {first.epoch}"
        return f"The {first.kind} became {what}{when}, and stayed so."


class Divergence:
    """Takes one process's scalars in the order of their steps."""

    def __init__(self, patience: int = 3) -> None:
        """It takes `patience` bad values in a row."""
        self._patience = patience
        self._streaks: dict[tuple[Kind, str], Streak] = {}
        self._zero_losses = 0

    def add(self, scalar: Scalar) -> None:
        key = (scalar.kind, scalar.name)
        streak = self._streaks.get(key)
        if math.isfinite(scalar.value):
            # A finite whole clears its terms, but a finite term does not clear the whole.
            self._streaks = {
                (kind, name): each
                for (kind, name), each in self._streaks.items()
                if kind != scalar.kind or (scalar.name and not name)
            }
        elif streak is None:
            self._streaks[key] = Streak(scalar, scalar)
        elif scalar.step is None or scalar.step != streak.last.step:  # Bars are redrawn, and ranks repeat each other.
            streak.extend(scalar)
        if key == ("loss", ""):
            self._zero_losses = self._zero_losses + 1 if scalar.value == 0 else 0
            for each in self._streaks.values():
                each.losses_since += 1

    @property
    def streaks(self) -> list[Streak]:
        """Those that no good value has ended, earliest first."""
        return list(self._streaks.values())

    @property
    def in_doubt(self) -> bool:
        """Whether the last value of some name was bad."""
        return bool(self._streaks)

    @property
    def verdict(self) -> Streak | None:
        """The earliest streak, if the job has diverged as of the last value."""
        # Transformers' Trainer leaves NaN losses out of its mean, which is then exactly 0.
        hidden = self._zero_losses >= self._patience
        streaks = [streak for streak in self._streaks.values() if streak.count >= self._patience]
        diverged = any(hidden or streak.first.kind == "loss" or streak.is_past_any_scaler for streak in streaks)
        return streaks[0] if diverged else None
