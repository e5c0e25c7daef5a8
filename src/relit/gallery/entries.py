"""What a gallery knows of a person besides their face, and the checks on it."""

import unicodedata
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

from relit.errors import GalleryError, InputError, Option

_LONGEST_SUBJECT, _LONGEST_CONSENT = 200, 2000
NEVER = "never"
"""The expiry that lifts an earlier one, when a person is enrolled anew."""
type Moment = datetime | date | str
type Expiry = Moment | None


class UnknownSubjectError(GalleryError):
    """Nobody of this name is enrolled, or their enrolment has expired."""


class AlreadyEnrolledError(GalleryError):
    """The name is taken, and replacing was not asked for."""


class DuplicateFaceError(AlreadyEnrolledError):
    """The face is enrolled under another name."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An enrolled person. Times are in UTC, and `textured` is false for a bare shape."""

    subject: str
    enrolled: datetime
    textured: bool
    consent: str | None = None
    expires: datetime | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)

    @property
    def terms(self) -> list[str]:
        """The expiry and the consent in words, as they were understood."""
        expiry = self.expires and f"expires {self.expires:%Y-%m-%d %H:%M} UTC"
        return [each for each in (expiry, self.consent and f"consent: {self.consent}") if each]

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON holds them."""
        return {
            "subject": self.subject,
            "enrolled": self.enrolled.isoformat(),
            "textured": self.textured,
            "consent": self.consent,
            "expires": self.expires and self.expires.isoformat(),
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Entry:
        enrolled, expires = (
            fields[name] and datetime.fromisoformat(fields[name])
            for name in ("enrolled", "expires")
        )
        return cls(fields["subject"], enrolled, fields["textured"], fields["consent"], expires)


def subject_name(subject: str) -> str:
    """A name in its one stored form: trimmed, in Unicode NFC, and otherwise as typed."""
    return one_line(subject, "A subject's name", _LONGEST_SUBJECT)


def consent_note(consent: str | None) -> str | None:
    return None if consent is None else one_line(consent, "A note of consent", _LONGEST_CONSENT)


def moment_of(moment: Moment, what: str) -> datetime:
    """A date means its start, and a time with no zone is in UTC."""
    try:
        given = datetime.fromisoformat(str(moment).strip())
        return given.replace(tzinfo=given.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise InputError(
            f"{what} {moment!r} is not a date such as 2031-12-31 or 2031-12-31T18:00+01:00."
        ) from None


def expiry_time(expires: Expiry) -> datetime | None:
    """Read a moment to come."""
    if expires is None or str(expires).strip().lower() == NEVER:
        return None
    moment = moment_of(expires, "The expiry")
    if moment <= datetime.now(UTC):
        raise InputError(f"The expiry {expires} has passed already.")
    return moment


def one_line(text: str, what: str, longest: int) -> str:
    if not isinstance(text, str):
        raise InputError(f"{what} is text, not {type(text).__name__}.")
    text = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(text) <= longest:
        raise InputError(f"{what} has 1 to {longest} characters, not {len(text)}.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise InputError(f"{what} is one line without control characters, not {text!r}.")
    return text


@dataclass(frozen=True)
class Terms:
    """The consent and the expiry that come with an enrolment. What is not given stays as it was."""

    consent: str | None = None
    expires: Expiry = None

    def __post_init__(self) -> None:
        consent_note(self.consent)
        expiry_time(self.expires)

    def entry(self, subject: str, *, textured: bool, earlier: Entry | None = None) -> Entry:
        """Of an enrolment that is made now."""
        kept = (earlier.consent, earlier.expires) if earlier else ()
        now = datetime.now(UTC).replace(microsecond=0)
        return self.applied_to(Entry(subject, now, textured, *kept))

    def applied_to(self, entry: Entry) -> Entry:
        if self.consent is not None:
            entry = replace(entry, consent=consent_note(self.consent))
        if self.expires is not None:
            return replace(entry, expires=expiry_time(self.expires))
        if entry.has_expired:
            raise InputError(
                f"{entry.subject!r} has expired. To keep them, give ",
                Option("expires"),
                f" a new date, or {NEVER!r}.",
            )
        return entry
