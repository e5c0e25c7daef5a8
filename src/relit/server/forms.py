"""The forms and queries that the API takes. A field that none of them has is refused."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from relit.gallery.events import Action, Outcome
from relit.gallery.gallery import SHORTLIST
from relit.gallery.tokens import Right
from relit.lighting import deshadow
from relit.matching.baselines.descriptor_matchers import NAMING
from relit.matching.depth_matchers import DEPTH_MATCHERS
from relit.matching.matchers import MATCHERS, is_own
from relit.shape import recover

_ADMINISTRATORS = "Administrators only; the service's own by default."


def _built_in(matcher: str | None) -> str | None:
    if matcher and is_own(matcher):
        raise ValueError("`module:function` runs code, so only `relit serve --matcher` takes it")
    return matcher


def _listed(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


Subject = Annotated[
    str,
    Field(description="The person's name: one line of up to 200 characters.", examples=["ada"]),
]
TokenName = Annotated[str, Field(description="What the log calls the token.", examples=["lobby"])]
Photo = Annotated[UploadFile, Field(description="A photo.", examples=["photo.jpg"])]
Face = Annotated[
    int | None, Field(ge=0, description="Pick among the `faces`, from 0 at the left.", examples=[0])
]
Camera = Annotated[
    str | None,
    Field(description="The camera in pixels: FX,FY,CX,CY.", examples=["525,525,319.5,239.5"]),
]
Consent = Annotated[
    str | None, Field(description="A note of how the person agreed.", examples=["form 12"])
]
Expires = Annotated[
    str | None,
    Field(description="When to erase them, or `never`. UTC by default.", examples=["2031-12-31"]),
]
Fmr = Annotated[
    float | None,
    Field(
        gt=0,
        lt=1,
        description=f"The share of impostors that may match. {_ADMINISTRATORS}",
        examples=[0.001],
    ),
]
Matcher = Annotated[
    str | None,
    AfterValidator(_built_in),
    Field(
        description=f"How to compare: {_listed(*MATCHERS, *DEPTH_MATCHERS)}, or `{NAMING}`. "
        + _ADMINISTRATORS,
        examples=[*MATCHERS, *DEPTH_MATCHERS],
    ),
]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _AttemptForm(_Form):
    photo: list[UploadFile] = Field(
        min_length=1,
        description="A photo or a video. Repeat the field for a burst: it is all one attempt.",
        examples=[["door.mp4"]],
    )
    live: bool = Field(
        False, description="Demand a turning head. A token that demands it always gets it."
    )
    face: Face = None
    camera: Camera = None
    matcher: Matcher = None


class VerifyForm(_AttemptForm):
    subject: Subject
    fmr: Fmr = None


class IdentifyForm(_AttemptForm):
    top: int | None = Field(
        None, ge=1, description="How many candidates to list. Administrators only; 5 by default."
    )
    shortlist: int | None = Field(
        None,
        ge=1,
        description=f"How many people to compare. Administrators only; {SHORTLIST} by default.",
    )
    fpir: float | None = Field(
        None,
        gt=0,
        lt=1,
        description=f"The share of strangers that may be given a name. {_ADMINISTRATORS}",
    )


class InspectForm(_Form):
    photo: UploadFile = Field(description="A photo or a video.", examples=["photo.jpg"])


class CompareForm(_Form):
    a: UploadFile = Field(description="What to enrol: a photo, video or scan.", examples=["a.jpg"])
    b: UploadFile = Field(description="What to verify: a photo or a video.", examples=["b.jpg"])
    live: bool = Field(False, description="Demand a turning head in `b`.")
    face: Face = None
    fmr: Fmr = None
    matcher: Matcher = None


class EnrolForm(_Form):
    subject: Subject
    files: list[UploadFile] = Field(
        [],
        description="Photos, a video, or a scan with any photos. A scan's name tells its format.",
        examples=[["front.jpg", "left.jpg"]],
    )
    texture: UploadFile | None = Field(None, description="The scan's texture image.")
    depth: UploadFile | None = Field(None, description="A depth image aligned to the first photo.")
    camera: Camera = None
    shape_only: bool = Field(False, description="Keep no texture.")
    face: Face = None
    replace: bool = Field(False, description="Enrol a known name anew.")
    add: bool = Field(False, description="Improve someone who is enrolled, with files of them.")
    consent: Consent = None
    expires: Expires = None
    allow_duplicate: bool = Field(False, description="Enrol a twin of someone who is enrolled.")


class EditForm(_Form):
    name: str | None = Field(None, description="The new name.", examples=["Ada Lovelace"])
    consent: Consent = None
    expires: Expires = None


class RenderQuery(_Form):
    subject: Subject
    yaw: float = Field(0, allow_inf_nan=False, description="Degrees to the viewer's right.")
    pitch: float = Field(0, allow_inf_nan=False, description="Degrees up.")
    light: str | None = Field(
        None, description="The lamp's AZIMUTH,ELEVATION in degrees.", examples=["60,10"]
    )


class DeshadowForm(_Form):
    photo: Photo
    method: str = Field(deshadow.DEFAULT_METHOD, description=f"{_listed(*deshadow.METHODS)}.")


class DepthForm(_Form):
    photo: Photo
    face: Face = None
    output: Literal["depth", "preview", "mesh"] = Field(
        "depth", description="A 16-bit PNG in millimetres, a coloured PNG, or a GLB mesh."
    )
    as_seen: bool = Field(False, description="Lie on the photo's pixels, not facing the front.")
    method: str = Field(recover.DEFAULT_METHOD, description=f"{_listed(*recover.METHODS)}.")


class TokenForm(_Form):
    name: TokenName
    rights: list[Right] = Field(["verify"], description="Repeat the field to give several.")
    live: bool | None = Field(
        None, description="Demand the live check. By default, unless the token administers."
    )


class LogQuery(_Form):
    subject: str | None = Field(None, description="Only this person's events.")
    token: str | None = Field(None, description="Only those made with the token of this name.")
    action: Action | None = None
    outcome: Outcome | None = None
    since: str | None = Field(None, description="From this date or time.", examples=["2031-01-31"])
    until: str | None = Field(None, description="Until just before this date or time.")
    limit: int = Field(1000, ge=1, description="Keep only so many of the newest.")
    format: Literal["json", "csv"] = "json"


class BackupForm(_Form):
    new_key: str | None = Field(
        None,
        description="Encrypt the copy with this key, and not with the gallery's own.",
        examples=["a long random key"],
    )
