"""What verifying and identifying return. A result is true only on a match."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from relit.matching.engine.quality import Quality

type Box = tuple[int, int, int, int]
"""x, y, width and height, in the pixels of the upright photo at its full size."""


@dataclass(frozen=True)
class HeadPose:
    """In degrees: `yaw` to the viewer's right, `pitch` up, and `roll` clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What an attempt showed, whoever is enrolled. Of a clip, it describes the best frame.

    `live` is None unless it was asked for and could be judged. `faces` has every face's box, from
    the left. `advice` says what the person could change, and `frames` how many frames were used.
    """

    live: bool | None = None
    box: Box | None = None
    pose: HeadPose | None = None
    quality: Quality | None = None
    faces: tuple[Box, ...] = ()
    advice: str | None = None
    frames: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with the answer ahead of what was observed."""
        fields = asdict(self)
        observed = {name: fields.pop(name) for name in Observation.__dataclass_fields__}
        return fields | observed


@dataclass(frozen=True)
class Verification(Observation):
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


@dataclass(frozen=True)
class Candidate:
    """`threshold` is what this person's score had to reach in this search."""

    subject: str
    score: float
    threshold: float | None

    def __bool__(self) -> bool:
        return self.threshold is not None and self.score >= self.threshold


@dataclass(frozen=True)
class Identification(Observation):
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
