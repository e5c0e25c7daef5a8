"""What verifying and identifying return. A result is true only on a match."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Verification:
    """`reason` says why a photo was not acquired, or why there is no threshold to pass."""

    decision: Literal["match", "no_match", "not_acquired"]
    subject: str
    score: float | None = None
    threshold: float | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.decision == "match"

    def __str__(self) -> str:
        figures = {"score": self.score, "threshold": self.threshold}
        known = ", ".join(f"{name} {x:.3f}" for name, x in figures.items() if x is not None)
        decision = self.decision.replace("_", " ") + ("" if self.score is None else f" ({known})")
        return f"{decision}: {self.reason}" if self.reason else decision

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Candidate:
    """`threshold` is what this person's score had to reach in this search."""

    subject: str
    score: float
    threshold: float | None

    def __bool__(self) -> bool:
        return self.threshold is not None and self.score >= self.threshold


@dataclass(frozen=True)
class Identification:
    """`subject` is None unless there is a match, and `candidates` come best first.

    `extrapolated` marks a search whose rate is rarer than the impostor scores behind it can show.
    `also` names any other people who match, as a twin would.
    """

    decision: Literal["match", "unknown", "not_acquired"]
    subject: str | None = None
    candidates: tuple[Candidate, ...] = ()
    extrapolated: bool = False
    reason: str | None = None
    also: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.decision == "match"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
