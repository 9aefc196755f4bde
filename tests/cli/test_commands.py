import html
import json
import re
import shutil
import subprocess
import sys

import httpx
import pytest

from leafwatch.simulation.leaves import write_drawn_set
from leafwatch.training.methods import METHODS
from tests.support.models import leaf_jpeg, leafwatch, variant
from tests.support.needs import ROOT

KEYS = {"path", "status", "label", "diseased", "best", "confidence", "scores", "severity_percent", "severity_level"}


def test_diagnose_names_a_bad_photo_and_goes_on(drawn_model, tmp_path):
    for name, content in {
        "a/叶 [red].JPG": leaf_jpeg(0),
        "b/叶 [red].jpg": leaf_jpeg(0, "healthy"),
        "b/cut.jpg": leaf_jpeg(0)[:999],
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    given = ["./a/叶 [red].JPG", "b", "gone.jpg"]
    lines = leafwatch(
        "diagnose", "--model", drawn_model, "--json", "--overlay", "b", *given, cwd=tmp_path, code=1
    ).stdout
    found = [json.loads(line) for line in lines.splitlines()]
    assert [(one["path"], one["label"] or one["status"]) for one in found] == [
        ("./a/叶 [red].JPG", "rust"),
        ("b/cut.jpg", "error"),
        ("b/叶 [red].jpg", "healthy"),
        ("gone.jpg", "error"),
    ]
    assert all(one.keys() >= KEYS | {"lesion_count", "reason", "model"} for one in found)
    assert len(list(tmp_path.glob("b/*.overlay.jpg"))) == 2
    assert (tmp_path / "b/叶 [red].jpg").read_bytes() == leaf_jpeg(0, "healthy")
    assert re.search(
        r"叶 \[red\].JPG +1 +rust +\d+% +1\d\.\d% +III",
        leafwatch("diagnose", "-m", drawn_model, "a", cwd=tmp_path).stdout,
    )


def test_evaluate_scores_one_model_and_compares_two(drawn_model, tmp_path):
    data = write_drawn_set(tmp_path / "set", 4, ("healthy", "rust"), seed=1)
    variant(drawn_model, tmp_path / "swapped.lwm", classes=("rust", "leaf spot", "healthy"))
    printed = leafwatch("evaluate", "--model", drawn_model, "--model", tmp_path / "swapped.lwm", data).stdout
    assert "100.0% (8 of 8; 95% interval 67.6–100.0%)" in printed
    assert "Symptoms right 100.0%" in printed
    assert re.search(r"Precision +Recall +F1.*Confusion matrix", printed, re.DOTALL)
    assert f"{drawn_model} is better (McNemar's p = 0.008)" in printed


def test_evaluate_scores_the_unseen_leaves_of_a_split_set_s_test_part(drawn_model, tmp_path):
    for name in ("train/rust/0.jpg", "test/rust/0.jpg", "test/rust/1.jpg", "test/blight+rust/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(leaf_jpeg(int(name[-5])))
    done = leafwatch("evaluate", "--model", drawn_model, tmp_path)
    assert "test/rust/0.jpg: it is for the test, but its leaf is among the training photos" in done.stderr
    assert re.search(r"Symptoms said +100.0% \(2 of 2;.*Symptoms right +100.0% \(2 of 2;", done.stdout, re.DOTALL)
    assert re.search(r"Accuracy +100.0% \(2 of 2;.*Mixed leaves +50.0% \(1 of 2;", done.stdout, re.DOTALL)


def test_train_without_a_healthy_class_stops_and_asks(drawn_set, tmp_path):
    folder = shutil.copytree(drawn_set, tmp_path / "set", ignore=shutil.ignore_patterns("healthy"))
    assert "--no-healthy" in leafwatch("train", folder, "-o", tmp_path / "m.lwm", code=1).stderr
    printed = leafwatch("train", folder, "-o", tmp_path / "m.lwm", "--no-healthy", "--method", "tea-glcm").stdout
    assert printed.splitlines()[:3] == [
        "Classes  leaf spot (12), rust (12)",
        "Healthy  none: every class is a disease",
        "Groups   24 usable photos in 24 groups",
    ]
    assert "leaf spot, rust" in leafwatch("models", tmp_path / "m.lwm").stdout
    assert "Confusion matrix" in (tmp_path / "m.report.html").read_text()


def report_tables(page):
    """By title, each table's rows by their first cell. The methods' own table has no title."""
    tables = {}
    for section in f"</h2>{page}".split("<h2>"):
        rows = [re.findall(r"<td>(.*?)</td>", row) for row in html.unescape(section).split("<tr>")[2:]]
        tables[section.partition("</h2>")[0]] = {name: cells for name, *cells in rows}
    return tables


def test_compare_scores_every_method_and_study_on_the_test_photos(tmp_path):
    data, test = (
        write_drawn_set(tmp_path / str(seed), count, ("healthy", "rust"), seed) for seed, count in ((1, 6), (2, 2))
    )
    # One photo is in both classes, so nothing can be right about more than four of the five.
    shutil.copy(test / "rust/rust-000.jpg", test / "healthy/misfiled.jpg")
    printed = leafwatch("compare", data, "--test", test, "-o", tmp_path / "report.html").stdout
    assert "Scored on 5 photos, trained on 12 others" in printed
    assert re.search(r"default +80.0% +37.6% to 96.4% .* s .* ms .* kB", printed)

    page = (tmp_path / "report.html").read_text()
    studies = report_tables(page)
    standings = studies.pop("")
    assert standings.keys() == METHODS.keys()
    assert standings["default"][:2] == ["80.0%", "37.6% to 96.4%"]
    assert studies.pop("Apple: scores by class") == {
        "healthy": ["100.0%", "66.7%", "80.0%"],
        "rust": ["66.7%", "100.0%", "80.0%"],
    }
    for title, rows in studies.items():
        assert max(float(cell[:-1]) for cells in rows.values() for cell in cells) == 80, title
    # Each study has its paper's own method among the rivals.
    for method, title, row in (
        ("pomelo-gabor", "Pomelo: classifiers and colour planes", "The paper's 10"),
        ("cotton-mite", "Cotton: SVM, AdaBoost and their hybrid", "Hybrid"),
        ("tea-glcm", "Tea: kernels and training-set sizes", "All"),
        ("wheat-forest", "Wheat: forest against SVM", "Forest of 50"),
        ("wheat-forest", "Wheat: number of trees", "50"),
    ):
        assert studies[title][row][0] == standings[method][0], title
    assert page.count('src="data:image/svg') == page.count("src=") == page.count("<table>")  # it needs no other file
    assert "training photos too" in leafwatch("compare", data, "--test", data, "-o", tmp_path / "x.html", code=1).stderr


def test_models_and_bench():
    listed = leafwatch("models").stdout
    assert re.findall(r"^starter:(\w+)", listed, re.MULTILINE) == ["apple", "bean", "citrus", "coffee"]
    assert listed.count("Suits") == listed.count("Scores") == listed.count("Photos") == 4
    assert re.search(
        r"tissue-gabor +\d.*whole diagnosis +\d.*peak memory of \d", leafwatch("bench", "--rounds", 1).stdout, re.DOTALL
    )


def test_the_demo_shows_a_subscriber_s_view_and_a_link_that_logs_in():
    command = [sys.executable, "-u", "-m", "leafwatch", "demo", "--seconds", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line.split()[1] for line in demo.stdout if line.startswith("Dashboard:"))
            next(line for line in demo.stdout if "north-1" in line and "rust, severity" in line and "drawn" in line)
            assert "North slope" in httpx.get(link, follow_redirects=True, trust_env=False).text
        finally:
            demo.terminate()
        assert demo.wait(60) == 0


def test_the_demo_plays_a_user_s_photos(drawn_set):
    assert re.search(r"photos #1 .*labelled", leafwatch("demo", "--photos", drawn_set, "--seconds", 8).stdout)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("diagnose", "--model", "starter:kale", "x.jpg"), "there are apple, bean"),
        (("train", ".", "-o", "m.lwm", "--method", "cnn"), "choose from default"),
        (("run", "--config", "absent.toml"), "No such file"),
        (("export", "--state-dir", "absent", "-o", "x.csv"), "no hub has kept its data"),
        (("hub", "--state-dir", "s", "--mqtt", "localhost"), "must look like mqtt://"),
    ],
)
def test_errors_are_one_clear_line(tmp_path, arguments, words):
    (line,) = leafwatch(*arguments, cwd=tmp_path, code=1).stderr.splitlines()
    assert words in line
    assert not list(tmp_path.iterdir())


def test_generated_files_are_up_to_date():
    subprocess.run([sys.executable, ROOT / "tools" / "generate.py", "--check"], check=True)


def test_a_backup_does_not_replace_a_model(tmp_path):
    (tmp_path / "farm.lwm").write_text("mine")
    assert "is a model" in leafwatch("backup", "--state-dir", tmp_path, "-o", tmp_path / "farm.lwm", code=1).stderr
    assert (tmp_path / "farm.lwm").read_text() == "mine"
