"""Files of labels that are not read, recognised so that the refusal can name them."""

import re
from pathlib import Path

from leafwatch.core.errors import DataError

_SNIFFED_BYTES = 2**16
_SORT = "Sort the photos into a folder for each class, or list them in a CSV file with the columns path and label"
_SAVE = 'Save it as .xlsx or as "CSV UTF-8"'
# The first whose pattern is found in the start of a file names it.
_BY_CONTENT = (
    (rb"(?s)\A\{.*\"(file_name|licenses|supercategory|category_id)\"\s*:", "a COCO annotation file", _SORT),
    (rb"(?s)\A\{.*\"shapes\"\s*:", "a LabelMe annotation file", _SORT),
    (rb"\A(\{\s*\"|\[\s*\{)", "a JSON file", _SORT),
    (rb"(?s)\A<.*<annotations>", "a CVAT XML annotation file", _SORT),
    (rb"(?s)\A(<.*)?<annotation[ >]", "a Pascal VOC annotation file", _SORT),
    (rb"\A<(\?xml|annotations>)", "an XML file", _SORT),
    (rb"\A\xd0\xcf\x11\xe0", "an old Excel workbook, or one with a password", _SAVE),
)
_BY_SUFFIX = {
    ".ods": ("an OpenDocument spreadsheet", _SAVE),
    ".numbers": ("a Numbers spreadsheet", _SAVE),
    ".xlsb": ("a binary Excel workbook", _SAVE),
    **dict.fromkeys((".yaml", ".yml"), ("a YAML file, such as describes a YOLO set", _SORT)),
    **dict.fromkeys(
        (".rar", ".7z", ".tar", ".gz", ".tgz", ".xz", ".bz2"), ("an archive, but no zip file", "Unpack it")
    ),
}
ANNOTATION_SUFFIXES = frozenset({".json", ".xml", ".yaml", ".yml"})


def refuse_other_formats(path: Path) -> None:
    """Raises `DataError` for a file of a known format that is not read, and `OSError`."""
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    by_content = ((name, remedy) for pattern, name, remedy in _BY_CONTENT if re.search(pattern, start))
    if found := _BY_SUFFIX.get(path.suffix.lower()) or next(by_content, None):
        raise DataError(f"{path}: {found[0]}, which is not read. {found[1]}")
