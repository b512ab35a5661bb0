"""What the page reports. Each event restates one row in full, so sending it twice does no harm."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter

UnixTime = Annotated[float, Field(gt=9e8, lt=4e9)]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)


class Start(_Event):
    kind: Literal["start"]
    subject: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\P{Cc}{1,80}$")]


class Rest(_Event):
    """Sent when the score is given, and again every second of the rest."""

    kind: Literal["rest"]
    block: Literal["before", "after"]
    score: Annotated[int, Field(ge=1, le=9)]
    started: UnixTime
    stopped: UnixTime
    complete: bool


class Trial(_Event):
    """Sent when the stimulus appears, and again when it is answered or its time has run out."""

    kind: Literal["trial"]
    number: Annotated[int, Field(ge=1)]
    shown: UnixTime
    scored: bool
    """False while it awaits an answer, and for the first stimulus that a page shows."""
    answer: Literal["same", "different"] | None
    reaction_s: Annotated[float, Field(ge=0)] | None


Event = Start | Rest | Trial
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
