"""A station's settings file."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from leafwatch.core.settings import LocalPath, Section, beside_settings
from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.topics import HOME_ASSISTANT_PREFIX, StationId
from leafwatch.station.cameras.settings import CameraSettings
from leafwatch.station.triggers.settings import TriggerSettings


class Identity(Section):
    id: StationId = Field(description="Up to 64 letters, digits, `-` and `_`; different for each station")
    state_dir: LocalPath = Field(description="Holds the journal, the photos and the models that came over the air")
    model: str | None = Field(
        default=None, description="A model file, or `starter:NAME`. With none, photos are taken for labelling"
    )
    heartbeat_seconds: float = Field(default=60, ge=1, le=86_400, description="Time between status messages")
    trust_clock: bool = Field(default=False, description="Trust the clock with no time server, as with an RTC")

    @field_validator("model")
    @classmethod
    def _locate(cls, model: str | None, info: ValidationInfo) -> str | None:
        return model if not model or model.startswith("starter:") else str(beside_settings(Path(model), info))


class EvidenceSettings(Section):
    quota_mb: float = Field(default=2000, ge=0, description="Disk space for photos and overlays; 0 keeps none")
    thumbnails: bool = Field(default=True, description="Publish a small picture of each photo")


class UpdateSettings(Section):
    trusted_keys: tuple[LocalPath, ...] = Field(
        default=(), description="Public keys whose releases are taken. With none, no release is"
    )
    probation_photos: int = Field(default=5, ge=1, le=1000, description="Photos that a new model must get through")

    @field_validator("trusted_keys", mode="before")
    @classmethod
    def _one_or_more(cls, keys: object) -> object:
        return [keys] if isinstance(keys, str) else keys


class HomeAssistantSettings(Section):
    enabled: bool = Field(default=True, description="Announce the station to Home Assistant")
    prefix: str = Field(
        default=HOME_ASSISTANT_PREFIX, pattern=r"^[\w-]+(/[\w-]+)*$", description="Its discovery prefix"
    )


class StationSettings(Section):
    station: Identity
    camera: CameraSettings
    mqtt: BrokerSettings
    trigger: TriggerSettings = Field(default_factory=TriggerSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    updates: UpdateSettings = Field(default_factory=UpdateSettings)
    home_assistant: HomeAssistantSettings = Field(default_factory=HomeAssistantSettings)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.camera.lamp_pin is not None and self.camera.lamp_pin == self.trigger.button_pin:
            raise ValueError("camera.lamp_pin and trigger.button_pin are the same pin")
        if self.camera.path and self.camera.path.resolve().is_relative_to(
            self.station.state_dir.resolve() / "evidence"
        ):
            raise ValueError("camera.path is the folder where the station keeps its own photos")
        return self
