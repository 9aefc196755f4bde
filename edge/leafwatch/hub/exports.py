"""The hub's data as tidy tables, alike for CSV and JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, FromClause, Select, select, tuple_

from leafwatch.core.diagnosis import severity_level
from leafwatch.hub.correction_export import CORRECTION_COLUMNS, correction_rows
from leafwatch.hub.curves import Curve
from leafwatch.hub.days import day_of, iso_day, iso_time
from leafwatch.hub.store import sensors, summaries
from leafwatch.hub.store.blocks import Block, list_blocks
from leafwatch.hub.store.catalogue import CAUSE_UNSURE_NAME, Catalogue
from leafwatch.hub.store.correction_tables import corrections
from leafwatch.hub.store.leaves import READINGS, Corrected, corrected
from leafwatch.hub.store.lineage import Lineage
from leafwatch.hub.store.notes import list_notes
from leafwatch.hub.store.reviews import list_reviews
from leafwatch.hub.store.rollup import SIGHTINGS
from leafwatch.hub.store.sql import AnyRow, ObservationKey, ReadingKey, plain_rows, same_observation, same_reading
from leafwatch.hub.store.tables import observations, readings, reviews, sightings
from leafwatch.hub.tally import Tally
from leafwatch.hub.trials import tables as trials
from leafwatch.hub.verdicts import Sighting

ExportRow = dict[str, Any]

_AS_STORED = (
    *("station", "stream", "seq", "clock", "scene", "source", "trigger", "status", "best", "confidence"),
    *("lesion_count", "reason", "model", "gauge"),
)
_PHOTOS_AT_ONCE = 2000
_MEASURES = {"severity": Tally.severity, "incidence": Tally.incidence}


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: Callable[[Connection], Iterator[ExportRow]]


def observation_page(connection: Connection, after: ObservationKey | None, limit: int) -> list[ExportRow]:
    """`label` follows reviews and the classes' names, and `model_label` never does."""
    photo, blocks, catalogue = observations.c, list_blocks(connection), Catalogue(connection)
    verdicts = ("label", "diseased", "symptomatic", "present", "severity_percent")
    stored = (*_AS_STORED, "block", "time", "rescore", *verdicts)
    key = photo.station, photo.stream, photo.seq
    among = select(readings.c.among).where(same_observation(readings, observations), readings.c.box.is_not(None))
    query = select(*(photo[name] for name in stored), among.limit(1).scalar_subquery())
    query = query.where(tuple_(*key) > tuple_(*after)) if after else query
    rows = plain_rows(connection, query.order_by(*key).limit(limit))
    reviewed, as_said, found = _reviewed_photos(connection, catalogue, rows), cache(partial(_as_said, catalogue)), []
    for row in rows:
        block, time, rescore, label, diseased, symptomatic, present, severity, leaves = row[len(_AS_STORED) :]
        own = ObservationKey._make(row[:3])
        one: ExportRow = dict(zip(_AS_STORED, row, strict=False))
        one.update(id=str(own), block=blocks[block].name, time=iso_time(time))
        one.update(model_label=label, leaves=leaves, model_severity_percent=severity, reviewed=False, corrected=False)
        one.update(rescored=bool(rescore), severity_percent=severity)
        if its_leaves := reviewed.get(own):
            one.update(_after_reviews(its_leaves, catalogue))
        else:
            one.update(as_said(blocks[block].crop, label, diseased, symptomatic, present))
        one["severity_level"] = None if one["severity_percent"] is None else severity_level(one["severity_percent"])
        found.append(one)
    return found


def _reviewed_photos(
    connection: Connection, catalogue: Catalogue, photos: Sequence[AnyRow]
) -> dict[ObservationKey, list[Corrected]]:
    """All the leaves of those photos in which a review reaches any, or any is corrected."""
    if not photos:
        return {}

    def keys_in(table: FromClause) -> Select[str, str, int]:
        key = [table.c[name] for name in ObservationKey._fields]
        return select(*key).where(tuple_(*key) >= tuple_(*photos[0][:3]), tuple_(*key) <= tuple_(*photos[-1][:3]))

    shown = readings.alias("shown")
    reviewed = select(select(shown.c.leaf).where(same_reading(reviews, shown)).scalar_subquery()).select_from(reviews)
    touched = keys_in(readings).where(readings.c.leaf.in_(reviewed)).union(keys_in(corrections))
    by_stream, found = defaultdict(list), defaultdict(list)
    for station, stream, seq in connection.execute(touched).all():
        by_stream[station, stream].append(seq)
    for (station, stream), seqs in by_stream.items():
        query = READINGS.where(readings.c.station == station, readings.c.stream == stream, readings.c.seq.in_(seqs))
        for one in corrected(connection, catalogue, query.order_by(readings.c.place)):
            found[one.key.photo].append(one)
    return {photo: its for photo, its in found.items() if any(one.reviewed or one.correction for one in its)}


