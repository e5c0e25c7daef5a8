"""Every failure as the same JSON: a word for programs, and a sentence for people."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from relit.errors import InputError, NotAcquiredError, RelitError, worded
from relit.gallery.entries import AlreadyEnrolledError, UnknownSubjectError
from relit.server.tokens import Role

_MOST_FAULTS_NAMED = 5
_LONGEST_DETAIL = 1000
_SEE_LOG = "The cause is in the service's log."


@dataclass(frozen=True)
class Problem:
    """`error` is a fixed word to branch on, and `detail` names the cause."""

    error: str
    detail: str


class Refusal(HTTPException):
    def __init__(
        self, status: int, error: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.error = error

    def response(self) -> Response:
        content = json.dumps(asdict(Problem(self.error, self.detail[:_LONGEST_DETAIL])))
        return Response(content, self.status_code, self.headers, "application/json")


def with_field_names(message: str) -> str:
    """The command line's options are form fields here."""
    return worded(message, lambda option: f"`{option.name}`")


def answer_failures(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return _refusal(request, error).response()

    for kind in (HTTPException, RequestValidationError, RelitError, Exception):
        app.add_exception_handler(kind, answer)


def _refusal(request: Request, error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            word = HTTPStatus(error.status_code).name.lower()
            return Refusal(error.status_code, word, error.detail, error.headers)
        case RequestValidationError():
            # Unlike FastAPI's own answer, this repeats none of what was sent.
            faults = error.errors()[:_MOST_FAULTS_NAMED]
            named = (f"`{each['loc'][:2][-1]}`: {each['msg']}" for each in faults)
            return Refusal(422, "bad_input", "; ".join(named))
        case UnknownSubjectError():
            return Refusal(404, "unknown_subject", "Nobody of that name is enrolled.")
        case AlreadyEnrolledError():
            return Refusal(409, "already_enrolled", with_field_names(error.message))
        case NotAcquiredError():
            return Refusal(422, "not_acquired", with_field_names(error.message))
        case InputError():
            return Refusal(422, "bad_input", with_field_names(error.message))
        case RelitError():
            logging.getLogger("relit").error("Error: %s", error)
            trusted = getattr(request.state, "role", None) is Role.ADMIN
            detail = str(error) if trusted else f"The service is out of order. {_SEE_LOG}"
            return Refusal(503, "unavailable", detail)
    return Refusal(500, "bug", f"relit failed. {_SEE_LOG}")
