"""What a hub says of its own link to the broker."""

from unittest.mock import Mock

import pytest
from sqlalchemy.exc import OperationalError

from leafwatch.protocol.requests import Command
from leafwatch.protocol.transport import Limits


def test_a_hub_says_when_the_broker_will_not_let_it_hear_the_stations(memory_farm):
    memory_farm.broker.limits = Limits(wildcards=False)
    memory_farm.start_hub()
    memory_farm.run(2)
    assert "it allows no wildcards" in memory_farm.hub.link.trouble


def test_a_lost_connection_is_noted_and_silences_nothing(memory_farm):
    memory_farm.start_hub()
    station = memory_farm.add_station().start()
    memory_farm.run(2)
    for transport in list(memory_farm.broker.transports):
        transport.drop("the link broke")
    station.record()
    memory_farm.run(15)
    assert memory_farm.stored() == ["1.jpg"]
    assert "the link broke" in station.retained("status")["health"]["faults"][0]["detail"]


def test_an_order_outlasts_a_failed_write(memory_farm, monkeypatch):
    memory_farm.start_hub()
    memory_farm.run(2)
    link, sent = memory_farm.hub.link, []
    monkeypatch.setattr(link.transport, "publish", lambda topic, payload: sent.append((topic, Command.decode(payload))))
    link.turn(0)  # so that the next has no other write to make
    link.order("north-1", Command(command="capture"))
    with monkeypatch.context() as broken:
        broken.setattr(memory_farm.hub.database, "write", Mock(side_effect=OperationalError("", (), OSError())))
        with pytest.raises(OperationalError):
            link.turn(0)
    memory_farm.run(3)
    assert sent == [("leafwatch/north-1/command", Command(command="capture"))]
