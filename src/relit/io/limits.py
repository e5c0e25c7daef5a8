"""The largest inputs that relit reads. `docs/formats.md` lists them for users."""

from relit.errors import InputError

MAX_JPEG_PIXELS = 210_000_000
MAX_PIXELS = 85_000_000
MAX_SIDE = 65_535
MAX_IMAGE_BYTES = 600_000_000
MAX_DEPTH_PIXELS = 16_000_000
MAX_ATLAS_PIXELS = 300_000_000
MAX_VERTICES = 5_000_000
MAX_TRIANGLES = 10_000_000
MAX_SCAN_PARTS = 10_000
MAX_POLYGON_CORNERS = 2_000
MAX_ZIPPED_FILES = 1_000
MAX_TEXTURES = 256
MAX_SCAN_BYTES = 600_000_000
MAX_LIST_ROWS = 1_000_000
MAX_LIST_BYTES = 250_000_000
MAX_LANDMARK_BYTES = 5_000_000
MAX_SCORE_BYTES = 20_000_000_000


def check_count(count: int, *, limit: int, what: str, name: str) -> None:
    """Refuse an input that holds more than `limit` of `what`, such as "pixels"."""
    if count > limit:
        raise InputError(f"{name} has {count:,} {what}; the limit is {limit:,}. Reduce it first.")
