import zipfile

import pytest

from leafwatch.core.errors import DataError
from leafwatch.training.labelled import read_labelled

EXPECTED = [("a 1.jpg", "rust"), ("叶.JPG", "叶斑")]


@pytest.fixture
def folder(tmp_path):
    for name, label in EXPECTED:
        (tmp_path / "set" / label).mkdir(parents=True)
        for file in (name, ".DS_Store", f"._{name}", "Thumbs.db"):
            (tmp_path / "set" / label / file).touch()
    return tmp_path / "set"


def names(data):
    examples = read_labelled(data)
    assert all(example.path.exists() for example in examples)
    return [(example.path.name, example.label) for example in examples]


def test_a_folder_and_its_zip_file(folder):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder.parent))
    assert names(folder) == names(folder.with_suffix(".zip")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nrust/a 1.jpg,rust\n叶斑/叶.JPG,叶斑",
        "\ufeffPath;Label;;\r\nrust\\a 1.jpg;rust;;\r\n;;;\r\n\r\n叶斑\\叶.JPG; 叶斑 ;;\r\n",
        'sep=;\n"label";"path"\n"rust";"rust/a 1.jpg"\n"叶斑";"叶斑/叶.JPG"\n',
        "path\tlabel\rrust/a 1.jpg\trust\r叶斑/叶.JPG\t叶斑\rrust/a 1.jpg\t\uff32ust.\r",
    ],
)
def test_tables_as_spreadsheets_save_them(folder, text):
    (folder / "photos.csv").write_bytes(text.encode())
    assert names(folder / "photos.csv") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"path,label\n", "no rows"),
        (b"file,label\na.jpg,rust\n", "no column is headed path"),
        (b"path,label\nrust/a 1.jpg,\n", "line 2: no label"),
        (b"path,label\nrust/a 1.jpg,rust\nrust/a 1.jpg,scab\n", "line 3.*keep one"),
        (b"path,label\nelsewhere.jpg,rust\n", "none of the files"),
        ("path,label\n叶斑/叶.JPG,叶斑\n".encode("gbk"), "CSV UTF-8"),
        ("path,label\nrust/a 1.jpg,rust\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_is_named(folder, content, cause):
    (folder / "photos.csv").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_labelled(folder / "photos.csv")
