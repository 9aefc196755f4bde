import csv
import json

import cv2
import numpy as np
import pytest

from tests.support.models import leafwatch
from tests.support.scenes import tray


@pytest.fixture
def days(tmp_path):
    """Three photos of a tray, larger than the size that they are judged at. One leaf is healthy, and one gets worse."""
    (tmp_path / "days").mkdir()
    for day in range(3):
        bgr = tray((1, "healthy", 0), (2, "blight", 10 + 10 * day), cell=(1200, 900))
        cv2.imwrite(str(tmp_path / f"days/=day {day}.jpg"), bgr)
    return tmp_path / "days"


def test_with_no_model_it_measures_in_the_photo_s_own_pixels(days):
    found = json.loads(leafwatch("diagnose", "--json", days / "=day 0.jpg").stdout)
    assert (found["status"], found["label"], found["symptomatic"], found["model"]) == ("unknown", None, True, None)
    assert found["gauge"]
    healthy, sick = sorted(found["leaves"], key=lambda leaf: leaf["box"])
    assert (healthy["symptomatic"], healthy["track"]) == (False, None)
    assert sick["severity_percent"] == found["severity_percent"] == pytest.approx(10, abs=3)
    assert 1200 < sick["box"][0] < 1500 < 2100 < sick["box"][2] < 2400
    corners = np.r_[np.min(sick["outline"], axis=0), np.max(sick["outline"], axis=0)]
    np.testing.assert_allclose(corners, sick["box"], atol=1)


def test_a_series_gives_each_leaf_s_curve_as_csv(days):
    printed = leafwatch("diagnose", "--series", "--csv", "../leaves.csv", ".", cwd=days).stdout
    assert "2 leaves, 1 with symptoms; mean severity" in " ".join(printed.split())
    curves = {}
    for row in csv.DictReader((days.parent / "leaves.csv").read_text("utf-8-sig").splitlines()):
        assert not row["path"].startswith("=")
        curves.setdefault(row["track"], []).append(float(row["severity_percent"]))
    np.testing.assert_allclose(sorted(curves.values()), [[0, 0, 0], [10, 20, 30]], atol=4)


def test_saved_masks_show_what_was_measured_and_are_no_photos(days):
    for _ in range(2):
        lines = leafwatch("diagnose", "--json", "--save-masks", days, days).stdout.splitlines()
        assert len(lines) == 3
    mask = cv2.imread(str(days / "=day 2.jpg.mask.png"))
    assert mask.shape == (1800, 2400, 3)
    _, sound, lesions = np.count_nonzero(mask[:, 1200:], axis=(0, 1))
    assert 100 * lesions / (sound + lesions) == pytest.approx(json.loads(lines[2])["severity_percent"], abs=1)


def test_masks_that_would_overwrite_each_other_are_refused(days, tmp_path):
    (tmp_path / "=day 0.jpg").write_bytes((days / "=day 1.jpg").read_bytes())
    done = leafwatch("diagnose", "--save-masks", tmp_path / "masks", days, tmp_path / "=day 0.jpg", code=1)
    assert "would have the same mask" in " ".join(done.stderr.split())


def test_a_corrected_mask_is_never_overwritten(days):
    (corrected := days / "=day 1.jpg.mask.png").write_bytes(b"an hour's work")
    assert "Kept 1 mask" in leafwatch("diagnose", "--save-masks", days, days).stderr
    assert corrected.read_bytes() == b"an hour's work"
    assert len(list(days.glob("*.mask.png"))) == 3


def test_a_series_is_in_the_order_of_its_numbers(days):
    for photo, number in zip(sorted(days.iterdir()), (1, 2, 10), strict=True):
        photo.rename(days / f"{number}.jpg")
    done = leafwatch("diagnose", "--series", "--json", ".", cwd=days)
    assert [json.loads(line)["path"] for line in done.stdout.splitlines()] == ["1.jpg", "2.jpg", "10.jpg"]
    assert not done.stderr
    assert "order" in leafwatch("diagnose", "--series", "10.jpg", "2.jpg", cwd=days).stderr
