import shutil
import zipfile

import openpyxl
import pytest

from leafwatch.core.errors import DataError
from leafwatch.training.labelled import read_labelled, read_set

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
        "image_id,Class\na 1,rust\n叶,叶斑",
        "File name,label\nrust/A 1.JPG,rust\n叶斑/叶.JPG,叶斑",
        "path,label\nC:\\Photos\\rust\\a 1.jpg,rust\nC:\\Photos\\叶斑\\叶.JPG,叶斑",
        "id,choice,image\n0,rust,/data/upload/1/0a1b2c3d-a 1.jpg\n1,叶斑,/data/upload/1/9a1b2c3d-叶.JPG",
        ",path,rust,叶斑\n0,rust/a 1.jpg,1.0,0.0\n1,叶斑/叶.JPG,0.0,1.0",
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
        (b"leaf,label\na.jpg,rust\n", "no column is headed path"),
        (b"path,grade\nrust/a 1.jpg,1\n", "no column is headed label.*--label-column"),
        (b"path,class,disease\nrust/a 1.jpg,1,rust\n", "class or disease; say which"),
        (b'{"images": [{"id": 0, "file_name": "a.jpg"}]}', "a COCO annotation file"),
        (b"<?xml version='1.0'?>\n<annotations><image/></annotations>", "a CVAT XML"),
        (b"<annotation><filename>a.jpg</filename></annotation>", "a Pascal VOC"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an old Excel workbook"),
        (b"path,label\nrust/a 1.jpg,\n", "no row has both"),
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


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root


def sheet(folder, text):
    (folder / "labels.csv").write_text(text)
    return folder / "labels.csv"


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "taken in May"])
    tab = book.create_sheet("Photos")
    for row in (["Plot 4"], [], ["Photo", "Label"], [1, 0], [2.0, "rust"], [3, "#N/A"]):
        tab.append(row)
    book.save(touch(tmp_path, "images/1.jpg", "images/2.jpg", "images/3.jpg") / "grades.xlsx")
    assert names(tmp_path / "grades.xlsx") == names(tmp_path) == [("1.jpg", "0"), ("2.jpg", "rust")]
    book.copy_worksheet(tab)
    book.save(tmp_path / "grades.xlsx")
    with pytest.raises(DataError, match="both Photos and Photos Copy"):
        read_set(tmp_path)
    (tmp_path / "grades.xlsx").write_text("path,label")
    with pytest.raises(DataError, match="not an Excel workbook"):
        read_set(tmp_path)


@pytest.mark.parametrize("nothing", ["NA", "N/A", "#N/A", "?", "-", "", "NaN", "#VALUE!"])
def test_a_missing_value_is_neither_a_class_nor_a_group(tmp_path, nothing):
    found = read_set(
        sheet(touch(tmp_path, "a.jpg", "b.jpg"), f"path,label,group\na.jpg,Na,{nothing}\nb.jpg,{nothing},1")
    )
    assert [(one.label, one.group) for one in found.examples] == [("Na", None)]
    assert "line 3: b.jpg has no label" in str(*found.left_out)


