"""Every failure as the same JSON: a word for programs, and sentences for people."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException

from relit.errors import InputError, Message, NotAcquiredError, Option, RelitError, worded
from relit.gallery.entries import AlreadyEnrolledError, UnknownSubjectError
from relit.gallery.tokens import TokenExistsError, UnknownTokenError
from relit.matching.decisions.results import Box
from relit.server.uploads import SentFile

_MOST_FAULTS_NAMED = 5
_LONGEST_DETAIL, _LONGEST_FIELD = 1000, 100
_SEE_LOG = "The cause is in the service's log."


class Meaning(NamedTuple):
    status: int
    text: str


WORDS = {
    "bad_request": Meaning(400, "The body is not a readable form."),
    "bad_token": Meaning(401, "The token is missing, wrong or revoked."),
    "admin_only": Meaning(403, "This needs a token that administers."),
    "not_allowed": Meaning(403, "The token lacks the right to do this."),
    "cross_site": Meaning(403, "Other sites' pages cannot call this service."),
    "wrong_host": Meaning(403, "The service does not answer to this host name."),
    "unknown_subject": Meaning(404, "Nobody of that name is enrolled."),
    "unknown_token": Meaning(404, "No token has that name."),
    "not_found": Meaning(404, "There is no such route."),
    "method_not_allowed": Meaning(405, "The route does not take this method."),
    "too_slow": Meaning(408, "The upload took too long."),
    "already_enrolled": Meaning(409, "The name, or the face, is enrolled already."),
    "name_taken": Meaning(409, "A token has that name already."),
    "too_large": Meaning(413, "The upload is too large."),
    "bad_input": Meaning(422, "A field or a file cannot be used."),
    "not_acquired": Meaning(422, "A picture was asked for, and no usable face was found."),
    "busy": Meaning(429, "The service's queue is full. Try again in a moment."),
    "too_many_attempts": Meaning(429, "The name has had too many failed attempts."),
    "bug": Meaning(500, f"relit failed. {_SEE_LOG}"),
    "unavailable": Meaning(503, "The gallery, a model or a worker is out of order."),
}
# How a field reads in a sentence for someone who has a page before them, and no API.
_SPOKEN = {
    "allow_duplicate": "permission for a twin",
    "camera": "the depth camera's",
    "consent": "the note of consent",
    "expires": "the expiry",
    "face": "the face's number",
    "files": "the files",
    "fmr": "false match rate",
    "name": "the name",
    "new_key": "the new key",
    "photo": "the photo",
    "replace": "permission",
    "shape_only": "the choice to keep no texture",
    "subject": "the name",
    "texture": "a texture file",
}


@dataclass(frozen=True)
class Problem:
    """`error` is a fixed word to branch on. `detail` names the cause, and the fields concerned.

    `message` says the same to a person. `field` is the one at fault or that would mend it, and
    `files` are the uploads at fault. `advice` and `faces` are as in a `Verification`.
    """

    error: Annotated[str, Field(json_schema_extra={"enum": [*WORDS]})]
    detail: str
    message: str
    field: str | None = None
    files: tuple[SentFile, ...] = ()
    advice: str | None = None
    faces: tuple[Box, ...] = ()


class Refusal(HTTPException):
    """The `parts` make a message, as an error's do. With none, it is the word's meaning."""

    def __init__(
        self, word: str, *parts: str | Option, headers: Mapping[str, str] | None = None
    ) -> None:
        status, meaning = WORDS[word]
        text = Message(*parts or [meaning])
        super().__init__(status, text, headers)
        field = next((each.name for each in text.parts if isinstance(each, Option)), None)
        detail, message = (each(text)[:_LONGEST_DETAIL] for each in (with_field_names, _spoken))
        self.problem = Problem(word, detail, message, field)

    def telling(self, **fields: object) -> Refusal:
        self.problem = replace(self.problem, **fields)  # type: ignore[arg-type]
        return self

    def response(self) -> Response:
        content = json.dumps(asdict(self.problem))
        return Response(content, self.status_code, self.headers, "application/json")


def with_field_names(message: str) -> str:
    """The command line's options are form fields here."""
    return worded(message, lambda option: f"`{option.name}`")


def _spoken(message: str) -> str:
    return worded(message, lambda x: _SPOKEN.get(x.name, f"the choice of {x.name}"))


def answer_failures(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        refusal = _refusal(request, error)
        if isinstance(error, RelitError) and (uploads := getattr(request.state, "uploads", None)):
            refusal.telling(files=tuple(uploads.named_in(error.message)))
        app.state.metrics.errors.labels(refusal.problem.error).inc()
        return refusal.response()

    for kind in (HTTPException, RequestValidationError, RelitError, Exception):
        app.add_exception_handler(kind, answer)


def _refusal(request: Request, error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            word = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code)
            return Refusal(word or "bad_request", error.detail, headers=error.headers)
        case RequestValidationError():
            # Unlike FastAPI's own answer, this repeats no value that was sent.
            faults = [
                x for each in error.errors()[:_MOST_FAULTS_NAMED] for x in ("; ", _fault(each))
            ]
            return Refusal("bad_input", *faults[1:])
        case UnknownSubjectError():
            return Refusal("unknown_subject")
        case UnknownTokenError():
            return Refusal("unknown_token")
        case TokenExistsError():
            return Refusal("name_taken", error.message)
        case AlreadyEnrolledError():
            return Refusal("already_enrolled", error.message)
        case NotAcquiredError():
            return Refusal("not_acquired", error.message)
        case InputError():
            return Refusal("bad_input", error.message)
        case RelitError():
            logging.getLogger("relit").error("Error: %s", error)
            if (token := getattr(request.state, "token", None)) and token.allows("administer"):
                return Refusal("unavailable", str(error))
            return Refusal("unavailable", f"The service is out of order. {_SEE_LOG}")
    return Refusal("bug")


def _fault(fault: dict[str, Any]) -> Message:
    cause = fault["msg"].removeprefix("Value error, ")
    if cause.startswith("Expected UploadFile"):
        cause = "Input should be a file, not text"
    return Message(Option(str(fault["loc"][:2][-1])[:_LONGEST_FIELD]), ": ", cause)
