"""When two names are one."""

import unicodedata


def class_key(label: str) -> str:
    """Equal for two spellings of one class, also in full-width letters.

    >>> class_key("Leaf  spot.") == class_key("leaf_spot")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", label).replace("_", " ").split()).rstrip(".。").casefold()
