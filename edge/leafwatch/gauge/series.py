"""The photos of one fixed camera, in order: what is remembered from each to the next, also across restarts."""

import io
import json
import zlib
from dataclasses import fields
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.core.errors import LeafwatchError
from leafwatch.core.files import write_atomically
from leafwatch.core.stopwatch import stage
from leafwatch.gauge.lens import Lens, Mark
from leafwatch.gauge.matching import LeafPrint
from leafwatch.gauge.measuring import Gauge, NoLeaf, Survey
from leafwatch.gauge.recall import recall
from leafwatch.gauge.spots import Spots
from leafwatch.gauge.stillness import LastSearch
from leafwatch.gauge.tracking import Sighting, Track, Tracks

_FORMAT = 1
_SPOT_PLANES = ("before", "age", "young", "recent")
_NO_FOLIAGE = np.zeros((1, 1), np.uint8)


class SeriesError(LeafwatchError):
    """What was remembered cannot be read."""


class Series:
    def __init__(self, tracks: Tracks | None = None, lens: Lens | None = None) -> None:
        self.tracks, self.lens = tracks or Tracks(), lens or Lens()
        self._search = LastSearch()

    def measure(self, bgr: Image, gauge: Gauge) -> tuple[Survey, tuple[Track, ...]]:
        """The leaves, and each one's track. Raises `UnusablePhoto`; night and fog change nothing that is remembered."""
        dirt = len(self.lens.dirt)
        survey, tracks = self._follow(bgr, gauge)
        chances, leaves = (_NO_FOLIAGE, []) if isinstance(survey, NoLeaf) else (survey.chances, survey.leaves)
        with stage("following"):
            self.lens = self.lens.after(bgr, chances, leaves, [track.id for track in tracks.tracks])
        if len(self.lens.dirt) != dirt:
            survey, tracks = self._follow(bgr, gauge)
        self.tracks = tracks
        if isinstance(survey, NoLeaf):
            raise survey
        return survey, tracks.tracks[: len(survey.leaves)]

    def _follow(self, bgr: Image, gauge: Gauge) -> tuple[Survey | NoLeaf, Tracks]:
        find = partial(self._search.find, gauge.finder)
        try:
            survey = gauge.measure(self.lens.wipe(bgr), recall=partial(recall, self.tracks), find=find)
        except NoLeaf as fault:
            return fault, self.tracks.after(bgr, [])
        with stage("following"):
            return survey, self.tracks.after(bgr, survey.leaves)

    def save(self, path: Path) -> None:
        tracks, arrays = self.tracks.tracks, {"backdrop": self.tracks.backdrop, "detail": self.lens.detail}
        spots = {track.id: track.spots for track in tracks if track.spots}
        prints = [*(track.last.print for track in tracks), *(one.first for one in spots.values())]
        for field in fields(LeafPrint):
            arrays[field.name] = np.array([getattr(one, field.name) for one in prints])
        for name in _SPOT_PLANES:
            arrays[name] = np.array([getattr(one, name) for one in spots.values()])
        facts = {
            "format": _FORMAT,
            "begun": self.tracks.begun,
            "tracks": [(one.id, vars(one.last) | {"print": None}, one.missed) for one in tracks],
            "spots": [(id_, one.photos, one.failures) for id_, one in spots.items()],
            "marks": [(mark.places, sorted(mark.beneath), mark.missed) for mark in self.lens.marks],
        }
        content = io.BytesIO()
        arrays["facts"] = np.array(json.dumps(facts, default=lambda value: value.tolist()))
        with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # numpy's level takes five times as long
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as file:
                    np.save(file, array)
        write_atomically(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Series":
        """Raises `SeriesError`."""
        try:
            with np.load(path) as arrays:
                facts, backdrop, detail = json.loads(arrays["facts"].item()), arrays["backdrop"], arrays["detail"]
                prints = list(map(LeafPrint, *(arrays[field.name] for field in fields(LeafPrint))))
                planes = list(zip(*(arrays[name] for name in _SPOT_PLANES), strict=True))
            if facts["format"] != _FORMAT:
                raise ValueError("it is from a later Leafwatch")
            count = len(facts["tracks"])
            spots = {
                id_: Spots(first, before, age, young, recent, photos, failures)
                for (id_, photos, failures), first, (before, age, young, recent) in zip(
                    facts["spots"], prints[count:], planes, strict=True
                )
            }
            tracks = [
                Track(
                    id_,
                    Sighting(
                        **last | {"box": np.array(last["box"]), "centre": np.array(last["centre"]), "print": print_}
                    ),
                    missed,
                    spots.get(id_),
                )
                for (id_, last, missed), print_ in zip(facts["tracks"], prints[:count], strict=True)
            ]
            marks = [Mark(np.array(places), frozenset(beneath), missed) for places, beneath, missed in facts["marks"]]
        except (OSError, EOFError, BadZipFile, ValueError, LookupError, zlib.error) as error:
            raise SeriesError(f"{path.name} cannot be read: {error}") from error
        return cls(Tracks(tuple(tracks), facts["begun"], backdrop), Lens(tuple(marks), detail))
