import stat

import pytest

from tests.support.broker import wait_until
from tests.support.models import leafwatch, variant

# Dies just before the Nth rename that an update makes, or just after it.
DIE_AT_STEP = """
import os, pathlib
real, steps = pathlib.Path.replace, []
def step(target):
    steps.append(target)
    if len(steps) == {step}:
        os.kill(os.getpid(), 9)
def replace(self, target):
    another_chunk = target.parent.name == "download" and len(os.listdir(target.parent)) != 3
    counts = "updates" in target.parts and not another_chunk
    counts and step(target)
    real(self, target)
    counts and step(target)
pathlib.Path.replace = replace
"""
FAIL_ON_PHOTOS = """
import os
from leafwatch.station import loop
real = loop.examine
loop.examine = lambda bgr, used, *more: {fault} if used.id == {model!r} and len(bgr) > 200 else real(bgr, used, *more)
"""


def test_keygen_keeps_its_key_private_and_never_overwrites_it(tmp_path):
    leafwatch("keygen", tmp_path)
    key = (tmp_path / "signing.key").read_bytes()
    assert stat.S_IMODE((tmp_path / "signing.key").stat().st_mode) == 0o600
    assert "never overwritten" in leafwatch("keygen", tmp_path, code=1).stderr
    assert (tmp_path / "signing.key").read_bytes() == key


def test_trial_release_restart_and_rollback(farm):
    farm.start()
    assert farm.model_in_use() == farm.old
    assert "of 1 recent photos it answers 1 (before: 1) and agrees on 1" in farm.release("--trial")
    assert farm.model_in_use() == farm.old
    process = farm.station.process.pid
    assert "north-1: active, on probation" in farm.release()
    assert [farm.model_in_use(), farm.model_in_use(), farm.station.process.pid] == [farm.new, farm.new, process]
    number = farm.wait_for_state("active")["number"]
    farm.station.kill()
    assert farm.start().model_in_use() == farm.new
    farm.release()
    assert farm.subscriber.json(farm.station.topic("update"))[-1]["number"] == number
    for name in ([farm.new_file], [], [farm.new[:8]]):
        assert f"Undoing the release of model {farm.new}" in farm.command("rollback", *name, "--all")
        assert farm.model_in_use() == farm.old
    leftovers = farm.broker.subscribe("leafwatch-models/#", "end")
    leftovers.publish("end", "1")
    leftovers.wait_for("end")
    assert len(leftovers.messages) == 1


def test_an_offline_station_with_no_model_gets_the_release_when_it_returns(farm):
    farm.station = farm.add_station("north-1", model=None)
    refusal = leafwatch(
        "release", farm.new_file, "--to", "north-1", "--key", farm.key_file, "--mqtt", farm.broker.url, code=1
    )
    assert "--unseen" in refusal.stderr
    assert "gets the release when it connects" in farm.release("--unseen")
    farm.start().wait_for_state("probation")
    assert farm.model_in_use() == farm.new


def test_a_download_resumes_after_a_dropped_link_and_a_restart(farm):
    signed = farm.start().send(farm.manifest().sign(farm.key), spoil=lambda number, chunk: chunk * (number < 6))
    wait_until(lambda: len(list(farm.station.state.glob("updates/download/[0-9a-f]*"))) == 6)
    assert farm.model_in_use() == farm.old
    farm.station.kill()
    farm.broker.restart()
    farm.send(signed, spoil=lambda number, chunk: chunk * (number >= 6))
    farm.start().wait_for_state("probation")
    assert farm.model_in_use() == farm.new


@pytest.mark.long
def test_kill_9_at_every_step_of_download_and_switch(farm, soak):
    farm.send(farm.manifest().sign(farm.key))
    deaths = 0
    # Just after one rename, the disk is as it is just before the next, but for a draft.
    for step in range(1, 100, 1 if soak else 2):
        farm.subscriber.messages.clear()
        farm.station = farm.add_station("north-1").start(DIE_AT_STEP.format(step=step))
        topic = farm.station.topic("update")
        wait_until(
            lambda topic=topic: (
                not farm.station.alive or any(one["state"] == "probation" for one in farm.subscriber.json(topic))
            )
        )
        if farm.station.alive:
            break
        deaths += 1
        farm.station.start()
        farm.wait_for_state("probation", model=farm.new, previous=farm.old)
        assert farm.model_in_use() == farm.new
        farm.station.kill()
    assert deaths >= 8


def test_a_model_that_raises_on_probation_is_rolled_back_and_not_tried_again(farm):
    farm.start(FAIL_ON_PHOTOS.format(fault="1 / 0", model=farm.new)).release()
    assert farm.model_in_use() == farm.old
    assert "ZeroDivisionError" in farm.wait_for_state("rolled_back")["reason"]
    assert "failed on this station before" in farm.release(code=1)


def test_a_model_that_crashes_on_probation_is_rolled_back(farm):
    plant = FAIL_ON_PHOTOS.format(fault="os.abort()", model=farm.new)
    farm.start(plant).release()
    farm.station.show()
    for _ in range(3):
        assert farm.station.process.wait(90) != 0
        farm.station.start(plant)
    assert "stopped 3 times" in farm.wait_for_state("rolled_back")["reason"]
    assert [(one.model, one.label) for one in farm.station.wait_for_journal(1)] == [(farm.old, "rust")]


def test_a_damaged_model_file_is_fetched_again(farm):
    farm.start().release()
    farm.station.kill()
    (farm.station.state / "updates" / f"{farm.new}.lwm").write_bytes(b"")
    farm.subscriber.messages.clear()
    farm.start().wait_for_state("probation", model=farm.new)
    assert farm.model_in_use() == farm.new


@pytest.mark.parametrize("canary_fails", [False, True])
def test_the_rest_wait_for_the_canary(farm, canary_fails):
    camera, trigger = {"source": "simulated", "path": None}, {"every_minutes": 0.01, "hours": "always", "burst": 1}
    farm.station, other = (
        farm.add_station("north-1", camera=camera, trigger=trigger),
        farm.add_station("south-1").start(),
    )
    farm.start(FAIL_ON_PHOTOS.format(fault="1 / 0", model=farm.new) if canary_fails else "")
    farm.subscriber.wait_for(other.topic("status"))
    printed = farm.command("release", farm.new_file, "--all", "--canary", 1, code=int(canary_fails))
    if canary_fails:
        assert "south-1: held back" in printed
        assert {one["number"] for one in farm.subscriber.json(other.topic("update"))} == {0}
    else:
        assert printed.index("north-1: active:") < printed.index("south-1:") < printed.index("2 done")


def test_a_hub_restores_a_release_that_the_broker_lost_and_shows_a_refusal(farm, make_hub):
    hub = make_hub(farm.broker)
    user = hub.user()
    farm.release("--unseen")
    hub.wait_for_count(1 + len(farm.manifest().file.chunks), "retained")
    farm.broker.restart()
    farm.start().wait_for_state("probation")
    variant(farm.old_file, farm.new_file, crop="tea")
    farm.release(code=1)
    wait_until(lambda: "refused: it is for tea" in user.get("/station/north-1").text)
    assert farm.new[:8] in user.get("/").text
