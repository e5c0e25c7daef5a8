"""Resident memory over 2,000 calls of `verify`, on clear and hard London photos.

python benchmarks/memory.py [--data FOLDER]
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

import psutil
from folders import DEFAULT_DATA

from relit import Gallery


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    london = parser.parse_args().data / "london"
    people = sorted(path for path in london.iterdir() if path.is_dir())[:12]
    photos = ["smiling_front.jpg"] * 7 + ["hard/smiling_left_profile_0.jpg"]
    calls = [(person.name, person / photo) for person in people for photo in photos]
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "people.db") as gallery:
        for person in people:
            gallery.enroll(person.name, person / "neutral_front.jpg")
        for count, call in enumerate(islice(cycle(calls), 2000), 1):
            gallery.verify(*call)
            if count % 500 == 0:
                print(f"{count} calls: {psutil.Process().memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
