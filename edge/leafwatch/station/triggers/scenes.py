"""Scene ids: one for each leaf, for as long as it stays in view, also across restarts."""

import secrets
from contextlib import suppress
from pathlib import Path

import cv2

from leafwatch.core.arrays import Image
from leafwatch.core.errors import PhotoError
from leafwatch.core.files import write_atomically
from leafwatch.gauge.matching import LeafPrint
from leafwatch.gauge.measuring import built_in_gauge
from leafwatch.imaging.photos import encode_jpeg, read_photo
from leafwatch.imaging.quality import find_fault
from leafwatch.imaging.scaling import fit_side

SCENE_PREFIX = "scene-"  # of the picture that is kept in the state folder

_SIDE = 256
_SAME_LEAF = 0.5
_LEAST_LEAF = 0.012  # of the view
_VIEWS_KEPT = 3  # of the present leaf; one bad view must not make the next good one a stranger


class Scenes:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir
        self._id = secrets.token_hex(6)
        self._views: list[LeafPrint] = []
        self._dismissed: list[LeafPrint] = []
        for path in state_dir.glob(f"{SCENE_PREFIX}*.jpg"):
            with suppress(PhotoError):
                self._views, self._id = (
                    list(filter(None, [_print(read_photo(path))])),
                    path.stem.removeprefix(SCENE_PREFIX),
                )

    def is_new(self, preview: Image) -> bool:
        """Whether a leaf is in view that has not been photographed."""
        view = None if find_fault(preview) else _print(preview)
        return view is not None and not _is_among(view, self._dismissed + self._views)

    def dismiss(self, preview: Image) -> None:
        """This view has had its photo, however that came out, and however different it looked under the lamp."""
        self._dismissed = list(filter(None, [_print(preview)]))

    def identify(self, photo: Image | None) -> str:
        """Night, fog and an empty card leave the id as it is, since the same leaf may be back."""
        if photo is None or (view := _print(photo)) is None:
            return self._id
        if self._views and not _is_among(view, self._views):
            self._id, self._views, self._dismissed = secrets.token_hex(6), [], []
        self._views = [view, *self._views][:_VIEWS_KEPT]
        with suppress(OSError):
            path = self._folder / f"{SCENE_PREFIX}{self._id}.jpg"
            write_atomically(path, encode_jpeg(fit_side(photo, _SIDE), 95))
            for older in set(self._folder.glob(f"{SCENE_PREFIX}*.jpg")) - {path}:
                older.unlink()
        return self._id


def _print(bgr: Image) -> LeafPrint | None:
    view = fit_side(bgr, _SIDE)
    leaves = cv2.resize(built_in_gauge().finder.foliage(view), view.shape[1::-1]) > 127
    return LeafPrint.of(view, leaves) if leaves.mean() > _LEAST_LEAF else None


def _is_among(view: LeafPrint, known: list[LeafPrint]) -> bool:
    return any(other.similarity(view) > _SAME_LEAF for other in known)
