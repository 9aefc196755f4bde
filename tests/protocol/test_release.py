"""The rules of trust, with no disk and no network."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from leafwatch.protocol.keys import key_text
from leafwatch.protocol.release import ModelFile, Release, ReleaseRefused, admit, fingerprint, sign_text, verify
from leafwatch.protocol.update import UpdateReport
from leafwatch.releasing.planning import Order, Rollback, plan

KEY, OLD_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32) for number in (1, 2))
TRUSTED = [key_text(key.public_key()) for key in (OLD_KEY, KEY)]
A, B, C = (letter * 16 for letter in "abc")
RELEASE = Release(number=7, stations=("north-1",), model=B, file=ModelFile.of(bytes(40_000)))
ORDER = Order(B, RELEASE.file)


def test_any_trusted_key_will_do_so_that_keys_can_be_rotated():
    assert [admit(RELEASE.sign(key), TRUSTED, "north-1", 6) for key in (KEY, OLD_KEY)] == [RELEASE] * 2


def test_every_single_flipped_bit_is_refused():
    signed = RELEASE.sign(KEY)
    for at in range(8 * len(signed)):
        flipped = bytearray(signed)
        flipped[at // 8] ^= 1 << at % 8
        with pytest.raises(ReleaseRefused):
            admit(bytes(flipped), TRUSTED[1:], "north-1", 0)


@given(st.binary(max_size=300))
def test_fuzzed_bytes_are_refused_even_when_signed(content):
    for message in (content, sign_text(content, KEY)):
        with pytest.raises(ReleaseRefused):
            admit(message, TRUSTED, "north-1", 0)


@given(
    st.sampled_from([*json.loads(RELEASE.encode()), "unless"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=5,
    ),
)
def test_fuzzed_fields_are_refused_or_sound(key, value):
    signed = sign_text(json.dumps(json.loads(RELEASE.encode()) | {key: value}).encode(), KEY)
    try:
        release = admit(signed, TRUSTED, "north-1", 6)
    except ReleaseRefused:
        return
    assert key != "unless"
    assert 6 < release.number < 2**53
    assert "north-1" in release.stations


def report_on(signed, state, **fields):
    return UpdateReport(
        station="n", state=state, release=fingerprint(signed), number=verify(signed, TRUSTED).number, **fields
    )


def planned(order, now, retained=None, report=None):
    return verify(plan(order, "n", KEY, now, retained, report), TRUSTED)


def test_numbers_rise_with_a_new_laptop_a_slow_clock_or_an_empty_broker():
    first = plan(ORDER, "n", OLD_KEY, 5000, None, None)
    assert planned(ORDER, 9000).number == 9000
    assert planned(Order(C, RELEASE.file), 10, plan(ORDER, "n", KEY, 5000, None, None)).number == 5001
    assert planned(ORDER, 10, first, report_on(first, "active")).number == 5001
    assert planned(ORDER, 10, None, UpdateReport(station="n", number=2**53 - 1)).number == 10


@pytest.mark.parametrize(
    ("state", "same"), [("downloading", True), ("active", True), ("refused", False), ("stalled", False)]
)
def test_the_same_command_again_makes_a_new_release_only_after_a_failure(state, same):
    first = plan(ORDER, "n", KEY, 1000, None, None)
    assert plan(ORDER, "n", KEY, 2000, first, None) == first
    assert (plan(ORDER, "n", KEY, 2000, first, report_on(first, state)) == first) == same


def test_a_rollback_names_the_model_before_the_last_release_even_if_that_has_not_arrived():
    first = plan(ORDER, "n", KEY, 1000, None, None)
    running_b = report_on(first, "active", model=B, previous=A)
    assert planned(Rollback(B), 2000, first, running_b).model == A
    waiting = plan(Order(C, RELEASE.file), "n", KEY, 2000, first, running_b)
    assert planned(Rollback(C), 3000, waiting, running_b).model == B
    with pytest.raises(ReleaseRefused, match="still on its way"):
        planned(Order(A, RELEASE.file, trial=True), 3000, waiting, running_b)
