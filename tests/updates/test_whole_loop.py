import re

import pytest

from tests.support.broker import wait_until
from tests.support.models import leafwatch


@pytest.mark.long
def test_an_untaught_disease_is_relabelled_trained_on_released_and_then_named(farm, make_hub, tmp_path):
    user, station = make_hub(farm.broker).user(), farm.start().station
    for count, condition in enumerate(["blight", "healthy", "rust"], 1):
        station.show(10, condition, different=100)
        journal = station.wait_for_journal(10 * count)[-10:]
        assert condition != "blight" or {one.status for one in journal} == {"unknown"}
        wait_until(lambda count=count: len(user.get("/api/observations").json()["observations"]) == 10 * count)
        page = user.get("/review").text
        assert condition != "blight" or set(re.findall(r'name="leaf" value="(.*?)"', page)) == {
            one.id for one in journal
        }
        user.submit("/review", action="relabel", label=condition, leaf=[one.id for one in journal]).raise_for_status()
    wait_until(lambda: "30 reviewed photos" in user.get("/export").text)
    (tmp_path / "set.zip").write_bytes(user.get("/export/training-set.zip").content)

    leafwatch("train", tmp_path / "set.zip", "-o", tmp_path / "farm.lwm")
    farm.release(model=tmp_path / "farm.lwm")
    station.show(8, "blight", different=100)
    judged = station.wait_for_journal(38)[-8:]
    assert {one.best for one in judged} == {"blight"}
    assert [one.label for one in judged].count("blight") >= 4  # from ten photos a class, it doubts about a third
    wait_until(lambda: "◆ new model" in user.get("/station/north-1").text)
