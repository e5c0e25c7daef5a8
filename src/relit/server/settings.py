"""What the administrator chooses for a service."""

from collections.abc import Sequence
from dataclasses import dataclass

from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import DEFAULT_FMR, DEFAULT_FPIR


@dataclass(frozen=True)
class Settings:
    """The options of `relit serve`. `queue` counts the requests that may wait for a worker."""

    fmr: float = DEFAULT_FMR
    fpir: float = DEFAULT_FPIR
    matcher: str = DEFAULT_MATCHER
    max_upload_mb: int = 50
    upload_seconds: float = 120
    queue: int = 32
    attempts: int = 10
    attempt_seconds: float = 300
    allowed_hosts: Sequence[str] = ()
