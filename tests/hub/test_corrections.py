"""People's own severities: typed, painted and struck out."""

import html
import re

import cv2
import numpy as np
import pytest

from leafwatch.hub.agreement import Agreement, Pair
from leafwatch.hub.correcting import typed_percent
from leafwatch.hub.errors import FieldError
from leafwatch.hub.painting import Painting
from leafwatch.hub.store.corrections import corrected_mask
from leafwatch.hub.store.photos import prune_pictures
from leafwatch.hub.store.sql import parse_reading
from leafwatch.imaging.photos import decode_photo, encode_jpeg
from leafwatch.inference.pipeline import examine
from leafwatch.simulation.leaves import draw_card
from tests.support.dashboard import words
from tests.support.hubs import leaf
from tests.support.models import leaf_jpeg


def correct(dashboard, photo, percent=None, place=0):
    """Returns the step."""
    fields = {"action": "strike"} if percent is None else {"action": "type", "percent": percent}
    return dashboard.save(f"/correct?reading={photo.id}/{place}", **fields).rpartition("step=")[2]


def brush_fields(dashboard, photo):
    page = dashboard.get("/correct", reading=photo.id).text
    return {name: html.unescape(value) for name, value in re.findall(r'name="(frame|width|runs)" value="(.*?)"', page)}


def photographed(dashboard, severity):
    """A drawn leaf, of which its station reported this severity."""
    found = examine(decode_photo(jpeg := leaf_jpeg(1, severity=14)), None)
    said = leaf("a", *["rust"] * (severity != 0), severity=severity, box=found.diagnosis.leaves[0].box)
    photo = dashboard.show(said, photo_size=found.size)
    assert "The brush needs the full photo" in dashboard.page("/correct", reading=photo.id)
    dashboard.picture(photo, jpeg=jpeg)
    return photo


@pytest.mark.parametrize(
    "typed",
    ["12.5", "12,5", " 12,50 % ", "12.5%", "%12,5", "１２．５％", "١٢٫٥", "12.5\xa0percent"],  # noqa: RUF001
)
def test_a_percentage_is_read_as_people_type_it(typed):
    assert typed_percent(typed, "percent") == 12.5


@pytest.mark.parametrize("typed", ["", "-1", "100.1", "nan", "1e1", "10-15", "<5", "1/4", "1 2", "1,2,3", "9" * 5000])
def test_what_is_not_one_percentage_is_refused(typed):
    with pytest.raises(FieldError, match="from 0 to 100"):
        typed_percent(typed, "percent")


def test_a_typed_severity_stands_for_its_day_keeps_the_machine_s_and_can_be_undone(dashboard):
    photo = dashboard.show(leaf("a", "rust", severity=10), leaf("b"), photos=7)
    refused = dashboard.post(f"/correct?reading={photo.id}", action="type", percent="120")
    assert refused.status_code == 400
    assert "from 0 to 100" in words(refused.text)
    first, second = correct(dashboard, photo, "20"), correct(dashboard, photo, "30,5 %")
    columns = ("severity_percent", "model_severity_percent", "corrected")
    assert dashboard.table("leaves", *columns)[0] == ("30.5", "10.0", "true")
    assert dashboard.table("observations", *columns)[-2:] == [("10.0", "10.0", "false"), ("30.5", "10.0", "true")]
    assert dashboard.table("corrections", "severity_percent", "in_force") == [("20.0", "false"), ("30.5", "true")]
    assert dashboard.table("progress", "severity_percent") == [("15.25",)]
    dashboard.save("/leaf?id=north-1:a", step=second)
    assert dashboard.table("progress", "severity_percent") == [("10.0",)]
    dashboard.save("/leaf?id=north-1:a", step=first)
    assert dashboard.table("leaves", *columns)[0] == ("10.0", "10.0", "false")


def test_striking_out_or_clearing_a_leaf_withdraws_its_alert(dashboard):
    for percent in (None, "0"):
        photo = dashboard.show(leaf("a", "rust", severity=10), photos=6)
        assert dashboard.outbreaks()
        step = correct(dashboard, photo, percent)
        assert not dashboard.outbreaks()
        assert ("Struck out" in dashboard.page("/leaf", id="north-1:a")) == (percent is None)
        dashboard.save("/leaf?id=north-1:a", step=step)


