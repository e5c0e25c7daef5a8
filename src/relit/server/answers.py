"""Those of the API's answers that the library has no class for."""

from dataclasses import dataclass
from typing import Literal

from relit.gallery.tokens import Right, Token
from relit.matching.decisions.results import Identification, Observation, Verification


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    version: str


@dataclass(frozen=True)
class Caller:
    """With `live`, each of the token's attempts must pass the live check."""

    name: str
    rights: tuple[Right, ...]
    live: bool


@dataclass(frozen=True)
class NewToken(Token):
    """`token` is the secret, which nothing can show again."""

    token: str


@dataclass(frozen=True)
class Recognition(Observation):
    """All that a token without the right to administer is told of a search.

    `subject` is null unless there is a match. `reason` says why nothing was compared.
    """

    decision: Literal["match", "unknown", "not_acquired"]
    subject: str | None = None
    reason: str | None = None

    @classmethod
    def of(cls, result: Identification) -> Recognition:
        seen = {name: getattr(result, name) for name in Observation.__dataclass_fields__}
        # Once frames were compared, a reason may name other people.
        reason = None if result.frames else result.reason
        return cls(result.decision, result.subject, reason, **seen)


@dataclass(frozen=True)
class Pictures:
    """PNG files in base64."""

    photo: str
    posed: str
    relit: str
    difference: str


@dataclass(frozen=True)
class Explained(Verification):
    """A verification, with pictures of what was compared: none if it failed the live check."""

    pictures: Pictures | None = None
