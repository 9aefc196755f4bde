"""The photo with its leaves and lesions outlined, each leaf's verdict on it, and the photo's under it."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from leafwatch.core.arrays import Array, Image, Mask
from leafwatch.core.diagnosis import LEVEL_NAMES, Diagnosis, LeafDiagnosis, Verdict
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.scaling import fit_side
from leafwatch.inference.pipeline import Examination
from leafwatch.inference.verdicts import NO_MODEL

_SIDES, _CROWDED_SIDE, _CROWD = (720, 1280), 1920, 30
_LINE_HEIGHT, _CAPTION_SIZE, _TAG_SIZES = 34, 22, (12, 20)
_SHORT_NAME, _MARGIN = 12, 12
# Blue and magenta occur on no leaf, and differ for colour-blind eyes too.
_LEAF, _DOUBTED_LEAF, _LESION, _DIRT = (255, 200, 0), (230, 230, 230), (255, 0, 255), (0, 140, 255)
_BY_SYMPTOMS = {True: (60, 45, 170), False: (60, 110, 35), None: (80, 80, 80)}
# Pillow's own font has only plain Latin letters, and class names come in any script.
_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Arial Unicode.ttf", "DejaVuSans.ttf")


def draw_overlay(bgr: Image, examination: Examination) -> Image:
    diagnosis, leaves = examination.diagnosis, examination.leaves
    canvas = fit_side(bgr, _CROWDED_SIDE if len(leaves) > _CROWD else int(np.clip(max(bgr.shape[:2]), *_SIDES)))
    zoom, width = np.divide(canvas.shape[1::-1], bgr.shape[1::-1]), 1 if len(leaves) > _CROWD else 2
    for leaf, verdict in zip(leaves, diagnosis.leaves, strict=True):
        _outline(canvas, leaf, leaf.mask, zoom, _DOUBTED_LEAF if verdict.severity_percent is None else _LEAF, width)
        if leaf.lesions is not None and verdict.severity_percent:
            _outline(canvas, leaf, leaf.lesions, zoom, _LESION, width)
    if examination.subject and not leaves:
        _outline(canvas, examination.subject, examination.subject.mask, zoom, _DOUBTED_LEAF, width)
    for box in diagnosis.lens_dirt:
        corners = np.reshape(box, (2, 2)) * canvas.shape[1::-1] / np.array(examination.size)
        cv2.rectangle(canvas, *corners.astype(int).tolist(), _DIRT, 2)
    if len(leaves) > 1:
        canvas = _tag(canvas, examination, zoom)
    canvas = cv2.copyMakeBorder(canvas, 0, 0, 0, max(0, _SIDES[0] - canvas.shape[1]), cv2.BORDER_CONSTANT)
    return np.vstack([canvas, _caption(diagnosis, canvas.shape[1])])


def draw_mask(bgr: Image, examination: Examination) -> Image:
    """At the photo's full size, as `train --masks` reads them: leaves green, lesions red, and the rest black."""
    width, height = examination.size or bgr.shape[1::-1]
    picture, zoom = np.zeros((height, width, 3), np.uint8), np.divide((width, height), bgr.shape[1::-1])
    for leaf, verdict in reversed(list(zip(examination.leaves, examination.diagnosis.leaves, strict=True))):
        lesions = None if verdict.severity_percent == 0 else leaf.lesions
        for mask, colour in ((leaf.mask, (0, 255, 0)), (lesions, (0, 0, 255))):
            if mask is not None:
                window, covered = leaf.in_photo(mask, picture.shape, zoom)
                picture[window][covered] = colour
    return picture


def leaf_number(place: int, leaf: LeafDiagnosis) -> str:
    """Its place in the list, from 1; or in a series the start of its track, which stays from photo to photo."""
    return leaf.track.partition("-")[0] if leaf.track else str(place + 1)


def verdict_word(verdict: Verdict) -> str:
    if verdict.present:
        return " + ".join(verdict.present)
    return verdict.label or {True: "symptoms", False: "no symptoms", None: "unsure"}[verdict.symptomatic]


def severity_text(percent: float, decimals: int = 1) -> str:
    """Never 0 for a leaf with a lesion.

    >>> severity_text(0), severity_text(0.03), severity_text(12.34)
    ('0.0%', '<0.1%', '12.3%')
    """
    return "<0.1%" if 0 < percent < 0.1 else f"{percent:.{decimals}f}%"


