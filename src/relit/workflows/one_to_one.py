"""Whether two files show the same person, with no gallery."""

from functools import cache

from relit.gallery.recognition import Claim
from relit.gallery.sources import Source, Sources
from relit.matching.attempts.attempt import Attempt
from relit.matching.attempts.footage import Footage
from relit.matching.decisions.judge import Judge
from relit.matching.decisions.results import Verification
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.engine import Engine
from relit.matching.engine.pair import Matcher
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import DEFAULT_FMR
from relit.threads import one_thread


@one_thread()
def compare(
    a: Source,
    b: Footage,
    *,
    live: bool = False,
    fmr: float = DEFAULT_FMR,
    matcher: str | Matcher = DEFAULT_MATCHER,
    face: int | None = None,
    engine: Engine | None = None,
) -> Verification:
    """Enrol `a` in memory, and verify `b` as a gallery of that one person would."""
    chosen = engine or Engine.from_environment()
    cohort = cache(lambda textured: Cohort.of([], chosen, textured=textured, enrolled=1))
    judge = Judge(matcher, chosen, chosen.fitted, cohort)
    person = Sources([a]).person(chosen)
    return Claim(judge, "A", person, fmr).verify(Attempt([b], face, live=live))
