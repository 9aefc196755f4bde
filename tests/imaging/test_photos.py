import io
import struct
import time
import zlib
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from leafwatch.core.errors import PhotoError
from leafwatch.imaging.exif import time_taken
from leafwatch.imaging.photos import decode_photo, encode_for_training, find_photos, read_photo
from leafwatch.simulation.leaves import draw_leaf

pillow_heif.register_heif_opener()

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


@pytest.mark.parametrize("kept", [3, 20, 3000])
def test_a_jpeg_whose_copy_stopped_in_a_file_of_zeros_is_refused_quickly(tmp_path, kept):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.write(saved(PICTURE, "JPEG")[:kept])
        file.truncate(2**27)
    began = time.process_time()
    with pytest.raises(PhotoError, match="truncated"):
        read_photo(tmp_path / "a.jpg")
    assert time.process_time() - began < 2


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "HEIF"])
@pytest.mark.parametrize("kept", [0.5, 0.8])
def test_other_photos_whose_copy_stopped_in_a_file_of_zeros_are_refused(kind, kept):
    content = saved(Image.fromarray(np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)), kind)
    with pytest.raises(PhotoError, match="truncated"):
        decode_photo(content[: int(kept * len(content))].ljust(len(content), b"\0"))
    assert decode_photo(content + bytes(len(content))).shape == (160, 160, 3)  # padding is no damage


def test_padding_does_not_spoil_a_jpeg():
    content = saved(PICTURE, "JPEG")
    assert_looks_like(decode_photo(content[:20] + bytes(99) + content[20:] + bytes(5000)), BGR)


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


def tiff_with(tags, **options):
    return saved(PICTURE, "TIFF", tiffinfo=tags, **options)


def test_a_stereo_camera_s_and_a_mirrorless_camera_s_files_are_found_and_read(tmp_path):
    (tmp_path / "a.MPO").write_bytes(saved(PICTURE, "MPO", save_all=True, append_images=[PICTURE.rotate(180)]))
    (tmp_path / "b.HIF").write_bytes(saved(PICTURE, "HEIF"))
    first, second = find_photos(tmp_path)
    assert_looks_like(read_photo(first), BGR)
    assert_looks_like(read_photo(second), BGR)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.ARW", tiff_with({}), "raw file"),
        ("dng.tif", tiff_with({ExifTags.Base.DNGVersion: b"\1\4\0\0"}), "raw file"),
        ("nef.tif", tiff_with({ExifTags.Base.NewSubfileType: 1, ExifTags.Base.SubIFDs: 8}), "raw file"),
        ("cr3.jpg", b"\0\0\0\x18ftypcrx " + bytes(99), "raw file"),
        ("scans.tif", tiff_with({}, save_all=True, append_images=[PICTURE]), "2 pages"),
        ("float.tif", cv2.imencode(".tif", BGR / np.float32(255), [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1], "32 bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_would_be_misread_is_found_and_refused_with_the_true_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PhotoError, match=words):
        read_photo(*find_photos(tmp_path))


def test_a_tiff_s_preview_is_no_second_page():
    preview = PICTURE.resize((32, 24))
    preview.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    assert_looks_like(decode_photo(tiff_with({}, save_all=True, append_images=[preview])), BGR)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"DateTimeOriginal": "2026:06:01 21:30:04", "OffsetTimeOriginal": "-03:00"}, "2026-06-02T00:30:04Z"),
        ({"DateTimeOriginal": "2026:06:01 21:30:04", "OffsetTimeOriginal": "   :  "}, "2026-06-01T16:30:04Z"),
        ({"DateTimeOriginal": "0000:00:00 00:00:00", "DateTimeDigitized": "2026:06:01 05:00:00"}, "2026-06-01T00:00Z"),
        ({"DateTimeOriginal": "2000:01:01 00:12:00"}, None),
        ({"DateTimeOriginal": "9999:12:31 23:59:59", "OffsetTimeOriginal": "-03:00"}, None),
        ({"LensModel": "wide"}, None),
    ],
)
def test_the_time_that_a_photo_was_taken(kind, tags, expected):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in tags.items()}
    photo = io.BytesIO(saved(PICTURE.resize((32, 24)), kind, exif=exif.tobytes()))
    assert time_taken(photo, timezone(timedelta(hours=5))) == (expected and datetime.fromisoformat(expected))
