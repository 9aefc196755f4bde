"""When two names are one."""

import re
import unicodedata


def class_key(label: str) -> str:
    """Equal for two spellings of one class, also in full-width letters.

    >>> class_key("Leaf  spot.") == class_key("leaf_spot")
    True
    """
    key = (
        " ".join(unicodedata.normalize("NFKC", label).replace("\u200b", "").replace("_", " ").split())
        .rstrip(".。")
        .casefold()
    )
    return re.sub(r"\A(\d+)[.,]00?\Z", r"\1", key)  # a grade of 2.0 is 2
