"""Reading frozen samples, for their tests and for the tool that makes them."""

import hashlib
import re
import sqlite3
import zlib
from contextlib import closing


def kinds_in(model_files):
    descriptions = (zlib.decompress(path.read_bytes()[44:]).partition(b"\n")[0] for path in model_files)
    return {kind for text in descriptions for kind in re.findall(r'"kind": "(.*?)"', text.decode())}


def shorten_dump(dump):
    """With hashes for its pictures and models. In hexadecimal, an archive would hold them all a second time."""
    return re.sub(r"(?<='\\x)[0-9a-f]{200,}", lambda found: _placeholder(found[0]), dump)


def whole_dump(dump, backup):
    """The dump as PostgreSQL wrote it. The backup has what was left out."""
    with closing(sqlite3.connect(backup)) as database:
        blobs = {_placeholder(one): one for one in re.findall(r"X'(\w+)'", "".join(database.iterdump()))}
    return re.sub(r"<blob \w+>", lambda found: blobs[found[0]], dump)


def _placeholder(digits):
    return f"<blob {hashlib.sha256(bytes.fromhex(digits)).hexdigest()}>"


def lost(old, new, place=""):
    """The places at which `new` lacks or alters something of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        inner = (lost(old[key], new[key], f"{place}/{key}") if key in new else [f"{place}/{key}"] for key in old)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        inner = (lost(*pair, f"{place}/{number}") for number, pair in enumerate(zip(old, new, strict=True)))
    else:
        return [] if old == new else [f"{place}: {old!r:.80} is now {new!r:.80}"]
    return [one for some in inner for one in some]
