"""After each bad release, a real station has said why, and still diagnoses with a whole, trusted model."""

import json
import resource

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.inference import load_model
from leafwatch.protocol.release import sign_text
from tests.support.models import variant


def assert_refused(farm, signed, words, packed=None, **options):
    assert words in farm.start().refusal_of(farm.send(signed, packed, **options))
    assert farm.model_in_use() == farm.old


def test_unsigned(farm):
    assert_refused(farm, farm.manifest().encode(), "not signed")


def test_wrong_key(farm):
    assert_refused(farm, farm.manifest().sign(Ed25519PrivateKey.generate()), "not from a key that this station trusts")


def test_a_station_with_no_key_takes_nothing(farm):
    farm.station = farm.add_station("north-1", updates={})
    assert "trusts no key" in farm.start().release(code=1)
    assert farm.model_in_use() == farm.old


def test_one_flipped_bit(farm):
    def flip(number, chunk):
        return bytes([chunk[0] ^ (number == 2)]) + chunk[1:]

    assert_refused(farm, farm.manifest().sign(farm.key), "chunk 2 does not match", spoil=flip)
    farm.release()
    assert farm.model_in_use() == farm.new


def test_truncated(farm):
    assert_refused(farm, farm.manifest().sign(farm.key), "does not match", spoil=lambda _, chunk: chunk[:1000])


def test_replayed(farm):
    first = farm.start().send(farm.manifest().sign(farm.key))
    farm.wait_for_state("probation")
    farm.command("rollback", "--to", "north-1")
    farm.station.kill()
    (farm.station.state / "updates" / "record.json").write_bytes(b"")  # as a power cut can leave it
    farm.subscriber.messages.clear()
    assert_refused(farm, first, "not newer")


def test_meant_for_another_station(farm):
    assert_refused(farm, farm.manifest(stations=("south-1",)).sign(farm.key), "another station")


def test_oversized(farm):
    huge = farm.manifest().file.model_copy(update={"size": 2**30})
    assert_refused(farm, farm.manifest(file=huge).sign(farm.key), "over the limit of 32 MB")
    assert "oversized" in farm.refusal_of(farm.send(bytes(500_000)))


def test_signed_but_malformed(farm):
    junk = farm.packed[:60] + bytes(70_000)
    assert_refused(farm, farm.manifest(junk).sign(farm.key), "damaged", junk)
    assert "malformed" in farm.refusal_of(farm.send(sign_text(b'{"number": "x"}', farm.key)))


def test_needing_a_newer_station(farm):
    future = farm.packed[:8] + b"\x7f" + farm.packed[9:]
    assert_refused(farm, farm.manifest(future).sign(farm.key), "Upgrade Leafwatch", future)
    text = json.dumps(json.loads(farm.manifest(number=200).encode()) | {"schema": 2}).encode()
    assert "newer Leafwatch" in farm.refusal_of(farm.send(sign_text(text, farm.key)))


def test_a_failed_self_test(farm):
    probe = load_model(farm.old_file).probes[0]
    variant(
        farm.old_file, farm.new_file, probes=(probe.model_copy(update={"features": probe.features + probe.spreads}),)
    )
    assert "self-test failed" in farm.start().release(code=1)
    assert farm.model_in_use() == farm.old


def test_disk_full(farm):
    process = psutil.Process(farm.start().station.process.pid)
    assert farm.model_in_use() == farm.old
    process.rlimit(resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))  # room for all but the model
    assert "cannot write to the disk" in farm.release(code=1)
    assert farm.model_in_use() == farm.old
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    farm.wait_for_state("probation")
    assert farm.model_in_use() == farm.new


def test_two_releases_at_once(farm):
    other = variant(farm.old_file, farm.folder / "other.lwm")
    packed = (farm.folder / "other.lwm").read_bytes()
    farm.start().send(farm.manifest().sign(farm.key), spoil=lambda number, chunk: chunk * (number < 3))
    farm.send(farm.manifest(packed, number=102, model=other.id).sign(farm.key), packed)
    assert "not newer" in farm.refusal_of(farm.send(farm.manifest(number=101).sign(farm.key)))
    farm.wait_for_state("probation")
    assert farm.model_in_use() == other.id


def test_a_model_that_names_no_crop_does_not_make_the_station_forget_its_own(farm):
    variant(farm.old_file, farm.new_file, crop=None)
    farm.start().release()
    variant(farm.old_file, farm.new_file, crop="tea")
    assert "it is for tea, and this station watches drawn" in farm.release(code=1)


def test_another_crop_or_collapsing_answers_need_force(farm):
    farm.start().station.show(4, "healthy")
    farm.station.wait_for_journal(4)
    variant(farm.old_file, farm.new_file, crop="tea")
    assert "it is for tea, and this station watches drawn" in farm.release(code=1)
    timid = load_model(farm.old_file).calibration.model_copy(update={"threshold": 1.0})
    forced = variant(farm.old_file, farm.new_file, calibration=timid)
    assert "it answers 0 (before: 4)" in farm.release(code=1)
    assert farm.model_in_use() == farm.old
    farm.release("--force")
    farm.wait_for_state("probation", model=forced.id)
