"""Where relit keeps what it can make or fetch again: model files and compiled code."""

import os
import stat
import tempfile
from pathlib import Path

import platformdirs

from relit.errors import ModelError


def cache_folder() -> Path:
    """The user's cache folder; for a user with no home, a private one among the temporary files."""
    usual = platformdirs.user_cache_path("relit")
    nearest = next(each for each in (usual, *usual.parents) if os.access(each, os.F_OK))
    if nearest == usual or os.access(nearest, os.W_OK) or os.name != "posix":
        return usual
    return private_folder()


def private_folder() -> Path:
    """Compiled code is loaded from here, so nobody else may have made it or be able to fill it."""
    folder = Path(tempfile.gettempdir(), f"relit-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise ModelError(f"{folder} is not private to you. Delete it, or set XDG_CACHE_HOME.")
    return folder
