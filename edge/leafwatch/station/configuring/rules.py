"""How signed changes lie over the settings file. Each function takes the record, and none writes anything.

trying → active          A change that alters no setting, as one of keys alone, is active at once.
   └→ rolled_back        Keys are never rolled back: a revoked one must stay revoked.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from leafwatch.core.settings import (
    SettingsError,
    check_values,
    describe_keys,
    explain_unknown,
    is_table,
    validate_settings,
)
from leafwatch.protocol.configuration import HIDDEN, MAX_WAITING, ChangeResult, ChangeState, Edits, SettingsChange
from leafwatch.protocol.keys import key_id
from leafwatch.protocol.message import Message, MessagePart
from leafwatch.station.faults import shorten
from leafwatch.station.settings import StationSettings

MAX_KEYS = 100

_SECRET = ("mqtt.password_file", "mqtt.key_file")  # a password is often typed where its file's name belongs
# OpenCV would take other text for a file, an address or a GStreamer pipeline.
_CAMERA_DEVICE = re.compile(r"/dev/(video\d+|v4l/by-(id|path)/\w[\w.:+-]*)", re.ASCII)

Values = Mapping[str, JsonValue]  # by dotted key


class Override(MessagePart):
    value: JsonValue  # None for the default
    in_file: JsonValue  # what the file said when it was set


Overrides = dict[str, Override]


class SettingsTrial(MessagePart):
    before: Overrides
    needs_camera: bool
    starts: int = 0  # of the station, under the new settings


class SettingsRecord(Message):
    max_bytes = 2**20

    number: int = 0
    results: tuple[ChangeResult, ...] = ()  # newest first
    overrides: Overrides = Field(default_factory=dict)
    trial: SettingsTrial | None = None  # of the newest result
    added_keys: tuple[str, ...] = ()
    revoked_keys: tuple[str, ...] = ()  # their ids
    file_keys: tuple[str, ...] = ()  # the ids of those that the file had when one was last added


def setting_names() -> list[str]:
    return [name for name, field in describe_keys(StationSettings) if not is_table(field)]


def check_names(names: Iterable[str]) -> None:
    known = setting_names()
    for name in names:
        if name not in known:
            raise SettingsError(explain_unknown(name, StationSettings))


def check_edits(edits: Edits) -> None:
    """What can be told without the station: each value by itself. Raises `SettingsError`."""
    edits.check()
    check_names((*edits.values, *edits.reset))
    for name, value in edits.values.items():
        try:
            check_values(_nested({name: value}), StationSettings)
        except SettingsError as error:
            means_unset = str(value).lower() in ("none", "null", "off", "no", "false", "default", "unset")
            raise SettingsError(f"{error}" + f". For its default, write {name}=" * means_unset) from None


def flatten(tables: Mapping[str, Any], prefix: str = "") -> dict[str, JsonValue]:
    values: dict[str, JsonValue] = {}
    for name, value in tables.items():
        values |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return values


def in_force(file: Values, overrides: Overrides, folder: Path) -> StationSettings:
    """Raises `SettingsError`."""
    tables = _nested({**file, **{name: one.value for name, one in overrides.items()}})
    settings = validate_settings(tables, folder, StationSettings)
    _confine(settings, overrides, (folder, settings.station.state_dir))
    return settings


def without_secrets(settings: StationSettings) -> dict[str, JsonValue]:
    values = flatten(settings.model_dump(mode="json", warnings=False))
    return values | {"mqtt.url": settings.mqtt.address} | {name: HIDDEN for name in _SECRET if values[name]}


def trusted_keys(record: SettingsRecord, file_keys: Collection[str]) -> list[str]:
    return [key for key in dict.fromkeys((*file_keys, *record.added_keys)) if key_id(key) not in record.revoked_keys]


def after_local_edits(record: SettingsRecord, file: Values, file_keys: Collection[str]) -> SettingsRecord:
    """The later word wins, for each setting. A new key in the file ends those that were added from afar."""

    def kept(overrides: Overrides) -> Overrides:
        return {name: one for name, one in overrides.items() if one.in_file == file.get(name)}

    trial = record.trial and record.trial.model_copy(update={"before": kept(record.trial.before)})
    has_new_key = any(key_id(key) not in record.file_keys and key not in record.added_keys for key in file_keys)
    return record.but(
        overrides=kept(record.overrides), trial=trial, added_keys=() if has_new_key else record.added_keys
    )


def edited(record: SettingsRecord, edits: Edits, file: Values, file_keys: Collection[str]) -> SettingsRecord:
    """Raises `SettingsError` if the keys would not do."""
    overrides = record.overrides | {
        name: Override(value=value, in_file=file.get(name)) for name, value in edits.values.items()
    }
    restored = set(map(key_id, edits.add_keys))
    revoked = tuple(dict.fromkeys((*(one for one in record.revoked_keys if one not in restored), *edits.revoke_keys)))
    record = record.but(
        overrides={
            name: one for name, one in overrides.items() if name not in edits.reset and one.value != one.in_file
        },
        added_keys=tuple(
            key for key in dict.fromkeys(record.added_keys + edits.add_keys) if key_id(key) not in revoked
        ),
        revoked_keys=revoked,
        file_keys=tuple(map(key_id, file_keys)),
    )
    if not (keys := trusted_keys(record, file_keys)):
        raise SettingsError("it would leave the station with no key; add another first")
    if len(keys) > MAX_KEYS:
        raise SettingsError(f"a station trusts at most {MAX_KEYS} keys")
    return record


def caveat(record: SettingsRecord, edits: Edits, file_keys: Collection[str]) -> str | None:
    """Whoever revokes a mistyped id, or the wrong file, must not think that a stolen key is out."""
    trusted = list(map(key_id, trusted_keys(record, file_keys)))
    known = {*trusted, *map(key_id, file_keys)}  # revoking one of the file's a second time is no mistake
    if not (unknown := [one for one in edits.revoke_keys if one not in known]):
        return None
    kept = [one for one in trusted if one not in edits.revoke_keys]
    return f"it did not trust key {', '.join(unknown)} before either" + f", and still trusts {', '.join(kept)}" * bool(
        kept
    )


def noted(
    record: SettingsRecord, change: SettingsChange, fingerprint: str, state: ChangeState, reason: object = None
) -> SettingsRecord:
    """A change that is refused uses up its number too."""
    hidden = {name: HIDDEN for name in change.values if name in _SECRET or "@" in str(change.values[name])}
    result = ChangeResult(
        change=fingerprint,
        number=change.number,
        summary=shorten(change.but(values=change.values | hidden)),
        state=state,
        reason=shorten(reason) if reason else None,
    )
    return record.but(number=change.number, results=(result, *record.results)[:MAX_WAITING])


def started(record: SettingsRecord) -> SettingsRecord:
    """Counted beforehand, since a station that loses its power writes nothing."""
    assert record.trial
    return record.but(trial=record.trial.model_copy(update={"starts": record.trial.starts + 1}))


def passed(record: SettingsRecord) -> SettingsRecord:
    return record.but(
        trial=None, results=(record.results[0].model_copy(update={"state": "active"}), *record.results[1:])
    )


def rolled_back(record: SettingsRecord, reason: object) -> SettingsRecord:
    assert record.trial
    result = record.results[0].model_copy(update={"state": "rolled_back", "reason": shorten(reason)})
    return record.but(trial=None, overrides=record.trial.before, results=(result, *record.results[1:]))


def _nested(values: Values) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for name, value in values.items():
        *parents, key = name.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
        if value is not None:
            table[key] = value
    return tables


def _confine(settings: StationSettings, names: Collection[str], folders: Collection[Path]) -> None:
    """Every path that is set from afar, whatever its key, with links followed."""
    values: Mapping[str, object] = flatten(settings.model_dump(warnings=False))
    for name in names:
        value = values.get(name)
        if isinstance(value, Path) and not any(_is_within(value, folder) for folder in folders):
            raise SettingsError(f"{name} lies outside the station's own folders: that of its settings, and state_dir")
        if (
            name == "camera.path"
            and isinstance(value, Path)
            and value.resolve() == settings.station.state_dir.resolve()
        ):
            raise SettingsError("camera.path is state_dir, where the station keeps its own files; name a folder in it")
        if name == "camera.device" and isinstance(value, str) and not _CAMERA_DEVICE.fullmatch(value):
            raise SettingsError("camera.device must be a number, or a camera such as /dev/video0")


def _is_within(path: Path, folder: Path) -> bool:
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError):  # a name that is too long, or a loop of links
        return False
