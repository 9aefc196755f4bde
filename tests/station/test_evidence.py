"""Which photos a full quota keeps."""

from collections import Counter

from leafwatch.station.evidence import Evidence


def show(evidence, labels, first=1):
    """Each photo takes 100 bytes. An empty label stands for a photo with no leaf."""
    for seq, label in enumerate(labels, first):
        overlay = None if label == "" else bytes(40)
        assert evidence.keep(("s", seq), bytes(100 - len(overlay or b"")), overlay, label or None)


def kept(evidence, count):
    return [seq for seq in range(1, count + 1) if evidence.read(("s", seq))[0]]


def test_new_healthy_photos_stay_for_review_when_diseased_ones_fill_the_quota(tmp_path):
    show(Evidence(tmp_path, 2000), ["rust"] * 20 + ["healthy"] * 8)
    assert kept(Evidence(tmp_path, 2000), 28) == list(range(9, 29))


def test_older_photos_share_half_of_the_quota_evenly_and_a_rare_class_loses_none(tmp_path):
    labels = ["../ferrugem ☕"] * 2 + [None] * 30 + ["healthy"] * 30 + ["rust"] * 100
    show(evidence := Evidence(tmp_path, 4000), labels)
    found = kept(evidence, len(labels))
    assert found[-20:] == list(range(143, 163))
    counts = Counter(labels[seq - 1] for seq in found[:-20])
    assert counts.pop("../ferrugem ☕") == 2
    assert sorted(counts.values()) in ([6, 6, 6], [5, 6, 7])
    assert sum(path.stat().st_size for path in tmp_path.glob("evidence/*/*")) == 4000


def test_nights_of_unusable_photos_push_out_no_recent_leaf(tmp_path):
    show(evidence := Evidence(tmp_path, 2000), ["rust"] * 20 + [""] * 100)
    assert kept(evidence, 120) == [*range(2, 21), 120]


def test_the_last_photo_of_each_class_goes_last(tmp_path):
    show(evidence := Evidence(tmp_path, 400), ["miner", "phoma", "healthy"] + ["rust"] * 9)
    assert kept(evidence, 12) == [1, 2, 3, 12]
    assert (evidence.free(10**6), kept(evidence, 12)) == (400, [])


def test_the_folders_of_version_0_1_0_are_read_and_count_against_the_quota(tmp_path):
    for seq, folder in enumerate(["unsure-or-diseased"] * 3 + ["healthy"], 1):
        (tmp_path / "evidence" / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / "evidence" / folder / f"s-{seq:08}.jpg").write_bytes(bytes(100))
    show(evidence := Evidence(tmp_path, 400), ["rust"], 5)
    assert kept(evidence, 5) == [2, 3, 4, 5]
