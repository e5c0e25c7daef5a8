"""The numbers that are fitted to scores: those that relit ships, or a gallery's calibration."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from relit.io.files import write_file
from relit.matching.engine.fusion import Fusion
from relit.matching.thresholds import Tail


@dataclass(frozen=True)
class Fitted:
    """`fusions` by the kind of cohort, and `tails` by the scale of scores.

    `measured_by` is the `Engine.measuring_identity` whose evidence they were fitted to.
    """

    fusions: dict[str, Fusion] = field(default_factory=dict)
    tails: dict[str, Tail] = field(default_factory=dict)
    measured_by: str = ""

    def __or__(self, other: Fitted) -> Fitted:
        return Fitted(self.fusions | other.fusions, self.tails | other.tails, self.measured_by)

    def to_dict(self) -> dict[str, Any]:
        return {
            "fusions": {name: each.to_dict() for name, each in self.fusions.items()},
            "tails": {scale: asdict(each) for scale, each in self.tails.items()},
            "measured_by": self.measured_by,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Fitted:
        return cls(
            {name: Fusion.from_dict(each) for name, each in fields["fusions"].items()},
            {scale: Tail(**each) for scale, each in fields["tails"].items()},
            fields["measured_by"],
        )

    def write(self, path: Path) -> None:
        write_file(path, json.dumps(self.to_dict()).replace("}, ", "},\n").encode() + b"\n")
