"""The errors that relit raises on purpose. Anything else is a bug."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Option:
    """An option that a message names, by its keyword in Python."""

    name: str

    def __str__(self) -> str:
        return f"--{self.name.replace('_', '-')}"


class Message(str):
    """Text for a user. It reads as on the command line, and remembers which parts are options."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(x for part in parts for x in getattr(part, "parts", (part,)))
        return message


def worded(text: str, spell: Callable[[Option], str]) -> str:
    """A message with its options as another interface spells them."""
    return "".join(spell(x) if isinstance(x, Option) else x for x in Message(text).parts)


class RelitError(Exception):
    """A failure whose `message` names the cause and the fix, fit to show to a user."""

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class InputError(RelitError, ValueError):
    """A file, array or argument that relit cannot use."""


class ModelError(RelitError):
    """A model file that is missing, damaged or not the one that a gallery was made with."""


class IncomparableError(ModelError):
    """A matcher that cannot compare a photo with this kind of record, though it can with others."""


class GalleryError(RelitError):
    """A gallery that cannot be opened or changed as asked."""


class NotAcquiredError(RelitError):
    """A readable photo that does not show one usable face."""
