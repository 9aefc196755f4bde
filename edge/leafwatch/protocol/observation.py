"""An observation, and the pictures that go with it."""

from base64 import b64encode
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AwareDatetime, Field, PlainSerializer, WithJsonSchema, computed_field, model_validator

from leafwatch.core.diagnosis import Diagnosis
from leafwatch.protocol.message import MAX_PAYLOAD_BYTES, Message, Seq, StreamId
from leafwatch.protocol.topics import StationId

MAX_TEXT_LENGTH = 1000

Boot = Annotated[str, Field(min_length=1, max_length=64, description="Changes whenever the device starts")]
Uptime = Annotated[float, Field(ge=0, le=1e10, description="Seconds since that start; it never jumps")]
Side = Annotated[int, Field(ge=1, le=1_000_000)]
Jpeg = Annotated[
    bytes,
    # pydantic would write the URL-safe alphabet, which `base64 -d` and browsers refuse.
    PlainSerializer(lambda jpeg: b64encode(jpeg).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64", "contentMediaType": "image/jpeg"}),
]


class Keyed(Message):
    """A message about one observation."""

    station: StationId = Field(description="The station's id, as in the topic")
    stream: StreamId
    seq: Seq

    @computed_field(description="`station:stream:seq`; the same whenever the observation is sent again")  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        return f"{self.station}:{self.stream}:{self.seq}"


class Observation(Diagnosis, Keyed):
    """What a station made of one photo."""

    max_bytes: ClassVar[int] = MAX_PAYLOAD_BYTES  # 200 leaves take about 65 kB, and more with long class names

    time: AwareDatetime = Field(description="When the photo was taken")
    time_source: str = Field(
        default="clock", max_length=32, description="clock (the station's, at `uptime`), exif, or file (its time)"
    )
    clock_trusted: bool = Field(description="False if `time` is doubtful")
    boot: Boot
    uptime: Uptime
    scene: str = Field(min_length=1, max_length=128, description="The same while the same leaf is in view")
    source: str = Field(max_length=MAX_TEXT_LENGTH, description="The file's name, or the kind of camera")
    trigger: str = Field(default="file", max_length=32, description="file, change, interval, button or command")
    camera: dict[str, float] = Field(default={}, max_length=32, description="Exposure, focus and colour, if known")
    has_photo: bool = Field(default=False, description="Whether the station kept the photo, at least for now")
    photo_size: tuple[Side, Side] | None = Field(default=None, description="Width and height, which boxes refer to")
    recorded_as: StationId | None = Field(default=None, description="The station's id at the time, if it was another")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.label is not None, self.diseased is not None) != (self.status == "ok",) * 2:
            raise ValueError("label and diseased go with the status ok, and only with it")
        return self


class Pictures(Keyed):
    """An observation's photo and overlay, small or at full size. They carry no EXIF or GPS tags."""

    max_bytes: ClassVar[int] = MAX_PAYLOAD_BYTES

    size: Literal["thumbnail", "photo"] = Field(description="The same as the topic's last level")
    photo: Jpeg | None = Field(default=None, description="As the camera saw it; null if the station has it no more")
    overlay: Jpeg | None = Field(default=None, description="With leaf and lesions outlined; null if none were found")
