"""A season with no disease, seen by a model that makes mistakes."""

import random

from leafwatch.hub.outbreaks import SickLeaves, Thresholds, by_disease, is_outbreak
from leafwatch.hub.verdicts import Finding, Reading, settle, vote


def false_alerts_a_week(stations_a_block, leaves, weeks, *, replaced):
    """Of 20 healthy stations. Each week 3% of the leaves are called sick in every photo, and any photo errs at 2%.

    It runs the pure rules, after the first photo of a day and after the last of twelve.
    """
    chance, raised = random.Random(leaves), 0
    for _ in range(20 // stations_a_block):
        last, is_open = {}, False
        for day in range(7 * weeks):
            if day % 7 == 0:
                names = [
                    (station, place, replaced and day) for station in range(stations_a_block) for place in range(leaves)
                ]
                wrong = {name: chance.uniform(1, 8) for name in names if chance.random() < 0.03}
            photos = {name: photos_of(chance, wrong.get(name)) for name in names}
            for count in (1, 12):
                today = {name: sighting(its[:count], day, leaves, last.get(name)) for name, its in photos.items()}
                week = {name: one for name, one in (last | today).items() if one.day > day - 7}
                sick = [
                    SickLeaves(
                        str(name[0]), one.diseases, one.run, one.course, one.was_healthy, False, 1, leaves, one.severity
                    )
                    for name, one in week.items()
                    if one.symptomatic
                ]
                # Here it ends as soon as no leaf has it, and so comes back sooner than on a hub.
                met = bool(sick) and is_outbreak("rust", by_disease(sick)["rust"], len(week), Thresholds())
                raised, is_open = raised + (met and not is_open), met or (is_open and any(one.run > 1 for one in sick))
            last = week
    return raised / weeks


def photos_of(chance, severity):
    """Only the errors; None is a photo that is judged healthy."""
    return [
        (severity or 3) * chance.uniform(0.9, 1.1) if severity or chance.random() < 0.02 else None for _ in range(12)
    ]


def sighting(severities, day, among, before):
    if not any(severities):
        severities = severities[:3]  # the rest would change nothing
    findings = (Finding(True, ("rust",), one) if one else Finding(False, (), 0.0) for one in severities)
    found = vote("", "", day, [Reading(at, "", "", at, 0, among, None, one) for at, one in enumerate(findings)])
    settle([found], [], before)
    return found
