from collections import Counter
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from leafwatch.gauge.finding import LeafFinder
from leafwatch.gauge.series import Series, SeriesError
from leafwatch.gauge.stillness import LastSearch
from leafwatch.inference.pipeline import examine
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.labelled import read_labelled
from tests.support.scenes import by_place, relit, tray, with_mud

FOUR = [(seed, "blight", 5) for seed in range(4)]


def tracks(series, bgr):
    return {place: leaf.track for place, leaf in by_place(examine(bgr, None, series).diagnosis.leaves, 2).items()}


def different_leaves(folder, count):
    paths = {example.group: example.path for example in read_labelled(folder / "train.csv")}
    return [cv2.imread(str(path)) for path in list(paths.values())[:count]]


def test_outside_a_series_there_are_no_tracks():
    assert set(tracks(None, tray(*FOUR)).values()) == {None}


def test_a_track_lasts_through_sway_light_lesions_a_night_and_a_restart(tmp_path):
    series = Series()
    first = tracks(series, tray(*FOUR))
    assert len(set(first.values())) == 4
    for day, gains in enumerate([(0.8, 1, 1.1), (0.5, 0.5, 0.5), (1.1, 1, 0.8), (1, 1, 1)], 1):
        assert examine(tray(*FOUR) // 30, None, series).diagnosis.status == "unusable"
        series.save(tmp_path / "tracks.npz")
        series = Series.load(tmp_path / "tracks.npz")
        bgr = relit(tray(*[(seed, "blight", 5 + 12 * day) for seed in range(4)]), gains)
        sway = cv2.getRotationMatrix2D((100, 240), 2 * (-1) ** day, 1 + day / 100)
        assert tracks(series, cv2.warpAffine(bgr, sway, (640, 480), borderMode=cv2.BORDER_REPLICATE)) == first
    assert series.lens.dirt == []


@pytest.mark.parametrize("gap", [True, False], ids=["after a gap", "at once"])
def test_a_leaf_that_replaces_another_starts_its_own_track(gap):
    series = Series()
    first = tracks(series, tray(*FOUR))
    if gap:
        assert tracks(series, tray(*FOUR[:3], None)) == {place: first[place] for place in range(3)}
    later = tracks(series, tray(*FOUR[:3], (9, "blight", 5)))
    assert later.pop(3) not in first.values()
    assert later == {place: first[place] for place in range(3)}


@pytest.mark.parametrize("gap", [True, False], ids=["after a gap", "at once"])
@pytest.mark.parametrize("crop", ["coffee", "apple"])
def test_real_leaves_of_one_kind_that_are_laid_in_one_place_get_their_own_tracks(real_photos, crop, gap):
    series, shown = Series(), []
    for bgr in different_leaves(real_photos / crop, 100):
        shown += [leaf.track for leaf in examine(bgr, None, series).diagnosis.leaves[:1]]
        if gap:
            series.tracks = series.tracks.after(bgr, [])
    assert len(set(shown)) >= 98


def test_a_long_leaf_that_sways_keeps_its_track(real_photos):
    for bgr in different_leaves(real_photos / "coffee", 40):
        series = Series()
        for degrees, scale in ((-7, 0.9), (7, 0.9)):
            sway = cv2.getRotationMatrix2D((256, 128), degrees, scale)
            examine(cv2.warpAffine(bgr, sway, (512, 256), borderMode=cv2.BORDER_REPLICATE), None, series)
        assert series.tracks.begun == 1


def test_a_leaf_that_was_hidden_comes_back_with_its_track():
    series = Series()
    first = tracks(series, tray(*FOUR))
    tracks(series, tray(None, *FOUR[1:]))
    assert tracks(series, tray(*FOUR)) == first


def test_a_leaf_that_no_longer_looks_like_one_is_still_measured():
    series, bgr = Series(), tray(*FOUR)
    first = tracks(series, bgr)
    corner = bgr[:240, :320]
    corner[corner[..., 0] < 150] = (170, 130, 200)
    assert 0 not in tracks(None, bgr)
    assert tracks(series, bgr) == first


def test_a_still_view_is_seldom_searched_and_any_change_in_it_again(monkeypatch):
    searches, find = [], LeafFinder.find
    monkeypatch.setattr(LeafFinder, "find", lambda *arguments: searches.append(1) or find(*arguments))
    series, bgr = Series(), tray(*FOUR[:3], None)
    examine(bgr, None, series)
    first = examine(bgr, None, series).diagnosis.leaves
    noisy = cv2.add(relit(bgr, (0.9, 0.95, 1)), np.random.default_rng(0).integers(0, 6, bgr.shape, np.uint8))
    again = examine(noisy, None, series).diagnosis.leaves
    assert len(searches) == 2
    assert [leaf.track for leaf in again] == [leaf.track for leaf in first]
    assert [leaf.severity_percent for leaf in again] == pytest.approx([leaf.severity_percent for leaf in first], abs=1)
    assert again != first  # measured anew
    changes = [np.roll(bgr, 3, axis=1), cv2.resize(bgr, (1280, 960)), bgr, tray(*FOUR)]
    assert [len(examine(one, None, series).leaves) for one in changes] == [3, 3, 3, 4]
    assert len(searches) == 2 + len(changes)


def test_a_leaf_that_one_search_misses_is_found_though_nothing_moves(monkeypatch):
    series, bgr, find = Series(), tray(*FOUR), LeafFinder.find
    with monkeypatch.context() as patch:
        patch.setattr(LeafFinder, "find", lambda finder, _: find(finder, tray(*FOUR[:3], None)))
        assert len(examine(bgr, None, series).leaves) == 3
    assert len(examine(bgr, None, series).leaves) == 4


def test_no_search_of_a_still_view_serves_for_more_than_eight_photos():
    last, bgr, finder = LastSearch(), np.zeros((48, 64, 3), np.uint8), Mock()
    finder.find.side_effect = range(32)
    served = Counter(last.find(finder, bgr) for _ in range(31))
    assert list(served.values()) == [1, 2, 4, 8, 8, 8]


def test_a_leaf_that_fades_in_slowly_is_found():
    series, before, after = Series(), tray(*FOUR[:3], None), tray(*FOUR)
    for share in np.linspace(0, 1, 16):
        found = examine(cv2.addWeighted(before, 1 - share, after, share, 0), None, series)
    assert len(found.leaves) == 4


def test_dirt_on_the_lens_is_reported_and_left_out_until_it_is_wiped():
    series = Series()
    found = [examine(with_mud(draw_leaf(seed).bgr), None, series).diagnosis for seed in range(6)]
    assert found[0].severity_percent > 1
    for one in found[2:]:
        ((left, top, right, bottom),) = one.lens_dirt
        assert (left < 320 < right, top < 240 < bottom) == (True, True)
        assert one.severity_percent < 0.3
    found = [examine(draw_leaf(seed).bgr, None, series).diagnosis for seed in range(6, 10)]
    assert found[-1].lens_dirt == ()


def test_lesions_are_never_taken_for_dirt():
    series = Series()
    for seed in (1, 1, 1, 1, 2, 3, 4, 5, 6, 7):
        assert examine(draw_leaf(seed, "leaf spot", 15).bgr, None, series).diagnosis.lens_dirt == ()


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-40], lambda data: data[:99] + data[:98:-1]])
def test_a_damaged_file_is_named(tmp_path, spoil):
    series, path = Series(), tmp_path / "tracks.npz"
    tracks(series, tray(*FOUR))
    series.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(SeriesError, match=r"tracks\.npz cannot be read"):
        Series.load(path)


def test_a_series_with_no_leaves_can_be_saved(tmp_path):
    Series().save(tmp_path / "tracks.npz")
    loaded = Series.load(tmp_path / "tracks.npz")
    assert loaded.tracks.tracks == ()
    assert not np.any(loaded.tracks.backdrop)
