"""What Prometheus reads. Every label comes from a fixed list, so none can hold a name."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from relit.matching.decisions.results import Observation
from relit.server.pool import Pool
from relit.server.problems import WORDS

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_DECISIONS = {"verify": "no_match", "identify": "unknown"}
# By a word of the advice. The first that is there names the reason.
_REASONS = {
    "one at a time": "several_faces",
    "turn your head": "no_turn",
    "middle": "cut_off",
    "closer": "small",
    "light": "dark",
    "glare": "glare",
    "still": "blurred",
    "face the camera": "turned",
    "uncover": "covered",
}

disable_created_metrics()  # They would double the series, to tell when the service started.


class Metrics:
    def __init__(self, pool: Pool, admitted: Callable[[], int]) -> None:
        self.registry = registry = CollectorRegistry()
        self._decisions = Counter(
            "relit_decisions",
            "Attempts that were decided, and what was amiss in those that did not match.",
            ["action", "decision", "reason"],
            registry=registry,
        )
        self.errors = Counter("relit_errors", "Failed requests.", ["error"], registry=registry)
        self.seconds = Histogram(
            "relit_request_seconds",
            "From a request's admission to its answer, with the upload and the wait.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        gauges: list[tuple[str, str, Callable[[], float]]] = [
            ("requests_in_hand", "Requests that upload, wait or are worked on.", admitted),
            (
                "queue_length",
                "Jobs that wait for a worker.",
                lambda: max(pool.in_hand - pool.size, 0),
            ),
            ("workers_busy", "Workers that have a job.", lambda: min(pool.in_hand, pool.size)),
            ("workers", "Worker processes.", lambda: pool.size),
        ]
        for name, meaning, read in gauges:
            Gauge(f"relit_{name}", meaning, registry=registry).set_function(read)
        # A series that starts at its first event hides that event from `rate`.
        for word in WORDS:
            self.errors.labels(word)
        for action, miss in _DECISIONS.items():
            self._decisions.labels(action, "match", "none")
            for reason in ("none", "not_live", *_REASONS.values()):
                self._decisions.labels(action, miss, reason)
            for reason in ("no_face", *_REASONS.values()):
                self._decisions.labels(action, "not_acquired", reason)

    def decided(self, action: str, decision: str, seen: Observation) -> None:
        self._decisions.labels(action, decision, _reason(decision, seen)).inc()


def _reason(decision: str, seen: Observation) -> str:
    if decision == "match":
        return "none"
    if seen.live is False:
        return "not_live"
    if not seen.faces:
        return "no_face"
    return next((name for word, name in _REASONS.items() if word in (seen.advice or "")), "none")