def leaves_summary(leaves: Sequence[Verdict]) -> str:
    """The unsure are counted too, or they would pass for healthy."""
    states = [leaf.symptomatic for leaf in leaves]
    unsure = f", {states.count(None)} unsure" if None in states else ""
    measured = [leaf.severity_percent for leaf in leaves if leaf.severity_percent is not None]
    mean = f"; mean severity {severity_text(sum(measured) / len(measured))}" if measured else ""
    return f"{len(leaves)} leaves, {states.count(True)} with symptoms{unsure}{mean}"


def photo_reason(diagnosis: Diagnosis) -> str | None:
    """That there is no model is no news to somebody who gave none."""
    return diagnosis.reason if diagnosis.reason != NO_MODEL else None


def _outline(canvas: Image, leaf: Leaf, mask: Mask, zoom: Array, colour: tuple[int, int, int], width: int) -> None:
    window, covered = leaf.in_photo(mask, canvas.shape, zoom)
    contours, _ = cv2.findContours(covered.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(canvas, contours, -1, colour, width, cv2.LINE_AA, offset=(window[1].start, window[0].start))


def _tag(canvas: Image, examination: Examination, zoom: Array) -> Image:
    """A label at the top of each leaf, in the colour of its verdict, and no wider than the leaf if that can be."""
    picture = Pillow.fromarray(canvas)
    pen = ImageDraw.Draw(picture)
    for place, (leaf, verdict) in reversed(
        list(enumerate(zip(examination.leaves, examination.diagnosis.leaves, strict=True)))
    ):
        points = leaf.outline * zoom
        (left, top), (right, _) = points.min(axis=0), points.max(axis=0)
        font = _font(int(np.clip((right - left) / 8, *_TAG_SIZES)))
        percent = verdict.severity_percent
        severity = "" if percent is None else f" {severity_text(percent, int(percent < 10))}"
        name = " ".join(verdict_word(verdict).split())
        text = f"{leaf_number(place, verdict)}: {name}{severity}"
        if pen.textlength(text, font) > right - left:
            text = f"{leaf_number(place, verdict)}:{severity}\n{name[:_SHORT_NAME]}"
        _, _, wide, high = pen.multiline_textbbox((0, 0), text, font, spacing=0)
        x = np.clip((left + right - wide) / 2, 0, picture.width - wide)
        y = np.clip(top - high / 2 if leaf.apart else points[:, 1].mean(), 0, picture.height - high)
        pen.rectangle((x - 2, y, x + wide + 2, y + high + 1), _BY_SYMPTOMS[verdict.symptomatic])
        pen.multiline_text((x, y), text, "white", font, spacing=0)
    return np.asarray(picture)


def _caption(diagnosis: Diagnosis, width: int) -> Image:
    if diagnosis.status == "ok":
        lines = [f"{verdict_word(diagnosis)} ({min(diagnosis.confidence or 0, 0.99):.0%} sure)"]
    else:
        word = verdict_word(diagnosis) if diagnosis.status == "unknown" else diagnosis.status
        lines = [": ".join(filter(None, (word, photo_reason(diagnosis))))]
    if len(diagnosis.leaves) > 1:
        lines.append(leaves_summary(diagnosis.leaves))
    elif diagnosis.severity_percent is not None:
        severity, level = severity_text(diagnosis.severity_percent), LEVEL_NAMES[diagnosis.severity_level or 0]
        lines.append(f"severity {severity}, level {level}, lesions: {diagnosis.lesion_count}")
    else:
        lines.append(": ".join(filter(None, ("severity not measured", diagnosis.severity_reason))))
    if diagnosis.leaves_left_out:
        lines.append(f"{diagnosis.leaves_left_out} more leaves are past the limit, and were left out")
    if diagnosis.lens_dirt:
        lines.append("dirt on the lens, in the orange box, was left out")
    band = Pillow.new("RGB", (width, len(lines) * _LINE_HEIGHT + 10), _BY_SYMPTOMS[diagnosis.symptomatic])
    pen = ImageDraw.Draw(band)
    for line, text in enumerate(" ".join(text.split()) for text in lines):
        fit = min(1, (width - 2 * _MARGIN) / pen.textlength(text, _font(_CAPTION_SIZE)))
        pen.text((_MARGIN, 8 + line * _LINE_HEIGHT), text, "white", _font(max(int(fit * _CAPTION_SIZE), _TAG_SIZES[0])))
    return np.asarray(band)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
