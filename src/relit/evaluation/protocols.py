"""The protocols that relit is fitted and measured on: who enrols from what, and what probes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """Lists in the data's `folder`. A 2D recogniser enrols from `photos` instead, if any."""

    name: str
    folder: str
    probes: str = "probes.csv"
    enrolment: str = "enroll.csv"
    photos: str | None = "enroll.csv"
    shape_only: bool = False

    @property
    def slug(self) -> str:
        return self.name.replace(" ", "-")


PROTOCOLS = {
    protocol.slug: protocol
    for protocol in (
        Protocol("muct door", "muct", "probes-door.csv"),
        Protocol("muct bursts", "muct", "probes-bursts.csv"),
        Protocol("yale far", "yale", "probes-far.csv", photos="enroll-photo.csv"),
        Protocol("london hard", "london", "probes-hard.csv"),
        Protocol("pointing", "pointing"),
        Protocol("kinect", "kinect", photos="enroll-photo.csv"),
        Protocol("yale", "yale", photos="enroll-photo.csv"),
        Protocol("orl", "orl"),
        Protocol("london", "london"),
        Protocol("muct", "muct"),
        Protocol("yale shape", "yale", "probes.csv", "enroll-shape.csv", None, shape_only=True),
        Protocol("kinect depth", "kinect", "probes.csv", "enroll-depth.csv", None, shape_only=True),
        Protocol("london shape", "london", photos=None, shape_only=True),
    )
}