@pytest.mark.parametrize("column", ["label", "healthy", "rust"])
def test_one_hot_columns_are_classes_whichever_is_named(tmp_path, column):
    touch(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    table = sheet(tmp_path, "path,healthy,rust,scab\na.jpg,1,0,0\nb.jpg,0,1,0\nc.jpg,0,1,1\nd.jpg,0,0,0")
    found = read_set(table, column)
    assert [one.present for one in found.examples] == [(), ("rust",), ("scab", "rust")]
    assert "d.jpg has no label" in str(*found.left_out)


def test_a_stray_cell_does_not_cost_a_one_hot_class_and_a_total_is_no_stray(tmp_path):
    touch(tmp_path, *(f"{number}.jpg" for number in range(5)))
    text = "id,healthy,rust,scab\n0.0,1,0,0\n1.0,1,0,0\n2.0,0,1,0\n3.0,0,0,1\n4.0,0,0,{}\nTotal,2,1,2"
    found = [one.label for one in read_labelled(sheet(tmp_path, text.format(1))) if one.path.exists()]
    assert found == ["healthy", "healthy", "rust", "scab", "scab"]
    with pytest.raises(DataError, match="line 6: maybe under scab"):
        read_set(sheet(tmp_path, text.format("maybe")))


def test_a_column_headed_healthy_is_never_inverted(tmp_path):
    table = sheet(touch(tmp_path, "a.jpg", "b.jpg"), "path,healthy\na.jpg,1\nb.jpg,0")
    assert [one.healthy for one in read_labelled(table, "healthy")] == [True, False]
    with pytest.raises(DataError, match="0 means that a leaf is not"):
        read_labelled(table, "healthy", ["0"])


def test_a_name_never_takes_another_photo(tmp_path):
    touch(tmp_path, "a/1.jpg", "a/2.jpg", "b/1.jpg", "b/3.jpg")

    def paths(*given):
        found = read_labelled(sheet(tmp_path, "path,label\n" + "".join(f"{name},rust\n" for name in given)))
        return [str(one.path.relative_to(tmp_path)) for one in found]

    assert paths("1", "2") == ["a/1.jpg", "a/2.jpg"]
    assert paths("a/1.jpg", "a/3.jpg") == ["a/1.jpg", "a/3.jpg"]
    for names in (["1"], ["1", "2", "3"]):
        with pytest.raises(DataError, match=r"1 could be a/1\.jpg or b/1\.jpg"):
            paths(*names)


def split(root, counts):
    photos = (f"{part}/{name}/{n}.jpg" for part in counts for name in ("healthy", "rust") for n in range(counts[part]))
    return touch(root, *photos)


@pytest.mark.parametrize(
    ("counts", "trained", "held_out"),
    [
        ({"train": 4, "valid": 1, "test": 2}, 10, 4),
        ({"Train_Set": 5, "Validation Images": 1}, 10, 2),
        ({"Train_Set": 4, "Test_Set": 2}, 12, 0),
    ],
)
def test_a_split_set_keeps_its_test_part_unless_training_needs_it(tmp_path, counts, trained, held_out):
    split(tmp_path / "set/download/download", counts)
    for data in (tmp_path / "set", shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")):
        found = read_set(data)
        assert (len(found.examples), len(found.held_out)) == (trained, held_out)
        assert {one.label for one in found.examples} == {"healthy", "rust"}


def test_parts_with_sheets_and_a_part_with_no_labels(tmp_path):
    for part in ("train", "valid"):
        sheet(touch(tmp_path / part, "a.jpg", "b.jpg"), "filename, healthy, rust\na.jpg, 1, 0\nb.jpg, 0, 1")
    found = read_set(touch(tmp_path, "test/c.jpg"))
    assert [one.label for one in found.examples] == [one.label for one in found.held_out] == ["healthy", "rust"]
    assert "test: its photos have no classes" in str(*found.left_out)


def test_crops_over_classes(tmp_path):
    touch(tmp_path, "tea/healthy/1.jpg", "tea/blight/1.jpg", "bean/healthy/1.jpg", "bean/rust/1.jpg")
    assert [one.present for one in read_labelled(tmp_path)] == [(), ("bean_rust",), ("tea_blight",), ()]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["train/images/1.jpg", "train/labels/1.txt", "data.yaml"], r"set\.zip/train: a YOLO set"),
        (["images/1.jpg", "a.csv", "b.csv"], r"such as \S+/set\.zip/a\.csv\. Unpack"),
        (["train/1.jpg", "test/2.jpg"], r"set\.zip: no sub-folder"),
    ],
)
def test_a_zip_file_s_faults_name_nothing_that_is_gone(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause) as raised:
        read_set(shutil.make_archive(tmp_path / "set", "zip", touch(tmp_path / "files", *files)))
    assert str(raised.value).startswith(str(tmp_path))


def test_a_zip_file_from_powershell(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("set\\", "set\\healthy\\1.jpg", "set\\rust\\2.jpg"):
            archive.writestr(name, b"")
    assert names(tmp_path / "set.zip") == [("1.jpg", "healthy"), ("2.jpg", "rust")]


def test_a_set_past_the_limit_is_refused_before_any_photo_is_opened(tmp_path):
    rows = "".join(f"{number}.jpg,rust\n" for number in range(50_001))
    with pytest.raises(DataError, match="50001 rows, and the limit is 50000"):
        read_set(sheet(touch(tmp_path, "0.jpg"), f"path,label\n{rows}"))
