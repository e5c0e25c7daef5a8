"""What the OpenAPI schema holds beyond the routes' own types: error words and examples."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from relit.gallery.entries import Entry
from relit.gallery.log import Event
from relit.gallery.tokens import Token
from relit.matching.decisions.results import (
    Candidate,
    HeadPose,
    Identification,
    Observation,
    Verification,
)
from relit.matching.engine.quality import Quality
from relit.server.answers import Caller, Explained, Health, NewToken, Pictures, Recognition
from relit.server.api.routing import A_FILE
from relit.server.private_verify import Decision
from relit.server.problems import WORDS, Problem, Refusal
from relit.workflows.inspecting import Inspection, SeenFace

_SCHEMAS = "#/components/schemas/"
_WHEN, _BOX, _POSE = (
    datetime(2031, 1, 31, 8, 30, tzinfo=UTC),
    (212, 96, 180, 204),
    HeadPose(8, -3, 1),
)
_QUALITY = Quality(8.5, 178, 0.8, 0.02, 1, 0, 0.46, 0.41, 0.88, 0.9)
_SEEN: dict[str, Any] = {
    "box": _BOX,
    "pose": _POSE,
    "quality": _QUALITY,
    "faces": (_BOX,),
    "frames": 3,
}
_MATCH = Verification("match", "ada", 14.2, 4.1, **_SEEN)
_FOUND = Identification("match", "ada", (Candidate("ada", 14.2, 4.6),), **_SEEN)
_ADA, _LOBBY = Entry("ada", _WHEN, True, "form 12"), Token("lobby", ("verify",), True, _WHEN)
_ANSWERS: dict[str, dict[str, object]] = {
    "verify": {
        "a door's match": Decision("match", live=True, **_SEEN),
        "no face": Decision("not_acquired", "no face in the photo", advice="face the camera"),
        "an administrator's match": _MATCH,
    },
    "identify": {"a door's match": Recognition.of(_FOUND), "an administrator's match": _FOUND},
    "inspect": {
        "one face": Inspection((SeenFace(_BOX, _POSE, _QUALITY, None, True, None),), True, None)
    },
    "explain": {"a match": Explained(**vars(_MATCH), pictures=Pictures(*["iVBORw0KGgo..."] * 4))},
    "compare": {"a match": replace(_MATCH, subject="A")},
    "list_subjects": {"one person": [_ADA]},
    "enroll": {"enrolled": _ADA},
    "edit": {"renamed": replace(_ADA, subject="Ada Lovelace")},
    "me": {"a door": Caller("lobby", ("verify",), True)},
    "list_tokens": {"one door": [_LOBBY]},
    "add_token": {"a door": NewToken("lobby", ("verify",), True, _WHEN, "relit_5f0c...")},
    "log": {"one decision": [Event(_WHEN, "verify", "match", "ada", "lobby", None)]},
    "health": {"up": Health("ok", "1.2.3")},
}


def add_errors_and_examples(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    objects = schema["components"]["schemas"]
    problem = TypeAdapter(Problem).json_schema(ref_template=_SCHEMAS + "{model}")
    objects |= problem.pop("$defs") | {"Problem": problem}
    problem["properties"]["error"]["x-enumDescriptions"] = {
        word: f"{status}: {text}" for word, (status, text) in WORDS.items()
    }
    for unused in ("HTTPValidationError", "ValidationError"):
        del objects[unused]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            if answers := _ANSWERS.get(operation["operationId"]):
                responses[min(responses)]["content"]["application/json"] |= _examples(answers)
            responses |= _failures(operation.pop("x-errors"))
            source = _curl(method, path, operation, objects)
            operation["x-codeSamples"] = [{"lang": "Shell", "source": source}]


def _examples(values: dict[str, object]) -> dict[str, Any]:
    plain = {name: x.to_dict() if isinstance(x, Observation) else x for name, x in values.items()}
    return {"examples": {name: {"value": to_jsonable_python(x)} for name, x in plain.items()}}


def _failures(words: list[str]) -> dict[str, Any]:
    responses = {}
    for status in sorted({WORDS[word].status for word in words}):
        own = [word for word in words if WORDS[word].status == status]
        examples = _examples({word: Refusal(word).problem for word in own})
        responses[str(status)] = {
            "description": " ".join(f"`{word}`: {WORDS[word].text}" for word in own),
            "content": {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Problem"}} | examples},
        }
    return responses


def _curl(method: str, path: str, operation: dict[str, Any], objects: dict[str, Any]) -> str:
    """A call with the example of each required field, or else of the first field."""
    words = ["curl", *[f"-X {method.upper()}"] * (method != "get")]
    words += ['-H "Authorization: Bearer $TOKEN"'] * ("security" in operation)
    for body in operation.get("requestBody", {}).get("content", {}).values():
        form = objects[body["schema"]["$ref"].removeprefix(_SCHEMAS)]
        for name, field in form["properties"].items():
            if name in form.get("required", [next(iter(form["properties"]))]) or name == "files":
                (example, *_), item = field["examples"], field.get("items", field)
                mark = "@" * ("contentMediaType" in item)
                values = example if "items" in field else [example]
                words += [f"-F {shlex.quote(f'{name}={mark}{value}')}" for value in values]
    needed = [each for each in operation.get("parameters", []) if each["required"]]
    query = urlencode({each["name"]: each["schema"]["examples"][0] for each in needed})
    words += ["-o answer"] * (operation["responses"].get("200", {}).get("description") == A_FILE)
    return " ".join([*words, shlex.quote(f"localhost:8000{path}{'?' * bool(query)}{query}")])
