"""A station's retained status."""

from typing import Literal

from pydantic import AwareDatetime, Field

from leafwatch.protocol.message import Count, Message, Record, StreamId
from leafwatch.protocol.observation import MAX_TEXT_LENGTH, Boot, Uptime
from leafwatch.protocol.topics import StationId


class Fault(Record):
    """Something that went wrong lately."""

    kind: str = Field(max_length=32, description="camera, disk, journal, model, photo, broker, message or crash")
    detail: str = Field(max_length=MAX_TEXT_LENGTH)
    time: AwareDatetime = Field(description="When it last happened")
    count: Count = Field(default=1, description="How often it happened")


class Health(Record):
    """Null stands for what this device cannot measure."""

    camera: Literal["starting", "ok", "fault"]
    camera_detail: str | None = Field(default=None, max_length=MAX_TEXT_LENGTH, description="What the fault is")
    camera_restarts: Count = 0
    last_usable_frame: AwareDatetime | None = Field(default=None, description="The last photo that could be judged")
    backlog: Count = Field(default=0, description="Observations that the broker has not yet taken")
    unconfirmed: Count | None = Field(default=None, description="Those that no hub has confirmed; null with no hub")
    disk_free_bytes: Count | None = None
    disk_total_bytes: Count | None = None
    cpu_celsius: float | None = None
    under_voltage: bool | None = Field(default=None, description="Now, or at any time since boot")
    throttled: bool | None = Field(default=None, description="Now, or at any time since boot")
    versions: dict[str, str] = Field(default={}, max_length=32, description="Of Leafwatch, Python and libraries")
    problems: tuple[str, ...] = Field(default=(), max_length=20, description="What needs attention now, in words")
    faults: tuple[Fault, ...] = Field(default=(), max_length=20, description="Newest first; kept across restarts")


class StationStatus(Message):
    """How a station is. The last will, sent by the broker, has a null `time` and nothing current but `online`."""

    station: StationId = Field(description="The station's id, as in the topic")
    online: bool
    model: str | None = Field(default=None, max_length=64, description="The id of the model in use")
    crop: str | None = Field(default=None, max_length=100, description="That model's crop")
    classes: tuple[str, ...] = Field(default=(), max_length=100, description="That model's classes")
    healthy: str | None = Field(default=None, max_length=100, description="That model's healthy class")
    stream: StreamId | None = None
    sent: Count = Field(default=0, description="The broker has taken every observation of `stream` up to this `seq`")
    time: AwareDatetime | None = Field(default=None, description="By the station's clock")
    clock_trusted: bool = Field(default=False, description="False if `time` is doubtful")
    boot: Boot | None = None
    uptime: Uptime | None = None
    heartbeat_seconds: float = Field(default=60, gt=0, le=86_400, description="The next status is due within this")
    health: Health | None = None
