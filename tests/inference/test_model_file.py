import hashlib
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.classifiers import Trees
from leafwatch.core.errors import ModelError
from leafwatch.imaging.photos import decode_photo
from leafwatch.inference import load_model, parse_model
from leafwatch.inference.container import FORMAT_VERSION, pack, unpack
from tests.support.models import leaf_jpeg


def sealed(content, version=FORMAT_VERSION):
    """A file whose checksum holds, whatever is in it."""
    return (
        b"\x89LWM\r\n\x1a\n" + struct.pack("<I", version) + hashlib.sha256(content).digest() + zlib.compress(content, 0)
    )


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def test_a_model_is_named_by_its_content(drawn_model):
    model = load_model(drawn_model)
    assert pack(model) == drawn_model.read_bytes()
    assert parse_model(pack(model.model_copy(update={"crop": "tea"}))).id != model.id


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda packed: b"", "empty"),
        (lambda packed: b"path,label\n" * 9, "not a Leafwatch model"),
        (lambda packed: packed[:20], "truncated"),
        (lambda packed: packed[:-100], "truncated"),
        (lambda packed: packed[:5000] + bytes([packed[5000] ^ 1]) + packed[5001:], "damaged"),
        (lambda packed: sealed(b"{}\n", version=FORMAT_VERSION + 1), "Upgrade Leafwatch"),
        (lambda packed: sealed(b'{"kind": "transformer"}\n'), "needs a newer Leafwatch"),
        (lambda packed: packed[:44] + zlib.compress(bytes(65 * 2**20), 1), "over the limit"),
        (lambda packed: sealed(b"[" * 100_000 + b"\n"), "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(drawn_model, tmp_path, spoil, cause):
    (tmp_path / "bad.lwm").write_bytes(spoil(drawn_model.read_bytes()))
    with pytest.raises(ModelError, match=rf"bad\.lwm: .*{cause}"):
        load_model(tmp_path / "bad.lwm")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"children": np.array([[1, -1], [0, -1]])}, "cycle"),
        ({"children": np.array([[2, -1], [-1, -1]])}, "leaves its tree"),
        ({"features": np.array([0, 3])}, "no such feature"),
        ({"thresholds": np.zeros(1)}, "differ in length"),
        ({"thresholds": np.array([0, np.nan])}, "not finite"),
    ],
)
def test_trees_are_checked_before_a_kernel_reads_them(change, cause):
    arrays = {"starts": [0, 2], "features": [0, 1], "thresholds": [0.0, 0.0], "children": [[1, -1], [-1, -2]]}
    trees = Trees(feature_count=3, **{name: np.array(values) for name, values in arrays.items()})
    with pytest.raises(ModelError, match=cause):
        unpack(pack(trees.model_copy(update=change)))


@settings(max_examples=200)
@given(data=st.data())
def test_fuzzed_models_are_refused_or_work(drawn_model, data):
    text, _, arrays = zlib.decompress(drawn_model.read_bytes()[44:]).partition(b"\n")
    description = json.loads(text)
    holder, key = data.draw(st.sampled_from(list(places(description))))
    scalars = (
        st.none()
        | st.integers(-3, 300)
        | st.integers()
        | st.floats()
        | st.sampled_from(["", "<f2", "|O", "cloud", "rbf"])
    )
    holder[key] = data.draw(scalars | st.lists(scalars, max_size=3))
    try:
        model = parse_model(sealed(json.dumps(description).encode() + b"\n" + arrays))
    except ModelError as refusal:
        assert str(refusal)  # noqa: PT017
    else:
        with np.errstate(all="ignore"):
            assert model.diagnose(decode_photo(leaf_jpeg(0))).status in ("ok", "unknown", "unusable")


@given(st.binary(max_size=200))
def test_fuzzed_bytes_are_refused(content):
    for packed in (content, sealed(content)):
        with pytest.raises(ModelError):
            parse_model(packed)


def test_a_station_loads_neither_scikit_learn_nor_the_web_stack(drawn_model):
    program = (
        "import sys, leafwatch.station.loop; from leafwatch.inference import load_model;"
        f"load_model({str(drawn_model)!r}).self_test(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "fastapi", "sqlalchemy", "matplotlib"} & set(loaded)
