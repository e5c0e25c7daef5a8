"""Requests that schemathesis makes from the service's own schema, valid and not."""

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from markupsafe import escape
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from relit.matching.matchers import MATCHERS
from relit.server.problems import WORDS
from relit.server.tokens import Role

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
OPERATIONS = [
    *(
        ("POST", name)
        for name in ("verify", "explain", "identify", "inspect", "compare", "deshadow", "depth")
    ),
    *(("GET", name) for name in ("health", "me", "mesh", "render", "log")),
    *((method, name) for method in ("GET", "POST", "DELETE") for name in ("subjects", "tokens")),
    ("PATCH", "subjects"),
    ("POST", "backup"),
]
QUICK = settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def schema(shared_service):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    raw = shared_service.stranger.get("/openapi.json").json()
    return schemathesis.openapi.from_dict(raw, config=config)


def test_no_operation_is_left_out(schema):
    described = {(m.upper(), p) for p, each in schema.raw_schema["paths"].items() for m in each}
    assert described == {(method, f"/v1/{name}") for method, name in OPERATIONS} | {
        ("GET", "/metrics")
    }


def test_every_example_fits_its_schema_and_every_answer_in_json_has_one(schema):
    raw, words = schema.raw_schema, set()
    for operation in (each for path in raw["paths"].values() for each in path.values()):
        for status, response in operation["responses"].items():
            if body := response.get("content", {}).get("application/json"):
                for name, example in body["examples"].items():
                    described = body["schema"] | {"components": raw["components"]}
                    jsonschema_rs.validate(described, example["value"])
                    words |= {name} if status >= "400" else set()
    anywhere = {"bug", "cross_site", "wrong_host", "not_found", "method_not_allowed"}
    assert words == WORDS.keys() - anywhere


def test_the_reference_shows_operations_examples_words_and_matchers(service, schema):
    page = service.stranger.get("/docs").text
    for path, operations in schema.raw_schema["paths"].items():
        for method, operation in operations.items():
            assert f"{method.upper()} {path}<" in page
            assert escape(operation["x-codeSamples"][0]["source"]) in page
    assert all(f"<code>{name}</code>" in page for name in (*WORDS, *MATCHERS, "ce-fusion"))
    assert "//" not in page and "<script" not in page


@pytest.mark.parametrize(
    ("role", "method", "name"),
    [(Role.VERIFY, "POST", "verify"), *((Role.ADMIN, *each) for each in OPERATIONS)],
)
def test_every_answer_is_one_that_the_schema_describes(service, schema, photos, role, method, name):
    operation = schema[f"/v1/{name}"][method]
    modes = list(schemathesis.GenerationMode)[: 2 if operation.body or operation.query else 1]
    cases = st.one_of([operation.as_strategy(mode) for mode in modes])

    @QUICK
    @given(cases, st.booleans())
    def run(case, with_a_face):
        # Random bytes are never a photo, and would stop every request at the decoder.
        if with_a_face and isinstance(case.body, dict) and "photo" in case.body:
            is_burst = name in ("verify", "explain", "identify")
            case.body["photo"] = [photos["turned"]] if is_burst else photos["turned"]
            if "subject" in case.body and role is Role.ADMIN:
                case.body["subject"] = "eileen"
        headers = {"Authorization": f"Bearer {service.tokens[role]}"}
        response = case.call(base_url=service.url, headers=headers, timeout=600)
        assert response.status_code != 401
        case.validate_response(response, checks=CHECKS)

    run()


@QUICK
@given(st.binary(max_size=60), st.sampled_from(["multipart/form-data; boundary=x", "text/plain"]))
def test_a_broken_form_is_a_bad_request(shared_service, junk, kind):
    for start in (b"", b"--x\r\n", b'--x\r\nContent-Disposition: form-data; name="photo"\r\n\r\n'):
        answer = shared_service.door.post(
            "/v1/verify", content=start + junk, headers={"Content-Type": kind}
        )
        assert answer.status_code in (400, 422) and answer.json()["detail"]
