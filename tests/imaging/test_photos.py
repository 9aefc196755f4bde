import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from leafwatch.core.errors import PhotoError
from leafwatch.imaging.photos import decode_photo, encode_for_training, find_photos, read_photo
from leafwatch.simulation.leaves import draw_leaf

BGR = draw_leaf(1, "rust", size=(320, 240)).bgr
PICTURE = Image.fromarray(BGR[..., ::-1])


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def assert_looks_like(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, np.uint8)
    assert np.abs(found.astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("TIFF", "RGB"),
        ("HEIF", "RGB"),
    ],
)
def test_formats(kind, mode):
    assert_looks_like(decode_photo(saved(PICTURE.quantize() if mode == "P" else PICTURE.convert(mode), kind)), BGR)


def test_grey_and_sixteen_bits():
    import cv2

    grey = BGR[..., 1]
    for content in (saved(Image.fromarray(grey), "JPEG"), cv2.imencode(".png", grey * np.uint16(257))[1].tobytes()):
        assert_looks_like(decode_photo(content), np.dstack([grey] * 3))
    assert_looks_like(decode_photo(cv2.imencode(".png", BGR * np.uint16(257))[1].tobytes()), BGR)


def test_what_is_transparent_becomes_a_white_card():
    assert (decode_photo(saved(Image.new("RGBA", (8, 8), (9, 99, 9, 0)), "PNG")) == 255).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_exif_rotation(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert_looks_like(decode_photo(saved(PICTURE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())), BGR)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_truncated_photo_is_refused(kind):
    content = saved(PICTURE, kind)
    with pytest.raises(PhotoError, match="truncated"):
        decode_photo(content[: len(content) * 2 // 3])


def test_other_faults_are_named(tmp_path):
    for content, cause in ((b"", "empty"), (b"<html>Not found</html>", "not a JPEG")):
        with pytest.raises(PhotoError, match=cause):
            decode_photo(content)
    with pytest.raises(PhotoError, match="no such file"):
        read_photo(tmp_path / "gone.jpg")


def test_a_huge_photo_is_refused_from_its_header():
    content = bytearray(saved(PICTURE, "PNG"))
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PhotoError, match="400 megapixels"):
        decode_photo(bytes(content))


def test_a_large_jpeg_fits_where_its_pixels_would_not():
    large = PICTURE.resize((4000, 3000))
    assert decode_photo(saved(large, "JPEG"), 1000, max_pixels=2_000_000).shape == (750, 1000, 3)
    with pytest.raises(PhotoError, match="memory"):
        decode_photo(saved(large, "BMP"), 1000, max_pixels=2_000_000)


def test_clutter_is_passed_over(tmp_path):
    for name in ("叶 1.JPG", "a/b.heic", "._b.jpg", ".DS_Store", "Thumbs.db", "__MACOSX/c.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_photos(tmp_path)] == ["b.heic", "叶 1.JPG"]


def test_a_photo_kept_for_training_keeps_its_fine_colour():
    stripes = np.tile(np.array([[[40, 140, 60], [40, 90, 160]]], np.uint8), (64, 32, 1))
    assert np.abs(decode_photo(encode_for_training(stripes)).astype(int) - stripes).max() <= 6


def test_overlays_are_not_photos_and_unread_formats_are_not_passed_over(tmp_path):
    for name in ("a.jpg", "a.overlay.jpg", "b.avif"):
        (tmp_path / name).touch()
    assert [path.name for path in find_photos(tmp_path)] == ["a.jpg", "b.avif"]
