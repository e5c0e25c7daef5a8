import time
from datetime import datetime

import pytest

from relit.gallery import entries


@pytest.fixture
def clock(monkeypatch):
    """`clock(days)` sets the clock that many days ahead."""
    ahead, real = [0], time.time_ns

    class Shifted(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.fromtimestamp(time.time(), zone)

    monkeypatch.setattr(time, "time_ns", lambda: real() + int(86_400e9 * ahead[0]))
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    monkeypatch.setattr(entries, "datetime", Shifted)
    return lambda days: ahead.__setitem__(0, days)
