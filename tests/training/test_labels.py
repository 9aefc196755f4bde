from pathlib import Path

import pytest

from leafwatch.core.errors import DataError
from leafwatch.training.examples import healthy_classes
from leafwatch.training.labels import Entry, interpret, require_healthy
from leafwatch.training.summary import describe_labels


def labelled(*labels, **options):
    rows = [(label, "") if isinstance(label, str) else label for label in labels]
    return interpret([Entry(Path("a.jpg"), label, None, present) for label, present in rows], **options)


@pytest.mark.parametrize("mixed", ["rust+leaf spot", "Leaf_spot | rust", "rust leaf spot", "leaf spot, rust"])
def test_a_label_names_several_diseases(mixed):
    *alone, both = labelled("healthy", "rust", "rust", "leaf spot", "leaf spot", "leaf spot", mixed)
    assert (both.present, both.has_main) == (("rust", "leaf spot"), False)
    assert [(one.present, one.has_main) for one in alone[:2]] == [((), True), (("rust",), True)]


def test_a_disease_that_is_never_alone_is_still_a_class():
    found = labelled("phoma", "rust phoma", "phoma rust")
    assert [one.present for one in found] == [("phoma",), ("rust", "phoma"), ("rust", "phoma")]


def test_names_of_several_words_stay_whole():
    names = ["rust", "leaf rust", "stripe rust", "Pepper,_bell___Bacterial_spot", "3+", "1", "2", "1/2"]
    assert [one.present for one in labelled(*names)] == [(name,) for name in names]


@pytest.mark.parametrize("joiner", [" ", "+", "; ", ",", "|"])
def test_the_present_column(joiner):
    found = labelled(("rust", joiner.join(["leaf spot", "Rust", "red mite"])), ("leaf spot", ""), ("healthy", "none"))
    assert [one.present for one in found] == [("rust", "leaf spot", "red mite"), ("leaf spot",), ()]
    assert found[0].has_main


def test_diseases_beside_grades_are_not_classes():
    assert [one.present for one in labelled(("0", ""), ("2", "rust miner"), healthy=["0"])] == [(), ("2",)]


def test_the_healthy_classes():
    names = "Citrus___healthy", "HealthyLeaf", "not healthy", "Non-Healthy", "unhealthy", "Sana", "0"
    assert healthy_classes(labelled(*names)) == ("Citrus___healthy", "HealthyLeaf")
    assert healthy_classes(labelled("Sana", "roya", "0", healthy=["sana", "0"])) == ("0", "Sana")
    with pytest.raises(DataError, match=r"--healthy \(there are 0, 1\).*--no-healthy"):
        require_healthy(labelled("0", "1"))
    with pytest.raises(DataError, match="no class sano; the classes are roya, sana"):
        labelled("sana", "roya", healthy=["sano"])
    with pytest.raises(DataError, match="a healthy leaf has no disease"):
        labelled(("healthy", "rust"), ("rust", "rust"))


def test_a_disease_that_is_no_class_is_named_as_untaught():
    mixed = "healthy", "rust+miner", "rust+phoma"
    assert dict(describe_labels(labelled(*mixed)))["Untaught"].startswith("rust: ")
    assert "Untaught" not in dict(describe_labels(labelled(*mixed, "rust")))
