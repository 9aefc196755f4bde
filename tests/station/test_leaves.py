"""A real station that watches several leaves, and a real Mosquitto."""

import cv2
import jsonschema
import numpy as np
import pytest

from leafwatch.core.limits import MAX_LEAVES
from leafwatch.simulation.leaves import draw_leaf
from tests.station.test_delivery import schema
from tests.support.scenes import tray, with_mud


def show(station, name, bgr):
    count = len(station.journal())
    (station.incoming / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", bgr)[1].tobytes())
    station.wait_for_journal(count + 1)


def test_each_leaf_of_a_tray_gets_its_curve_across_a_power_cut(broker, make_station):
    subscriber, station = broker.subscribe(), make_station(broker)
    for day in range(4):
        show(station, day, tray((1, "healthy", 0), (2, "rust", 6 + 4 * day), (3, "leaf spot", 10 + 8 * day)))
        if day == 1:
            station.kill()
            station.start()
    subscriber.wait_for(station.topic("observation"), where=lambda one: one["seq"] == 4)
    curves = {}
    for one in {one["seq"]: one for one in subscriber.json(station.topic("observation"))}.values():
        jsonschema.validate(one, schema("observation"))
        for leaf in one["leaves"]:
            curves.setdefault(leaf["track"], []).append(leaf["severity_percent"])
    np.testing.assert_allclose(sorted(curves.values()), [[0] * 4, [6, 10, 14, 18], [10, 18, 26, 34]], atol=4)


@pytest.mark.one_pass
def test_a_full_tray_arrives_whole(broker, make_station):
    subscriber, station = broker.subscribe(), make_station(broker)
    show(station, "full", tray(*[(seed % 5, "rust", 10) for seed in range(225)], cell=(128, 96)))
    (one,) = subscriber.wait_for(station.topic("observation"))
    assert (len(one["leaves"]), one["leaves_left_out"]) == (MAX_LEAVES, 25)


def test_dirt_on_the_lens_is_a_problem_and_no_disease(broker, make_station):
    subscriber, station = broker.subscribe(), make_station(broker)
    for seed in range(5):
        show(station, seed, with_mud(draw_leaf(seed).bgr))
    assert not any(one.symptomatic for one in station.journal()[2:])
    subscriber.wait_for(station.topic("status"), where=lambda status: "lens" in status["health"]["problem_codes"])


def test_damaged_tracks_begin_anew_and_the_station_says_so(broker, make_station):
    subscriber, station = broker.subscribe(), make_station(broker, start=False)
    station.state.mkdir()
    (station.state / "tracks.npz").write_bytes(b"PK")
    station.start().show()
    assert station.wait_for_journal(1)[0].leaves[0].track
    subscriber.wait_for(station.topic("status"), where=lambda status: "begin anew" in str(status["health"]["faults"]))