def _as_said(
    catalogue: Catalogue,
    crop: str,
    label: str | None,
    diseased: bool | None,
    symptomatic: bool | None,
    present: tuple[str, ...] | None,
) -> ExportRow:
    return {
        "label": label and catalogue.present_name(crop, label),
        "diseased": diseased,
        "symptomatic": diseased if symptomatic is None else symptomatic,
        "present": _listed(
            [catalogue.present_name(crop, name) for name in present or ([label] if diseased and label else [])]
        ),
    }


def _after_reviews(leaves: Sequence[Corrected], catalogue: Catalogue) -> ExportRow:
    """As on a station, a photo's verdict is that of its first leaf with symptoms, a named one if there is one."""
    lead = min(leaves, key=lambda one: (not one.finding.diseases, not one.finding.symptomatic, not one.finding.counts))
    label = lead.label(catalogue)
    return {
        "label": label,
        "diseased": lead.finding.symptomatic if label else None,
        "symptomatic": lead.finding.symptomatic,
        "present": _listed(catalogue.names(name for one in (lead, *leaves) for name in one.finding.diseases)),
        "severity_percent": lead.finding.severity,
        "reviewed": any(one.reviewed for one in leaves),
        "corrected": any(one.correction for one in leaves),
    }


def observation_rows(connection: Connection) -> Iterator[ExportRow]:
    after = None
    while rows := observation_page(connection, after, _PHOTOS_AT_ONCE):
        yield from rows
        after = ObservationKey(*(rows[-1][name] for name in ObservationKey._fields))


def leaf_rows(connection: Connection) -> Iterator[ExportRow]:
    blocks, catalogue, lineage = list_blocks(connection), Catalogue(connection), Lineage(connection)
    query = SIGHTINGS.order_by(sightings.c.leaf, sightings.c.block, sightings.c.day)
    names, day = cache(lambda ids: _listed(catalogue.names(ids))), cache(iso_day)

    @cache
    def votes(ids: tuple[str, ...], counts: tuple[int, ...]) -> str | None:
        return _listed([f"{name}: {count}" for name, count in zip(catalogue.names(ids), counts, strict=True)])

    for row in connection.execute(query.execution_options(yield_per=2000)):
        one = Sighting(*row)
        unnamed = CAUSE_UNSURE_NAME if one.symptomatic else None
        yield {
            "leaf": one.leaf,
            "track": one.leaf.partition(":")[2].removesuffix(lineage.mark(one.station, one.block)),
            "station": one.station,
            "block": blocks[one.block].name,
            "crop": blocks[one.block].crop,
            "day": day(one.day),
            "counted": one.counts,
            "symptomatic": one.symptomatic,
            "diseases": names(one.diseases) or unnamed,
            "severity_percent": _rounded(one.severity),
            "severity_by_disease": _listed(_parts(one, catalogue)) if one.shares else None,
            "reviewed": one.reviewed,
            "corrected": one.corrected,
            "photos": one.photos,
            "photos_with_symptoms": one.sick_photos,
            "photos_without": one.healthy_photos,
            "photos_named": one.named_photos,
            "name_votes": votes(one.named, one.name_votes),
            "model_symptomatic": one.said,
            "model_diseases": names(one.said_diseases),
            "gauge": one.gauge,
            "model_severity_percent": _rounded(one.measured),
            "photo": _photo_of(one),
        }


def _parts(one: Sighting, catalogue: Catalogue) -> list[str]:
    shares = zip(catalogue.names(one.diseases), one.shares, strict=False)
    return [] if one.severity is None else [f"{name}: {_rounded(one.severity * share)}" for name, share in shares]


def _curves(connection: Connection) -> Iterator[tuple[Block, Curve]]:
    for block in list_blocks(connection).values():
        if (curve := summaries.curve_of(connection, sightings.c.block == block.id)).days:
            yield block, curve


def _progress(block: Block, curve: Curve, disease: str | None) -> Iterator[ExportRow]:
    losses = curve.losses(disease)
    for day, tally in curve.days.items():
        yield (
            {"block": block.name, "day": iso_day(day), "leaves": tally.seen, "judged": tally.judged}
            | {"diseased": tally.sick(disease), "sick_leaves_lost": losses.get(day, 0)}
            | {f"{name}_percent": _rounded(measure(tally, disease)) for name, measure in _MEASURES.items()}
            | {"gauges": _listed(sorted(gauge or "0.1.0" for gauge in tally.gauges))}
        )


def _audpc(block: Block, curve: Curve, disease: str | None) -> Iterator[ExportRow]:
    losses = curve.losses(disease)
    row = {"block": block.name, "first_day": iso_day(min(curve.days)), "last_day": iso_day(max(curve.days))}
    counts = {"days_seen": len(curve.days), "gauge_changes": len(curve.gauge_changes())}
    lost = {"sick_leaves_lost": sum(losses.values()), "first_loss": iso_day(min(losses)) if losses else None}
    areas: ExportRow = {}
    for name, measure in _MEASURES.items():
        area = curve.area(measure, disease)
        areas[f"audpc_{name}"], areas[f"{name}_days"] = area and _rounded(area.percent_days), area and area.days
        areas[f"{name}_from"], areas[f"{name}_to"] = area and iso_day(area.first_day), area and iso_day(area.last_day)
    yield row | counts | lost | areas


