"""Photos from a phone, diagnosed on the hub. They count as leaves of their block, and can be reviewed like any."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from leafwatch.core.diagnosis import Diagnosis
from leafwatch.core.errors import PhotoError
from leafwatch.hub.days import day_of
from leafwatch.hub.errors import HubError
from leafwatch.hub.mirror import released_model
from leafwatch.hub.store.database import Database, ObservationKey, fetch, insert_new, same_leaf_and_day, select_fields
from leafwatch.hub.store.intake import SCOUT, learn_classes, store_rows
from leafwatch.hub.store.photos import store_jpegs
from leafwatch.hub.store.settings import set_block
from leafwatch.hub.store.tables import blocks, models, observations, sightings, stations, visits
from leafwatch.hub.tally import Tally
from leafwatch.imaging.photos import WORKING_SIDE, decode_photo, encode_for_training, encode_jpeg
from leafwatch.imaging.scaling import fit_side
from leafwatch.inference import Model, load_model, parse_model
from leafwatch.inference.model_file import STARTER_PREFIX, starter_names
from leafwatch.inference.overlay import draw_overlay
from leafwatch.inference.pipeline import examine
from leafwatch.protocol.observation import Observation

MAX_PHOTOS = 40

_MAX_PIXELS = 60_000_000
_THUMBNAIL_SIDE = 480


class Visit(NamedTuple):
    id: str
    block: str
    time: float


class VisitPhoto(NamedTuple):
    """An observation, with its leaf's verdict after any review."""

    station: str
    stream: str
    seq: int
    block: str
    time: float
    source: str
    status: str
    reason: str | None
    model: str | None
    leaf: str | None
    leaf_label: str | None
    leaf_diseased: bool | None
    leaf_severity: float | None
    leaf_counts: bool | None


def model_choices(connection: Connection) -> dict[str, str]:
    """What a block's model can be set to, each with its name."""
    uploaded = {row.id: f"{row.name} ({row.id})" for row in connection.execute(select(models.c.id, models.c.name))}
    return uploaded | {STARTER_PREFIX + name: f"Starter: {name}" for name in starter_names()}


def add_model(connection: Connection, name: str, packed: bytes) -> str:
    model = parse_model(packed)
    model.self_test()
    insert_new(connection, models, [{"id": model.id, "name": name, "packed": packed}])
    return model.id


def choose_model(connection: Connection, block: str, choice: str) -> None:
    if choice and choice not in model_choices(connection):
        raise HubError("There is no such model.")
    set_block(connection, block, model=choice or None)


def block_model(connection: Connection, block: str) -> Model | None:
    """The one chosen for the block; otherwise that of its stations, if the hub has it."""
    chosen = connection.scalar(select(blocks.c.model).where(blocks.c.name == block))
    if chosen and chosen.startswith(STARTER_PREFIX):
        return load_model(chosen)
    in_use = Counter(connection.scalars(select(stations.c.model).where(stations.c.block == block, ~stations.c.retired)))
    for wanted in filter(None, [chosen, *(model for model, _ in in_use.most_common())]):
        packed = connection.scalar(select(models.c.packed).where(models.c.id == wanted)) or released_model(
            connection, wanted
        )
        found = [parse_model(packed)] if packed else (load_model(STARTER_PREFIX + name) for name in starter_names())
        if model := next((model for model in found if model.id == wanted), None):
            return model
    return None


def scout(database: Database, block: str, files: Iterable[tuple[str, bytes]], now: float) -> str:
    """Returns the visit's id."""
    with database.read() as connection:
        model = block_model(connection, block)
    visit, pictures = secrets.token_hex(6), []
    found: list[Observation] = []
    for name, content in files:
        scene = hashlib.sha256(content).hexdigest()[:16]
        if any(earlier.scene == scene for earlier in found):
            continue
        diagnosis, jpegs = _judge(model, content)
        taken = {"time": datetime.fromtimestamp(now, UTC), "clock_trusted": True, "boot": SCOUT, "uptime": 0.0}
        key = ObservationKey(SCOUT, visit, len(found) + 1)
        facts: dict[str, Any] = (
            dict(diagnosis) | taken | key._asdict() | {"scene": scene, "source": name, "trigger": "scout"}
        )
        found.append(Observation.model_construct(**facts))
        pictures.append((key, jpegs))
    if not found:
        raise HubError("Choose some photos first.")
    with database.write() as connection:
        if earlier := _same_visit(connection, block, found, now):  # a bad link makes people press the button twice
            return earlier
        connection.execute(visits.insert().values(id=visit, block=block, time=now))
        store_rows(connection, found, {SCOUT: block}, now)
        learn_classes(connection, {name: name not in model.healthy for name in model.classes} if model else {})
        for key, jpegs in pictures:
            store_jpegs(connection, key, jpegs, now)
    return visit


def recent_visits(connection: Connection, count: int) -> list[Visit]:
    return fetch(connection, Visit, select_fields(Visit, visits).order_by(visits.c.time.desc()).limit(count))


def read_visit(connection: Connection, visit: str) -> tuple[list[VisitPhoto], Tally]:
    verdict = {f"leaf_{name}": sightings.c[name] for name in ("label", "diseased", "severity", "counts")}
    query = (
        select_fields(VisitPhoto, observations, **verdict)
        .outerjoin(sightings, same_leaf_and_day(sightings, observations))
        .where(observations.c.station == SCOUT, observations.c.stream == visit)
    )
    rows = fetch(connection, VisitPhoto, query.order_by(observations.c.seq))
    tally = Tally()
    for row in rows:
        if row.leaf_counts:
            tally.add(row.leaf_label, row.leaf_diseased, 1, row.leaf_severity is not None, row.leaf_severity)
    return rows, tally


def _same_visit(connection: Connection, block: str, found: Sequence[Observation], now: float) -> str | None:
    observed = observations.c
    today = observed.station == SCOUT, observed.day == day_of(now), observed.block == block
    seen = [
        (row.stream, row.scene, row.model)
        for row in connection.execute(select(observed.stream, observed.scene, observed.model).where(*today))
    ]
    whole = (
        stream for stream in {one[0] for one in seen} if all((stream, one.scene, one.model) in seen for one in found)
    )
    return next(whole, None)


def _judge(model: Model | None, content: bytes) -> tuple[Diagnosis, dict[str, bytes | None]]:
    try:
        bgr = decode_photo(content, WORKING_SIDE, _MAX_PIXELS)
    except PhotoError as error:
        return Diagnosis(status="error", reason=str(error), model=model and model.id), {}
    examination = examine(bgr, model)
    return examination.diagnosis, {
        "thumbnail": encode_jpeg(fit_side(bgr, _THUMBNAIL_SIDE), 80),
        "overlay": encode_jpeg(fit_side(draw_overlay(bgr, examination), _THUMBNAIL_SIDE), 80)
        if examination.subject
        else None,
        "full": encode_for_training(bgr) if examination.subject else None,
    }
