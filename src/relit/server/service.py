"""A service from its start to its stop."""

import asyncio
import glob
import shutil
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

import loky

from relit.gallery.gallery import Gallery
from relit.matching.thresholds import check_rate
from relit.server.api.upkeep import backup_prefix
from relit.server.app import create_app
from relit.server.listener import Listener
from relit.server.pool import Pool
from relit.server.private_verify import check_threshold
from relit.server.settings import Settings
from relit.server.tokens import Role, TokenFiles


def serve(
    gallery: Gallery,
    listener: Listener,
    settings: Settings,
    *,
    jobs: int | None,
    say: Callable[[str], None],
) -> None:
    """Answer requests until Ctrl-C or SIGTERM, then finish those in hand."""
    check_rate(settings.fpir, "fpir")
    settings = replace(settings, allowed_hosts=[listener.host, *settings.allowed_hosts])
    with suppress(KeyboardInterrupt), listener.open() as listening:
        gallery.create()
        gallery.judge(settings.matcher)  # A wrong key or matcher fails before any worker starts.
        tokens = TokenFiles(gallery.path)
        for left in glob.glob(f"{glob.escape(str(backup_prefix(gallery.path)))}*"):  # noqa: PTH207
            shutil.rmtree(left, ignore_errors=True)  # A killed backup would keep erased faces.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with closing(Pool(gallery, jobs or loky.cpu_count())) as pool:
            asyncio.run(pool.run(check_threshold, settings.fmr, settings.matcher))
            server = listener.server(create_app(pool, tokens, settings))
            say(f"The administrator's token is in {tokens.paths[Role.ADMIN]}")
            say(f"The verifying token is in {tokens.paths[Role.VERIFY]}")
            say(f"Serving {gallery.path} at {listener.url(listening)}")
            server.run([listening])
