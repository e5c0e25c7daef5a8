"""Requests that schemathesis makes from the service's own schema, valid and not."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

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
        for name in ("verify", "explain", "identify", "subjects", "deshadow", "depth")
    ),
    *(("GET", name) for name in ("health", "subjects", "mesh")),
    ("DELETE", "subjects"),
]
QUICK = settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def schema(shared_service):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    raw = shared_service.stranger.get("/openapi.json").json()
    return schemathesis.openapi.from_dict(raw, config=config)


def test_no_operation_is_left_out(schema):
    described = {(m.upper(), p) for p, each in schema.raw_schema["paths"].items() for m in each}
    assert described == {(method, f"/v1/{name}") for method, name in OPERATIONS}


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
            case.body["photo"] = photos["turned"]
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