def test_the_later_of_a_review_and_a_correction_says_whether_there_are_symptoms(dashboard):
    photo = dashboard.show(leaf("a"))
    dashboard.review(photo, "healthy")
    correct(dashboard, photo, "4")
    assert dashboard.table("leaves", "diseases", "severity_percent") == [("cause unsure", "4.0")]
    assert dashboard.table("observations", "label", "symptomatic") == [("", "true")]
    dashboard.review(photo, "healthy")
    assert dashboard.table("leaves", "diseases", "severity_percent") == [("", "0.0")]


@pytest.mark.parametrize("severity", [0, 0.01, 9.137, 31.5])
def test_an_untouched_mask_gives_the_machine_s_own_figure(dashboard, severity):
    photo = photographed(dashboard, severity)
    before = dashboard.table("progress")
    dashboard.save(f"/correct?reading={photo.id}", action="paint", **brush_fields(dashboard, photo))
    assert dashboard.table("corrections", "kind", "severity_percent") == [("painted", str(float(severity)))]
    assert dashboard.table("progress") == before


def test_a_painting_is_kept_with_its_photo_and_gives_a_mask_to_train_on(dashboard):
    photo = photographed(dashboard, 14)
    fields, address = brush_fields(dashboard, photo), f"/correct?reading={photo.id}"
    for damage in ({"runs": fields["runs"][:-1]}, {"runs": "a9999999" * 9}, {"width": "0"}, {"frame": "nan,0,1,1"}):
        assert "did not arrive whole" in dashboard.post(address, action="paint", **fields | damage).text
    dashboard.save(address, action="paint", **fields)
    bgr = decode_photo(leaf_jpeg(1, severity=14))
    with dashboard.database.write() as connection:
        prune_pictures(connection, full=0)
        mask = corrected_mask(connection, parse_reading(photo.id), bgr.shape)
    assert {tuple(colour) for colour in np.unique(mask.reshape(-1, 3), axis=0)} == {(0, 0, 0), (0, 255, 0), (0, 0, 255)}
    found = examine(bgr, None).leaves[0]
    window, lesions = found.in_photo(found.lesions, bgr.shape)
    assert (mask[window][lesions, 2] > 0).mean() > 0.75
    assert (mask[..., 2] > 0).sum() / mask.any(axis=2).sum() == pytest.approx(0.14, abs=0.005)
    assert dashboard.get("/correct/picture", reading=photo.id, frame=fields["frame"]).status_code == 200


def test_a_leaf_that_only_its_station_s_series_knew_can_be_painted(dashboard):
    bgr = draw_card()
    cv2.ellipse(bgr, (300, 200), (60, 30), 0, 0, 360, (150, 150, 160), cv2.FILLED)
    bgr = np.hstack([decode_photo(leaf_jpeg(1, severity=14)), bgr])
    left = bgr.shape[1] // 2 + 240
    said = leaf("a", "rust", severity=100, box=(2 * left, 340, 2 * left + 240, 460))
    photo = dashboard.show(said, photo_size=(2 * bgr.shape[1], 2 * len(bgr)))
    dashboard.get("/correct", reading=photo.id)
    dashboard.picture(photo, jpeg=encode_jpeg(bgr))
    painting = Painting.from_runs(**brush_fields(dashboard, photo))
    assert painting.severity() == 100
    assert cv2.boundingRect(painting.as_mask(bgr.shape)[..., 2].copy()) == pytest.approx((left, 170, 120, 60), abs=8)


def test_concordance_falls_with_a_bias_that_correlation_misses():
    def concordance(*pairs):
        return Agreement([Pair(*pair) for pair in pairs]).concordance

    assert concordance((1, 1), (5, 5), (9, 9)) == 1
    assert concordance((0, 3), (3, 6), (6, 9)) == pytest.approx(2 * 6 / (6 + 6 + 9))
    assert concordance((1, 3), (2, 2), (3, 1)) == -1
    assert concordance((1, 1), (2, 2)) is None
    assert concordance(*[(0.1, 0.1)] * 3) is None


def test_the_agreement_counts_each_leaf_s_last_figure(dashboard):
    photo = dashboard.show(*(leaf(n, "rust", severity=machine) for n, machine in enumerate([1, 4, 7, None, 9])))
    for place, percent in [(0, "50"), (0, "4"), (1, "7"), (2, "10"), (3, "5"), (4, None)]:
        correct(dashboard, photo, percent, place)
    page = dashboard.page("/agreement", block=dashboard.block("north-1").rpartition("/")[2])
    assert "0.571 Lin's concordance" in page
    assert "From 3 pairs" in page
    assert "3.0 points lower" in page
    assert "1 that the machine did not measure, and 1 struck out" in page
