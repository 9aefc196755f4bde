"""The schema as it is now. Every change to it needs a script in `migrations/versions`."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _observation_key() -> list[Column[Any]]:
    return [_key("station"), _key("stream"), _key("seq", BigInteger)]


stations = Table(
    "stations",
    metadata,
    _key("id"),
    _required("block"),
    _required("heard", Double),
    Column("stream", Text),  # the journal that it now writes
    Column("former_stream", Text),
    Column("twin_heard", Double),  # when a second device with this id was last heard
    Column("crop", Text),  # as typed; otherwise the model's counts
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
    _required("block"),
    _required("time", Double),
    _required("day", Integer),
    _required("clock"),  # trusted, file, repaired, estimated or doubtful
    _required("reported_time", Double),
    _required("boot"),
    _required("uptime", Double),
    _required("scene"),
    Column("leaf", Text),  # null unless a leaf was seen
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
    Index("observations_by_leaf", "leaf", "day"),
    Index("observations_by_station", "station", "day", "model", "status", "time"),
)

# One leaf on one day, derived from observations and reviews. The columns are those of `verdicts.Sighting`.
sightings = Table(
    "sightings",
    metadata,
    _key("leaf"),
    _key("day", Integer),
    _required("station"),
    _required("stream"),
    _required("seq", BigInteger),
    _required("block"),
    _required("time", Double),
    _required("frames", Integer),  # how many photos
    _required("votes", Integer),
    Column("said", Text),
    Column("said_diseased", Boolean),
    Column("measured", Double),
    Column("label", Text),
    Column("diseased", Boolean),
    Column("severity", Double),
    _required("reviewed", Boolean),
    _required("counts", Boolean),
    _required("run", Integer),
    _required("growing", Boolean),
    _required("until", Integer),
    Column("queue", Integer),
    # The first two are covering indexes for the summaries.
    Index("sightings_by_day", "day", "until", "counts", "block", "label", "diseased", "severity"),
    Index("sightings_by_block", "block", "day", "counts", "diseased", "severity"),
    Index("sightings_by_station", "station", "day"),
    Index("sightings_by_queue", "queue", "time"),
)

reviews = Table(
    "reviews",
    metadata,
    *_observation_key(),  # the photo that was looked at
    _required("leaf"),
    Column("label", Text),  # null: not a leaf that anyone could judge
    Column("diseased", Boolean),
    _required("time", Double),
    Index("reviews_by_leaf", "leaf"),
)

classes = Table("classes", metadata, _key("name"), _required("diseased", Boolean))

photos = Table(
    "photos",
    metadata,
    *_observation_key(),
    _key("kind"),  # thumbnail, overlay or full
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
    "notes", metadata, _key("id"), _required("station"), _required("time", Double), _required("text"),
    Index("notes_by_station", "station"),
)  # fmt: skip

blocks = Table("blocks", metadata, _key("name"), Column("thresholds", JSON), Column("model", Text))

visits = Table(
    "visits",
    metadata,
    _key("id"),
    _required("block"),
    _required("time", Double),
)

alerts = Table(
    "alerts",
    metadata,
    _key("id"),
    _required("kind"),
    _required("subject"),  # a block for an outbreak, otherwise a station
    _required("disease"),
    _required("title"),
    _required("body"),
    _required("opened", Double),
    _required("told", Double),
    Column("level", JSON),  # how bad an outbreak was when last told
    Column("acknowledged", Double),
    Column("ended", Double),
    Index("alerts_by_end", "ended"),
)

targets = Table(
    "targets", metadata, _key("id"), _required("url"), Column("delivered", Double), Column("failed", Double)
)

notices = Table(
    "notices",
    metadata,
    _key("alert"),
    _key("target"),
    _required("told", Double),
    _required("due", Double),
    _required("tries", Integer),
)

retained = Table("retained", metadata, _key("topic"), _required("payload", LargeBinary))

models = Table("models", metadata, _key("id"), _required("name"), _required("packed", LargeBinary))

drops = Table(
    "drops", metadata, _key("station"), _required("messages", BigInteger), _required("cause"), _required("time", Double)
)

settings = Table("settings", metadata, _key("name"), _required("value"))

sessions = Table("sessions", metadata, _key("digest"), _required("expires", Double))
