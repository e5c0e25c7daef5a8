"""Routes that look at an attempt."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import File, Response
from pydantic_core import to_json

from relit.errors import Option
from relit.gallery.entries import subject_name
from relit.gallery.gallery import Gallery
from relit.io.files import Upload
from relit.matching.decisions.results import Identification, Verification
from relit.server import forms, jobs
from relit.server.answers import Explained, Recognition
from relit.server.api.routing import failing, router
from relit.server.call import Admitted, Call
from relit.server.private_verify import Decision
from relit.server.problems import Refusal, with_field_names
from relit.workflows.inspecting import Inspection

# Moving the threshold would measure the score.
_FOR_ADMINISTRATORS = ("fmr", "fpir", "matcher", "top", "shortlist")

verifying, identifying = router("verify"), router("identify")
looking, admin = router("verify", "identify"), router("administer")
ROUTERS = verifying, identifying, looking, admin


@verifying.post(
    "/verify",
    response_model=Verification | Decision,
    openapi_extra=failing("admin_only", "unknown_subject", "too_many_attempts"),
)
async def verify(call: Admitted, form: Annotated[forms.VerifyForm, File()]) -> Response:
    """Decide whether an attempt shows a person. Let them in only if `decision` is `match`.

    A token that does not administer gets a `Decision`, with no score. To it, an unknown name is
    like any other that does not match, and each name may fail only so often.
    """
    subject, options = subject_name(form.subject), _options(call, form, "fmr")
    photos = _photos(call, form)
    if call.token.allows("administer"):
        result = await call.in_worker(Gallery.verify, subject, *photos, **options)
        return _answer(call, "verify", result)
    try:
        async with call.attempts.turn(subject):
            decision = await call.in_worker(jobs.verify_privately, subject, photos, **options)
            if decision.decision == "no_match":
                call.attempts.fail(subject)
    except Refusal:
        await call.at_once(call.gallery.log.record, "verify", subject, "too_many_attempts")
        raise
    return _answer(call, "verify", decision)


@identifying.post(
    "/identify", response_model=Identification | Recognition, openapi_extra=failing("admin_only")
)
async def identify(call: Admitted, form: Annotated[forms.IdentifyForm, File()]) -> Response:
    """Find who an attempt shows. The answer may be `unknown`.

    A token that does not administer gets a `Recognition`, with no score and no other name.
    """
    options, photos = _options(call, form, "fpir"), _photos(call, form)
    result = await call.in_worker(Gallery.identify, photos if photos[1:] else photos[0], **options)
    told = result if call.token.allows("administer") else Recognition.of(result)
    return _answer(call, "identify", told)


@looking.post("/inspect")
async def inspect(call: Admitted, form: Annotated[forms.InspectForm, File()]) -> Inspection:
    """Describe every face in a photo, and whether it would enrol. The gallery plays no part."""
    result = await call.in_worker(jobs.inspection, call.uploads.of(form.photo))
    return replace(result, reason=result.reason and with_field_names(result.reason))


@admin.post(
    "/explain", response_model=Explained, openapi_extra=failing("unknown_subject", "not_acquired")
)
async def explain(call: Admitted, form: Annotated[forms.VerifyForm, File()]) -> Response:
    """Verify, with pictures of the enrolled face. Never show them to the person being checked."""
    options, photos = _options(call, form, "fmr"), _photos(call, form)
    result = await call.in_worker(jobs.explained, form.subject, photos, **options)
    answer = _answer(call, "verify", result)
    if result.decision == "not_acquired":
        reason = result.reason or ""
        files = tuple(call.uploads.named_in(reason))
        refusal = Refusal("not_acquired", reason)
        raise refusal.telling(files=files, advice=result.advice, faces=result.faces)
    return answer


@admin.post("/compare", response_model=Verification)
async def compare(call: Admitted, form: Annotated[forms.CompareForm, File()]) -> Response:
    """Decide whether two files show the same person. Nothing is stored."""
    a, b = call.uploads.of(form.a), call.uploads.of(form.b)
    result = await call.in_worker(jobs.comparison, a, b, **_options(call, form, "fmr"))
    return _answer(call, "compare", result)


def _photos(call: Call, form: forms.VerifyForm | forms.IdentifyForm) -> list[Upload]:
    return [call.uploads.of(each) for each in form.photo]


def _options(
    call: Call, form: forms.VerifyForm | forms.IdentifyForm | forms.CompareForm, rate: str
) -> dict[str, Any]:
    """The form's choices over the service's, and the token's demand over both."""
    given = form.model_dump(exclude={"subject", "photo", "a", "b"}, exclude_none=True)
    for name in _FOR_ADMINISTRATORS:
        if name in given and not call.token.allows("administer"):
            raise Refusal("admin_only", "Only an administrator's token sets ", Option(name), ".")
    usual = {rate: getattr(call.settings, rate), "matcher": call.settings.matcher, "face": None}
    return usual | given | {"live": form.live or call.token.live}


def _answer(
    call: Call, action: str, result: Verification | Decision | Identification | Recognition
) -> Response:
    """Count a decision, and give it as `--json` would."""
    call.metrics.decided(action, result.decision, result)
    fields = result.to_dict() | {"reason": result.reason and with_field_names(result.reason)}
    return Response(to_json(fields, inf_nan_mode="null"), media_type="application/json")
