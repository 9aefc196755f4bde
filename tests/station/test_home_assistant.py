"""The templates of the discovery message. tools/check-home-assistant runs them in the real Home Assistant."""

import json

import cv2
import jinja2
import pytest

from leafwatch.inference.pipeline import examine
from leafwatch.simulation.leaves import draw_card, draw_leaf
from leafwatch.station.uplink.home_assistant import discovery

COMPONENTS = json.loads(discovery("north-1"))["components"]


def state(component, **message):
    template = jinja2.Template(COMPONENTS[component]["value_template"], undefined=jinja2.StrictUndefined)
    return template.render(value_json=message)


@pytest.mark.parametrize(
    ("status", "label", "expected"),
    [
        ("ok", "rust", "rust"),
        ("ok", "unknown spots", "unknown spots"),
        ("unknown", None, "unsure"),
        ("unusable", None, "unusable"),
        ("ok", "unknown", "unknown (class)"),
        ("ok", "None", "None (class)"),
    ],
)
def test_a_diagnosis_is_never_a_state_that_means_no_data(status, label, expected):
    assert state("diagnosis", status=status, label=label) == expected


@pytest.mark.parametrize(
    ("leaves", "expected"),
    [
        ([(True, 10.0), (False, 0.0), (False, None), (None, 3.0)], ["4", "33.3", "4.3"]),
        ([(False, 0.0)], ["1", "0.0", "0.0"]),
        ([(None, None)], ["1", "None", "None"]),
        ([], ["0", "None", "None"]),
        (None, ["None", "None", "None"]),
    ],
)
def test_the_figures_of_leaves_leave_out_what_is_not_known(leaves, expected):
    rows = [{"symptomatic": symptomatic, "severity_percent": severity} for symptomatic, severity in leaves or ()]
    message = {} if leaves is None else {"leaves": rows}
    assert [state(name, **message) for name in ("leaves", "symptomatic", "mean-severity")] == expected


def test_with_no_health_it_does_not_say_that_all_is_well():
    healths = None, {"problems": []}, {"problems": ["the disk is nearly full"]}
    assert [state("problem", health=health) for health in healths] == ["None", "OFF", "ON"]


def test_a_card_with_only_a_label_has_no_leaves_but_a_night_has_no_count():
    card = cv2.rectangle(draw_card(), (20, 20), (120, 50), (30, 30, 30), -1)
    views = draw_leaf(1).bgr, card, draw_leaf(1).bgr // 40
    assert [state("leaves", **examine(bgr, None).diagnosis.model_dump()) for bgr in views] == ["1", "0", "None"]
