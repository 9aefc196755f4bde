"""Public keys, as `cryptography` writes them and as people pass them on."""

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from leafwatch.core.settings import SettingsError
from leafwatch.protocol.keys import key_text, make_keys, read_private_key, read_public_key


@pytest.mark.parametrize(("before", "line_end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"North farm\n", b" \n")])
def test_a_public_key_is_read_however_it_was_saved(tmp_path, before, line_end):
    private, public = make_keys(tmp_path)
    public.write_bytes(before + public.read_bytes().replace(b"\n", line_end))
    assert read_public_key(public) == key_text(read_private_key(private).public_key())


def test_anything_but_a_whole_public_signing_key_is_refused(tmp_path):
    private, public = make_keys(tmp_path)
    whole = public.read_bytes()
    other = X25519PrivateKey.generate().public_key()
    other_kind = other.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    for content in (b"", private.read_bytes(), other_kind, whole[:60], whole[:50] + whole[54:]):
        public.write_bytes(content)
        with pytest.raises(SettingsError, match="not a public signing key"):
            read_public_key(public)
