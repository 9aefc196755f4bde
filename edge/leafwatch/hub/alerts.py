"""Which alerts hold now. They are derived from the present record, so they follow every correction."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from leafwatch.hub.condition import low_disk_megabytes
from leafwatch.hub.days import DAY, HOUR, day_of, week_to
from leafwatch.hub.outbreaks import Level, by_disease, is_clearly_worse, is_outbreak, thresholds_of
from leafwatch.hub.store import summaries
from leafwatch.hub.store.alerts import OUTBREAK, Alert, Ending, Subject, next_ids, open_alerts
from leafwatch.hub.survey import Survey
from leafwatch.hub.tally import Tally
from leafwatch.hub.text import leaves
from leafwatch.hub.verdicts import CAUSE_UNSURE

HUB_DISK = Subject("hub-disk", "hub")

_BLIND_SECONDS = HOUR


class Vigil(NamedTuple):
    """What the running hub knows of itself."""

    listening: bool = True  # a hub that has not been for a while cannot tell who is silent
    disk_trouble: str | None = None


class _Finding(NamedTuple):
    title: str
    body: str
    level: Level | None = None
    stations: tuple[str, ...] | None = None


@dataclass
class Outcome:
    open: list[Alert] = field(default_factory=list)  # with today's figures, the last told first
    changed: list[Alert] = field(default_factory=list)  # ended ones too
    to_tell: list[Alert] = field(default_factory=list)
    lingering: set[str] = field(default_factory=set)  # the ids of those whose rule is no longer met


def derive_alerts(survey: Survey, vigil: Vigil, *, corrected: bool = False) -> Outcome:
    """Writes nothing. Once the record has been `corrected`, an outbreak stands only if that still gives it grounds."""
    now, own = survey.now, [*survey.only, *(one for block in survey.only for one in survey.watchers.get(block, ()))]
    stored = open_alerts(survey.connection, own)
    # After a merge, two may be about one thing. An acknowledged one stays, or else the older.
    held = {one.about: one for one in sorted(stored, key=lambda one: (bool(one.acknowledged), -one.opened))}
    found = dict(one for block in survey.sick for one in survey.of_block(_outbreaks, block))
    found |= {subject: one for subject, one in _station_troubles(survey, held) if vigil.listening or subject in held}
    if vigil.disk_trouble and not survey.only:
        found[HUB_DISK] = _Finding("The hub's disk is filling", vigil.disk_trouble)
    kept = {one.id for one in held.values()}
    results = {one.id: _ended(one, Ending.MERGED, now) for one in stored if one.id not in kept}
    results |= {one.id: _without_finding(survey, one, corrected) for about, one in held.items() if about not in found}
    outcome = Outcome(lingering={one.id for one in results.values() if not one.ended})
    withdrawn = [one for one in results.values() if one.ending == Ending.CORRECTED]
    ids = next_ids(survey.connection, found.keys() - held.keys())
    for subject, finding in found.items():
        before = held.get(subject) or _take_forerunner(survey, withdrawn, subject, finding)
        alert = before or Alert(ids[subject], *subject, "", "", now, now, finding.level)
        if worse := now >= alert.told + DAY and is_clearly_worse(alert.level, finding.level):
            alert = alert._replace(told=now, level=finding.level, acknowledged=None)
        news: dict[str, Any] = {"title": _title(alert, finding), "body": finding.body}
        if subject.kind == OUTBREAK:
            news |= {"subject": subject.subject, "disease": subject.disease, "ended": None, "ending": None}
            news |= {"met": survey.today, "judged": survey.week[subject.subject].judged, "stations": finding.stations}
        results[alert.id] = alert = alert._replace(**news)
        if worse or not before:
            outcome.to_tell.append(alert)
    saved = {one.id: one for one in stored}
    outcome.changed = [one for one in results.values() if one != saved.get(one.id)]
    outcome.open = sorted((one for one in results.values() if not one.ended), key=lambda one: (-one.told, one.title))
    return outcome


def outbreak_title(survey: Survey, block: str, disease: str) -> str:
    name = "Symptoms (cause unsure)" if disease == CAUSE_UNSURE else survey.catalogue.name(disease)
    return f"{name} in {survey.blocks[block].name}"


def _title(alert: Alert, finding: _Finding) -> str:
    """`Worse` is dropped where a correction has taken back what was worse."""
    told, level = alert.level, finding.level
    stands = told and level and level["leaves"] >= told["leaves"] and (level["worst"] or 0) >= (told["worst"] or 0) / 2
    return "Worse: " * bool(stands and alert.told > alert.opened) + finding.title


def _ended(alert: Alert, ending: Ending, now: float) -> Alert:
    return alert._replace(ended=now, ending=ending.value)


def _take_forerunner(survey: Survey, withdrawn: list[Alert], subject: Subject, finding: _Finding) -> Alert | None:
    """An outbreak whose leaves have been moved to another block is the same one, and is not told again."""
    crop = survey.blocks[subject.subject].crop if subject.kind == OUTBREAK else ""
    for alert in withdrawn:
        same = survey.catalogue.ids(crop, [survey.catalogue.name(alert.disease)]) or (alert.disease,)
        if same == (subject.disease,) and set(alert.stations or ()) & set(finding.stations or ()):
            withdrawn.remove(alert)
            return alert
    return None


def _outbreaks(survey: Survey, block: str) -> list[tuple[Subject, _Finding]]:
    """Those that meet the rule today."""
    limits = thresholds_of(survey.blocks[block].thresholds)
    return [
        (Subject(OUTBREAK, block, disease), _figures(survey, block, disease))
        for disease, some in by_disease(survey.sick[block]).items()
        if not survey.blocks[block].closed and is_outbreak(disease, some, survey.week[block].judged, limits)
    ]


def _figures(survey: Survey, block: str, disease: str) -> _Finding:
    week, sick = survey.week.get(block) or Tally(), by_disease(survey.sick.get(block, ())).get(disease, [])
    worst = max((some.worst for some in sick if some.worst is not None), default=None)
    body = f"Seen on {week.sick(disease)} of {leaves(week.judged)} in the last 7 days."
    body += "" if worst is None else f" The worst has lesions on {worst:.1f}% of it."
    level = Level(leaves=week.sick(disease), percent=week.incidence(disease) or 0, worst=worst)
    level["gauges"] = sorted(gauge or "" for gauge in week.gauges)
    return _Finding(
        outbreak_title(survey, block, disease),
        body if week.judged else "No leaf has been judged in the last 7 days.",
        level,
        tuple(sorted({some.station for some in sick})),
    )


def _without_finding(survey: Survey, alert: Alert, corrected: bool) -> Alert:
    """An open alert whose rule is not met today. An outbreak stays open until there is a sign that it is over."""
    if alert.kind != OUTBREAK:
        return _ended(alert, Ending.OVER, survey.now)
    block, disease = alert.subject, alert.disease
    if survey.blocks[block].closed:
        return _ended(alert, Ending.CLOSED, survey.now)
    if not (standing := _last_met(survey, alert) if corrected else alert):
        return _ended(alert, Ending.CORRECTED, survey.now)
    finding, week = _figures(survey, block, disease), survey.week.get(block) or Tally()
    if not week.sick(disease):
        first_day = week_to(standing.met or survey.today)[0]
        showed = summaries.stations_showing(survey.connection, block, disease, first_day)
        watchers = survey.watchers.get(block, set())
        if stalled := sorted(watchers & showed.keys() - week.stations):
            doubt = (
                f" That is no sign of recovery: {', '.join(stalled[:3])} showed it, and has judged no leaf this week."
            )
            finding = finding._replace(body=finding.body + doubt)
        elif max(showed.values(), default=0) not in week_to(survey.today) and (week.judged or not watchers):
            return _ended(alert, Ending.NOT_SEEN if week.judged else Ending.UNWATCHED, survey.now)
    return standing._replace(title=_title(standing, finding), body=finding.body)


def _last_met(survey: Survey, alert: Alert) -> Alert | None:
    """The alert with a day, since it was raised, on which the record as it now stands meets the rule.

    Healthy leaves that came in after it was last met do not count against it.
    """
    own, limits = summaries.LEAF.block == alert.subject, thresholds_of(survey.blocks[alert.subject].thresholds)
    days = range(survey.today, day_of(alert.opened) - 1, -1)
    for day in sorted(days, key=lambda day: day != alert.met):
        sick = summaries.sick_by_block(survey.connection, day, own).get(alert.subject, ())
        if some := by_disease(sick).get(alert.disease):
            judged = summaries.week_by_block(survey.connection, day, own)[alert.subject].judged
            judged = min(judged, alert.judged or judged) if day == alert.met else judged
            if is_outbreak(alert.disease, some, judged, limits):
                return alert._replace(met=day, judged=judged)
    return None


def _station_troubles(survey: Survey, still_open: Container[Subject]) -> Iterator[tuple[Subject, _Finding]]:
    for condition in (one for one in survey.conditions if one.chores or one.look == "blind"):
        station, name = condition.station, condition.station.id
        quiet = condition.silent_seconds
        if quiet and quiet > thresholds_of(survey.blocks[station.block].thresholds).silent_hours * HOUR:
            yield Subject("silent", name), _Finding(f"{name} is silent", f"It was {condition.chores[0]}.")
        unseen = condition.look in ("silent", "blind") and Subject("blind", name) in still_open
        if condition.blind_seconds > _BLIND_SECONDS or unseen:
            yield Subject("blind", name), _Finding(f"{name} cannot see", f"Cause: {condition.detail}.")
        if (megabytes := low_disk_megabytes(station)) is not None and not station.retired:
            yield Subject("disk", name), _Finding(f"{name}'s disk is filling", f"{megabytes:.0f} MB are left.")
