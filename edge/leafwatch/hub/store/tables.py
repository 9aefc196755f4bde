"""The schema as it is now. Every change to it needs a script in `migrations/versions`.

Most of it is facts: what stations sent, and what people entered. `sightings`, and the columns marked as derived, follow
from those, and are kept up by `filing` and `rollup` in the transaction that changes a fact.
"""

import json
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

metadata = MetaData()


class _Tuple(TypeDecorator[tuple[Any, ...]]):
    """A short JSON array, kept as text so that rows can be grouped by it."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: tuple[Any, ...] | None, dialect: Dialect) -> str | None:
        return None if value is None else _dumped(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[Any, ...] | None:
        return None if value is None else _loaded(value)


@lru_cache(maxsize=4096)
def _dumped(value: tuple[Any, ...]) -> str:
    return json.dumps(value)


@lru_cache(maxsize=4096)
def _loaded(value: str) -> tuple[Any, ...]:
    return tuple(json.loads(value))


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _observation_key() -> list[Column[Any]]:
    return [_key("station"), _key("stream"), _key("seq", BigInteger)]


blocks = Table(
    "blocks",
    metadata,
    _key("id"),
    _required("name"),
    _required("key"),  # the name, as names are compared
    _required("named", Boolean),  # False while it is only called after its first station
    _required("crop"),  # empty until a person or a model says
    Column("closed", Double),
    Column("thresholds", JSON),
    Column("model", Text),  # for Scout
    Column("revision", Text),  # derived: new whenever its sightings change
    Index("blocks_by_key", "key", unique=True),
)

placements = Table(
    "placements",
    metadata,
    _key("id"),
    _required("station"),
    _required("since", Double),  # 0 for a station's first
    _required("block"),
    Index("placements_by_station", "station", "since"),
)

stations = Table(
    "stations",
    metadata,
    _key("id"),
    _required("block"),  # derived: that of its last placement
    _required("heard", Double),
    _required("recorded", Double),  # when its last new observation came, or else when it was first heard
    Column("successor", Text),  # the id under which it carries on
    Column("stream", Text),  # the journal that it now writes
    Column("former_stream", Text),
    Column("twin_heard", Double),  # when a second device with this id was last heard
    _required("retired", Boolean),
    # From its status:
    Column("online", Boolean),
    Column("heartbeat", Double),
    Column("model", Text),
    Column("model_crop", Text),
    Column("camera_fault", Text),
    Column("camera_fault_since", Double),
    Column("disk_free", Double),  # bytes
    Column("trouble", Text),  # what else it says needs attention
    Column("status", JSON),
    # From its updater:
    Column("update_words", Text),
    Column("update_failed", Boolean),
)

streams = Table(
    "streams",
    metadata,
    _key("station"),
    _key("stream"),
    _required("held", JSON),  # the ranges of seq that have come, as [first, last], wherever they are stored
    _required("checksum", BigInteger),  # of those
    _required("renamed", Boolean),  # whether its observations may have come under other station ids too
    _required("recounts", Integer),  # how often it was counted afresh, because the journal's checksum differed
    _required("recount_due", Double),  # when it may be again
    _required("last_seq", BigInteger),  # of those stored under this station and stream
    _required("usable_seq", BigInteger),  # of the last photo that showed a leaf
)

boots = Table(
    "boots",
    metadata,
    _key("station"),
    _key("boot"),
    Column("began", Double),  # the time at uptime 0
    _required("trusted", Boolean),
)

observations = Table(
    "observations",
    metadata,
    *_observation_key(),
    _required("block"),  # derived from placements, or from its visit
    _required("time", Double),
    _required("day", Integer),  # derived from the time and the hub's zone
    _required("clock"),  # trusted, file, repaired, estimated, doubtful or entered
    _required("reported_time", Double),
    _required("boot"),
    _required("uptime", Double),
    _required("scene"),
    _required("source"),
    _required("trigger"),
    _required("camera", JSON),
    _required("status"),
    Column("label", Text),
    Column("diseased", Boolean),
    Column("best", Text),
    Column("confidence", Double),
    Column("scores", JSON),
    Column("severity_percent", Double),
    Column("lesion_count", BigInteger),
    Column("reason", Text),
    Column("model", Text),
    Column("symptomatic", Boolean),
    Column("present", _Tuple),
    Column("gauge", Text),
    Column("size", _Tuple),  # width and height, which the leaves' boxes refer to
    Index("observations_by_station", "station", "day", "model", "status", "time"),
)

# One leaf in one photo, as the model saw it.
readings = Table(
    "readings",
    metadata,
    *_observation_key(),
    _key("place", Integer),  # in the photo's list of leaves
    _required("among", Integer),  # the length of that list
    _required("track"),
    Column("box", _Tuple),  # null where the photo was judged as a whole
    _required("found", Boolean),  # False where nothing says that the photo shows a leaf
    Column("symptomatic", Boolean),
    _required("present", _Tuple),
    Column("label", Text),
    Column("best", Text),
    Column("severity", Double),
    Column("parts", _Tuple),  # of the severity, for each of `present`, where the model tells their lesions apart
    Column("reason", Text),
    Column("gauge", Text),
    # Derived:
    _required("leaf"),  # the station's first id, and the track
    _required("block"),
    _required("time", Double),
    _required("day", Integer),
    Index("readings_by_leaf", "leaf", "day"),
)

# Derived from readings, reviews and classes. The columns are those of `verdicts.Sighting`.
sightings = Table(
    "sightings",
    metadata,
    _key("leaf"),
    _key("block"),
    _key("day", Integer),
    _required("time", Double),
    _required("station"),
    _required("stream"),
    _required("seq", BigInteger),
    *(_required(name, Integer) for name in ("place", "among", "photos", "sick_photos", "healthy_photos")),
    *(_required(name, Integer) for name in ("named_photos", "run", "course", "until")),
    *(
        _required(name, _Tuple)
        for name in ("name_votes", "named", "said_diseases", "diseases", "said_shares", "shares")
    ),
    *(_required(name, Boolean) for name in ("found", "counts", "reviewed", "vouched", "was_healthy", "followed")),
    *(Column(name, Boolean) for name in ("said", "symptomatic")),
    *(Column(name, Double) for name in ("measured", "severity", "baseline")),
    Column("gauge", Text),
    Column("queue", Integer),
    # These two cover the summaries, which so never read the table itself.
    Index(
        "sightings_by_day",
        *("day", "until", "counts", "symptomatic", "block", "station", "diseases", "gauge", "severity", "followed"),
        "shares",
    ),
    Index(
        "sightings_by_block",
        *("block", "day", "until", "counts", "symptomatic", "station", "diseases", "gauge", "severity", "followed"),
        "shares",
    ),
    Index("sightings_by_station", "station", "day"),
    Index(
        "sightings_by_queue",
        *("queue", "time", "block", "diseases"),
        sqlite_where=text("queue IS NOT NULL"),
        postgresql_where=text("queue IS NOT NULL"),
    ),
)

reviews = Table(
    "reviews",
    metadata,
    _key("number", BigInteger),  # rises, whatever the clock does
    _required("step"),  # shared by the reviews of one press of a button
    _required("station"),  # with the next three, the reading that was on the screen
    _required("stream"),
    _required("seq", BigInteger),
    _required("place", Integer),
    Column("symptomatic", Boolean),  # null: not a leaf that anyone could judge
    _required("names", _Tuple),  # its diseases or its healthy class, as they were then called
    _required("time", Double),
    Index("reviews_by_reading", "station", "stream", "seq", "place"),
)

classes = Table("classes", metadata, _key("id"), _required("crop"), _required("name"), _required("diseased", Boolean))

# Every name by which a model or a review has called a class.
spellings = Table("spellings", metadata, _key("crop"), _key("key"), _required("name"), _required("class_id"))

photos = Table(
    "photos",
    metadata,
    *_observation_key(),
    _key("kind"),  # thumbnail, overlay, full or full-overlay
    _required("received", Double),
    _required("jpeg", LargeBinary),
    Index("photos_by_age", "kind", "received"),
)

wanted_photos = Table(
    "wanted_photos",
    metadata,
    *_observation_key(),
    _required("due", Double),
    _required("tries", Integer),
    _required("gone", Boolean),
)

notes = Table(
    "notes",
    metadata,
    _key("id"),
    _required("block"),  # derived, if it is a station's
    Column("station", Text),
    _required("time", Double),
    _required("text"),
    Index("notes_by_station", "station"),
    Index("notes_by_block", "block"),
)

# A visit's id is the stream of its photos.
visits = Table(
    "visits",
    metadata,
    _key("id"),
    _required("block"),
    _required("time", Double),  # of its first photo
    Column("repeats", JSON),  # the names of files that were left out, since the block had them
)

# That an alert was raised, told and acknowledged. Whether it still holds, and its figures, are derived.
alerts = Table(
    "alerts",
    metadata,
    _key("id"),
    _required("kind"),
    _required("subject"),  # a block for an outbreak, otherwise a station or the hub
    _required("disease"),  # a class, or empty
    _required("title"),
    _required("body"),
    _required("opened", Double),
    _required("told", Double),
    Column("level", JSON),  # how bad an outbreak was when last told
    Column("acknowledged", Double),
    Column("ended", Double),
    Column("ending", Text),  # why
    Column("met", Integer),  # the last day on which an outbreak met its rule
    Column("judged", Integer),  # of how many leaves
    Column("stations", _Tuple),  # and which stations showed it
    Index("alerts_by_end", "ended"),
)

targets = Table(
    "targets",
    metadata,
    _key("id"),
    _required("url"),
    Column("delivered", Double),
    Column("failed", Double),
    Column("name", Text),
)

# An alert that a target has yet to be told of.
notices = Table("notices", metadata, _key("alert"), _key("target"), _required("told", Double))

retained = Table("retained", metadata, _key("topic"), _required("payload", LargeBinary))

models = Table(
    "models",
    metadata,
    _key("id"),
    _required("name"),
    _required("packed", LargeBinary),
    Column("released", Double),  # null for one that was uploaded
)

drops = Table(
    "drops", metadata, _key("station"), _required("messages", BigInteger), _required("cause"), _required("time", Double)
)

settings = Table("settings", metadata, _key("name"), _required("value"))

sessions = Table("sessions", metadata, _key("digest"), _required("expires", Double))
