"""A gallery's own fusion and thresholds, kept under the identity of the engine that they fit."""

import logging

from relit.gallery.store import Store
from relit.matching.engine.engine import Engine
from relit.matching.engine.fitted import Fitted

_log = logging.getLogger("relit")


class StoredCalibration:
    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine, self._said_stale = store, engine, False

    def read(self) -> Fitted:
        """Empty unless this very engine was calibrated here."""
        stored = self._store.setting("calibrations")
        if stored and (own := stored.get(self._engine.identity)):
            return Fitted.from_dict(own)
        # Thresholds that are stored as "tails" name no engine.
        if (stored or self._store.setting("tails")) and not self._said_stale:
            self._said_stale = True
            _log.warning(
                "%s was calibrated with another engine, so relit's own thresholds apply. "
                "Run `relit calibrate` again, or with --reset.",
                self._store.database.path,
            )
        return Fitted()

    def write(self, fitted: Fitted) -> None:
        """Other engines' calibrations stay."""
        stored = self._store.setting("calibrations") | {self._engine.identity: fitted.to_dict()}
        self._store.calibrate(stored)

    def reset(self) -> None:
        self._store.calibrate({})
