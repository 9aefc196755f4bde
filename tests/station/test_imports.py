"""What a station's two processes keep out of memory."""

import subprocess
import sys

import pillow_heif

from leafwatch.protocol.keys import make_keys
from tests.support.models import leaf_jpeg


def packages_after(script):
    listing = "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    return set(subprocess.check_output([sys.executable, "-c", f"{script}\n{listing}"], text=True).split())


def test_the_camera_s_process_needs_neither_pydantic_nor_pillow():
    assert packages_after("import leafwatch.station.cameras.process") & {"cv2", "pydantic", "PIL"} == {"cv2"}


def test_a_station_reads_its_key_and_a_jpeg_without_cryptography_or_heif(tmp_path):
    _, public = make_keys(tmp_path)
    (photo := tmp_path / "a.jpg").write_bytes(leaf_jpeg(0))
    script = f"""
import pathlib, leafwatch.station.loop
leafwatch.protocol.keys.read_public_key(pathlib.Path({str(public)!r}))
leafwatch.imaging.photos.read_photo({str(photo)!r})
"""
    assert packages_after(script) & {"PIL", "cryptography", "pillow_heif"} == {"PIL"}


def test_a_heic_photo_brings_its_decoder_in(tmp_path):
    pillow_heif.encode("RGB", (64, 64), bytes(64 * 64 * 3), photo := tmp_path / "a.heic")
    assert "pillow_heif" in packages_after(f"from leafwatch.imaging.photos import *; read_photo({str(photo)!r})")
