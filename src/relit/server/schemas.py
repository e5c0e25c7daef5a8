"""The forms that the API takes, and those of its answers that the library has no class for."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from relit.gallery.gallery import SHORTLIST
from relit.lighting import deshadow
from relit.matching.matchers import is_own
from relit.matching.thresholds import DEFAULT_FPIR
from relit.shape import recover


def _built_in(matcher: str | None) -> str | None:
    if matcher and is_own(matcher):
        raise ValueError("`module:function` runs code, so only `relit serve --matcher` takes it")
    return matcher


Subject = Annotated[str, Field(description="The person's name: one line of up to 200 characters.")]
Face = Annotated[int | None, Field(ge=0, description="Pick among faces, from 0 at the left.")]
Matcher = Annotated[
    str | None,
    AfterValidator(_built_in),
    Field(description="How to compare; the service's own by default."),
]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _PhotoForm(_Form):
    photo: UploadFile = Field(description="A photo, in any format that relit reads.")


class EnrolForm(_Form):
    subject: Subject
    files: list[UploadFile] = Field(
        [], description="One scan, photos, or both. A scan's file name tells its format."
    )
    texture: UploadFile | None = Field(None, description="The scan's texture image.")
    depth: UploadFile | None = Field(None, description="A depth image aligned to the first photo.")
    camera: str | None = Field(None, description="The depth camera in pixels: FX,FY,CX,CY.")
    shape_only: bool = Field(False, description="Keep no texture.")
    face: Face = None
    replace: bool = Field(False, description="Enrol a known name anew.")
    consent: str | None = Field(None, description="A note of how the person agreed.")
    expires: str | None = Field(None, description="When to erase them, such as 2031-12-31.")
    allow_duplicate: bool = Field(False, description="Enrol a twin of someone who is enrolled.")


class VerifyForm(_PhotoForm):
    subject: Subject
    face: Face = None
    fmr: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share of impostors that may match; the service's own by default.",
    )
    matcher: Matcher = None


class IdentifyForm(_PhotoForm):
    face: Face = None
    top: int = Field(5, ge=1, description="How many candidates to list.")
    shortlist: int = Field(SHORTLIST, ge=1, description="How many people to compare.")
    fpir: float = Field(
        DEFAULT_FPIR, gt=0, lt=1, description="The share of strangers that may be given a name."
    )
    matcher: Matcher = None


class DeshadowForm(_PhotoForm):
    method: str = Field(deshadow.DEFAULT_METHOD, description="As for `relit deshadow --method`.")


class DepthForm(_PhotoForm):
    face: Face = None
    output: Literal["depth", "preview", "mesh"] = Field(
        "depth", description="A 16-bit PNG in millimetres, a coloured PNG, or a GLB mesh."
    )
    as_seen: bool = Field(False, description="Lie on the photo's pixels, not facing the front.")
    method: str = Field(recover.DEFAULT_METHOD, description="As for `relit depth --method`.")


class Health(BaseModel):
    status: Literal["ok"]
    version: str


class Pictures(BaseModel):
    """PNG files in base64."""

    photo: str
    posed: str
    relit: str
    difference: str


class Explained(BaseModel):
    """A verification, with pictures of what was compared."""

    decision: Literal["match", "no_match"]
    subject: str
    score: float | None
    threshold: float | None
    reason: str | None
    pictures: Pictures
