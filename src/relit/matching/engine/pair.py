"""One probe and one enrolled person, with the work that matchers share done at most once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relit.arrays import Array
from relit.lighting.relight import relight
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.fusion import Fusion
from relit.matching.engine.likeness import Likeness
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.matching.engine.registration import register
from relit.shape.landmarks import View
from relit.shape.lift import Lifted
from relit.shape.photofit import lift_view


@dataclass(frozen=True, eq=False)
class Pair:
    """Without a `cohort` and a `fusion`, the synthetic cohort and relit's own weights serve."""

    probe: Probe
    person: Person
    cohort: Cohort | None = None
    fusion: Fusion | None = None

    @cached_property
    def score(self) -> float:
        """The default matcher's, in standard deviations above impostors; NaN with no evidence."""
        engine = self.probe.engine
        cohort = self.cohort or Cohort.of([], engine, textured=self.person.textured)
        fusion = self.fusion or engine.fitted.fusions[cohort.fusion_name(engine)]
        return cohort.score(self.probe, self.person, fusion)

    @cached_property
    def likeness(self) -> Likeness:
        return register(self.probe, self.person.face)

    @property
    def view(self) -> View:
        """The person's face posed in the pixels of `probe.photo`."""
        return self.likeness.view_in_photo

    @cached_property
    def lifted(self) -> Lifted:
        """The probe in the person's geometry image."""
        return lift_view(self.probe.photo.pixels, self.person.face.surface, self.view)

    @cached_property
    def weights(self) -> Array:
        """(256, 256): one where both the probe and the enrolment see the face."""
        return np.clip(self.lifted.facing * 4 - 0.6, 0, 1) * self.person.face.weights()

    @cached_property
    def relit(self) -> Array:
        """The person's (256, 256, 3) texture under the probe's light."""
        face, to_camera = self.person.face, self.view.pose.to_camera
        return relight(face.colours(), self.lifted.texture, self.weights, face.surface, to_camera)


Matcher = Callable[[Pair], float]
