"""Made-up people for tests of the store, which need no face."""

import hashlib
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np

from relit.gallery.entries import Entry
from relit.gallery.log import Log
from relit.gallery.store import Card
from relit.gallery.tokens import Tokens

KEY = b"a key for the tests"


def record(name, size=30_000):
    return hashlib.shake_128(name.encode()).digest(size)


def signature(name):
    return np.frombuffer(record(f"signature of {name}", 64), np.uint8).astype("<f4")


def add(store, name, *, size=30_000, expires=None, replacing=False):
    card = Card(Entry(name, datetime.now(UTC), True, "signed form", expires), "k", signature(name))
    store.add([(card, record(name, size))], models={"ab": "a model"}, replacing=replacing)


def names(store):
    return {card.entry.subject for card in store.cards(store.ids())}


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def traces(name, content, size=30_000):
    pieces = [record(name, size)[at : at + 16] for at in range(0, size - 16, 700)]
    return [p for p in (name.encode(), signature(name).tobytes()[:64], *pieces) if p in content]


def contents(store):
    """All that a gallery holds, but for times and ids. Reading it changes nothing."""
    with store.database.transaction() as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        cards = list(store.cards(store.ids(), expired=True))
        assert connection.execute("SELECT count(*) FROM templates").fetchone() == (len(cards),)
        rows = list(Log(store).rows())
        named = store.names({row.number for row in rows if row.number})
        return {
            "people": [(c.entry.subject, c.entry.consent, store.record(c)) for c in cards],
            "tokens": [(x.name, x.rights, x.live) for x in Tokens(store.database).list()],
            "log": [(x.action, x.outcome, named.get(x.number), x.token, x.detail) for x in rows],
            "settings": store.database.settings,
        }


def in_a_fresh_process(function, *arguments):
    """Forking is safe only in a process that has no threads, which pytest's may have."""
    call = (
        f"import runpy, sys; sys.path[:] = {sys.path!r}; "
        f"runpy.run_path(sys.argv[1])['{function.__name__}'](*sys.argv[2:])"
    )
    file = function.__code__.co_filename
    return subprocess.Popen([sys.executable, "-c", call, file, *map(str, arguments)])
