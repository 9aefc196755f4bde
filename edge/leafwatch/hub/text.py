"""Words for people, and the names that people type."""

import unicodedata

from leafwatch.hub.errors import HubError

MAX_NAME = 64


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def leaves(count: int) -> str:
    return counted(count, "leaf", "leaves")


def tidy(typed: str, what: str, limit: int = MAX_NAME, *, required: bool = True) -> str:
    """One line with single spaces, so that `North ` and `North` are one name."""
    text = " ".join(unicodedata.normalize("NFC", typed).split())
    if required and not text:
        raise HubError(f"The {what} is empty.")
    if len(text) > limit:
        raise HubError(f"The {what} is longer than {limit} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise HubError(f"The {what} has a control character in it.")
    return text


def known_spelling(name: str, known: list[str]) -> str:
    """A phone that capitalises `rust` must not make a second class of it."""
    return name if name in known else next((other for other in known if other.casefold() == name.casefold()), name)
