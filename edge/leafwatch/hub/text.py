"""Words for people, and the names that people type."""

import unicodedata

from leafwatch.hub.errors import FieldError

MAX_NAME = 64


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def leaves(count: int) -> str:
    return counted(count, "leaf", "leaves")


def tidy(typed: str, field: str, limit: int = MAX_NAME, *, required: bool = True) -> str:
    """One line with single spaces, so that `North ` and `North` are one name."""
    text = " ".join(unicodedata.normalize("NFC", typed).split())
    if required and not text:
        raise FieldError(field, "Fill this in.")
    if len(text) > limit:
        raise FieldError(field, f"This has {len(text)} characters, and the limit is {limit}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise FieldError(field, "This has a control character in it.")
    return text


def name_key(name: str) -> str:
    """Equal for `East` and `east`: a phone capitalises what is typed."""
    return unicodedata.normalize("NFKC", name).casefold()
