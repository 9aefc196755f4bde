"""The photo with its leaf and lesions outlined, and the verdict under it."""

from functools import cache

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from leafwatch.core.arrays import Array, Image, Mask
from leafwatch.core.diagnosis import LEVEL_NAMES, Diagnosis
from leafwatch.imaging.scaling import fit_side
from leafwatch.inference.pipeline import Examination

_SIDES = (720, 1280)
_LINE_HEIGHT = 34
# Blue and magenta occur on no leaf, and differ for colour-blind eyes too.
_LEAF, _GUESSED_LEAF, _LESION = (255, 200, 0), (230, 230, 230), (255, 0, 255)
# Pillow's own font has only plain Latin letters, and class names come in any script.
_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Arial Unicode.ttf", "DejaVuSans.ttf")


def draw_overlay(bgr: Image, examination: Examination) -> Image:
    canvas = fit_side(bgr, int(np.clip(max(bgr.shape[:2]), *_SIDES)))
    if leaf := examination.leaf:
        scale = max(canvas.shape[:2]) / max(bgr.shape[:2])
        to_canvas = leaf.to_photo * scale
        to_canvas[:, 2] += (scale - 1) / 2
        _outline(canvas, leaf.mask, to_canvas, _LEAF if leaf.outlined else _GUESSED_LEAF)
        if leaf.lesions is not None and examination.diagnosis.severity_percent != 0:
            _outline(canvas, leaf.lesions, to_canvas, _LESION)
    canvas = cv2.copyMakeBorder(canvas, 0, 0, 0, max(0, _SIDES[0] - canvas.shape[1]), cv2.BORDER_CONSTANT)
    return np.vstack([canvas, _caption(examination.diagnosis, canvas.shape[1])])


def _outline(canvas: Image, mask: Mask, to_canvas: Array, colour: tuple[int, int, int]) -> None:
    enlarged = cv2.warpAffine(mask.astype(np.uint8) * 255, to_canvas, (canvas.shape[1], canvas.shape[0]))
    contours, _ = cv2.findContours((enlarged > 127).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(canvas, contours, -1, colour, 2, cv2.LINE_AA)


def _caption(diagnosis: Diagnosis, width: int) -> Image:
    if diagnosis.status == "ok":
        verdict = f"{diagnosis.label} ({min(diagnosis.confidence or 0, 0.99):.0%} sure)"
        background = (60, 45, 170) if diagnosis.diseased else (60, 110, 35)
    else:
        verdict, background = f"{diagnosis.status}: {diagnosis.reason}", (80, 80, 80)
    severity = "severity not measured"
    if diagnosis.severity_percent is not None:
        level = LEVEL_NAMES[diagnosis.severity_level or 0]
        severity = f"severity {diagnosis.severity_percent:.1f}%, level {level}, lesions: {diagnosis.lesion_count}"
    band = Pillow.new("RGB", (width, 2 * _LINE_HEIGHT + 10), background)
    for line, text in enumerate((verdict, severity)):
        ImageDraw.Draw(band).text((12, 8 + line * _LINE_HEIGHT), " ".join(text.split()), "white", _font())
    return np.asarray(band)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, 22)
        except OSError:
            continue
    return ImageFont.load_default(22)
