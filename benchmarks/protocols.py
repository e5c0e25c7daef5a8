"""The protocols that relit is measured on: who is enrolled from what, and which photos probe."""

import argparse
from dataclasses import dataclass
from pathlib import Path

RESULTS = Path(__file__).resolve().parent / "results"
DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Protocol:
    """Three lists, each relative to the data folder."""

    name: str
    enrolment: str
    peer_enrolment: str | None
    """The photos that a 2D recogniser enrols instead. None where only shape is enrolled."""
    probes: str

    @property
    def slug(self) -> str:
        return self.name.replace(" ", "-")

    def score_file(self, system: str) -> Path:
        return RESULTS / f"{self.slug}.{system}.csv"


PROTOCOLS = {
    protocol.slug: protocol
    for protocol in (
        Protocol("yale", "yale/enroll.csv", "yale/enroll-photo.csv", "yale/probes.csv"),
        Protocol("yale far", "yale/enroll.csv", "yale/enroll-photo.csv", "yale/probes-far.csv"),
        Protocol("london", "london/enroll.csv", "london/enroll.csv", "london/probes.csv"),
        Protocol("london hard", "london/enroll.csv", "london/enroll.csv", "london/probes-hard.csv"),
        Protocol("pointing", "pointing/enroll.csv", "pointing/enroll.csv", "pointing/probes.csv"),
        Protocol("kinect", "kinect/enroll.csv", "kinect/enroll-photo.csv", "kinect/probes.csv"),
        Protocol("yale shape", "yale/enroll-shape.csv", None, "yale/probes.csv"),
        Protocol("kinect depth", "kinect/enroll-depth.csv", None, "kinect/probes.csv"),
    )
}


def add_protocol_options(parser: argparse.ArgumentParser) -> None:
    """Give a script `--data FOLDER` and `--protocols NAME...`."""
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of face sets")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