def progress_rows(connection: Connection) -> Iterator[ExportRow]:
    return (row for block, curve in _curves(connection) for row in _progress(block, curve, None))


def audpc_rows(connection: Connection) -> Iterator[ExportRow]:
    for block, curve in _curves(connection):
        yield next(_audpc(block, curve, None)) | {"leaves": summaries.leaves_seen(connection, block.id)}


def _by_disease(
    rows_of: Callable[[Block, Curve, str], Iterator[ExportRow]],
) -> Callable[[Connection], Iterator[ExportRow]]:
    def rows(connection: Connection) -> Iterator[ExportRow]:
        catalogue = Catalogue(connection)
        for block, curve in _curves(connection):
            for disease in sorted(curve.diseases(), key=catalogue.name):
                yield from (row | {"disease": catalogue.name(disease)} for row in rows_of(block, curve, disease))

    return rows


def note_rows(connection: Connection) -> Iterator[ExportRow]:
    blocks = list_blocks(connection)
    for note in reversed(list_notes(connection)):
        yield {
            "block": blocks[note.block].name,
            "station": note.station,
            "day": iso_day(day_of(note.time)),
            "text": note.text,
        }


def review_rows(connection: Connection) -> Iterator[ExportRow]:
    blocks, catalogue = list_blocks(connection), Catalogue(connection)
    for one in reversed(list_reviews(connection)):
        names = [catalogue.present_name(blocks[one.block].crop, name) for name in one.names]
        yield {
            "number": one.number,
            "time": iso_time(one.time),
            "leaf": one.leaf,
            "block": blocks[one.block].name,
            "photo": _photo_of(one),
            "photo_time": iso_time(one.photo_time),
            "is_leaf": one.symptomatic is not None,
            "symptomatic": one.symptomatic,
            "classes": _listed(names),
        }


_PROGRESS = (
    "day",
    "leaves",
    "judged",
    "diseased",
    "incidence_percent",
    "severity_percent",
    "sick_leaves_lost",
    "gauges",
)
_AREAS = (
    *("audpc_severity", "audpc_incidence", "severity_from", "severity_to", "severity_days", "incidence_from"),
    *("incidence_to", "incidence_days", "sick_leaves_lost", "first_loss", "gauge_changes"),
)
TABLES = {
    "observations": Table(
        (
            *("station", "seq", "stream", "id", "block", "time", "clock", "scene", "source", "trigger", "status"),
            *("label", "model_label", "reviewed", "diseased", "best", "confidence", "severity_percent"),
            *("severity_level", "lesion_count", "reason", "model", "symptomatic", "present", "leaves", "gauge"),
            *("model_severity_percent", "corrected", "rescored"),
        ),
        observation_rows,
    ),
    "leaves": Table(
        (
            *("leaf", "track", "station", "block", "crop", "day", "counted", "symptomatic", "diseases"),
            *("severity_percent", "reviewed", "photos", "photos_with_symptoms", "photos_without", "photos_named"),
            *("name_votes", "model_symptomatic", "model_diseases", "model_severity_percent", "gauge", "photo"),
            *("severity_by_disease", "corrected"),
        ),
        leaf_rows,
    ),
    "progress": Table(("block", *_PROGRESS), progress_rows),
    "progress-by-disease": Table(("block", "disease", *_PROGRESS), _by_disease(_progress)),
    "audpc": Table(("block", "first_day", "last_day", "days_seen", "leaves", *_AREAS), audpc_rows),
    "audpc-by-disease": Table(("block", "disease", "first_day", "last_day", "days_seen", *_AREAS), _by_disease(_audpc)),
    "sensors": Table(sensors.EXPORT_COLUMNS, sensors.export_rows),
    "notes": Table(("block", "station", "day", "text"), note_rows),
    "reviews": Table(
        ("number", "time", "leaf", "block", "photo", "photo_time", "is_leaf", "symptomatic", "classes"), review_rows
    ),
    "corrections": Table(CORRECTION_COLUMNS, correction_rows),
    "treatments": Table(trials.TREATMENT_COLUMNS, trials.treatment_rows),
    "plots": Table(trials.PLOT_COLUMNS, trials.plot_rows),
    "events": Table(trials.EVENT_COLUMNS, trials.event_rows),
}


def _photo_of(one: Any) -> str:
    return str(ReadingKey(ObservationKey(one.station, one.stream, one.seq), one.place))


def _listed(names: Sequence[str]) -> str | None:
    return "; ".join(dict.fromkeys(names)) or None


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)
