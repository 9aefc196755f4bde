"""A station that is restored from an older copy of its card gives old numbers to new observations."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from leafwatch.hub.store.database import Key, chunks
from leafwatch.hub.store.intake import stream_rows
from leafwatch.hub.store.tables import observations
from leafwatch.protocol.observation import Observation
from leafwatch.protocol.requests import Clash, Receipt


class Parted(NamedTuple):
    observations: list[Observation]
    notices: list[tuple[str, Receipt]]  # for these stations


def part_clashes(connection: Connection, batch: Sequence[Observation]) -> Parted:
    """An observation whose number another one has gets a stream of its own, the same each time that it is sent."""
    taken = _stored_moments(connection, batch)
    parted, moved = [], dict[tuple[str, str, str], list[int]]()
    for one in batch:
        moment = one.boot, one.uptime
        if taken.setdefault(Key(one.station, one.stream, one.seq), moment) == moment:
            parted.append(one)
        else:
            branch = hashlib.sha256(f"{one.stream}:{one.boot}".encode()).hexdigest()[:12]
            parted.append(one.model_copy(update={"stream": branch}))
            moved.setdefault((one.station, one.stream, branch), []).append(one.seq)
    notices = [
        (station, Receipt(stream=stream, committed=0, clash=Clash(first=min(seqs), last=max(seqs), stored_as=branch)))
        for (station, stream, branch), seqs in moved.items()
    ]
    return Parted(parted, notices)


def _stored_moments(connection: Connection, batch: Sequence[Observation]) -> dict[Key, tuple[str, float]]:
    known, again = stream_rows(connection, (one.station for one in batch)), dict[tuple[str, str], list[int]]()
    for one in batch:
        if (row := known.get((one.station, one.stream))) and one.seq <= row["last_seq"]:
            again.setdefault((one.station, one.stream), []).append(one.seq)
    frame, moments = observations.c, {}
    for (station, stream), seqs in again.items():
        query = select(frame.seq, frame.boot, frame.uptime).where(frame.station == station, frame.stream == stream)
        for some in chunks(seqs):
            for seq, boot, uptime in connection.execute(query.where(frame.seq.in_(some))):
                moments[Key(station, stream, seq)] = boot, uptime
    return moments
