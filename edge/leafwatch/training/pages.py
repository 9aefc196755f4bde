"""Reports as single HTML files, with their pictures inside."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from leafwatch import __version__
from leafwatch.core.arrays import Image, Mask
from leafwatch.core.errors import PhotoError
from leafwatch.core.files import write_atomically
from leafwatch.imaging.photos import encode_jpeg, read_photo

_THUMBNAIL_SIDE = 300


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("leafwatch.training"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"percent": lambda share: "–" if share is None else f"{share:.1%}", "thumbnail": _thumbnail}
    pages.filters["outlined"] = _outlined
    write_atomically(path, pages.get_template(template).render(version=__version__, **values).encode(errors="replace"))


def _outlined(mask: Mask, bgr: Image) -> str:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return data_url(encode_jpeg(cv2.drawContours(bgr.copy(), contours, -1, (255, 0, 255)), 85), "jpeg")


def _thumbnail(photo: Path) -> str:
    try:
        return data_url(encode_jpeg(read_photo(photo, _THUMBNAIL_SIDE), 75), "jpeg")
    except PhotoError:
        return ""
